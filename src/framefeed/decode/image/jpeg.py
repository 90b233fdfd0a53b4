"""Plain JPEGs through libjpeg-turbo: only the part that is needed, at only the size needed."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from framefeed.ceilings import limits
from framefeed.decode.image import exif, markers
from framefeed.dtypes import Dtype
from framefeed.errors import MediaError
from framefeed.memory import address_of, address_of_bytes
from framefeed.picture import Encoding, Header, Need, Picture, Plane, Sink
from framefeed.records import maker

_ENCODINGS = {1: Encoding("y"), 3: Encoding("rgb")}
_BYTES = Dtype.UINT8

# libjpeg's warnings, after which it would make up the pixels that it lacks.
_CUT = "Premature end of JPEG file"
_DAMAGED = ("premature end of data segment", "bad Huffman code", "instead of RST")

# Each 8x8 block takes a bit at the very least; the rest allows for odd subsampling.
_MOST_PIXELS_PER_BYTE = 2048
# Chroma is interpolated from its neighbours, which the outermost columns of a part lack.
_SPARE_COLUMNS = 3


class Jpeg:
    __slots__ = ("data", "header", "layout", "name")

    def __init__(self, name: str, data: bytes, layout: markers.Layout, orient: bool) -> None:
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

        image = PillowImage(self.name, self.data, orient=False)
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

    def part(self, need: Need) -> "Part":
        """What to decode for a need."""
        data, layout = self.data, self.layout
        if not markers.has_end(data, layout):  # Stopping above the cut, libjpeg would not notice.
            raise MediaError(self.name, "the JPEG is cut short")
        top, bottom, left, right, shrink = need
        reduction, skipped = 1 if shrink < 4 else reduction_for(need), 0
        if layout.restart_interval:
            margin = 2 * reduction - 1  # for chroma, and for reduced rows that lie across the edge
            data, skipped = markers.between_restarts(
                data, layout, max(top - margin, 0), bottom + margin
            )
        margin = _SPARE_COLUMNS * reduction
        left, right = max(left - margin, 0), min(right + margin, layout.width)
        top, left = top // reduction, (left - left % layout.unit[1]) // reduction
        height, width = -(-bottom // reduction) - top, -(-right // reduction) - left
        return _part(
            (data, skipped // reduction, top, left, height, width, layout.components, reduction)
        )

    def _decode(self, need: Need) -> Picture | None:
        """None if libjpeg-turbo is missing, or stops at an oddity that may be harmless."""
        from framefeed.decode.image import libjpeg

        part = self.part(need)
        if not has_decoder():
            return None
        pixels = np.empty((part.height, part.width, part.channels), np.uint8)
        address, outcome = address_of(pixels), np.zeros((), libjpeg.OUTCOME)
        libjpeg.serve(part.request(address, address_of(outcome)))
        if complaint := outcome["complaint"].item():
            _raise_if_damaged(self.name, complaint.decode())
            return None
        return part.picture(address, pixels)


class Part(NamedTuple):
    """A rectangle of a JPEG, in the pixels that are left after the reduction."""

    data: bytes
    rows_cut: int  # from the top of the file, to give `data`
    top: int
    left: int
    height: int
    width: int
    channels: int
    reduction: int

    def request(self, pixels: int, outcome: int) -> bytes:
        """The native call that decodes this to an address. The part must outlive it."""
        data, rows_cut, top, left, height, width, channels, reduction = self
        coded = address_of_bytes(data), len(data)
        write = _request_writer()
        assert write
        return write(
            *coded, top - rows_cut, left, height, width, channels, reduction, pixels, outcome
        )

    def picture(self, pixels: int, owner: object) -> Picture:
        """What lies at that address afterwards."""
        _, _, top, left, height, width, channels, reduction = self
        plane = _plane((pixels, height, width, channels, width * channels, _BYTES, 0))
        return _picture(((plane,), owner, _ENCODINGS[channels], None, reduction, (top, left)))


_header, _part, _picture, _plane = maker(Header), maker(Part), maker(Picture), maker(Plane)


def has_decoder() -> bool:
    return _request_writer() is not None


@cache  # Numba is not imported until there are pixels to decode.
def _request_writer() -> Callable[..., bytes] | None:
    from framefeed.decode.image import libjpeg

    return libjpeg.request_writer()


def _raise_if_damaged(name: str, complaint: str) -> None:
    if _CUT in complaint:
        raise MediaError(name, "the JPEG is cut short")
    if any(sign in complaint for sign in _DAMAGED):
        raise MediaError(name, f"the JPEG is damaged ({complaint})")


def reduction_for(need: Need) -> int:
    """The most that the decoder may shrink by, for a mean error under one level after resizing."""
    output_side = min(need.bottom - need.top, need.right - need.left) / need.shrink
    if output_side < 8:
        return 1
    # A small output packs more detail into each pixel, so it leaves more to the exact filter.
    left_to_filter = 2.3 if output_side >= 200 else 4
    return next((factor for factor in (8, 4, 2) if factor * left_to_filter <= need.shrink), 1)
