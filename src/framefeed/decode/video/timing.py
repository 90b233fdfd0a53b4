"""Giving every frame a time, whatever its container leaves out or repeats."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from framefeed.decode.video.index import UNKNOWN

_DEFAULT_RATE = Fraction(25)  # FFmpeg's, for a stream that states none


class Clock(NamedTuple):
    """What a container says about time."""

    time_base: Fraction
    rate: Fraction | None
    last_duration: int  # in ticks, of the frame shown last; 0 if unknown


class Timing(NamedTuple):
    ticks: np.ndarray  # strictly increasing
    time_base: Fraction
    fps: float
    duration: float


def ascends(stamps: np.ndarray) -> bool:
    """Whether all of these timestamps are known, and each is later than the last."""
    return bool(stamps[0] != UNKNOWN and (stamps[1:] > stamps[:-1]).all())


def time_frames(packets: np.ndarray, packet_of: np.ndarray, clock: Clock, depth: int) -> Timing:
    """The times of the frames from these rows of `packets`, given their declared reordering."""
    pts = packets["pts"][packet_of]
    if not ascends(pts):
        order = packet_of.argsort(kind="stable")
        dts = packets["dts"][packet_of[order]]
        if not ascends(dts):
            pts = _mend(pts)
        elif (pts[order] == dts).all():  # the times of display, on packets in the wrong order
            pts = dts
        else:
            pts = _delay(dts, max(depth, int((np.arange(len(order)) - order).max())))
    if ascends(pts) and int(pts[-1]) - int(pts[0]) < 1 << 62:
        return _measure(pts, clock)
    rate = clock.rate or _DEFAULT_RATE
    return _measure(np.arange(len(pts)), Clock(1 / rate, rate, 1))


def extend_past_cut(timing: Timing, lost: int, cut: int) -> tuple[Timing, int]:
    """Add `lost` frames, all shown at tick `cut` or later. Also count the frames before them.

    Frames are stored out of order, so the first lost one may leave a gap among those that remain.
    """
    steps = np.diff(timing.ticks)
    step = int(np.median(steps)) if len(steps) else 1
    gaps = np.flatnonzero((steps > 1.5 * step) & (timing.ticks[1:] > cut))
    present = int(gaps[0]) + 1 if len(gaps) else len(timing.ticks)
    guessed = timing.ticks[present - 1] + step * np.arange(
        1, len(timing.ticks) + lost - present + 1
    )
    ticks = np.concatenate([timing.ticks[:present], guessed])
    return _measure(ticks, Clock(timing.time_base, None, step)), present


def _delay(dts: np.ndarray, depth: int) -> np.ndarray:
    """AVI has only times of decoding. A frame is due when the decoder lets it out."""
    if not 0 < depth < len(dts):
        return dts
    step = int(np.median(np.diff(dts)))
    return np.concatenate([dts[depth:], dts[-1] + step * np.arange(1, depth + 1)])


def _mend(pts: np.ndarray) -> np.ndarray:
    """Carry the clock on where it jumps back, as in joined recordings, and part equal stamps."""
    steps = np.diff(pts)
    if (pts == UNKNOWN).any() or np.count_nonzero(steps > 0) < 0.9 * len(steps):
        return pts
    steps[steps < 0] = np.median(steps)
    mended, places = pts[0] + np.concatenate([[0], steps.cumsum()]), np.arange(len(pts))
    return np.maximum.accumulate(mended - places) + places


def _measure(ticks: np.ndarray, clock: Clock) -> Timing:
    time_base, rate, last_duration = clock
    count, span = len(ticks), int(ticks[-1] - ticks[0])
    # The stated rate is more exact than rounded timestamps, if they bear it out.
    if rate and abs((count - 1) / rate / time_base - span) <= 1:
        periods = round(span * time_base * rate) + 1
        return Timing(ticks, time_base, float(rate), float(periods / rate))
    if last_duration > 0:
        duration = (span + last_duration) * time_base
    else:
        duration = Fraction(span * count, count - 1) * time_base if span else 1 / _DEFAULT_RATE
    return Timing(ticks, time_base, float(count / duration), float(duration))
