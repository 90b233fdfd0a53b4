"""From a sampler to samples: choosing a video's clips, and planning them to share a decode."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from framefeed import arrays
from framefeed.arrays import Output
from framefeed.decode.video.source import VideoSource
from framefeed.draws import Draws, resolve_seed
from framefeed.errors import MediaError
from framefeed.execute import Gpu
from framefeed.plan.nodes import Stage, Step
from framefeed.plan.plan import Plan
from framefeed.readers.samplers import ClipSampler, RandomClip, Sampler, TooShortError, clip_count
from framefeed.readers.samples import Sample, Samples
from framefeed.transforms.base import AnyTransform, sample_planner

# A clip's frames, the draws for its transform, and what else its sample holds.
Request = tuple[np.ndarray, Draws, Mapping[str, Any]]


def choose_clips(
    source: VideoSource,
    sampler: Sampler,
    draws: Draws,
    start: float | None = None,
    end: float | None = None,
) -> list[np.ndarray]:
    """The frames of each clip, among those that are shown from `start` until `end` seconds."""
    index, name = source.index, source.file.name
    first, stop = index.frames_between(start, end)
    span = f"from {start or 0:g} s to " + ("its end" if end is None else f"{end:g} s")
    if first >= stop:
        raise MediaError(name, f"it has no frames {span}; it lasts {index.duration:g} s")
    timestamps = index.timestamps[first:stop]
    if not isinstance(sampler, ClipSampler):
        clips = [_checked(clip, stop - first) for clip in sampler(timestamps, draws.generator())]
    else:
        keyframes = np.unique(index.keyframes["frame"]) - first
        keyframes = keyframes[(keyframes >= 0) & (keyframes < len(timestamps))]
        try:
            clips = sampler(timestamps, draws.generator(), keyframes)
        except TooShortError as error:
            whole = len(timestamps) == len(index)
            raise MediaError(name, str(error) if whole else f"{span}, {error}") from None
    return [clip + first for clip in clips] if first else clips


def plan_clips(
    source: VideoSource,
    requests: Sequence[Request],
    transform: AnyTransform | None,
    output: Output,
    layout: str | None,
) -> Generator[Sample, None, None]:
    """Yield a planned sample for each request. Evaluated in turn, they decode each frame once."""
    plan_sample, last_use = sample_planner(transform, "video"), None
    if len(requests) > 1:
        last_use = np.zeros(len(source.index), np.int32)
        for position, (frames, _, _) in enumerate(requests):
            last_use[frames] = position
    for position, (frames, draws, extras) in enumerate(requests):
        if last_use is not None:
            source.expect(last_use > position)
        plan = Plan.of(source, frames, output, layout)
        sample = {"video": plan, **_times(source, frames, output), **extras}
        planned = plan_sample(dict(sample), draws)
        if type(planned) is dict and (kept := _frames_kept(planned.get("video"), plan)):
            times = _times(source, kept, output).items()
            planned |= {key: value for key, value in times if planned.get(key) is sample[key]}
        yield planned


class Clips(Samples):
    """The clips of one video, decoded when they are asked for. `Video.clips` makes them.

    Each is a dict of `"video"`, `"frame_indices"`, `"timestamps"` and its own `"index"`.
    Iterating is faster than indexing, since the decoder then knows what comes next.
    """

    def __init__(
        self,
        source: VideoSource,
        sampler: Sampler,
        transform: AnyTransform | None,
        *,
        start: float | None,
        end: float | None,
        seed: int | None,
        output: Output,
        layout: str | None,
        gpu: Gpu | None,
    ) -> None:
        clip_count(sampler)
        self._layout = arrays.resolve_layout(layout, output, clip=True)
        self._source, self._sampler, self._transform = source, sampler, transform
        self._start, self._end, self._seed = start, end, seed
        self.output, self.gpu = output, gpu
        self._clips = self._choose(Draws(resolve_seed(seed, output)))

    def __len__(self) -> int:
        return len(self._clips)

    def __repr__(self) -> str:
        return f"<{len(self)} clips of {self._source.file.name!r}>"

    def file_of(self, index: int) -> int:
        return 0

    def plan(self, indices: Sequence[int], draws: Draws) -> Generator[Sample, None, None]:
        if self._seed is not None:
            draws = Draws(self._seed)
        # Random clips move with each epoch. Others may not, since their number could change.
        clips = self._choose(draws) if isinstance(self._sampler, RandomClip) else self._clips
        requests = [(clips[index], draws.child(index), {"index": index}) for index in indices]
        return plan_clips(self._source, requests, self._transform, self.output, self._layout)

    def _choose(self, draws: Draws) -> list[np.ndarray]:
        return choose_clips(self._source, self._sampler, draws.child(-1), self._start, self._end)


def _checked(clip: Any, length: int) -> np.ndarray:
    frames = np.asarray(clip)
    if frames.ndim != 1 or not len(frames) or frames.dtype.kind not in "iu":
        raise ValueError(
            f"a sampler must return a list with an array of frame indices for each clip, "
            f"but one of its items is {clip!r}"
        )
    if frames.min() < 0 or frames.max() >= length:
        raise IndexError(f"a sampler chose frames {frames.min()} to {frames.max()} out of {length}")
    return frames.astype(np.int64)


def _times(source: VideoSource, frames: Any, output: Output) -> Sample:
    """These stay NumPy arrays for JAX, which would round them to 32 bits."""
    numbers = np.array(frames, np.int64)
    times = {"frame_indices": numbers, "timestamps": source.index.timestamps[numbers]}
    if output != "torch":
        return times
    import torch

    return {key: torch.from_numpy(values) for key, values in times.items()}


def _frames_kept(transformed: Any, original: Plan) -> Sequence[int] | None:
    """The video's frames in a transformed clip, if a transform has chosen among them."""
    if type(transformed) is not Plan:
        return None
    frames, node = transformed.stage.frames, transformed.stage.input
    while isinstance(node, Stage | Step):
        if isinstance(node, Stage):
            frames = [node.frames[frame] for frame in frames]
        elif not node.operation.framewise:
            return None
        node = node.input
    return frames if node is original.stage.input and frames != original.stage.frames else None
