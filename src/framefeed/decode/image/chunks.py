"""Finding the coded pixels of a plain PNG or a lossy WebP, in a tenth of Pillow's time to open one.

Whatever is unusual gives None, and is left for Pillow to judge.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"
_PNG_HEADER = struct.Struct(">16xIIBB3xI")
_PNG_CHUNK = struct.Struct(">I4s")
_DIRECT_COLOUR_TYPES = (0, 2, 4, 6)  # grey and RGB, without and with alpha

_WEBP_CHUNK = struct.Struct("<4sI")
_VP8_HEADER = struct.Struct("<3x3sHH")
_VP8_KEYFRAME = b"\x9d\x01\x2a"
_VP8_SIDE = 0x3FFF
_VP8_MARGIN = 8  # the rows that deblocking and chroma upsampling take from those below


class Coded(NamedTuple):
    codec: str  # as FFmpeg names it
    packet: bytes
    height: int
    width: int
    exif: bytes


def parse(data: bytes) -> Coded | None:
    try:
        if data.startswith(_PNG):
            return _parse_png(data)
        if data.startswith(b"RIFF") and data.startswith(b"WEBP", 8):
            return _parse_webp(data)
    except struct.error:
        pass
    return None


def keep_rows(coded: Coded, bottom: int) -> Coded:
    """A shorter image with the same rows above `bottom`, where the codec can stop early."""
    height = bottom + _VP8_MARGIN
    if coded.codec != "vp8" or height >= coded.height:
        return coded
    start, rest = coded.packet[: _VP8_HEADER.size - 2], memoryview(coded.packet)[_VP8_HEADER.size :]
    return coded._replace(packet=start + height.to_bytes(2, "little") + rest, height=height)


def _parse_png(data: bytes) -> Coded | None:
    """Only if it has 8 bits in each channel, no palette and no animation."""
    width, height, depth, colour_type, checksum = _PNG_HEADER.unpack_from(data)
    if depth != 8 or colour_type not in _DIRECT_COLOUR_TYPES or not (height and width):
        return None
    if zlib.crc32(data[len(_PNG) - 4 : _PNG_HEADER.size - 4]) != checksum:
        return None
    tags, parts = b"", [memoryview(data)[: _PNG_HEADER.size]]
    for kind, chunk in _png_chunks(data):
        if kind == b"IDAT":
            parts.append(chunk)
        elif len(parts) > 1:
            break
        elif kind == b"acTL" or not kind.isalpha():
            return None
        elif kind == b"eXIf":
            tags = bytes(chunk[_PNG_CHUNK.size : -4])
    # FFmpeg takes the end chunk's word that no rows are missing; without one, it counts them.
    return Coded("png", b"".join(parts), height, width, tags)


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk after the header, with its length, kind and checksum."""
    position, view = _PNG_HEADER.size, memoryview(data)
    while position + _PNG_CHUNK.size <= len(data):
        size, kind = _PNG_CHUNK.unpack_from(data, position)
        start, position = position, position + _PNG_CHUNK.size + size + 4
        yield kind, view[start:position]


def _parse_webp(data: bytes) -> Coded | None:
    """Only if it is lossy and still, and so one VP8 keyframe."""
    end = _WEBP_CHUNK.size + _WEBP_CHUNK.unpack_from(data)[1]
    chunks = dict(_webp_chunks(data, end)) if end <= len(data) else {}
    frame = chunks.get(b"VP8 ", b"")
    signature, width, height = _VP8_HEADER.unpack_from(frame)
    height, width = height & _VP8_SIDE, width & _VP8_SIDE
    if signature != _VP8_KEYFRAME or not (height and width):
        return None
    return Coded("vp8", frame, height, width, chunks.get(b"EXIF", b""))


def _webp_chunks(data: bytes, end: int) -> Iterator[tuple[bytes, bytes]]:
    position = 12
    while position < end:
        kind, size = _WEBP_CHUNK.unpack_from(data, position)
        position += _WEBP_CHUNK.size
        if position + size <= end and kind in (b"VP8 ", b"EXIF"):
            yield kind, data[position : position + size]
        position += size + size % 2
