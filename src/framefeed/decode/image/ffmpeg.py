"""Plain PNGs and lossy WebPs through FFmpeg, which is faster than Pillow and copies no pixels."""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import av

from framefeed.ceilings import limits
from framefeed.decode.image import chunks, exif
from framefeed.errors import MediaError
from framefeed.picture import Encoding, Header, Need, Picture, Plane, Sink

# For each pixel format, the channels of each plane and what they mean.
_LAYOUTS = {
    "gray": ((1,), Encoding("y")),
    "ya8": ((2,), Encoding("ya")),
    "rgb24": ((3,), Encoding("rgb")),
    "rgba": ((4,), Encoding("rgba")),
    "yuv420p": (
        (1, 1, 1),
        Encoding("yuv", full_range=False, subsampling=(2, 2), siting=(0.5, 0.5)),
    ),
}

# A new decoder costs as much as a thumbnail does. A used one holds on to its last picture.
_THUMBNAIL_PIXELS = 1 << 16
_idle_png_decoders: list[av.VideoCodecContext] = []


class FfmpegImage:
    __slots__ = ("_coded", "_name", "header")

    def __init__(self, name: str, coded: chunks.Coded, orient: bool) -> None:
        limits.check_frame(name, coded.height, coded.width)
        orientation = exif.orientation(coded.exif) if orient and coded.exif else exif.UPRIGHT
        self.header = Header(None, coded.height, coded.width, orientation=orientation)
        self._name = name
        self._coded = coded

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        codec, coded, height, width, _ = chunks.keep_rows(self._coded, need.bottom)
        decoder = _decoder_for(codec)
        packet = av.Packet(len(coded))  # unlike Packet(coded), this has the padding FFmpeg reads
        packet.update(coded)
        packet.is_keyframe = True  # or a used decoder would add it to its last picture
        try:
            decoded = decoder.decode(packet)
        except av.FFmpegError:
            decoded = []
        if [(frame.height, frame.width) for frame in decoded] != [(height, width)]:
            raise MediaError(self._name, "the image is damaged or cut short")
        (frame,) = decoded
        if codec == "png" and height * width <= _THUMBNAIL_PIXELS:
            _idle_png_decoders.append(decoder)
        channels, encoding = _LAYOUTS[frame.format.name]
        planes = [
            Plane(plane.buffer_ptr, plane.height, plane.width, count, plane.line_size)
            for plane, count in zip(frame.planes, channels, strict=True)
        ]
        sink(0, Picture(tuple(planes), frame, encoding))


def _decoder_for(codec: str) -> av.VideoCodecContext:
    if codec == "png":
        with suppress(IndexError):
            return _idle_png_decoders.pop()
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
    decoder.thread_count = 1
    return decoder
