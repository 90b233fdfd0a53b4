"""Fetching remote files ahead of the threads that decode them.

A slow store needs many requests at once. If as many threads decoded too, they would spend the cores
on passing the GIL and on refilling the processor's caches. So these threads do nothing but fetch.
"""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from queue import SimpleQueue
from time import perf_counter
from typing import Any, NamedTuple

from framefeed.data.datasets import Dataset
from framefeed.data.filling import Job
from framefeed.decode.files import File
from framefeed.decode.stores import keeping_filesystems
from framefeed.errors import MediaError

_MOST_REQUESTS = 64
_MOST_FILES = 2 * _MOST_REQUESTS
_FIRST_FILES = 32  # before any size is known
_AHEAD_BYTES = 1 << 28
_FADING = 0.95  # of the size expected, with each file, so that one giant does not slow all the rest
_CLOSING_SECONDS = 0.5  # A request cannot be called off, so one that stalls is left to end alone.


class _Row(NamedTuple):
    file: File
    attachments: dict[str, Any]


_Reply = SimpleQueue[dict[int, _Row]]  # a future, at a fraction of the cost


class Fetcher:
    """Threads load from `job`, each run inside `holding`. Call `close` once they have ended."""

    def __init__(self, job: Job, start: int) -> None:
        assert isinstance(job.samples, Dataset)
        self._dataset = job.samples
        self._files = job.samples.listing.files
        view = copy.copy(job.samples)
        view.listing = replace(view.listing, files=self)
        self.job = job._replace(samples=view)

        self.threads: list[threading.Thread] = []
        self._held = _Held()
        self._requests: SimpleQueue[tuple[int, _Reply] | None] = SimpleQueue()
        self._idle: list[None] = []  # an item for each idle thread, which takes no lock
        self._closed = False
        self._lock = threading.Lock()
        self._next = start
        self._ahead: dict[int, _Reply] = {}  # by the first position of each file
        self._awaited: dict[int, list[_Reply]] = {}  # by thread
        self._expected_bytes = 0.0

    @staticmethod
    def suits(job: Job, start: int) -> bool:
        """Whether the files are remote, to judge by the first."""
        if isinstance(job.samples, Dataset) and start < len(job.order):
            with suppress(MediaError):
                row = job.samples.file_of(job.order.item(start))
                return job.samples.listing.files[row].is_remote
        return False

    @contextmanager
    def holding(self, run: range) -> Iterator[float]:
        """Have this thread find the files of `run` in the listing. Gives the seconds it waited."""
        start = perf_counter()
        with self._lock:
            while self._next < run.stop:
                self._request()
            wanted = [self._ahead.pop(position) for position in run if position in self._ahead]
            files = _AHEAD_BYTES // self._expected_bytes if self._expected_bytes else _FIRST_FILES
            while len(self._ahead) < min(files, _MOST_FILES) and self._next < len(self.job.order):
                self._request()
        self._awaited[threading.get_ident()] = wanted
        while wanted and not self._closed:
            self._held.rows |= wanted[-1].get()
            wanted.pop()
        try:
            yield perf_counter() - start
        finally:
            self._held.rows = {}

    def stop(self) -> None:
        """Start no more requests, and end all waiting. It takes no lock, so any thread may."""
        self._closed = True
        for wanted in list(self._awaited.values()):
            for reply in wanted[:]:
                reply.put({})

    def close(self) -> None:
        self.stop()
        for _ in self.threads:
            self._requests.put(None)
        deadline = perf_counter() + _CLOSING_SECONDS
        for thread in self.threads:
            if thread.is_alive():
                thread.join(deadline - perf_counter())
        self._ahead.clear()

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, row: int) -> File:
        fetched = self._held.rows.get(row)
        return fetched.file if fetched else self._files[row]

    def attachments(self, row: int) -> dict[str, Any]:
        fetched = self._held.rows.get(row)
        return dict(fetched.attachments) if fetched else self._files.attachments(row)

    def _request(self) -> None:
        row = self._dataset.file_of(self.job.order.item(self._next))
        reply = self._ahead[self._next] = SimpleQueue()
        self._next = self.job.run_at(self._next, 1).stop
        self._requests.put((row, reply))
        if self._idle:
            self._idle.pop()
        elif len(self.threads) < _MOST_REQUESTS:
            thread = threading.Thread(target=self._serve, name="framefeed-fetcher", daemon=True)
            self.threads.append(thread)
            thread.start()

    def _serve(self) -> None:
        with keeping_filesystems():
            while (request := self._requests.get()) and not self._closed:
                row, reply = request
                reply.put(self._fetch(row))
                self._idle.append(None)

    def _fetch(self, row: int) -> dict[int, _Row]:
        try:
            fetched = _Row(self._dataset.fetch(row), self._files.attachments(row))
        except BaseException:
            return {}  # Its sample tries again, and fails in its turn.
        attached = sum(len(value) for value in fetched.attachments.values() if type(value) is bytes)
        size = fetched.file.bytes_held + attached
        self._expected_bytes = max(self._expected_bytes * _FADING, size, 1)
        return {row: fetched}


class _Held(threading.local):
    def __init__(self) -> None:
        self.rows: dict[int, _Row] = {}
