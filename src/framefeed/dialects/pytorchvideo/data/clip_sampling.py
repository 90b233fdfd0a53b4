"""Clip samplers, which are asked for one span of seconds after another until the last."""

import random
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any, NamedTuple

from framefeed import arguments
from framefeed.dialects.names import translate

Seconds = float | Fraction


class ClipInfo(NamedTuple):
    """A clip holds the frames from its start up to, but not including, its end."""

    clip_start_sec: Seconds
    clip_end_sec: Seconds
    clip_index: int
    aug_index: int
    is_last_clip: bool


class ClipInfoList(NamedTuple):
    """Several clips that make one sample."""

    clip_start_sec: list[Seconds]
    clip_end_sec: list[Seconds]
    clip_index: list[int]
    aug_index: list[int]
    is_last_clip: list[bool]


class ClipSampler(ABC):
    """The base of samplers. Subclasses written for pytorchvideo use its private attributes."""

    def __init__(self, clip_duration: Seconds) -> None:
        self._clip_duration = _seconds(clip_duration, "clip_duration")
        self._current_clip_index = 0
        self._current_aug_index = 0

    @abstractmethod
    def __call__(
        self, last_clip_time: Seconds | None, video_duration: Seconds, annotation: Any
    ) -> Any:
        """The clip after the one that ended at `last_clip_time`, which is 0 or None at first."""

    def reset(self) -> None:
        """Get ready for another video."""
        self._current_clip_index = 0
        self._current_aug_index = 0

    def _latest_start(self, video_duration: Seconds) -> Fraction:
        return max(Fraction(video_duration) - self._clip_duration, Fraction(0))

    def _clip(self, start: Fraction, is_last: bool) -> ClipInfo:
        end = start + self._clip_duration
        return ClipInfo(start, end, self._current_clip_index, self._current_aug_index, is_last)


class UniformClipSampler(ClipSampler):
    """A clip every `stride` seconds while one fits, and at least one.

    `backpad_last` covers what is left with a clip that ends where the video does. Times within
    `eps` of each other count as equal.
    """

    def __init__(
        self,
        clip_duration: Seconds,
        stride: Seconds | None = None,
        backpad_last: bool = False,
        eps: float = 1e-6,
    ) -> None:
        super().__init__(clip_duration)
        self._stride = self._clip_duration if stride is None else _seconds(stride, "stride")
        self._backpad_last = backpad_last
        self._eps = arguments.real_number(eps, "eps", 0)

    def __call__(
        self, last_clip_time: Seconds | None, video_duration: Seconds, annotation: Any
    ) -> ClipInfo:
        latest, start = self._latest_start(video_duration), Fraction(0)
        if last_clip_time:
            start = Fraction(last_clip_time) - self._clip_duration + self._stride
        if self._backpad_last:
            clip = self._clip(min(start, latest), latest - start <= self._eps)
        else:
            clip = self._clip(start, start + self._stride - latest > self._eps)
        self._current_clip_index += 1
        if clip.is_last_clip:
            self.reset()
        return clip


class RandomClipSampler(ClipSampler):
    """One clip at a random time, drawn from Python's `random`."""

    def __call__(
        self, last_clip_time: Seconds | None, video_duration: Seconds, annotation: Any
    ) -> Any:
        return self._clip(Fraction(random.random()) * self._latest_start(video_duration), True)


class RandomMultiClipSampler(RandomClipSampler):
    """`num_clips` random clips in one sample, whose video is then a list."""

    def __init__(self, clip_duration: Seconds, num_clips: int) -> None:
        super().__init__(clip_duration)
        self._num_clips = arguments.whole_number(num_clips, "num_clips")

    def __call__(
        self, last_clip_time: Seconds | None, video_duration: Seconds, annotation: Any
    ) -> ClipInfoList:
        draw = super().__call__
        clips = [draw(last_clip_time, video_duration, annotation) for _ in range(self._num_clips)]
        return ClipInfoList(*map(list, zip(*clips, strict=True)))


class ConstantClipsPerVideoSampler(ClipSampler):
    """Clips spread evenly from a video's start to its end, each given `augs_per_clip` times."""

    def __init__(
        self, clip_duration: Seconds, clips_per_video: int, augs_per_clip: int = 1
    ) -> None:
        super().__init__(clip_duration)
        self._clips_per_video = arguments.whole_number(clips_per_video, "clips_per_video")
        self._augs_per_clip = arguments.whole_number(augs_per_clip, "augs_per_clip")

    def __call__(
        self, last_clip_time: Seconds | None, video_duration: Seconds, annotation: Any
    ) -> ClipInfo:
        spacing = self._latest_start(video_duration) / max(self._clips_per_video - 1, 1)
        given = self._current_clip_index * self._augs_per_clip + self._current_aug_index + 1
        is_last = given == self._clips_per_video * self._augs_per_clip
        clip = self._clip(spacing * self._current_clip_index, is_last)
        self._current_clip_index, self._current_aug_index = divmod(given, self._augs_per_clip)
        if is_last:
            self.reset()
        return clip


_SAMPLERS: dict[str, type[ClipSampler]] = {
    "uniform": UniformClipSampler,
    "random": RandomClipSampler,
    "random_multi": RandomMultiClipSampler,
    "constant_clips_per_video": ConstantClipsPerVideoSampler,
}


def make_clip_sampler(sampling_type: str, *args: Any) -> ClipSampler:
    """The sampler "uniform", "random", "random_multi" or "constant_clips_per_video"."""
    return translate(sampling_type, "sampling_type", _SAMPLERS)(*args)


def _seconds(value: Any, name: str) -> Fraction:
    seconds = arguments.positive_number(value, name)
    return value if isinstance(value, Fraction) else Fraction(seconds)
