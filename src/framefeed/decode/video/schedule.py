"""Choosing the packets to decode for some frames, and dividing them among threads."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from framefeed.decode.video.index import Index, Keyframe

_PIXELS_WORTH_A_THREAD = 1 << 21
_SHARES_PER_THREAD = 4
_TOLERABLE_IMBALANCE = 1.2


class Run(NamedTuple):
    """An unbroken stretch of packets that begins at a keyframe, and the frames wanted of it."""

    keyframe: Keyframe
    last: int  # packet
    frames: list[int]

    @property
    def start(self) -> int:
        return self.keyframe.packet

    @property
    def length(self) -> int:
        return self.last - self.start + 1


def runs_by_gop(index: Index, frames: Sequence[int]) -> list[Run]:
    """One run for each GOP that holds any of `frames`, which ascend."""
    keyframes, packet_of = index.keyframes, index.packet_of.data
    shown, decoded = keyframes["frame"].data, keyframes["packet"].data

    def keyframe_before(frame: int) -> int:
        # In an open GOP, frames that follow a keyframe in the file are shown before it, and need
        # the keyframe before that.
        return max(min(bisect_right(shown, frame), bisect_right(decoded, packet_of[frame])) - 1, 0)

    gops = [(row, list(wanted)) for row, wanted in groupby(frames, keyframe_before)]
    return [
        Run(Keyframe(*keyframes.item(row)), max(map(packet_of.__getitem__, wanted)), wanted)
        for row, wanted in gops
    ]


def join(runs: Sequence[Run]) -> list[Run]:
    """Merge the runs that have no packet to jump over between them."""
    joined: list[Run] = []
    for run in runs:
        if joined and joined[-1].start <= run.start <= joined[-1].last + 1:
            joined[-1].frames.extend(run.frames)
            joined[-1] = joined[-1]._replace(last=max(run.last, joined[-1].last))
        else:
            joined.append(run._replace(frames=list(run.frames)))
    return joined


def is_worth_threads(index: Index, runs: Sequence[Run]) -> bool:
    packets = _length(runs)
    return packets > 2 and packets * index.height * index.width >= _PIXELS_WORTH_A_THREAD


def divide(runs: list[Run], threads: int) -> list[list[Run]]:
    """Shares of neighbouring runs, the longest first; a single share if they would be uneven."""
    total = _length(runs)
    shares: list[list[Run]] = []
    room = 0.0
    for run in runs:
        if run.length > room:
            shares.append([])
            room = total / (threads * _SHARES_PER_THREAD)
        shares[-1].append(run)
        room -= run.length
    shares.sort(key=_length, reverse=True)

    loads = [0] * min(threads, len(shares))
    for share in shares:
        loads[loads.index(min(loads))] += _length(share)
    return shares if max(loads) <= _TOLERABLE_IMBALANCE * total / len(loads) else [runs]


def _length(runs: Sequence[Run]) -> int:
    return sum(run.length for run in runs)
