"""Reading a JPEG's markers, and editing them so that a decoder does fewer rows."""

import math
import struct
from typing import NamedTuple

import numpy as np

from framefeed.decode.image import exif

_BASELINE, _PROGRESSIVE = 0xC0, 0xC2  # and between them, baseline with more tables
_FIRST_RESTART = 0xD0
_END = 0xD9
_SCAN = 0xDA
_RESTART_INTERVAL = 0xDD
_EXIF = 0xE1
_HAVE_LENGTHS = frozenset([*range(_BASELINE, _FIRST_RESTART), *range(_SCAN, 0xFF)])

_SEGMENT = struct.Struct(">BBH").unpack_from
_FRAME = struct.Struct(">BHHB").unpack_from
_NUMBER = struct.Struct(">H")


class Layout(NamedTuple):
    """What precedes the first scan of a plain JPEG."""

    height: int
    width: int
    components: int
    frame: int  # where the frame header's fields start
    scan: int  # where the entropy-coded data starts
    top_down: bool  # whether that one scan holds all of each row
    restart_interval: int  # in coded units; 0 if there are no restart markers
    exif: bytes


def parse(data: bytes) -> Layout | None:
    """The layout of a Huffman-coded, 8-bit JPEG of one or three components, else None."""
    if not data.startswith(b"\xff\xd8"):
        return None
    position, frame, interval, tags = 2, 0, 0, b""
    try:
        while True:
            prefix, marker, length = _SEGMENT(data, position)
            if prefix != 0xFF or marker not in _HAVE_LENGTHS or length < 2:
                return None
            fields, position = position + 4, position + 2 + length
            if marker == _SCAN:
                break
            if _BASELINE <= marker <= _PROGRESSIVE:
                frame = fields
            elif marker == _RESTART_INTERVAL:
                (interval,) = _NUMBER.unpack_from(data, fields)
            elif marker == _EXIF and not tags and data.startswith(exif.PREFIX, fields):
                tags = data[fields:position]
        depth, height, width, components = _FRAME(data, frame)
        if not (frame and depth == 8 and height and width and components in (1, 3)):
            return None
        top_down = data[frame - 3] != _PROGRESSIVE and data[fields] == components
    except (struct.error, IndexError):
        return None
    return Layout(height, width, components, frame, position, top_down, interval, tags)


def keep_rows(
    data: bytes, layout: Layout, top: int, bottom: int
) -> tuple[bytes | bytearray, int, int]:
    """A JPEG that holds at least rows `top` to `bottom`, and the range that it does hold.

    Coded rows may be left over before its end marker, which a decoder warns of.
    """
    if layout.top_down and layout.restart_interval:
        if band := _between_restarts(data, layout, top, bottom):
            return band
    elif layout.top_down and bottom < layout.height:
        shorter = bytearray(data)
        _NUMBER.pack_into(shorter, layout.frame + 1, bottom)
        return shorter, 0, bottom
    return data, 0, layout.height


def _between_restarts(
    data: bytes, layout: Layout, top: int, bottom: int
) -> tuple[bytearray, int, int] | None:
    """Cut at the restart markers that begin a row. None if that saves nothing, or any is amiss."""
    unit_height, unit_width = _coded_unit(data, layout)
    units_in_row = math.ceil(layout.width / unit_width)
    units_in_band = math.lcm(units_in_row, layout.restart_interval)
    band_height = units_in_band // units_in_row * unit_height
    top -= top % band_height
    bottom = min(bottom + -bottom % unit_height, layout.height)
    if bottom - top == layout.height:
        return None

    def intervals_above(row: int) -> int:
        return math.ceil(math.ceil(row / unit_height) * units_in_row / layout.restart_interval)

    ends = _interval_ends(data, layout.scan, intervals_above(layout.height))
    if ends is None:
        return None
    first, last = intervals_above(top), intervals_above(bottom) - 1
    start = int(ends[first - 1]) + 2 if first else layout.scan
    band = bytearray(memoryview(data)[: layout.scan])
    band += memoryview(data)[start : ends[last] + 2]
    _NUMBER.pack_into(band, layout.frame + 1, bottom - top)
    codes = ends[first : last + 1] + (layout.scan - start + 1)
    np.frombuffer(band, np.uint8)[codes] = _marker_codes(len(codes))
    return band, top, bottom


def _coded_unit(data: bytes, layout: Layout) -> tuple[int, int]:
    """The height and width of the blocks that are coded together."""
    if layout.components == 1:
        return 8, 8
    factors = data[layout.frame + 7 : layout.frame + 14 : 3]
    return 8 * max(1, *(f & 15 for f in factors)), 8 * max(1, *(f >> 4 for f in factors))


def _interval_ends(data: bytes, scan: int, count: int) -> np.ndarray | None:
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
