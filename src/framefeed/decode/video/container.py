"""Opening a file's video stream so that FFmpeg touches nothing but that file."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import av
from av.codec.hwaccel import HWAccel
from av.stream import Discard, Disposition
from av.video.codeccontext import VideoCodecContext

from framefeed.ceilings import limits
from framefeed.decode.files import File, Reader
from framefeed.decode.video import interrupts
from framefeed.errors import MediaError

_OPTIONS = {
    # All input comes through our reader. Playlists and references to other files find no protocol.
    "protocol_whitelist": "none",
    # Left alone, opening decodes frames to learn what the index already knows.
    "codec_whitelist": "none",
    "flv_full_metadata": "1",  # with the size that the file should have
}
# An MP4's tables say all there is to know about its packets, so none needs a look inside.
_MP4_OPTIONS = _OPTIONS | {"fflags": "+noparse+nofillin", "probesize": "32"}
# PyAV 18 refuses a file whose tags are not UTF-8. Later versions neither do nor take this argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}
_BUFFER_BYTES = 1 << 16
MAX_REORDER_DEPTH = 15

_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_THUMBNAIL_CODECS = {"mjpeg", "png", "bmp"}
# These paint over damage and mark the frame. Other decoders report damage only when fussy.
_CONCEALING_CODECS = {"h264", "mpeg1video", "mpeg2video", "mpeg4", "h263", "msmpeg4v3"}


@contextmanager
def ffmpeg_errors(name: str) -> Iterator[None]:
    """Turn FFmpeg's errors into `MediaError`s that name the file, and let Ctrl-C through."""
    try:
        with interrupts.kept():
            yield
    except av.FFmpegError as error:
        raise MediaError(name, f"FFmpeg cannot read it ({error.strerror})") from error


def packet_number(frame: av.VideoFrame, newest: int) -> int:
    """The packet that a frame came from, where packets up to `newest` had their number as pts."""
    pts = frame.pts
    return pts if pts is not None and 0 <= pts <= newest else newest


def max_pixels() -> str:
    """A decoder's limit, since a header may lie. It counts the padding of rows, hence a margin."""
    return str(min(limits.frame_pixels * 9 // 8 + (1 << 16), (1 << 31) - 1))


def packet_holding(data: bytes | memoryview) -> av.Packet:
    """A packet with FFmpeg's padding and no flags, so that no edit list hides its frame."""
    packet = av.Packet(len(data))
    packet.update(data)
    return packet


class Container:
    """One video stream of an open file. `stream` is its number there; None picks the main one."""

    def __init__(self, file: File, stream: int | None, hwaccel: HWAccel | None = None) -> None:
        self.file, self.name = file, file.name
        self._input = _Input(file.open())
        self.reader = self._input.reader
        self.size = self.reader.size
        try:
            self.is_mp4 = self._input.is_mp4()
            self.demuxer = self._open(hwaccel)
            self.stream = _choose_stream(self.name, self.demuxer, stream)
        except BaseException:
            self.reader.close()
            raise
        for other in self.demuxer.streams:
            if other.index != self.stream.index:
                other.discard = Discard.all

    def _open(self, hwaccel: HWAccel | None) -> av.container.InputContainer:
        if not self.size:
            raise MediaError(self.name, "the file is empty")
        try:
            return av.open(
                self._input,
                "r",
                format="mp4" if self.is_mp4 else None,
                options=_MP4_OPTIONS if self.is_mp4 else _OPTIONS,
                buffer_size=_BUFFER_BYTES,
                hwaccel=hwaccel,
                **_ANY_TAGS,
            )
        except av.FFmpegError as error:
            cause = (
                "its MP4 index (the moov box) is missing or damaged; was the file cut short?"
                if self.is_mp4
                else "not a video, or a damaged one, or a playlist that refers to other files"
            )
            raise MediaError(self.name, f"{cause} ({error.strerror})") from error

    @property
    def format(self) -> str:
        return self.demuxer.format.name.partition(",")[0]

    @property
    def marks_only_cuts(self) -> bool:
        """Whether a corrupt packet is a partial one. MPEG streams mark a clean join too."""
        return self.format not in ("mpegts", "mpeg")

    def packets(self) -> Iterator[av.Packet]:
        """The stream's packets from the current position, except those that are empty."""
        for packet in self.demuxer.demux(self.stream):
            if interrupts.lost:
                interrupts.raise_lost()
            if packet.size:
                yield packet
            elif packet.dts is None and packet.pos is None:  # PyAV's mark for the end
                return

    def readable_packets(self) -> Iterator[av.Packet]:
        """`packets`, ending where a damaged container stops making sense."""
        with suppress(av.InvalidDataError):
            yield from self.packets()

    def skip_payloads(self) -> None:
        """Have an MP4's packets come filled with zeros, so that listing them fetches nothing."""
        entries = self.stream.index_entries
        if self.is_mp4 and len(entries):
            first, last = entries[0], entries[-1]
            self._input.blank = range(first.pos, min(last.pos + last.size, self.size))

    def open_decoder(
        self,
        *,
        threads: int = 1,
        reorder_depth: int = 0,
        fussy: bool = False,
        options: Mapping[str, str] = {},
    ) -> VideoCodecContext:
        """The stream's decoder. If `fussy`, it refuses even the flaws that it could work round.

        H.264 drops the frames that come too late for it, unless `reorder_depth` prepares it.
        """
        self.check_frame_size()
        decoder = self.stream.codec_context
        decoder.options = {
            "max_pixels": max_pixels(),
            "err_detect": "explode" if fussy or decoder.name not in _CONCEALING_CODECS else "0",
            **options,
        }
        if decoder.name == "h264":
            decoder.reorder_depth = min(reorder_depth, MAX_REORDER_DEPTH)
        decoder.thread_type = "FRAME"
        decoder.thread_count = threads
        with ffmpeg_errors(self.name):
            decoder.open()
        return decoder

    def decode(self, packets: Iterable[av.Packet]) -> Iterator[tuple[int, av.VideoFrame | None]]:
        """Each frame in turn with its packet's place in `packets`, or None for one that fails."""
        decoder, newest = self.stream.codec_context, -1
        for packet in chain(packets, [None]):
            if packet is not None:
                packet.pts = newest = newest + 1
            try:
                for frame in decoder.decode(packet):
                    yield packet_number(frame, newest), frame
            except av.FFmpegError:
                self.check_frame_size()
                yield newest, None

    def check_frame_size(self) -> None:
        decoder = self.stream.codec_context
        limits.check_frame(self.name, decoder.height, decoder.width)

    def close(self) -> None:
        self.demuxer.close()
        self.reader.close()


class _Input:
    """What FFmpeg reads: a file with no name to guess from, and zeros in the range `blank`."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.blank = range(0)
        self.seek, self.tell = reader.seek, reader.tell

    def read(self, size: int) -> bytes:
        position = self.tell()
        if position not in self.blank:
            return self.reader.read(size)
        size = min(size, self.blank.stop - position)
        self.seek(position + size)
        return bytes(size)

    def is_mp4(self) -> bool:
        start = self.reader.read(8)
        self.seek(0)
        return start[4:] == b"ftyp"


def _choose_stream(
    name: str, demuxer: av.container.InputContainer, number: int | None
) -> av.VideoStream:
    videos = {stream.index: stream for stream in demuxer.streams.video}
    if number is None:
        footage = [s for s in videos.values() if not s.disposition & Disposition.attached_pic]
        if not footage:
            raise MediaError(name, "it has no video stream")
        stream = max(footage, key=_prominence)
    elif number in videos:
        stream = videos[number]
    else:
        raise MediaError(name, f"stream {number} is not among its video streams, {list(videos)}")
    if stream.codec_context is None:
        raise MediaError(name, f"FFmpeg has no decoder for the codec of stream {stream.index}")
    return stream


def _prominence(stream: av.VideoStream) -> tuple[bool, ...]:
    """Moving pictures come before thumbnails, and then the stream that players would show."""
    return (
        stream.codec_context is not None,
        not stream.disposition & _NOT_FOOTAGE,
        stream.frames != 1,
        stream.frames > 1 or getattr(stream, "name", None) not in _THUMBNAIL_CODECS,
        bool(stream.disposition & Disposition.default),
    )
