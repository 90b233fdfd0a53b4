"""Encoding a video as an MP4 file in which any frame is cheap to reach."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import cast

import av
import av.filter
import numpy as np
from av.video.frame import PictureType

from framefeed.decode.video.index import Index
from framefeed.decode.video.source import VideoSource
from framefeed.errors import MediaError
from framefeed.picture import Encoding, Need, Orientation, Picture
from framefeed.threads import allow_threads

_X264 = {
    "preset": "veryfast",
    "tune": "fastdecode",  # no arithmetic coding and no deblocking
    "crf": "22",
    "x264-params": ":".join(
        [
            # Five frames in six are B-frames that nothing refers to, which a reader can skip.
            "keyint=24:scenecut=0:bframes=7:b-adapt=0:b-pyramid=none:ref=1",
            # Decoding costs by the block: keep blocks large, and their motion simple to derive.
            "partitions=i8x8:direct=temporal",
            # And by the bit: spend bits with care, on fidelity rather than on pleasing the eye.
            "subme=6:trellis=1:rc-lookahead=24:aq-mode=0:psy=0",
        ]
    ),
}
_FRAMES_PER_READ = 1 << 14

# The numbers of the tags are those of ITU-T H.273.
_MATRICES = {1: "bt709", 4: "fcc", 6: "smpte170m", 7: "smpte240m", 9: "bt2020nc", 10: "bt2020nc"}
_BT601 = 6
_UNSPECIFIED = 2
_LIMITED_RANGE, _FULL_RANGE = 1, 2


def transcode(
    source: VideoSource,
    path: str,
    short_side: int,
    comment: str,
    advance: Callable[[float], None],
) -> None:
    """Write every frame of `source` to `path`, on this thread alone, reporting each share."""
    name = source.file.name
    # By path, since PyAV hides the cause when a file object fails to write.
    with _writing_errors(name), av.open(f"file:{path}", "w", "mp4") as container, allow_threads(1):
        container.metadata["comment"] = comment
        writer = _Writer(container, source.index, short_side)
        early: dict[int, Picture] = {}

        def sink(number: int, picture: Picture) -> None:
            early[number] = picture
            while writer.count in early:
                with _writing_errors(name):  # or `source` would take them for its own
                    writer.write(early.pop(writer.count))
                advance(1 / len(frames))

        frames = range(len(source.index))
        everything = Need(0, source.header.height, 0, source.header.width)
        for start in frames[::_FRAMES_PER_READ]:
            source.read(frames[start : start + _FRAMES_PER_READ], everything, sink)
        writer.finish()


@contextmanager
def _writing_errors(name: str) -> Iterator[None]:
    """A full disk is a plain `OSError`, which stops the other videos too."""
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror) from None
        raise MediaError(name, f"it cannot be encoded as MP4 ({error.strerror})") from error


def scaled_size(height: int, width: int, short_side: int) -> tuple[int, int]:
    """Never larger, and even, as 4:2:0 needs."""
    scale = min(short_side / min(height, width), 1)

    def even(side: int) -> int:
        return max(min(2 * round(side * scale / 2), side - side % 2), 2)

    return even(height), even(width)


class _Writer:
    """Scales and encodes frames in order. The first decides the colour tags."""

    def __init__(self, container: av.container.OutputContainer, index: Index, short_side: int):
        ticks = index.ticks - index.ticks[0]
        # Containers with very fine clocks would overflow MP4's 32-bit durations.
        unit = int(np.gcd.reduce(ticks)) or max(round(index.duration / index.time_base), 1)
        self._time_base = index.time_base * unit
        self._pts = ticks // unit
        self._end = max(round(index.duration / self._time_base), int(self._pts[-1]) + 1)
        self._container = container
        rate = Fraction(index.fps).limit_denominator(1001)
        self._stream = stream = container.add_stream("libx264", rate, _X264)
        encoder = stream.codec_context
        encoder.height, encoder.width = scaled_size(index.height, index.width, short_side)
        stream.time_base = encoder.time_base = self._time_base
        encoder.thread_count = 1
        encoder.sample_aspect_ratio = Fraction(index.pixel_aspect).limit_denominator(1 << 12)
        if any(index.orientation):
            stream.set_display_matrix(_display_matrix(index.orientation))
        self._scaler: tuple[object, av.filter.Graph] | None = None
        self.count = 0

    def write(self, picture: Picture) -> None:
        frame = cast(av.VideoFrame, picture.owner)
        if self.count == 0:
            self._tag_colours(frame, picture.encoding)
        kind = frame.height, frame.width, frame.format.name, picture.encoding
        if self._scaler is None or self._scaler[0] != kind:
            self._scaler = kind, self._scaler_for(frame, picture.encoding)
        self._scaler[1].vpush(frame)
        scaled = self._scaler[1].vpull()
        scaled.pts, scaled.time_base = int(self._pts[self.count]), self._time_base
        scaled.pict_type = PictureType.NONE  # or the encoder would copy the source's keyframes
        self.count += 1
        self._mux(self._stream.encode(scaled))

    def finish(self) -> None:
        self._mux(self._stream.encode())

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            pts = cast(int, packet.pts)
            following = self._pts.searchsorted(pts, "right")
            end = self._pts[following] if following < len(self._pts) else self._end
            packet.duration = int(end) - pts
            self._container.mux(packet)

    def _tag_colours(self, frame: av.VideoFrame, encoding: Encoding) -> None:
        """HDR keeps its coded values, and so its depth: tone mapping stays the reader's choice."""
        encoder = self._stream.codec_context
        encoder.pix_fmt = "yuv420p10le" if encoding.hdr else "yuv420p"
        encoder.colorspace = _matrix_of(frame)
        is_full = encoding.full_range and "y" in encoding.components
        encoder.color_range = _FULL_RANGE if is_full else _LIMITED_RANGE
        encoder.color_primaries = frame.color_primaries or _UNSPECIFIED
        encoder.color_trc = frame.color_trc or _UNSPECIFIED

    def _scaler_for(self, frame: av.VideoFrame, encoding: Encoding) -> av.filter.Graph:
        """Each tag is spelled out, since swscale's guesses are not those of the readers."""
        encoder = self._stream.codec_context
        siting = "center" if encoding.siting[1] else "left"
        matrix = _MATRICES[_matrix_of(frame)] if "y" in encoding.components else "gbr"
        steps = {
            "setparams": f"colorspace={matrix}:range={'pc' if encoding.full_range else 'tv'}"
            ":color_primaries=unknown:color_trc=unknown",
            "scale": f"{encoder.width}:{encoder.height}:flags=bicubic+accurate_rnd"
            f":out_color_matrix={_MATRICES[encoder.colorspace]}"
            f":in_chroma_loc={siting}:out_chroma_loc=left"
            f":out_range={'pc' if encoder.color_range == _FULL_RANGE else 'tv'}",
            "format": encoder.pix_fmt,
        }
        graph = av.filter.Graph()
        graph.threads = 1
        start = graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=self._time_base
        )
        filters = [graph.add(name, options) for name, options in steps.items()]
        if siting != "left":  # FFmpeg 8.0 moves no chroma unless the format or size changes
            upsample = graph.add("scale", f"in_chroma_loc={siting}:flags=bicubic+accurate_rnd")
            filters[1:1] = upsample, graph.add("format", "yuv444p10le")
        graph.link_nodes(start, *filters, graph.add("buffersink")).configure()
        return graph


def _matrix_of(frame: av.VideoFrame) -> int:
    return frame.colorspace if frame.colorspace in _MATRICES else _BT601


def _display_matrix(orientation: Orientation) -> list[int]:
    """Stored (x, y) is displayed at (a x + c y, b x + d y), in fixed point."""
    across = -1 << 16 if orientation.flip_horizontal else 1 << 16
    down = -1 << 16 if orientation.flip_vertical else 1 << 16
    a, b, c, d = (0, down, across, 0) if orientation.transpose else (across, 0, 0, down)
    return [a, b, 0, c, d, 0, 0, 0, 1 << 30]
