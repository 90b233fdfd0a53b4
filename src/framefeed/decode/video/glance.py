"""Learning what only a decoder can tell of a stream, for much less than the cost of a frame.

Only frames carry the display matrix, and containers can be wrong about the size. But H.264 and
HEVC say all this in a packet's first bytes: with the rest blanked, they soon give up on the pixels.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import av

from framefeed.ceilings import limits
from framefeed.decode.files import File
from framefeed.decode.video.container import Container
from framefeed.decode.video.pictures import orientation_of
from framefeed.errors import MediaError
from framefeed.picture import Orientation

_BLANKABLE_CODECS = ("h264", "hevc")
_KEYFRAME_HEAD_BYTES, _HEAD_BYTES = 1200, 200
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
    is_blankable = decoder.name in _BLANKABLE_CODECS
    for kept in (_KEYFRAME_HEAD_BYTES, first.size) if is_blankable else (first.size,):
        if look := _look(container, [_copy(first, kept)]):
            return look
        decoder.flush_buffers()
    with closing(Container(container.file, container.stream.index)) as again:
        _open_decoder(again, _STRICT)
        if look := _look(again, again.readable_packets()):
            return look
    raise MediaError(container.name, "none of its frames can be decoded")


def reorders(file: File, stream: int) -> bool:
    """Whether an H.264 or HEVC stream declares reordering, or shows some in its first frames."""
    for packets in (_heads, Container.readable_packets):
        with closing(Container(file, stream)) as container:
            decoder = _open_decoder(container)
            sample = container.decode(islice(packets(container), _SAMPLE_PACKETS))
            all_decoded = all(frame is not None for _, frame in sample)
            if all_decoded or decoder.has_b_frames:
                break
    return decoder.has_b_frames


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
        may_reorder=decoder.name in _BLANKABLE_CODECS and decoder.has_b_frames,
        may_hold_fields=decoder.name == "h264" and frame.interlaced_frame,
    )


def _heads(container: Container) -> Iterator[av.Packet]:
    for packet in container.readable_packets():
        yield _copy(packet, _KEYFRAME_HEAD_BYTES if packet.is_keyframe else _HEAD_BYTES)


def _copy(packet: av.Packet, kept: int) -> av.Packet:
    """The first `kept` bytes, then zeros. It gives a frame even if an edit list hides `packet`."""
    copy = av.Packet(packet.size)
    copy.update(bytes(memoryview(packet)[:kept]).ljust(packet.size, b"\0"))
    return copy
