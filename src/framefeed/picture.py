"""What decoders hand to kernels: a codec's own planes, and what their numbers mean."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from framefeed.dtypes import STORED_IN, Dtype
from framefeed.memory import address_of

# A plane with this for its `frame_stride` has frames that lie anywhere, as a decoder's do. At its
# `address` is a list of theirs, as int64. Only the CPU's kernels take such planes.
LISTED = -(1 << 63)


class Plane(NamedTuple):
    """Rows of pixels in memory. Each row is dense, with `channels` values for each pixel."""

    address: int
    height: int
    width: int
    channels: int
    row_stride: int  # bytes
    dtype: Dtype = Dtype.UINT8
    frame_stride: int = 0  # bytes, where one block of memory holds a whole clip

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Plane":
        """The plane of an (H, W, C) array with dense rows."""
        height, width, channels = pixels.shape
        dtype = STORED_IN[pixels.dtype]
        return cls(address_of(pixels), height, width, channels, pixels.strides[0], dtype)


# The shares of red and blue in luma.
BT601 = (0.299, 0.114)
BT709 = (0.2126, 0.0722)
BT2020 = (0.2627, 0.0593)


class Encoding(NamedTuple):
    """How the planes of a picture become RGB."""

    # A letter for each channel of each plane in turn, such as "rgb", "gbr", "bgra", "yuv" or "y".
    # Letters outside "rgbyuv" are ignored. Empty: the channels are taken as they are.
    components: str = ""
    depth: int = 8  # significant bits
    padding_bits: int = 0  # unused low bits, as in P010
    full_range: bool = True
    luma_shares: tuple[float, float] = BT601
    # For the planes after the first, as (vertical, horizontal): the pixels that each sample spans,
    # and how far the first sample lies from the centre of the first pixel.
    subsampling: tuple[int, int] = (1, 1)
    siting: tuple[float, float] = (0.0, 0.0)
    hdr: Literal["pq", "hlg"] | None = None  # the transfer to tone-map from
    wide_gamut: bool = True  # whether HDR has BT.2020 primaries rather than BT.709


class Picture(NamedTuple):
    """One decoded frame, as stored: not yet oriented."""

    planes: tuple[Plane, ...]
    owner: object  # keeps the planes' memory alive
    encoding: Encoding = Encoding()
    # The coded size, where it is not the header's. Such a frame is scaled to the header's size.
    coded_size: tuple[int, int] | None = None
    reduction: int = 1  # the planes are this many times smaller than the frame, rounded up
    origin: tuple[int, int] = (0, 0)  # the first row and column held, in the planes' own pixels


class Orientation(NamedTuple):
    """What turns stored pixels into displayed ones: first the transpose, then the flips."""

    transpose: bool = False
    flip_vertical: bool = False
    flip_horizontal: bool = False


class Header(NamedTuple):
    """What is known of a source before decoding. Sizes are the stored ones."""

    frames: int | None  # None for a still image
    height: int
    width: int
    channels: int = 3
    dtype: Dtype = Dtype.UINT8
    orientation: Orientation = Orientation()
    pixel_aspect: float = 1.0  # if not 1, the stored width is stretched by it


class Need(NamedTuple):
    """The stored pixels that will be read, as half-open ranges. A decoder may give more."""

    top: int
    bottom: int
    left: int
    right: int
    # The least factor by which an antialiased resize shrinks them; 1 if all detail is needed.
    shrink: float = 1.0


# What a decoder gives for a need: top, left, height and width after a reduction, and that factor.
Region = tuple[int, int, int, int, int]

Sink = Callable[[int, Picture], None]
# Takes a picture, and where in it each frame that it holds is. It may hold frames not asked for.
Receiver = Callable[[Picture, dict[int, int]], None]


def sink_into(receive: Receiver) -> Sink:
    return lambda frame, picture: receive(picture, {frame: 0})


class Source(Protocol):
    """An open image or video."""

    @property
    def header(self) -> Header: ...

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        """Call `sink(frame, picture)` once for each of `frames`, which ascend without repeats.

        The calls may come in any order and from any thread. An image's only frame is 0.
        """


class Decoded:
    """An image whose picture is already in memory."""

    __slots__ = ("header", "picture")

    def __init__(self, header: Header, picture: Picture) -> None:
        self.header = header
        self.picture = picture

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        sink(0, self.picture)
