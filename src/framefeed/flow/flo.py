"""Middlebury's `.flo` files: a tag, width and height, then float32 (x, y) pairs, little-endian."""

import os
import struct

import numpy as np

from framefeed import atomic
from framefeed.arrays import Array
from framefeed.ceilings import limits
from framefeed.decode.files import File, FileLike
from framefeed.errors import MediaError
from framefeed.flow.fields import UNKNOWN, channel_last, is_known

_HEADER = struct.Struct("<4sii")
_TAG = b"PIEH"
_VALUE = np.dtype("<f4")


def read_flo(source: FileLike) -> np.ndarray:
    """The (H, W, 2) float32 field in a `.flo` file: a path, URL, bytes or file object.

    Vectors that the file marks as unknown are NaN. A damaged file raises `MediaError`.
    """
    file = File.of(source)
    with file.open() as reader:
        height, width = _parse_header(file.name, reader.read(_HEADER.size))
        size = height * width * 2 * _VALUE.itemsize
        stored = reader.size - _HEADER.size
        if stored == size:
            limits.check_frame(file.name, height, width)
            limits.check_output((height, width, 2), size)
            data = reader.read()
            stored = len(data)  # The file may have shrunk meanwhile.
    if stored != size:
        raise MediaError(
            file.name, f"a field of {height}x{width} takes {size:,} bytes, but it has {stored:,}"
        )
    flow = np.frombuffer(data, _VALUE).reshape(height, width, 2).astype(np.float32)
    flow[~is_known(flow)] = np.nan
    return flow


def write_flo(path: str | os.PathLike[str], flow: Array, *, layout: str | None = None) -> None:
    """Write one field, (H, W, 2) or for torch (2, H, W). The file appears whole or not at all.

    Vectors that are not finite are marked as unknown.
    """
    field, _ = channel_last(flow, layout, clips=False)
    values = np.where(is_known(field)[..., None], field, UNKNOWN)
    with atomic.writing(atomic.local_path(path)) as file:
        file.write(_HEADER.pack(_TAG, field.shape[1], field.shape[0]))
        file.write(np.ascontiguousarray(values, _VALUE).data)


def _parse_header(name: str, header: bytes) -> tuple[int, int]:
    if not header.startswith(_TAG):
        raise MediaError(name, f"not a .flo file, which starts with {_TAG.decode()}")
    if len(header) < _HEADER.size:
        raise MediaError(name, "the header is cut short")
    _, width, height = _HEADER.unpack(header)
    if width < 1 or height < 1:
        raise MediaError(name, f"the header gives the impossible size {height}x{width}")
    return height, width
