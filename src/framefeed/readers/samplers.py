"""Choosing the frames of a video's clips from its timestamps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from framefeed.arguments import real_number, whole_number
from framefeed.ceilings import limits

# Takes the times of the frames that it may choose from, and returns each clip's places among them.
Sampler = Callable[[np.ndarray, np.random.Generator], Sequence[Any]]
Short = Literal["error", "repeat"]

# Some containers round each timestamp, the first included, to a millisecond.
_SLACK_SECONDS = 1e-3


class TooShortError(ValueError):
    """The frames do not fill one clip."""


class ClipSampler(ABC):
    """A sampler that can say more of itself than a plain callable can."""

    @property
    @abstractmethod
    def clip_count(self) -> int | None:
        """How many clips it takes from any video, or None if that depends on the video."""

    @abstractmethod
    def __call__(
        self, timestamps: np.ndarray, rng: np.random.Generator, keyframes: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """The frames of each clip. They and `keyframes` are places in `timestamps`."""


def clip_count(sampler: Sampler) -> int | None:
    """How many clips `sampler` takes from any video; None if only the video can tell."""
    if not callable(sampler):
        raise ValueError(f"clips must be a sampler such as RandomClip(16), not {sampler!r}")
    return getattr(sampler, "clip_count", None)


@dataclass(frozen=True)
class RandomClip(ClipSampler):
    """Clips of `frames` frames that start at random, each start as likely as any other.

    Args:
        step: Take every `step`-th frame.
        fps: Instead, take the frames that are on screen this many times a second.
        count: The number of clips. They are drawn independently and come in order of time.
        short: If the video is too short, raise an `"error"` or `"repeat"` its last frame.
        snap_to_keyframes: Start only at keyframes. This is faster, and far less varied.
    """

    frames: int
    _: KW_ONLY
    step: int = 1
    fps: float | None = None
    count: int = 1
    short: Short = "error"
    snap_to_keyframes: bool = False

    def __post_init__(self) -> None:
        _check_clip(self.frames, self.step, self.fps, self.short)
        limits.check_request(whole_number(self.count, "count") * self.frames)

    @property
    def clip_count(self) -> int:
        return self.count

    def __call__(
        self, timestamps: np.ndarray, rng: np.random.Generator, keyframes: np.ndarray | None = None
    ) -> list[np.ndarray]:
        offsets, length = np.arange(self.frames), len(timestamps)
        if self.fps is None:
            choices = length - (self.frames - 1) * self.step
        else:
            latest = _last_moment(timestamps) - (self.frames - 1) / self.fps
            choices = int(timestamps.searchsorted(latest, "right"))
        if choices < 1 and self.short == "error":
            raise _too_short(timestamps, self.frames, self.step, self.fps)

        if self.snap_to_keyframes and keyframes is not None and (keyframes < choices).any():
            starts = rng.choice(keyframes[keyframes < choices], self.count)
        else:
            starts = rng.integers(max(choices, 1), size=self.count)
        starts = np.sort(starts)[:, None]
        if self.fps is None:
            return list(np.minimum(starts + offsets * self.step, length - 1))
        return list(_on_screen(timestamps, timestamps[starts] + offsets / self.fps))


@dataclass(frozen=True)
class Windows(ClipSampler):
    """Clips of `frames` frames, one after another from the start of the video.

    Args:
        stride: The frames from one window's start to the next; by default, so that they abut.
        count: Instead, spread this many windows evenly from the start to the end.
        step: Take every `step`-th frame.
        fps: Instead, see the video at this rate. `stride` then counts frames at that rate.
        tail: `"drop"` the frames after the last window, or `"align"` one more with the end.
        short: If the video is too short, raise an `"error"` or `"repeat"` its last frame.
    """

    frames: int
    _: KW_ONLY
    stride: int | None = None
    count: int | None = None
    step: int = 1
    fps: float | None = None
    tail: Literal["drop", "align"] = "drop"
    short: Short = "error"

    def __post_init__(self) -> None:
        _check_clip(self.frames, self.step, self.fps, self.short)
        _check_optional_counts(stride=self.stride, count=self.count)
        limits.check_request((self.count or 1) * self.frames)
        if self.stride is not None and self.count is not None:
            raise ValueError("give Windows a stride or a count, not both")
        if self.tail not in ("drop", "align"):
            raise ValueError(f'tail must be "drop" or "align", not {self.tail!r}')

    @property
    def clip_count(self) -> int | None:
        return self.count

    def __call__(
        self, timestamps: np.ndarray, rng: np.random.Generator, keyframes: np.ndarray | None = None
    ) -> list[np.ndarray]:
        seen = np.arange(len(timestamps)) if self.fps is None else _at_rate(timestamps, self.fps)
        span = (self.frames - 1) * self.step + 1
        if len(seen) < span:
            if self.short == "error":
                raise _too_short(timestamps, self.frames, self.step, self.fps)
            repeated = seen[np.minimum(np.arange(0, span, self.step), len(seen) - 1)]
            return [repeated] * (self.count or 1)
        return [seen[start : start + span : self.step] for start in self._starts(len(seen) - span)]

    def _starts(self, last: int) -> list[int]:
        if self.count == 1:
            return [last // 2]
        if self.count is not None:
            return [number * last // (self.count - 1) for number in range(self.count)]
        starts = list(range(0, last + 1, self.stride or self.frames * self.step))
        return [*starts, last] if self.tail == "align" and starts[-1] < last else starts


@dataclass(frozen=True)
class UniformFrames(ClipSampler):
    """One clip that is spread evenly over the whole video.

    Args:
        frames: This many, from the first frame to the last; a single one is the middle frame.
            A video with fewer gives some of them twice.
        fps: Instead, the frames that are on screen this many times a second.
        max_frames: If there would be more than this, spread this many instead.
        snap_to_keyframes: Move each frame to the nearest keyframe. This is much faster, and gives
            repeats if keyframes are sparse.
    """

    frames: int | None = None
    _: KW_ONLY
    fps: float | None = None
    max_frames: int | None = None
    snap_to_keyframes: bool = False

    def __post_init__(self) -> None:
        _check_optional_counts(frames=self.frames, max_frames=self.max_frames)
        _check_fps(self.fps)
        if self.frames is not None and self.fps is not None:
            raise ValueError("give UniformFrames a number of frames or an fps, not both")

    @property
    def clip_count(self) -> int:
        return 1

    def __call__(
        self, timestamps: np.ndarray, rng: np.random.Generator, keyframes: np.ndarray | None = None
    ) -> list[np.ndarray]:
        length = len(timestamps)
        wanted = self.frames or (length if self.fps is None else _ticks(timestamps, self.fps))
        count = min(wanted, self.max_frames or wanted)
        limits.check_request(count)
        if self.fps is not None and count == wanted:
            chosen = _at_rate(timestamps, self.fps)
        elif count == 1:
            chosen = np.array([(length - 1) // 2])
        else:
            chosen = np.linspace(0, length - 1, count).round().astype(np.int64)
        if self.snap_to_keyframes and keyframes is not None and len(keyframes):
            chosen = keyframes[((keyframes[1:] + keyframes[:-1]) / 2).searchsorted(chosen)]
        return [chosen]


def _on_screen(timestamps: np.ndarray, times: np.ndarray) -> np.ndarray:
    return timestamps.searchsorted(times + _slack(timestamps), "right") - 1


def _period(timestamps: np.ndarray) -> float:
    """The mean time from one frame to the next."""
    return float(timestamps[-1] - timestamps[0]) / max(len(timestamps) - 1, 1)


def _slack(timestamps: np.ndarray) -> float:
    return min(_SLACK_SECONDS, _period(timestamps) / 4)


def _last_moment(timestamps: np.ndarray) -> float:
    """A time at which the last frame is about to go, whatever the rounding."""
    return float(timestamps[-1]) + _period(timestamps) - _slack(timestamps)


def _ticks(timestamps: np.ndarray, fps: float) -> int:
    """How many frames the video has when seen at `fps`."""
    return int((_last_moment(timestamps) - timestamps[0]) * fps) + 1


def _at_rate(timestamps: np.ndarray, fps: float) -> np.ndarray:
    count = _ticks(timestamps, fps)
    limits.check_request(count - len(timestamps))  # or a wild timestamp could take all memory
    return _on_screen(timestamps, timestamps[0] + np.arange(count) / fps)


def _too_short(timestamps: np.ndarray, frames: int, step: int, fps: float | None) -> TooShortError:
    if fps is None:
        need = f"{frames} frames at step {step} span {(frames - 1) * step + 1}"
        have = f"there are only {len(timestamps)}"
    else:
        need = f"{frames} frames at {fps:g} fps span {(frames - 1) / fps:.3g} s"
        have = f"there are only {_period(timestamps) * len(timestamps):.3g} s"
    return TooShortError(
        f'too short for the clip: {need}, but {have}; pass short="repeat" to repeat the last frame'
    )


def _check_optional_counts(**values: int | None) -> None:
    for name, value in values.items():
        if value is not None:
            whole_number(value, name)


def _check_fps(fps: float | None) -> None:
    if fps is not None and real_number(fps, "fps") <= 0:
        raise ValueError(f"fps must be a positive number, not {fps!r}")


def _check_clip(frames: int, step: int, fps: float | None, short: str) -> None:
    limits.check_request(whole_number(frames, "frames"))
    whole_number(step, "step")
    _check_fps(fps)
    if step != 1 and fps is not None:
        raise ValueError("give a step or an fps, not both")
    if short not in ("error", "repeat"):
        raise ValueError(f'short must be "error" or "repeat", not {short!r}')
