"""Where media lives, and reading it whole or by ranges."""

import io
import os
from typing import IO, Any, TypeAlias

from framefeed.decode import stores, streams
from framefeed.errors import MediaError

FileLike: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | File"


class File:
    """A local path, an fsspec URL, bytes, a file object, or a byte range of one of those.

    It holds nothing open, and can be pickled and shared. Every failure is a `MediaError`.
    """

    __slots__ = ("_span", "_store", "name")

    def __init__(self, store: stores.Store, name: str, span: range | None = None) -> None:
        self._store = store
        self._span = span
        self.name = name

    @classmethod
    def of(cls, source: FileLike) -> "File":
        """Describe `source`. A file object counts from its start, wherever its position is."""
        if type(source) is str:
            return cls(stores.at(source), source)
        if isinstance(source, File):
            return source
        if isinstance(source, (str, os.PathLike)):
            name = os.fsdecode(source)
            return cls(stores.at(name), name)
        if isinstance(source, (bytes, bytearray, memoryview)):
            data = bytes(source)
            return cls(stores.Memory(data), f"<{len(data):,} bytes>")
        if isinstance(source, io.TextIOBase):
            raise TypeError(f"{source!r} is open in text mode; open it with 'rb'")
        if not hasattr(source, "read"):
            raise TypeError(
                f"expected a path, a URL, bytes or a binary file, not {type(source).__name__}"
            )
        label = getattr(source, "name", None)
        name = label if isinstance(label, str) else f"<{type(source).__name__}>"
        try:
            return cls(streams.around(source), name)
        except Exception as error:
            raise _failure(name, error) from error

    def part(self, start: int, size: int, member: str) -> "File":
        """The `size` bytes at `start`, such as a member of a tar file."""
        if self._span is not None:
            start += self._span.start
        return File(self._store, f"{self.name}/{member}", range(start, start + size))

    @property
    def path(self) -> str | None:
        """The local path that holds exactly this file, if there is one."""
        whole = self._span is None
        return self._store.path if whole and isinstance(self._store, stores.Local) else None

    def location(self) -> tuple[str, int, int]:
        """A local path, or else none, with the start and size in it. A whole file's size is -1."""
        store, span = self._store, self._span
        path = store.path if type(store) is stores.Local else ""
        return (path, 0, -1) if span is None else (path, span.start, len(span))

    @property
    def is_remote(self) -> bool:
        return isinstance(self._store, stores.Remote)

    @property
    def bytes_held(self) -> int:
        return len(self._store.data) if isinstance(self._store, stores.Memory) else 0

    def fetched(self, most_bytes: int | None = None) -> "File":
        """A remote file as it is now: in memory, or if larger than so, with its size known."""
        store = self._store
        if not isinstance(store, stores.Remote):
            return self
        if most_bytes is not None and (self._span is None or len(self._span) > most_bytes):
            try:
                store = store.as_it_is()
            except Exception as error:
                raise _failure(self.name, error) from error
            if self._span is not None or (store.size() or 0) > most_bytes:
                return File(store, self.name, self._span)
        return File(stores.Memory(self.read()), self.name)

    def read(self) -> bytes:
        """All of the file; one request, if it is remote."""
        try:
            data = self._store.read(self._span)
        except Exception as error:
            raise _failure(self.name, error) from error
        if self._span is not None and len(data) < len(self._span):
            raise MediaError(self.name, _CUT_ARCHIVE)
        return data

    def open(self) -> "Reader":
        """A reader with a position of its own, which a fork does not share. Close it after use."""
        try:
            handle = self._store.open()
        except Exception as error:
            raise _failure(self.name, error) from error
        reader = Reader(self.name, handle, range(handle.size) if self._span is None else self._span)
        if self._span is not None and self._span.stop > handle.size:
            reader.close()
            raise MediaError(self.name, _CUT_ARCHIVE)
        return reader

    def stamp(self) -> str | None:
        """Text that tells this file from all others and changes when it does; None if unknown."""
        try:
            stamp = self._store.stamp()
        except Exception as error:
            raise _failure(self.name, error) from error
        return stamp if stamp is None or self._span is None else f"{stamp} {self._span}"

    def __repr__(self) -> str:
        return f"File({self.name!r})"


class Reader(io.RawIOBase):
    """A seekable binary file that fetches only the ranges that are read. `size` is its length."""

    def __init__(self, name: str, handle: stores.Handle, span: range) -> None:
        self._name = name  # not `name`, from which FFmpeg would guess a format
        self._handle = handle
        self._start = span.start
        self._position = 0
        self.size = len(span)

    def read(self, size: int | None = -1) -> bytes:
        if self.closed:
            raise ValueError(f"{self._name} is closed")
        left = self.size - self._position
        size = left if size is None or size < 0 else min(size, left)
        if size <= 0:
            return b""
        try:
            data = self._handle.read(self._start + self._position, size)
        except Exception as error:
            raise _failure(self._name, error) from error
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._handle.close()


_CUT_ARCHIVE = "the archive that holds it is cut short"


def _failure(name: str, error: Exception) -> MediaError:
    """Any exception counts, since each remote file system raises kinds of its own."""
    if isinstance(error, FileNotFoundError):
        # fsspec also reports a refused connection this way, with the truth as the cause.
        return MediaError(name, str(error.__cause__ or "no such file"))
    if isinstance(error, OSError) and error.strerror:
        return MediaError(name, error.strerror)
    return MediaError(name, str(error) or type(error).__name__)
