"""Lending readers to threads, and keeping them from forked processes."""

import ctypes
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from av.codec.hwaccel import HWAccel

from framefeed.decode.files import File
from framefeed.decode.video.index import Index
from framefeed.decode.video.reading import Reader


class ReaderPool:
    """The readers of one video: as many as threads have used it at once."""

    _idle: list[Reader]
    _lent: list[Reader]

    def __init__(self, file: File, index: Index, hwaccel: HWAccel | None) -> None:
        self.closed = False
        self._new_reader = partial(Reader, file, index, hwaccel)
        self._empty()
        _pools.add(self)

    @contextmanager
    def lend(self, frame: int) -> Iterator[Reader]:
        """A reader for this thread alone; if there is one, a reader that is close to `frame`."""
        with self._lock:
            if len(self._idle) > 1:
                self._idle.sort(key=lambda reader: reader.has_a_head_start(frame))
            reader = self._idle.pop() if self._idle else self._new_reader()
            self._lent.append(reader)
        try:
            yield reader
        finally:
            with self._lock:
                self._lent.remove(reader)
                self._idle.append(reader)
            if self.closed:  # by another thread, meanwhile
                self.shrink(0)

    def shrink(self, spare: int) -> None:
        """Close all idle readers but `spare`."""
        with self._lock:
            surplus, self._idle = self._idle[spare:], self._idle[:spare]
        for reader in surplus:
            reader.close()

    def close(self) -> None:
        self.closed = True
        self.shrink(0)

    def __del__(self) -> None:
        """PyAV's objects form cycles, and would hold files and threads until a collection."""
        for reader in self._idle:
            reader.close()

    def _empty(self) -> None:
        self._lock = threading.Lock()
        self._idle, self._lent = [], []

    def _abandon(self) -> None:
        """Leak the readers. Their decoders' threads did not fork, so freeing them would hang."""
        for reader in self._idle + self._lent:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(reader))
        self._empty()


def _abandon_all() -> None:
    for pool in list(_pools):
        pool._abandon()


_pools: weakref.WeakSet[ReaderPool] = weakref.WeakSet()
os.register_at_fork(after_in_child=_abandon_all)
