"""Choosing the packets to decode for some frames, and dividing them among threads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from framefeed.decode.video.index import Index

_PIXELS_WORTH_A_THREAD = 1 << 21
_SHARES_PER_THREAD = 4
_TOLERABLE_IMBALANCE = 1.2


class Run(NamedTuple):
    """An unbroken stretch of packets that begins at a keyframe, and the frames wanted of it."""

    keyframe: np.void  # a row of `Index.keyframes`
    last: int  # packet
    frames: list[int]

    @property
    def start(self) -> int:
        return int(self.keyframe["packet"])

    @property
    def length(self) -> int:
        return self.last - self.start + 1


def runs_by_gop(index: Index, frames: Sequence[int]) -> list[Run]:
    """One run for each GOP that holds any of `frames`, which ascend."""
    wanted = np.asarray(frames)
    keyframes = index.keyframe_before(wanted)
    firsts = [0, *(np.flatnonzero(keyframes[1:] != keyframes[:-1]) + 1).tolist()]
    lasts = np.maximum.reduceat(index.packet_of[wanted], firsts).tolist()
    return [
        Run(index.keyframes[keyframes[first]], last, wanted[first:stop].tolist())
        for (first, stop), last in zip(pairwise([*firsts, len(wanted)]), lasts, strict=True)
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
