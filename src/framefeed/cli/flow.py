"""`framefeed flow`: optical flow as arrays, `.flo` files or a colour video."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import numpy as np

from framefeed import atomic
from framefeed.cli.chains import require_single_frames
from framefeed.cli.extract import advancing, read_frames, write_npy
from framefeed.cli.movies import write_movie
from framefeed.cli.outputs import Job
from framefeed.data.tasks import Advance
from framefeed.decode.video.source import VideoSource
from framefeed.flow import flow_to_rgb, optical_flow, write_flo
from framefeed.readers.clips import choose_clips
from framefeed.readers.samplers import UniformFrames
from framefeed.threads import thread_count
from framefeed.transforms import OpticalFlow, Transform

_SUFFIXES = {"npy": ".flow.npy", "flo": ".flow", "mp4": ".flow.mp4"}
_PAIRS_PER_THREAD = 4
# One scale for a whole video, so that a colour always means the same motion.
_FULL_COLOR_SHARE = 0.02  # of the frame's longer side


@dataclass(frozen=True)
class FlowWriter:
    sampler: UniformFrames
    transform: Transform
    flow: OpticalFlow
    format: Literal["npy", "flo", "mp4"]
    max_length: float | None

    def __post_init__(self) -> None:
        require_single_frames(self.transform, "leave it out, as flow is computed afterwards")

    @property
    def suffix(self) -> str:
        return _SUFFIXES[self.format]

    @property
    def settings(self) -> dict[str, Any]:
        described = {"clips": self.sampler, "transform": self.transform, "flow": self.flow}
        return {key: repr(value) for key, value in described.items()} | {
            "max_length": self.max_length
        }

    def write(
        self, video: VideoSource, job: Job, advance: Advance, record: Callable[[Any], None]
    ) -> None:
        draws = job.draws(0)
        frames = choose_clips(video, self.sampler, draws, *job.span)[0].tolist()
        if not (count := len(frames) - 1):
            raise ValueError("flow needs two frames, but there is only one")
        images = read_frames(video, frames, self.transform, draws)
        fields = advancing(self._fields(images), count, advance)
        if self.format == "flo":
            with atomic.writing_folder(job.target) as folder:
                for number, field in enumerate(fields):
                    write_flo(folder / f"{number:06}.flo", field)
                record(frames)
            return
        with atomic.writing(job.target) as file:
            if self.format == "npy":
                write_npy(file, fields, count)
            else:
                write_movie(
                    file.name, map(self._paint, fields), self.sampler.fps or video.index.fps
                )
            record(frames)

    def _fields(self, images: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        flow, last = self.flow, next(images)
        while more := list(islice(images, _PAIRS_PER_THREAD * thread_count())):
            clip, last = np.stack([last, *more]), more[-1]
            color: Any = "gray" if clip.shape[-1] == 1 else "rgb"
            yield from optical_flow(
                clip, preset=flow.preset, grid=flow.grid, direction=flow.direction, color=color
            )

    def _paint(self, field: np.ndarray) -> np.ndarray:
        longer_side = max(field.shape[:2]) * self.flow.grid
        return flow_to_rgb(field, max_length=self.max_length or _FULL_COLOR_SHARE * longer_side)
