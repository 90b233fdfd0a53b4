"""Learning what only a decoder can tell of a stream, for much less than the cost of a frame.

Only frames carry the display matrix, and containers can be wrong about the size. But codecs say all
this in a packet's first bytes: without the rest, they soon give up on the pixels.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import av

from framefeed.ceilings import limits
from framefeed.decode.files import File
from framefeed.decode.video.container import Container, packet_holding
from framefeed.decode.video.pictures import orientation_of
from framefeed.errors import MediaError
from framefeed.picture import Orientation

_NAL_CODECS = ("h264", "hevc")
_BLANKABLE_CODECS = ("vp8", "vp9")
_HEAD_BYTES = 1200  # enough for the settings that encoders write before their first frame
_SLICE_HEADER_BYTES = 256
_SAMPLE_PACKETS = 16
_NEVER_MIND_PIXELS = {"skip_loop_filter": "all", "err_detect": "0"}
# When strict, H.264 assumes the deepest reordering that the stream allows.
_STRICT = {"strict": "strict"}


class Look(NamedTuple):
    height: int
    width: int
    orientation: Orientation
    pixel_aspect: float
    may_reorder: bool  # whether it is H.264 or HEVC that does not rule out reordering
    may_hold_fields: bool  # whether a packet may be half a frame


def first_look(container: Container, first: av.Packet) -> Look:
    """What the first frame says. This uses up the container's decoder, but none of its packets."""
    decoder = _open_decoder(container, _STRICT)
    for data in _ever_more_of(memoryview(first), decoder.name):
        if look := _look(container, [packet_holding(data)]):
            return look
        decoder.flush_buffers()
    with closing(Container(container.file, container.stream.index)) as again:
        _open_decoder(again, _STRICT)
        if look := _look(again, again.readable_packets()):
            return look
    raise MediaError(container.name, "none of its frames can be decoded")


def declared_depth(file: File, stream: int) -> int:
    """The reordering that an H.264 or HEVC stream declares, or shows in its first frames."""
    for packets in (_heads, Container.readable_packets):
        with closing(Container(file, stream)) as container:
            decoder = _open_decoder(container)
            sample = container.decode(islice(packets(container), _SAMPLE_PACKETS))
            all_decoded = all(frame is not None for _, frame in sample)
            if all_decoded or decoder.has_b_frames:
                break
    return decoder.reorder_depth


def _open_decoder(container: Container, options: Mapping[str, str] = {}) -> av.VideoCodecContext:
    if container.stream.codec_context.name == "h264":
        options = {**options, "enable_er": "0"}  # or it would paint over all that is blanked
    return container.open_decoder(options={**_NEVER_MIND_PIXELS, **options})


def _look(container: Container, packets: Iterable[av.Packet]) -> Look | None:
    frame = next((frame for _, frame in container.decode(packets) if frame is not None), None)
    if frame is None:
        return None
    limits.check_frame(container.name, frame.height, frame.width)
    decoder = container.stream.codec_context
    aspect = container.stream.sample_aspect_ratio or decoder.sample_aspect_ratio
    return Look(
        frame.height,
        frame.width,
        orientation_of(frame),
        pixel_aspect=float(aspect or 1),
        may_reorder=decoder.name in _NAL_CODECS and decoder.has_b_frames,
        may_hold_fields=decoder.name == "h264" and frame.interlaced_frame,
    )


def _ever_more_of(data: memoryview, codec: str) -> Iterator[bytes]:
    if codec in _NAL_CODECS:
        yield _head(data, codec)
    elif codec in _BLANKABLE_CODECS:
        yield bytes(data[:_HEAD_BYTES]).ljust(len(data), b"\0")
    yield bytes(data)


def _heads(container: Container) -> Iterator[av.Packet]:
    codec = container.stream.codec_context.name
    for packet in container.readable_packets():
        yield packet_holding(_head(memoryview(packet), codec))


def _head(data: memoryview, codec: str) -> bytes:
    """H.264 or HEVC up to the start of its first long unit. In MP4, each follows its length."""
    # HEVC would decode the zeros past the end as a whole frame, but it soon chokes on ones.
    ones = b"\xff" * _HEAD_BYTES if codec == "hevc" else b""
    if data[:3] == b"\0\0\1" or data[:4] == b"\0\0\0\1":  # or a start code, as in other formats
        return bytes(data[:_HEAD_BYTES]) + ones
    at = 0
    while at < min(len(data), 4 * _HEAD_BYTES):
        length = int.from_bytes(data[at : at + 4])
        if length > _HEAD_BYTES:
            unit = bytes(data[at + 4 :][:_SLICE_HEADER_BYTES]) + ones
            return b"".join([data[:at], len(unit).to_bytes(4), unit])
        at += 4 + length
    return bytes(data[:at])
