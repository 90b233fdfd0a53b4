"""Plain PNGs and lossy WebPs through FFmpeg, which is faster than Pillow and copies no pixels."""

from collections.abc import Sequence
from typing import cast

import av

from framefeed.ceilings import limits
from framefeed.decode.image import exif
from framefeed.decode.image.chunks import Coded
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


class FfmpegImage:
    __slots__ = ("_coded", "_data", "_name", "header")

    def __init__(self, name: str, data: bytes, coded: Coded, orient: bool) -> None:
        limits.check_frame(name, coded.height, coded.width)
        orientation = exif.orientation(coded.exif) if orient and coded.exif else exif.UPRIGHT
        self.header = Header(None, coded.height, coded.width, orientation=orientation)
        self._name = name
        self._data = data
        self._coded = coded

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        if picture := self._decode():
            sink(0, picture)
            return

        from framefeed.decode.image.pillow import read_instead

        read_instead(self._name, self._data, self.header, need, sink)

    def _decode(self) -> Picture | None:
        """None if anything is amiss."""
        codec, coded, height, width, _ = self._coded
        decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
        decoder.thread_count = 1
        # FFmpeg counts the padding of rows too, hence the margin.
        decoder.options = {"err_detect": "explode", "max_pixels": str((width + 64) * height)}
        packet = av.Packet(len(coded))  # unlike Packet(coded), this has the padding FFmpeg reads
        packet.update(coded)
        try:
            (frame,) = decoder.decode(packet)
            channels, encoding = _LAYOUTS[frame.format.name]
        except (av.FFmpegError, ValueError, KeyError):
            return None
        if (frame.height, frame.width) != (height, width):
            return None
        planes = [
            Plane(plane.buffer_ptr, plane.height, plane.width, count, plane.line_size)
            for plane, count in zip(frame.planes, channels, strict=True)
        ]
        return Picture(tuple(planes), frame, encoding)
