"""JPEGs that each go through one resize to their result: the bulk of what loaders do.

A decoder drives the interpreter out of the processor's caches, after which Python runs at half its
speed. So all the Python of a run of photos comes first, and then decoder and kernel take turns.
"""

from collections.abc import Collection
from time import perf_counter
from typing import TYPE_CHECKING, cast

import numpy as np

from framefeed.decode.image.jpeg import Jpeg
from framefeed.execute.stages import job_of, target_of
from framefeed.picture import Picture
from framefeed.plan.job import Backend, Job
from framefeed.plan.nodes import Stage

if TYPE_CHECKING:
    from framefeed.kernels.cpu.backend import CpuBackend

Photo = tuple[Stage, np.ndarray]  # with the (T, C, H, W) array that it is to fill


def is_one_job(stage: Stage, pixels: object) -> bool:
    """Whether a stage over an image is a single job on the CPU, and more than a copy."""
    rows, columns = stage.views[0]
    does_work = bool(rows.filter or columns.filter or stage.color)
    return does_work and not stage.padding and type(pixels) is np.ndarray


def photo_job(backend: Backend, stage: Stage, picture: Picture, pixels: np.ndarray) -> Job:
    target = target_of(backend, pixels, stage, stage.dtype)
    return job_of(stage, 0, picture, target, [(0, 0)], pixels)


def draw_photos(backend: "CpuBackend", photos: Collection[Photo]) -> list[Photo]:
    """Fill each array. Returns the photos that libjpeg-turbo refuses, for another decoder."""
    bands = [cast(Jpeg, stage.input).band(stage.need()) for stage, _ in photos]
    scratch = np.empty(max([band.size for band in bands]), np.uint8)
    kernels = [
        backend.prepare(photo_job(backend, stage, band.picture(scratch), pixels))
        for (stage, pixels), band in zip(photos, bands, strict=True)
    ]
    refused = []
    for photo, band, kernel in zip(photos, bands, kernels, strict=True):
        if band.decode_into(scratch):
            started = perf_counter()
            kernel()
            backend.seconds += perf_counter() - started
        else:
            refused.append(photo)
    return refused
