"""Frames of a video that each go through the same job to their result.

A decoder leaves the processor's caches cold, and Python at its slowest, between any two frames. So
the job is worked out once, and then only its planes and its place change.
"""

from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from framefeed.execute.photos import is_one_job
from framefeed.execute.stages import job_of
from framefeed.picture import Picture
from framefeed.plan.job import Repeat, Target
from framefeed.plan.nodes import Stage

if TYPE_CHECKING:
    from framefeed.kernels.cpu.backend import CpuBackend


def is_series(stage: Stage, pixels: object) -> bool:
    """Whether a stage reads a video, and is one and the same job on the CPU for each frame."""
    is_video = hasattr(stage.input, "outlook")  # Its class would bring FFmpeg in for photos too.
    return is_video and not stage.moves and is_one_job(stage, pixels)


def frame_receiver(
    backend: "CpuBackend",
    stage: Stage,
    uses: Mapping[int, Sequence[int]],
    target: Target,
    pixels: np.ndarray,
) -> Callable[[Picture, dict[int, int]], None]:
    """What writes each decoded frame to the places in `pixels` that `uses` has for it."""
    latest: tuple[object, Repeat] | None = None  # in one piece, since threads may share a read

    def receive(picture: Picture, slots: dict[int, int]) -> None:
        nonlocal latest
        (frame,), known = slots, latest
        planes = picture.planes
        form = len(planes), picture[2:]  # which can change in mid-stream
        for place in uses.get(frame, ()):
            if known is None or known[0] != form:
                job = job_of(stage, 0, picture, target, [(0, place)], pixels)
                known = latest = form, backend.repeater(job)
            started = perf_counter()
            known[1](planes, place)
            backend.seconds += perf_counter() - started

    return receive
