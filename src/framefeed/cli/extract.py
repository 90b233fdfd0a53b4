"""`framefeed extract`: frames or clips as `.npy` files, written as they are decoded."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from framefeed import atomic
from framefeed.cli.chains import require_single_frames
from framefeed.cli.outputs import Job
from framefeed.data.tasks import Advance
from framefeed.decode.video.source import VideoSource
from framefeed.draws import Draws
from framefeed.execute import evaluate
from framefeed.plan.plan import Plan
from framefeed.readers.clips import choose_clips, plan_clips
from framefeed.readers.samplers import ClipSampler, UniformFrames
from framefeed.transforms import Transform

_BYTES_PER_READ = 32 << 20


@dataclass(frozen=True)
class Extraction:
    sampler: ClipSampler
    transform: Transform
    seed: int
    suffix = ".npy"

    def __post_init__(self) -> None:
        if isinstance(self.sampler, UniformFrames):
            require_single_frames(self.transform, 'add --clips, such as "Windows(16)"')

    @property
    def settings(self) -> dict[str, Any]:
        return {"clips": repr(self.sampler), "transform": repr(self.transform), "seed": self.seed}

    def write(
        self, video: VideoSource, job: Job, advance: Advance, record: Callable[[Any], None]
    ) -> None:
        draws = job.draws(self.seed)
        clips = choose_clips(video, self.sampler, draws.child(-1), *job.span)
        if isinstance(self.sampler, UniformFrames):
            # Its one clip is as long as the video, so it is written frame by frame.
            frames = clips[0].tolist()
            items, count = read_frames(video, frames, self.transform, draws), len(frames)
        else:
            frames = []
            items, count = self._read_clips(video, clips, draws, frames), len(clips)
        with atomic.writing(job.target) as file:
            write_npy(file, advancing(items, count, advance), count)
            record(frames)

    def _read_clips(
        self, video: VideoSource, clips: list[np.ndarray], draws: Draws, frames: list[Any]
    ) -> Iterator[np.ndarray]:
        """Also add to `frames` those that each clip still has after the transform."""
        requests: Any = [(clip, draws.child(number), {}) for number, clip in enumerate(clips)]
        for planned in plan_clips(video, requests, self.transform, "numpy", None):
            sample = evaluate(planned)
            if not sample.keys() >= {"video", "frame_indices"}:
                raise ValueError("the transform must keep a sample's video and frame_indices")
            frames.append(sample["frame_indices"].tolist())
            yield _one_array(sample["video"])


def read_frames(
    video: VideoSource, frames: list[int], transform: Transform, draws: Draws
) -> Iterator[np.ndarray]:
    """Each frame as a transformed image, all with one draw. Only a few are in memory at once."""
    start, count = 0, 1
    later = np.zeros(len(video.index), bool)
    later[frames] = True
    while start < len(frames):
        part = frames[start : start + count]
        start += count
        later[: part[-1] + 1] = False
        video.expect(later)
        plans = [transform.plan(Plan.of(video, frame), draws.child()) for frame in part]
        images = list(map(_one_array, evaluate(plans)))
        # A step that does not fuse may hold a whole decoded frame for each image.
        cost = max(images[0].nbytes, 3 * video.header.height * video.header.width)
        count = max(_BYTES_PER_READ // cost, 1)
        yield from images


def advancing(items: Iterable[np.ndarray], count: int, advance: Advance) -> Iterator[np.ndarray]:
    for item in items:
        yield item
        advance(1 / count)


def write_npy(file: BinaryIO, items: Iterator[np.ndarray], count: int) -> None:
    """What `np.save` would write for the stack of `count` items, without ever holding it."""
    first = next(items)
    header = {"descr": first.dtype.str, "fortran_order": False, "shape": (count, *first.shape)}
    np.lib.format.write_array_header_1_0(file, header)
    for item in chain([first], items):
        if (item.shape, item.dtype) != (first.shape, first.dtype):
            raise ValueError(
                f"the transform gave {first.dtype} {first.shape} and then {item.dtype} "
                f"{item.shape}; end it with a fixed size and type"
            )
        file.write(np.ascontiguousarray(item).data)


def _one_array(pixels: Any) -> np.ndarray:
    """Several views, such as those of `ThreeCrop`, get an axis of their own."""
    if isinstance(pixels, np.ndarray):
        return pixels
    views = list(map(_one_array, pixels.values() if isinstance(pixels, dict) else pixels))
    if len({(view.shape, view.dtype) for view in views}) != 1:
        raise ValueError("the transform gives views that differ in shape; extract each on its own")
    return np.stack(views)
