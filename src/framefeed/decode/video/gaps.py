"""Finding where a stretch has been lost from the middle of a file.

The packet before such a gap may end in foreign bytes, and those after it lack their references.
Decoders often say nothing of either. A clock that skips proves nothing alone, since frame rates
vary, but it tells where to look.
"""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import av
import numpy as np

from framefeed.decode.video import framing
from framefeed.decode.video.container import MAX_REORDER_DEPTH, Container
from framefeed.decode.video.index import UNKNOWN

_MOST_SKIPS = 16  # any more are a variable frame rate
_LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}  # the byte of the extradata that tells it
_END_SECONDS = 0.15  # by which a file may outlast its last frame's start
_TABLE_PERIOD = 8  # frames within which a transport stream usually repeats its tables


class Gap(NamedTuple):
    packet: int  # the last before it
    is_whole: bool  # whether that packet is


def find_gaps(container: Container, packets: np.ndarray) -> list[Gap]:
    """The gaps among the listed packets. This uses up the container."""
    if container.is_mp4:
        return _in_mp4(container, packets)
    if container.format == "mpegts":
        return list(_in_transport_stream(container, packets))
    if len(packets) > 2 and container.format in framing.RECORDS:
        return _in_records(container, packets)
    return []


def _in_mp4(container: Container, packets: np.ndarray) -> list[Gap]:
    """After a loss, the tables point at the wrong bytes for every packet."""
    tables = (stream.index_entries for stream in container.demuxer.streams)
    if not any(len(table) and table[-1].pos + table[-1].size > container.size for table in tables):
        return []
    decoder = container.stream.codec_context
    at, settings = _LENGTH_SIZE_AT.get(decoder.name), decoder.extradata or b""
    if at is None or len(settings) <= at or settings[0] != 1:
        return []

    def is_astray(number: int) -> bool:
        start, size = int(packets["pos"][number]), int(packets["size"][number])
        return not framing.holds_units(container.reader, start, size, settings[at] % 4 + 1)

    last = len(packets) - 1 - bool(packets["is_corrupt"][-1])
    if last < 1 or not is_astray(last):  # only the end is missing
        return []
    return [Gap(max(bisect_left(range(last), True, key=is_astray) - 1, 0), False)]


def _in_records(container: Container, packets: np.ndarray) -> list[Gap]:
    """AVI, FLV and Matroska: the lengths of the records no longer lead to the next packet."""
    is_avi, last = container.format == "avi", len(packets) - 1
    missing = _stated_size(container) - container.size
    times, reach = packets["dts"], 0
    if container.format == "matroska":  # which has times of display alone
        order = packets["pts"].argsort(kind="stable")
        times = packets["pts"][order]
        reach = min(int(np.abs(order - np.arange(len(order))).max()), MAX_REORDER_DEPTH)
    # AVI's clock counts the packets found, so it skips only where frames were dropped on purpose.
    skips = [] if is_avi else _odd_skips(times)
    near_skips = {
        number for at in skips for number in range(max(at - reach, 0), min(at + reach + 1, last))
    }
    if missing > 0 or (is_avi and container.stream.frames > packets["dts"][-1] + 1):
        suspects = set(range(last + (missing > 0)))
    else:
        suspects = near_skips
    if not suspects or (packets["pos"] == UNKNOWN).any():
        return []
    chain = framing.Chain(container.reader, container.format, packets["pos"], packets["size"])
    if not chain.can_be_followed():
        return []
    gaps = [
        Gap(number, chain.is_whole(number)) for number in suspects if not chain.leads_on(number)
    ]
    if gaps or missing <= 0:
        return gaps
    # Either the end of the file is missing, or whole records are.
    if is_avi:
        table = chain.sizes_in_table(container.stream.index)
        return [Gap(number, True) for number in _unlike_table(packets, table)]
    if skips and chain.ends_with_a_record() and _skips_explain(container, packets, times, missing):
        return [Gap(number, True) for number in near_skips]
    return []


def _stated_size(container: Container) -> int:
    if container.format != "flv":
        return framing.stated_size(container.reader)
    stated = container.demuxer.metadata.get("filesize", "")
    return int(stated) if stated.isdecimal() else 0


def _unlike_table(packets: np.ndarray, table: list[int]) -> list[int]:
    """The packets after which some of those in the table are not in the file."""
    before_gaps, sizes = [], iter(table)
    for number, size in enumerate(packets["size"].tolist()):
        if next(sizes, None) != size:
            if size not in sizes:
                return []  # the table is of no use
            before_gaps.append(max(number - 1, 0))
    return before_gaps


def _skips_explain(
    container: Container, packets: np.ndarray, times: np.ndarray, missing: int
) -> bool:
    """Whether the video lasts as long as it should, and enough is missing to fill its skips."""
    steps = _steps(times)
    lost_frames = (np.round(steps / max(_median(steps), 1)) - 1).clip(0).sum()
    end = int(packets["pts"].max()) * float(container.stream.time_base or 0)
    reaches_end = abs((container.demuxer.duration or 0) / av.time_base - end) < _END_SECONDS
    return reaches_end and missing >= lost_frames * packets["size"].min()


def _in_transport_stream(container: Container, listed: np.ndarray) -> Iterator[Gap]:
    """Its packets are of one size and are counted, though a join upsets both at a keyframe."""
    # A packet with no position shares its frame's start with the one before, or is debris.
    numbers = np.flatnonzero(listed["pos"] != UNKNOWN)
    if len(numbers) < 3:
        return
    packets = listed[numbers]
    positions, before_key = packets["pos"], packets["is_keyframe"][1:]
    distances = np.diff(positions)
    size = min(framing.TS_PACKET_SIZES, key=lambda size: np.count_nonzero(distances % size))
    is_askew = distances % size > 0
    # FFmpeg marks a skip of the video's counter on one of the two packets before it.
    marks = np.logical_or.reduceat(listed["is_corrupt"], numbers)
    is_marked = np.convolve(marks, [1, 1])[: len(distances)] > 0
    steps = _steps(packets["dts"])
    skips_on = steps > 1.5 * _median(steps)
    jumps = skips_on | (steps < 0)

    def counters(first: int, last: int) -> framing.Counters:
        return framing.Counters(container.reader, int(positions[first]), int(positions[last]), size)

    # Before a keyframe, stray bytes may be a segment's header, and a jump may be a join.
    is_cut = is_askew & (~before_key | is_marked | skips_on)
    jumps_in_gop = jumps & ~before_key
    # One packet earlier, the mark may still be a join's, and the jump a variable frame rate's.
    is_cut |= is_marked & jumps_in_gop & ~np.append(before_key[1:], False)
    for at in np.flatnonzero(is_marked & ~is_cut).tolist():
        seen = counters(at, at + 1)
        is_cut[at] = seen.break_a_frame(container.stream.id, before_key[at]) or (
            jumps_in_gop[at] and seen.skip_across(*positions[at : at + 2].tolist())
        )
    # One loss in 16 leaves the video's counter in step, but the tables and the sound have theirs.
    for at in _odd_skips(packets["dts"]):
        first, last = max(at - _TABLE_PERIOD, 0), min(at + _TABLE_PERIOD, len(distances))
        if not (is_cut[at] or is_marked[first:last].any()):
            is_cut[at] = counters(first, last).skip_across(*positions[at : at + 2].tolist())
    for at in np.flatnonzero(is_cut).tolist():
        yield from (Gap(number, False) for number in range(numbers[at], numbers[at + 1]))

    # Even a clean join spoils the frames that lead an open GOP.
    is_open = np.append(packets["pts"][2:] < packets["pts"][1:-1], False)
    for number in numbers[1:][is_marked & jumps & before_key & is_open].tolist():
        yield Gap(number - 1, True)


def _steps(times: np.ndarray) -> np.ndarray:
    """How far the clock moves after each packet but the last; 0 where that is unknown."""
    is_known = (times[:-1] != UNKNOWN) & (times[1:] != UNKNOWN)
    return np.where(is_known, np.diff(times.astype(float)), 0)


def _median(steps: np.ndarray) -> float:
    return float(np.sort(steps)[len(steps) // 2])  # several times faster than NumPy's own


def _odd_skips(times: np.ndarray) -> list[int]:
    """The packets after which the clock skips by more than is usual in this video."""
    steps = _steps(times)
    longest = np.sort(steps)[-_MOST_SKIPS - 1 :]
    return np.flatnonzero(steps > max(1.5 * _median(steps), 1.1 * longest[0])).tolist()
