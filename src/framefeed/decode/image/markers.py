"""Reading a JPEG's markers, and cutting it at them so that a decoder does fewer rows."""

import math
import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from framefeed.decode.image import exif
from framefeed.memory import Bytes
from framefeed.records import maker

_START_OF_IMAGE, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
_BASELINE, _PROGRESSIVE = 0xFFC0, 0xFFC2  # and between them, baseline with more tables
_SCAN, _RESTART_INTERVAL, _EXIF = 0xFFDA, 0xFFDD, 0xFFE1
_FIRST_RESTART, _END = 0xD0, 0xD9  # second bytes
# The other markers that have a length.
_SKIPPED = {*range(0xFFC3, 0xFFD0), *range(0xFFDB, 0xFFFF)} - {_RESTART_INTERVAL, _EXIF}

_SEGMENT = struct.Struct(">HH").unpack_from
_FRAME = struct.Struct(">BHHB").unpack_from
_FACTORS = struct.Struct("7xB2xB2xB").unpack_from
_NUMBER = struct.Struct(">H")


class Layout(NamedTuple):
    """What precedes the first scan of a plain JPEG."""

    height: int
    width: int
    components: int
    frame: int  # where the frame header's fields start
    scan: int  # where the entropy-coded data starts
    unit: tuple[int, int]  # the height and width of the blocks that are coded together
    progressive: bool
    restart_interval: int  # in those units; 0 unless one scan holds all and has restart markers
    exif: bytes


_layout = maker(Layout)


def parse(data: Bytes) -> Layout | None:
    """The layout of a Huffman-coded, 8-bit JPEG of one or three components, else None."""
    if data[:2] != _START_OF_IMAGE:
        return None
    position, frame, interval, tags, progressive = 2, 0, 0, b"", False
    try:
        while True:
            marker, length = _SEGMENT(data, position)
            if length < 2:
                return None
            position += 2 + length
            if marker in _SKIPPED:
                continue
            fields = position - length + 2
            if marker == _SCAN:
                break
            if _BASELINE <= marker <= _PROGRESSIVE:
                frame, progressive = fields, marker == _PROGRESSIVE
            elif marker == _RESTART_INTERVAL:
                (interval,) = _NUMBER.unpack_from(data, fields)
            elif marker != _EXIF:
                return None
            elif not tags and data[fields : fields + 6] == exif.PREFIX:
                tags = bytes(data[fields:position])
        depth, height, width, components = _FRAME(data, frame)
        if not (frame and depth == 8 and height and width and components in (1, 3)):
            return None
        if interval and (progressive or data[fields] != components):
            interval = 0
        unit = _coded_unit(_FACTORS(data, frame)) if components == 3 else (8, 8)
    except (struct.error, IndexError):
        return None
    return _layout((height, width, components, frame, position, unit, progressive, interval, tags))


@lru_cache(64)
def _coded_unit(factors: tuple[int, ...]) -> tuple[int, int]:
    """From each component's horizontal and vertical sampling factors, which share a byte."""
    return 8 * max([1, *(f & 15 for f in factors)]), 8 * max([1, *(f >> 4 for f in factors)])


def has_end(data: Bytes, scan: int) -> bool:
    return data[-2:] == _END_OF_IMAGE or bytes(data).rfind(_END_OF_IMAGE, scan) >= 0


def between_restarts(data: Bytes, layout: Layout, top: int, bottom: int) -> tuple[Bytes, int]:
    """A JPEG that holds at least rows `top` to `bottom`, and the row that it starts with.

    It is cut at restart markers that begin a row, unless that saves nothing or any is amiss.
    """
    unit_height, unit_width = layout.unit
    units_in_row = math.ceil(layout.width / unit_width)
    units_in_band = math.lcm(units_in_row, layout.restart_interval)
    band_height = units_in_band // units_in_row * unit_height
    top -= top % band_height
    bottom = min(bottom + -bottom % unit_height, layout.height)
    if not top:
        return data, 0

    def intervals_above(row: int) -> int:
        return math.ceil(math.ceil(row / unit_height) * units_in_row / layout.restart_interval)

    ends = _interval_ends(data, layout.scan, intervals_above(layout.height))
    if ends is None:
        return data, 0
    first, last = intervals_above(top), intervals_above(bottom) - 1
    start = int(ends[first - 1]) + 2
    band = bytearray(memoryview(data)[: layout.scan])
    band += memoryview(data)[start : ends[last] + 2]
    _NUMBER.pack_into(band, layout.frame + 1, bottom - top)
    codes = ends[first : last + 1] + (layout.scan - start + 1)
    np.frombuffer(band, np.uint8)[codes] = _marker_codes(len(codes))
    return bytes(band), top


def _interval_ends(data: Bytes, scan: int, count: int) -> np.ndarray | None:
    """Where the marker after each of `count` intervals is, if they are all there in order."""
    coded = np.frombuffer(data, np.uint8)[scan:]
    escapes = np.flatnonzero(coded[:-1] == 0xFF)
    ends = escapes[coded[escapes + 1] != 0][:count]
    if len(ends) < count or (coded[ends + 1] != _marker_codes(count)).any():
        return None
    return ends + scan


def _marker_codes(count: int) -> np.ndarray:
    """The markers that end `count` intervals: restarts, numbered in a cycle, then the end."""
    codes = _FIRST_RESTART + np.arange(count) % 8
    codes[-1] = _END
    return codes
