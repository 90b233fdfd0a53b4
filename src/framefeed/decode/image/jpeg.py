"""Plain JPEGs through libjpeg-turbo: only the part that is needed, at only the size needed."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from framefeed.ceilings import limits
from framefeed.decode.image import exif, markers
from framefeed.dtypes import Dtype
from framefeed.errors import MediaError
from framefeed.memory import Bytes, address_of
from framefeed.picture import Encoding, Header, Need, Picture, Plane, Region, Sink
from framefeed.records import maker

_ENCODINGS = {1: Encoding("y"), 3: Encoding("rgb")}
_BYTES = Dtype.UINT8

# libjpeg's warnings, after which it would make up the pixels that it lacks.
_CUT = "Premature end of JPEG file"
_DAMAGED = ("premature end of data segment", "bad Huffman code", "instead of RST")

# Each 8x8 block takes a bit at the very least; the rest allows for odd subsampling.
_MOST_PIXELS_PER_BYTE = 2048
# Narrower chroma is interpolated from its neighbours, which the outermost columns of a part lack.
_SPARE_COLUMNS = 3
_QUARTERED_UNIT = 32  # the side of a coded unit whose chroma has a quarter of the resolution

# A JPEG, the reduced rows that have been cut from its top, its channels, and the region to decode.
# A plain tuple, since one is made for each photo.
Part = tuple[Bytes, int, int, Region]

_header, _picture, _plane = maker(Header), maker(Picture), maker(Plane)


class Jpeg:
    __slots__ = ("data", "header", "layout", "name")

    def __init__(self, name: str, data: Bytes, layout: markers.Layout, orient: bool) -> None:
        height, width = layout[:2]
        limits.check_frame(name, height, width)
        if height * width > _MOST_PIXELS_PER_BYTE * len(data):
            raise MediaError(name, "the JPEG is cut short")
        orientation = exif.orientation(layout.exif) if orient and layout.exif else exif.UPRIGHT
        self.header = _header((None, height, width, 3, _BYTES, orientation, 1.0))
        self.name = name
        self.data = data
        self.layout = layout

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        picture = self._decode(need)
        if picture is not None:
            sink(0, picture)
            return

        from framefeed.decode.image.pillow import PillowImage

        image = PillowImage(self.name, bytes(self.data), orient=False)
        if image.header[:3] != self.header[:3]:
            raise MediaError(self.name, "the JPEG is damaged (it gives two sizes)")
        image.read(frames, need, sink)

    def as_array(self) -> np.ndarray | None:
        """All of the image as (H, W, 3), unless it needs turning, converting or another decoder."""
        _, height, width, channels, *_ = self.header
        if any(self.header.orientation) or self.layout.components != channels:
            return None
        limits.check_output((height, width, channels), height * width * channels)
        picture = self._decode(Need(0, height, 0, width))
        return cast(np.ndarray, picture.owner) if picture else None

    def part(self, need: Need) -> Part:
        """What to decode for a need."""
        _, width, channels, _, scan, unit, progressive, restart_interval, _ = self.layout
        data = self.data
        if not markers.has_end(data, scan):  # Stopping above the cut, libjpeg would not notice.
            raise MediaError(self.name, "the JPEG is cut short")
        top, bottom, left, right, _ = need
        reduction = reduction_for(need)
        rows_cut = 0
        if restart_interval:
            margin = 2 * reduction - 1  # for chroma, and for reduced rows that lie across the edge
            rows = max(top - margin, 0), bottom + margin
            data, rows_cut = markers.between_restarts(data, self.layout, *rows)
        # Cut to some columns, an unfinished progressive file is smoothed differently, and
        # older libjpeg-turbo misplaces chroma that has a quarter of the resolution.
        if progressive or _QUARTERED_UNIT in unit:
            left, right = 0, width
        _, unit_width = unit
        margin = _SPARE_COLUMNS * reduction if unit_width > 8 else 0
        left = (left - margin) // unit_width * unit_width if left > margin else 0
        right = right + margin if right + margin < width else width
        if reduction > 1:  # Round outwards.
            top, left = top // reduction, left // reduction
            bottom, right = -(-bottom // reduction), -(-right // reduction)
        region = top, left, bottom - top, right - left, reduction
        return data, rows_cut // reduction, channels, region

    def _decode(self, need: Need) -> Picture | None:
        """None if libjpeg-turbo is missing, or stops at an oddity that may be harmless."""
        from framefeed.decode.image import libjpeg

        part = self.part(need)
        if not (write_request := libjpeg.request_writer()):
            return None
        _, _, channels, (_, _, height, width, _) = part
        pixels = np.empty((height, width, channels), np.uint8)
        outcome = np.zeros((), libjpeg.OUTCOME)
        libjpeg.serve(write_request(part, address_of(pixels), address_of(outcome)))
        if complaint := outcome["complaint"].item():
            _raise_if_damaged(self.name, complaint.decode())
            return None
        return picture_of(part, pixels)


def picture_of(part: Part, pixels: np.ndarray) -> Picture:
    """What a contiguous array holds once a part has been decoded into it."""
    _, _, channels, (top, left, height, width, reduction) = part
    plane = _plane((address_of(pixels), height, width, channels, width * channels, _BYTES, 0))
    return _picture(((plane,), pixels, _ENCODINGS[channels], None, reduction, (top, left)))


def _raise_if_damaged(name: str, complaint: str) -> None:
    if _CUT in complaint:
        raise MediaError(name, "the JPEG is cut short")
    if any(sign in complaint for sign in _DAMAGED):
        raise MediaError(name, f"the JPEG is damaged ({complaint})")


def reduction_for(need: Need) -> int:
    """The most that the decoder may shrink by, for a mean error under one level after resizing."""
    if need.shrink < 4:
        return 1
    output_side = min(need.bottom - need.top, need.right - need.left) / need.shrink
    if output_side < 8:
        return 1
    # A small output packs more detail into each pixel, so it leaves more to the exact filter.
    left_to_filter = 2.3 if output_side >= 200 else 4
    return next((factor for factor in (8, 4, 2) if factor * left_to_filter <= need.shrink), 1)
