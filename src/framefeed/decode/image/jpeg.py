"""Plain JPEGs through libjpeg-turbo: only the rows that are needed, at only the size needed."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import simplejpeg

from framefeed.ceilings import limits
from framefeed.decode.image import exif, markers
from framefeed.errors import MediaError
from framefeed.memory import address_of
from framefeed.picture import Encoding, Header, Need, Picture, Plane, Sink

_FORMS = {1: ("GRAY", Encoding("y")), 3: ("RGB", Encoding("rgb"))}

# libjpeg's warnings, after which it makes up the pixels that it lacks.
_CUT = "Premature end of JPEG file"
_DAMAGED = ("premature end of data segment", "bad Huffman code", "instead of RST")
_ROWS_LEFT_OVER = "extraneous bytes before marker 0xd9"

# Each 8x8 block takes a bit at the very least; the rest allows for odd subsampling.
_MOST_PIXELS_PER_BYTE = 2048


class Jpeg:
    __slots__ = ("data", "header", "layout", "name")

    def __init__(self, name: str, data: bytes, layout: markers.Layout, orient: bool) -> None:
        limits.check_frame(name, layout.height, layout.width)
        if layout.height * layout.width > _MOST_PIXELS_PER_BYTE * len(data):
            raise MediaError(name, "the JPEG is cut short")
        orientation = exif.orientation(layout.exif) if orient and layout.exif else exif.UPRIGHT
        self.header = Header(None, layout.height, layout.width, orientation=orientation)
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

    def band(self, need: Need) -> "Band":
        """What to decode for a need."""
        layout = self.layout
        reduction = reduction_for(need)
        # Chroma is interpolated from the next row, and reduced rows lie across the need's edges.
        margin = 2 * reduction - 1
        data, top, bottom = markers.keep_rows(
            self.data, layout, max(need.top - margin, 0), need.bottom + margin
        )
        height, width = -((top - bottom) // reduction), -(-layout.width // reduction)
        return Band(self, data, top // reduction, height, width, reduction)

    def _decode(self, need: Need) -> Picture | None:
        band = self.band(need)
        pixels = np.empty((band.height, band.width, self.layout.components), np.uint8)
        return band.picture(pixels) if band.decode_into(pixels) else None


class Band(NamedTuple):
    """Some rows of a JPEG, as a JPEG of their own. Sizes are those after the reduction."""

    jpeg: Jpeg
    data: bytes | bytearray
    top: int
    height: int
    width: int
    reduction: int

    @property
    def size(self) -> int:
        """In bytes, once decoded."""
        return self.height * self.width * self.jpeg.layout.components

    def picture(self, pixels: np.ndarray) -> Picture:
        """What a contiguous array holds after `decode_into`."""
        jpeg, _, top, height, width, reduction = self
        channels = jpeg.layout.components
        plane = Plane(address_of(pixels), height, width, channels, width * channels)
        return Picture((plane,), pixels, _FORMS[channels][1], None, reduction, (top, 0))

    def decode_into(self, pixels: np.ndarray) -> bool:
        """False if simplejpeg refuses the file for an oddity that may be harmless."""
        jpeg, data, _, height, width, _ = self
        colorspace = _FORMS[jpeg.layout.components][0]
        try:
            simplejpeg.decode_jpeg(
                data, colorspace, min_height=height, min_width=width, buffer=pixels
            )
        except ValueError as error:
            complaint = str(error)
            if not (jpeg.layout.top_down and complaint.endswith(_ROWS_LEFT_OVER)):
                _raise_if_damaged(jpeg.name, complaint)
                return False
        return True


def _raise_if_damaged(name: str, complaint: str) -> None:
    if _CUT in complaint:
        raise MediaError(name, "the JPEG is cut short") from None
    if any(sign in complaint for sign in _DAMAGED):
        raise MediaError(name, f"the JPEG is damaged ({complaint})") from None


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
