"""The kinds of storage behind a `File`: local, remote and in memory."""

import os
import re
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter
from typing import Any, Protocol

from framefeed.ceilings import limits

_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]+://")
_CHAINED_URL = re.compile(r"::[A-Za-z][\w+.-]+://")
_PLAIN_URL = re.compile(r"(?P<origin>\w+://[^/?#]*)/[^:?#]*")  # with no chain or settings
_REFERENCE = re.compile(r"(^|::)reference(:[:/]|$)")

_kept_filesystems: ContextVar[dict[str, Any] | None] = ContextVar("filesystems", default=None)


class Handle(Protocol):
    """Open storage. It has no position, so nothing can disturb one."""

    @property
    def size(self) -> int: ...

    def read(self, start: int, size: int) -> bytes: ...

    def close(self) -> None: ...


class Store:
    """Storage that can be opened any number of times."""

    __slots__ = ()

    def open(self) -> Handle:
        raise NotImplementedError

    def read(self, span: range | None) -> bytes:
        handle = self.open()
        try:
            start, stop = (0, handle.size) if span is None else (span.start, span.stop)
            size = max(0, min(stop, handle.size) - start)
            if size > limits.output_bytes:
                raise OSError(f"its {size:,} bytes are over framefeed.limits.output_bytes")
            return handle.read(start, size)
        finally:
            handle.close()

    def stamp(self) -> str | None:
        return None


def is_url(location: str) -> bool:
    """Whether `location` is for fsspec. All else is a plain path, whatever characters it has."""
    return "://" in location and _URL.match(location) is not None


def filesystem(url: str) -> tuple[Any, str]:
    """The fsspec file system of `url`, and the path within it. Ask again after a fork."""
    from fsspec.core import url_to_fs

    if _REFERENCE.search(url):
        raise OSError("reference:// URLs are refused, since their templates can run code")
    if "::" in url and not _CHAINED_URL.search(url):  # part of a name, which fsspec would split
        return url_to_fs(url.partition("::")[0])[0], url
    kept = _kept_filesystems.get()
    if kept is None or not (plain := _PLAIN_URL.fullmatch(url)):
        return url_to_fs(url)
    if (system := kept.get(plain["origin"])) is None:
        system = kept[plain["origin"]] = url_to_fs(url)[0]
    return system, system._strip_protocol(url)


@contextmanager
def keeping_filesystems() -> Iterator[None]:
    """Have this thread look up each host's file system once, instead of for every request."""
    token = _kept_filesystems.set({})
    try:
        yield
    finally:
        _kept_filesystems.reset(token)


def at(location: str) -> Store:
    return Remote(location) if is_url(location) else Local(location)


class Local(Store):
    __slots__ = ("path",)

    def __init__(self, path: str) -> None:
        self.path = path

    def open(self) -> Handle:
        return Descriptor(os.open(self.path, OPEN_FLAGS))

    def stamp(self) -> str:
        status = os.stat(self.path)
        return (
            f"{os.path.abspath(self.path)!a} {status.st_ino} {status.st_size} "
            f"{status.st_mtime_ns} {status.st_ctime_ns}"
        )


# Without O_NONBLOCK, opening a named pipe would wait for a writer.
OPEN_FLAGS = os.O_RDONLY | os.O_NONBLOCK


class Descriptor:
    """Reads with pread, since a fork shares the position of a descriptor."""

    __slots__ = ("_descriptor", "size")

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
            raise OSError(f"it is {kind}, not a file")
        self.size = status.st_size

    def read(self, start: int, size: int) -> bytes:
        data = os.pread(self._descriptor, size, start)
        while len(data) < size:  # one call stops at 2 GiB
            if not (more := os.pread(self._descriptor, size - len(data), start + len(data))):
                break
            data += more
        return data

    def close(self) -> None:
        os.close(self._descriptor)


class Memory(Store):
    __slots__ = ("data",)

    def __init__(self, data: bytes) -> None:
        self.data = data

    def open(self) -> Handle:
        return _Block(self.data)


class _Block:
    __slots__ = ("_data", "size")

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.size = len(data)

    def read(self, start: int, size: int) -> bytes:
        return self._data[start : start + size]

    def close(self) -> None:
        pass


class _Stopwatch(threading.local):
    seconds = 0.0


range_requests = _Stopwatch()  # how long this thread has waited for them


class Remote(Store):
    __slots__ = ("_known", "url")

    # What file systems call the fields that change with a file's content, in lower case.
    _VERSIONS = frozenset(
        {"etag", "generation", "mtime", "lastmodified", "last-modified", "last_modified", "created"}
    )

    def __init__(self, url: str, known: dict[str, Any] | None = None) -> None:
        self.url = url
        self._known = known

    def as_it_is(self) -> "Remote":
        """This file for one short use, in which its size and version are asked for only now."""
        return Remote(self.url, self._info())

    def size(self) -> int | None:
        return self._info().get("size")

    def open(self) -> Handle:
        size = self.size()
        return _Block(self.read(None)) if size is None else _ReadAhead(self, size)

    def read(self, span: range | None) -> bytes:
        if span is None:
            system, path = filesystem(self.url)
            return system.cat_file(path)
        start, data = self.fetch(span) if span else (0, b"")
        return data[span.start - start : span.stop - start]

    def fetch(self, span: range) -> tuple[int, bytes]:
        """Bytes that cover `span`, and where they start: some servers always send all."""
        system, path = filesystem(self.url)
        started = perf_counter()
        data = system.cat_file(path, start=span.start, end=span.stop)
        range_requests.seconds += perf_counter() - started
        return (0 if len(data) > len(span) else span.start), data

    def stamp(self) -> str | None:
        info = self._info()
        versions = [str(info[key]) for key in sorted(info) if key.lower() in self._VERSIONS]
        return f"{self.url!a} {info.get('size')} {versions!a}" if versions else None

    def _info(self) -> dict[str, Any]:
        if self._known is not None:
            return self._known
        system, path = filesystem(self.url)
        system.invalidate_cache(path)
        return system.info(path)


class _ReadAhead:
    """Few requests for a long run of reads, and few wasted bytes for scattered ones."""

    _SMALLEST = 1 << 17
    _LARGEST = 1 << 23

    def __init__(self, store: Remote, size: int) -> None:
        self._store = store
        self._start = 0
        self._block = b""
        self.size = size

    def read(self, start: int, size: int) -> bytes:
        offset = start - self._start
        data = self._block[offset : offset + size] if offset >= 0 else b""
        if len(data) == size:
            return data
        start, size = start + len(data), size - len(data)
        continues = start == self._start + len(self._block)
        ahead = min(2 * len(self._block), self._LARGEST) if continues else 0
        stop = min(start + max(size, ahead, self._SMALLEST), self.size)
        self._start, self._block = self._store.fetch(range(start, stop))
        offset = start - self._start
        return data + self._block[offset : offset + size]

    def close(self) -> None:
        self._block = b""
