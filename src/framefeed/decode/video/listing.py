"""What a container says of its packets, and whether it is to be believed."""

from array import array
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np

from framefeed.decode.video.container import Container
from framefeed.decode.video.index import UNKNOWN
from framefeed.decode.video.timing import Clock
from framefeed.errors import MediaError

_PACKET = np.dtype([(field, "<i8") for field in ("pts", "dts", "position", "size", "flags")])
KEY, DISCARD, CORRUPT, _INVISIBLE = 1, 2, 4, 8

_TRUSTED_FORMATS = {"mp4", "mov", "matroska", "mpegts", "flv", "ivf"}
_TRUSTED_CODECS = {"h264", "hevc", "vp8", "vp9", "av1", "mpeg1video", "mpeg2video"}
_VP8_SHOW_FRAME = 0x10  # in a packet's first byte


class Listing(NamedTuple):
    stream: int
    codec: av.Codec
    clock: Clock
    trusted: bool  # whether, as a rule, each packet is one frame and has that frame's timestamp
    packets: np.ndarray  # of _PACKET
    lost: int  # frames that the file promises but is too short to hold


def list_packets(container: Container, upcoming: Iterable[av.Packet]) -> Listing:
    video = container.stream
    codec = video.codec_context.codec
    if not video.time_base:
        raise MediaError(container.name, "its video stream has no clock")
    is_vp8 = codec.canonical_name == "vp8"
    if not is_vp8:
        container.skip_payloads()
    packets, last_duration = _tabulate(upcoming, is_vp8)

    lost = 0
    if container.is_mp4:
        if len(packets) > 1 and packets["flags"][-1] & CORRUPT:  # only a part of it is there
            packets = packets[:-1]
        unread = video.index_entries[len(packets) :]
        if unread and unread[-1].pos + unread[-1].size > container.size:
            lost = sum(not entry.is_discard for entry in unread)

    trusted = codec.intra_only or (
        container.demuxer.format.name.partition(",")[0] in _TRUSTED_FORMATS
        and codec.canonical_name in _TRUSTED_CODECS
        and not (packets["flags"] & _INVISIBLE).any()
    )
    rate = video.average_rate or video.guessed_rate
    clock = Clock(_fraction(video.time_base), _fraction(rate) if rate else None, last_duration)
    return Listing(video.index, codec, clock, trusted, packets, lost)


def _fraction(ratio: Any) -> Fraction:
    """PyAV's own ratios have only 32 bits."""
    return Fraction(ratio.numerator, ratio.denominator)


def _tabulate(packets: Iterable[av.Packet], is_vp8: bool) -> tuple[np.ndarray, int]:
    """A row for each packet, and the duration of the one that is shown last."""
    rows = array("q")
    latest, last_duration = UNKNOWN, 0
    for packet in packets:
        pts, dts, position = packet.pts, packet.dts, packet.pos
        flags = packet.is_keyframe * KEY | packet.is_discard * DISCARD | packet.is_corrupt * CORRUPT
        if is_vp8 and not memoryview(packet)[0] & _VP8_SHOW_FRAME:
            flags |= _INVISIBLE
        if pts is None:
            pts = UNKNOWN
        elif pts > latest and not flags & DISCARD:
            latest, last_duration = pts, packet.duration or 0
        dts, position = UNKNOWN if dts is None else dts, UNKNOWN if position is None else position
        rows.fromlist([pts, dts, position, packet.size, flags])
    return np.frombuffer(rows, _PACKET), last_duration
