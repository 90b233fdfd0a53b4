"""Where the members of a tar file lie."""

import tarfile
import zlib
from collections.abc import Iterator
from typing import IO

from framefeed.errors import MediaError

_BLOCK = tarfile.BLOCKSIZE
_NAME, _SIZE, _CHECKSUM = slice(0, 100), slice(124, 136), slice(148, 156)
_TYPE, _NAME_PREFIX = 156, 345
_BLANK_CHECKSUM = 8 * ord(" ")

Member = tuple[str, int, int]  # a name, and the start and size of its data


def regular_members(stream: IO[bytes], location: str) -> Iterator[Member]:
    """The regular files of a tar file. The caller may move the stream between them."""
    try:
        archive = tarfile.TarFile(fileobj=stream)
        offset = 0
        while True:
            stream.seek(offset)
            header = stream.read(_BLOCK)
            if header == bytes(_BLOCK):
                return
            if member := _plain_member(header, offset):
                yield member
                offset = member[1] + -(-member[2] // _BLOCK) * _BLOCK
                continue
            # Unlike `archive.next`, this does not take a damaged or missing header for the end.
            stream.seek(offset)
            info = tarfile.TarInfo.fromtarfile(archive)
            if archive.offset <= offset or info.size < 0:
                raise tarfile.ReadError("its headers loop")
            offset = archive.offset
            if info.isreg() and not info.issparse():
                yield info.name, info.offset_data, info.size
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise MediaError(location, f"not a tar file, or damaged or cut short: {error}") from None


def _plain_member(header: bytes, offset: int) -> Member | None:
    """A sound header of the usual kind, which tarfile takes ten times as long to read."""
    if len(header) < _BLOCK or header[_TYPE] != ord("0") or header[_NAME_PREFIX]:
        return None
    size, checksum = header[_SIZE].rstrip(b"\0 "), header[_CHECKSUM].rstrip(b"\0 ")
    if not (size.isdigit() and checksum.isdigit()):
        return None
    total = (zlib.adler32(header) & 0xFFFF) - 1  # Its low half is one plus the bytes' sum.
    if int(checksum, 8) != total - sum(header[_CHECKSUM]) + _BLANK_CHECKSUM:
        return None
    name = header[_NAME].partition(b"\0")[0].decode(tarfile.ENCODING, "surrogateescape")
    return name, offset + _BLOCK, int(size, 8)
