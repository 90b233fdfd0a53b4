"""What a container says of its packets, and whether it is to be believed."""

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import nullcontext
from fractions import Fraction
from itertools import islice, starmap
from operator import attrgetter
from typing import Any, NamedTuple

import av
import numpy as np
from av.format import Flags

from framefeed.decode.video.container import Container
from framefeed.decode.video.index import UNKNOWN
from framefeed.decode.video.timing import Clock
from framefeed.errors import MediaError

# Attributes of `av.Packet`.
_COLUMNS = ("pts", "dts", "pos", "size", "duration", "is_keyframe", "is_corrupt", "is_discard")
_PACKET = np.dtype([(name, bool if name.startswith("is_") else "<i8") for name in _COLUMNS])
_fields_of = attrgetter(*_COLUMNS)
_pack = struct.Struct("<5q3?").pack  # as a _PACKET
_ROWS_AT_ONCE = 512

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
    new_parameters: list[int]  # the packets that bring any which a seek would miss


def list_packets(container: Container, upcoming: Iterator[av.Packet]) -> Listing:
    video = container.stream
    codec = video.codec_context.codec
    if not video.time_base:
        raise MediaError(container.name, "its video stream has no clock")
    is_vp8 = codec.canonical_name == "vp8"
    if not is_vp8:
        container.skip_payloads()
    new_parameters: list[int] = []
    if container.format == "flv":  # whose parameters lie between its packets
        upcoming = _noting_parameters(upcoming, video.codec_context.extradata, new_parameters)
    # A plain MP4 is listed with no waiting, but each packet lets go of the GIL. Two threads at
    # once would spend longer on passing it than on their work.
    with _turn if container.is_mp4 and video.frames and not is_vp8 else nullcontext():
        packets = _tabulate(upcoming, is_vp8)

    lost = 0
    if container.is_mp4:
        if len(packets) > 1 and packets["is_corrupt"][-1]:  # only a part of it is there
            packets = packets[:-1]
        unread = video.index_entries[len(packets) :]
        if unread and unread[-1].pos + unread[-1].size > container.size:
            lost = sum(not entry.is_discard for entry in unread)

    trusted = codec.intra_only or (
        container.format in _TRUSTED_FORMATS
        and codec.canonical_name in _TRUSTED_CODECS
        and not (is_vp8 and packets["is_discard"].any())
    )
    last = np.where(packets["is_discard"], UNKNOWN, packets["pts"]).argmax()
    last_duration = max(int(packets["duration"][last]), 0)
    # A bare stream's average is only FFmpeg's default; its guess is what the codec states.
    is_bare = container.demuxer.format.flags & Flags.no_timestamps.value
    rate = (is_bare and video.guessed_rate) or video.average_rate or video.guessed_rate
    clock = Clock(_fraction(video.time_base), _fraction(rate) if rate else None, last_duration)
    return Listing(video.index, codec, clock, trusted, packets, lost, new_parameters)


def _noting_parameters(
    packets: Iterator[av.Packet], current: bytes | None, changes: list[int]
) -> Iterator[av.Packet]:
    for number, packet in enumerate(packets):
        if packet.is_keyframe and packet.has_sidedata("new_extradata"):
            previous, current = current, bytes(packet.get_sidedata("new_extradata"))
            if current != previous:
                changes.append(number)
        yield packet


def _fraction(ratio: Any) -> Fraction:
    """PyAV's own ratios have only 32 bits."""
    return Fraction(ratio.numerator, ratio.denominator)


def _tabulate(packets: Iterator[av.Packet], is_vp8: bool) -> np.ndarray:
    """A row for each packet. This holds the GIL, so no Python runs for each one."""
    fields = _fields_of_vp8 if is_vp8 else _fields_of
    table = bytearray()
    while rows := list(map(fields, islice(packets, _ROWS_AT_ONCE))):
        try:
            table += b"".join(starmap(_pack, rows))
        except struct.error:
            table += b"".join([_pack(*[UNKNOWN if n is None else n for n in row]) for row in rows])
    return np.frombuffer(table, _PACKET)


def _fields_of_vp8(packet: av.Packet) -> tuple[Any, ...]:
    """VP8 hides frames by a bit of its own, which leaves no mark on their packets."""
    is_shown = memoryview(packet)[0] & _VP8_SHOW_FRAME
    return *_fields_of(packet)[:-1], packet.is_discard or not is_shown


def _unlock_after_fork() -> None:
    global _turn
    _turn = threading.Lock()


_turn = threading.Lock()
os.register_at_fork(after_in_child=_unlock_after_fork)
