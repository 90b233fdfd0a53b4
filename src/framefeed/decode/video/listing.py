"""What a container says of its packets, and whether it is to be believed."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from fractions import Fraction
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

import av
import numpy as np
from av.format import Flags

from framefeed.decode.video.container import Container
from framefeed.decode.video.index import UNKNOWN
from framefeed.decode.video.tables import COLUMNS, PACKET, from_tables
from framefeed.decode.video.timing import Clock
from framefeed.errors import MediaError

_fields_of = attrgetter(*COLUMNS)
_ROWS_AT_ONCE = 512

_TRUSTED_FORMATS = {"mp4", "mov", "matroska", "mpegts", "flv", "ivf"}
_TRUSTED_CODECS = {"h264", "hevc", "vp8", "vp9", "av1", "mpeg1video", "mpeg2video"}
_VP8_SHOW_FRAME = 0x10  # in a packet's first byte


class Listing(NamedTuple):
    stream: int
    codec: av.Codec
    clock: Clock
    trusted: bool  # whether, as a rule, each packet is one frame and has that frame's timestamp
    tabled: bool  # whether the packets are just the samples that an MP4's plain tables list
    packets: np.ndarray  # of PACKET
    lost: int  # frames that the file promises but is too short to hold


def list_packets(container: Container, first: av.Packet, rest: Iterator[av.Packet]) -> Listing:
    video = container.stream
    codec = video.codec_context.codec
    if not video.time_base:
        raise MediaError(container.name, "its video stream has no clock")
    is_vp8 = codec.canonical_name == "vp8"
    if is_vp8:
        packets, tabled = _tabulate(chain([first], rest), _fields_of_vp8), False
    else:
        packets, tabled = _list(container, first, rest)

    lost = 0
    if container.is_mp4 and not tabled:
        if len(packets) > 1 and packets["is_corrupt"][-1]:  # only a part of it is there
            packets = packets[:-1]
        unread = video.index_entries[len(packets) :]
        if unread and unread[-1].pos + unread[-1].size > container.size:
            lost = sum(not entry.is_discard for entry in unread)

    trusted = codec.intra_only or (
        container.demuxer.format.name.partition(",")[0] in _TRUSTED_FORMATS
        and codec.canonical_name in _TRUSTED_CODECS
        and not (is_vp8 and packets["is_discard"].any())
    )
    last_duration = max(int(packets["duration"][_shown_last(packets)]), 0)
    # A bare stream's average is only FFmpeg's default; its guess is what the codec states.
    is_bare = container.demuxer.format.flags & Flags.no_timestamps.value
    rate = (is_bare and video.guessed_rate) or video.average_rate or video.guessed_rate
    clock = Clock(_fraction(video.time_base), _fraction(rate) if rate else None, last_duration)
    return Listing(video.index, codec, clock, trusted, tabled, packets, lost)


def _list(
    container: Container, first: av.Packet, rest: Iterator[av.Packet]
) -> tuple[np.ndarray, bool]:
    """The packets, and whether they came from tables, which only a local file is quick to give."""
    is_local_mp4 = container.is_mp4 and container.file.path is not None
    packets = from_tables(container, first) if is_local_mp4 else None
    container.skip_payloads()
    if packets is None:
        return _tabulate(chain([first], rest)), False
    if _confirm_end(container, packets):
        return packets, True
    with closing(Container(container.file, container.stream.index)) as again:
        return _tabulate(again.readable_packets()), False


def _confirm_end(container: Container, packets: np.ndarray) -> bool:
    """Read from the packet shown last, to see that FFmpeg agrees and to fill in the durations."""
    last = _shown_last(packets)
    with suppress(av.FFmpegError):
        container.demuxer.seek(int(packets["dts"][last]), stream=container.stream, any_frame=True)
        read = _tabulate(container.packets())
        if len(packets) - last <= len(read) <= len(packets):
            tail = packets[-len(read) :]
            tail["duration"] = read["duration"]
            return tail.tobytes() == read.tobytes()
    return False


def _shown_last(packets: np.ndarray) -> int:
    return int(np.where(packets["is_discard"], UNKNOWN, packets["pts"]).argmax())


def _fraction(ratio: Any) -> Fraction:
    """PyAV's own ratios have only 32 bits."""
    return Fraction(ratio.numerator, ratio.denominator)


def _tabulate(
    packets: Iterator[av.Packet], fields: Callable[[av.Packet], tuple[Any, ...]] = _fields_of
) -> np.ndarray:
    """A row for each packet. This holds the GIL, so no Python runs for each one."""
    tables = [np.empty(0, PACKET)]
    while rows := list(map(fields, islice(packets, _ROWS_AT_ONCE))):
        tables.append(table := np.empty(len(rows), PACKET))
        for name, column in zip(COLUMNS, zip(*rows, strict=True), strict=True):
            known = None not in column
            table[name] = column if known else [UNKNOWN if n is None else n for n in column]
    return np.concatenate(tables)


def _fields_of_vp8(packet: av.Packet) -> tuple[Any, ...]:
    """VP8 hides frames by a bit of its own, which leaves no mark on their packets."""
    is_shown = memoryview(packet)[0] & _VP8_SHOW_FRAME
    return *_fields_of(packet)[:-1], packet.is_discard or not is_shown
