"""A caller's file object as the storage behind a `File`."""

import io
import os
import threading
from typing import IO
from weakref import WeakValueDictionary

from framefeed.decode.stores import Descriptor, Handle, Memory, Store


def around(stream: IO[bytes]) -> Store:
    if isinstance(stream, io.BytesIO):
        return Memory(stream.getvalue())
    if not (hasattr(stream, "seek") and getattr(stream, "seekable", lambda: True)()):
        return Memory(stream.read())
    # One wrapper for each object, so that all of its readers take the same lock.
    with _streams_lock:
        return _streams.setdefault(id(stream), Stream(stream))


class Stream(Store):
    """A caller's seekable file object, which is never closed here. It pickles as its bytes."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._process = os.getpid()
        # A gzip file or an archive's member has a descriptor too, but of other bytes.
        self._on_disk = type(getattr(stream, "raw", stream)) is io.FileIO

    def open(self) -> Handle:
        if self._on_disk:
            self._stream.flush()
            return Descriptor(os.dup(self._stream.fileno()))
        return _StreamHandle(self)

    def length(self) -> int:
        with self._exclusive():
            self._stream.seek(0, os.SEEK_END)
            return self._stream.tell()

    def fetch(self, start: int, size: int) -> bytes:
        data = b""
        with self._exclusive():
            self._stream.seek(start)
            while len(data) < size and (more := self._stream.read(size - len(data))):
                data += more
        return data

    def _exclusive(self) -> threading.Lock:
        if os.getpid() != self._process:
            raise OSError(
                "this file object would share its position with the process that opened it; "
                "pass its path, URL or bytes instead"
            )
        return self._lock

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Memory, (self.read(None),)


class _StreamHandle:
    def __init__(self, store: Stream) -> None:
        self._store = store
        self.size = store.length()

    def read(self, start: int, size: int) -> bytes:
        return self._store.fetch(start, size)

    def close(self) -> None:
        pass


_streams: WeakValueDictionary[int, Stream] = WeakValueDictionary()
_streams_lock = threading.Lock()


def _forget_streams() -> None:
    global _streams_lock
    _streams.clear()
    _streams_lock = threading.Lock()


os.register_at_fork(after_in_child=_forget_streams)
