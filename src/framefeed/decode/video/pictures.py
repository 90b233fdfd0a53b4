"""Describing FFmpeg's frames to the kernels, without copying them."""

import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, groupby
from operator import attrgetter
from typing import Literal, NamedTuple

import av
import numpy as np

from framefeed.decode.video.index import Index
from framefeed.dtypes import Dtype
from framefeed.picture import BT601, BT709, BT2020, LISTED, Encoding, Orientation, Picture, Plane
from framefeed.records import maker

# The numbers of the tags are those of ITU-T H.273.
_LUMA_SHARES = {1: BT709, 4: (0.30, 0.11), 7: (0.212, 0.087), 9: BT2020, 10: BT2020}
_HDR_TRANSFERS: dict[int, Literal["pq", "hlg"]] = {16: "pq", 18: "hlg"}
_BT709_PRIMARIES = 1
_LIMITED_RANGE, _FULL_RANGE = 1, 2
# How far down and across its pixels a chroma sample lies, by FFmpeg's AVChromaLocation.
_SITINGS = {
    1: (0.5, 0.0),
    2: (0.5, 0.5),
    3: (0.0, 0.0),
    4: (0.0, 0.5),
    5: (1.0, 0.0),
    6: (1.0, 0.5),
}
_LEFT, _CENTRE = 1, 2
_CENTRED_CHROMA_CODECS = {"mjpeg", "mpeg1video"}

# The pixel formats that kernels read as they are, with the channels of each plane.
_PLANES = {
    r"yuv[aj]?4\d\dp(\d+le)?": ("y", "u", "v"),
    r"gbra?p(\d+le)?": ("g", "b", "r"),
    r"gray(\d+le)?": ("y",),
    r"nv(12|16|24)|p[024]1[026]le": ("y", "uv"),
    r"rgb24|rgb48le": ("rgb",),
    r"bgr24": ("bgr",),
    r"rgb[a0]": ("rgba",),
    r"bgr[a0]": ("bgra",),
}

_plane, _picture = maker(Plane), maker(Picture)
_COLOUR_TAGS = ["color_range", "colorspace", "color_trc", "color_primaries"]
_SITING_TAG = ["chroma_location"] if hasattr(av.VideoFrame, "chroma_location") else []  # PyAV 19
_colour_tags, _tags_of = attrgetter(*_COLOUR_TAGS), attrgetter(*_COLOUR_TAGS, *_SITING_TAG)
_form_of = attrgetter("format.name", "height", "width", *_COLOUR_TAGS, *_SITING_TAG)
_planes_of, _address_and_stride = attrgetter("planes"), attrgetter("buffer_ptr", "line_size")


class ColourTags(NamedTuple):
    range: int
    matrix: int
    transfer: int
    primaries: int


UNTAGGED = ColourTags(0, 2, 2, 2)


class Layout(NamedTuple):
    channels: tuple[int, ...]  # of each plane
    dtype: Dtype
    encoding: Encoding


def picture_of(frame: av.VideoFrame, index: Index, tonemap: bool) -> Picture:
    """The picture that a frame of this video holds."""
    codec, size = index.codec, (index.height, index.width)
    name, planes, tags = frame.format.name, frame.planes, _tags_of(frame)
    channels, dtype, encoding = _layout(name, name, tags, codec, tonemap)
    if not channels or planes[0].line_size < 0:
        frame = frame.reformat(format=_plain_format(name), threads=1)
        planes = frame.planes
        channels, dtype, encoding = _layout(frame.format.name, name, tags, codec, tonemap)
    described = [
        _plane((plane.buffer_ptr, plane.height, plane.width, count, plane.line_size, dtype, 0))
        for plane, count in zip(planes, channels, strict=False)  # alpha, if any, is left out
    ]
    coded_size = None if (own := (frame.height, frame.width)) == size else own
    return _picture((tuple(described), frame, encoding, coded_size, 1, (0, 0)))


def pictures_of(
    frames: Mapping[int, av.VideoFrame], index: Index, tonemap: bool
) -> Iterator[tuple[Picture, dict[int, int]]]:
    """A picture for each series of frames that are alike, and the place in it of each number."""
    for _, alike in groupby(frames.items(), lambda item: _form_of(item[1])):
        numbers, series = zip(*alike, strict=True)
        first = picture_of(series[0], index, tonemap)
        if len(series) > 1 and (joined := _joined(first, series)):
            yield joined, {number: slot for slot, number in enumerate(numbers)}
            continue
        yield first, {numbers[0]: 0}
        for number in numbers[1:]:
            yield picture_of(frames[number], index, tonemap), {number: 0}


def _joined(first: Picture, frames: Sequence[av.VideoFrame]) -> Picture | None:
    """One picture of all the frames, if their planes differ from `first`'s only in address."""
    if first.owner is not frames[0]:  # It had to be converted.
        return None
    # No list of planes is made: so many objects at once would set off the garbage collector.
    each_plane = chain.from_iterable(map(_planes_of, frames))
    places = array("q", chain.from_iterable(map(_address_and_stride, each_plane)))
    planes, tables, step = [], [], len(places) // len(frames)
    for number, model in enumerate(first.planes):
        if places[2 * number + 1 :: step].count(model.row_stride) < len(frames):
            return None
        tables.append(places[2 * number :: step])
        planes.append(_plane((tables[-1].buffer_info()[0], *model[1:-1], LISTED)))
    return _picture((tuple(planes), (frames, tables), *first[2:]))


def layout_of(frame: av.VideoFrame, name: str, codec: str, tonemap: bool) -> Layout:
    """What the planes of `frame` mean, given that they have the pixel format `name`."""
    return _layout(name, name, _tags_of(frame), codec, tonemap)


def orientation_of(frame: av.VideoFrame) -> Orientation:
    """The quarter turn or mirror that is nearest to the frame's display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    # Stored (x, y) is displayed at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32, 5).tolist()
    if abs(b) + abs(c) > abs(a) + abs(d):
        return Orientation(transpose=True, flip_vertical=b < 0, flip_horizontal=c < 0)
    return Orientation(flip_vertical=d < 0, flip_horizontal=a < 0)


def colour_tags_of(tagged: av.VideoFrame | av.VideoCodecContext) -> ColourTags:
    return ColourTags(*_colour_tags(tagged))


def retag(frame: av.VideoFrame, tags: ColourTags) -> None:
    frame.color_range, frame.colorspace, frame.color_trc, frame.color_primaries = tags
    if not tags.range and frame.format.name.startswith("yuvj"):  # a name that lingers too
        frame.color_range = _LIMITED_RANGE


def _channels_of(name: str) -> tuple[str, ...]:
    return next((planes for names, planes in _PLANES.items() if re.fullmatch(names, name)), ())


def _is_full_range(name: str, tag: int) -> bool:
    described = av.VideoFormat(name)
    if described.is_rgb or described.has_palette or name.startswith(("mono", "xyz")):
        return True
    # H.264 goes on saying yuvj after a stream has changed to limited range.
    is_usually_full = len(described.components) <= 2 or name.startswith("yuvj")
    return tag != _LIMITED_RANGE if is_usually_full else tag == _FULL_RANGE


def _subsampling(described: av.VideoFormat) -> tuple[int, int]:
    return 64 // described.chroma_height(64), 64 // described.chroma_width(64)


@lru_cache
def _plain_format(name: str) -> str:
    """Another format, which kernels read and which holds the same values."""
    described = av.VideoFormat(name)
    if described.is_rgb or described.has_palette or name.startswith("xyz"):
        plain = "gbrp"
    elif len(described.components) <= 2:
        plain = "gray"
    else:
        plain = {(2, 2): "yuv420p", (1, 2): "yuv422p"}.get(_subsampling(described), "yuv444p")
    if name == f"{plain}16le":
        return plain
    return f"{plain}16le" if described.components[0].bits > 8 or name == plain else plain


@lru_cache
def _layout(name: str, decoded_as: str, tags: tuple[int, ...], codec: str, tonemap: bool) -> Layout:
    """It has no channels if kernels cannot read the pixel format `name`."""
    colour_range, matrix, transfer, primaries, chroma_location, *_ = *tags, 0  # unstated in PyAV 18
    chroma_location = chroma_location or (_CENTRE if codec in _CENTRED_CHROMA_CODECS else _LEFT)
    described, planes = av.VideoFormat(name), _channels_of(name)
    depth = described.components[0].bits
    rows, columns = _subsampling(described)
    down, across = _SITINGS.get(chroma_location, _SITINGS[_LEFT])
    encoding = Encoding(
        components="".join(planes),
        depth=depth,
        padding_bits=16 - depth if name.startswith("p") else 0,
        full_range=_is_full_range(decoded_as, colour_range),
        luma_shares=_LUMA_SHARES.get(matrix, BT601),
        subsampling=(rows, columns),
        siting=((rows - 1) * down, (columns - 1) * across),
        hdr=_HDR_TRANSFERS.get(transfer) if tonemap else None,
        wide_gamut=primaries != _BT709_PRIMARIES,
    )
    return Layout(tuple(map(len, planes)), Dtype.UINT16 if depth > 8 else Dtype.UINT8, encoding)
