"""Still images that each go through one job to their result: the bulk of what loaders do.

A decoder drives the interpreter out of the processor's caches, after which Python runs at half its
speed. So all the Python of a run of JPEGs comes first, and then one call, which holds no GIL,
decodes and resamples each in turn.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

import numpy as np

from framefeed.decode.image.jpeg import Jpeg, picture_of
from framefeed.execute.stages import job_of, target_of
from framefeed.memory import address_of
from framefeed.picture import Picture, Source
from framefeed.plan.job import Backend, Job
from framefeed.plan.nodes import Stage

if TYPE_CHECKING:
    from framefeed.kernels.cpu.backend import CpuBackend

Photo = tuple[Stage, np.ndarray]  # with the (T, C, H, W) array that it is to fill

_MOST_PIXELS = 1 << 21  # A larger photo is worth the threads that a job by itself may get.
_AFTER_AXES = slice(Stage._fields.index("columns") + 1, None)  # colour, transpose, dtype and so on


def is_one_job(stage: Stage, pixels: object) -> bool:
    """Whether a stage over an image is a single job on the CPU, and more than a copy."""
    does_work = bool(stage.rows.filter or stage.columns.filter or stage.color)
    return does_work and not stage.padding and type(pixels) is np.ndarray


def photo_job(backend: Backend, stage: Stage, picture: Picture, pixels: np.ndarray) -> Job:
    target = target_of(backend, pixels, stage, stage.dtype)
    return job_of(stage, 0, picture, target, [(0, 0)], pixels)


def draw_photos(backend: "CpuBackend", photos: Iterable[Photo]) -> None:
    jpegs: list[Photo] = []
    others: list[Photo] = []
    for photo in photos:
        source = photo[0].input
        joins = type(source) is Jpeg and source.layout.height * source.layout.width <= _MOST_PIXELS
        (jpegs if joins else others).append(photo)
    if jpegs:
        others += _draw_jpegs(backend, jpegs)
    for photo in others:
        _draw_alone(backend, *photo)


def _draw_alone(backend: Backend, stage: Stage, pixels: np.ndarray) -> None:
    def sink(frame: int, picture: Picture) -> None:
        backend.run_all([photo_job(backend, stage, picture, pixels)])

    cast(Source, stage.input).read([0], stage.need(), sink)


def _draw_jpegs(backend: "CpuBackend", photos: list[Photo]) -> list[Photo]:
    """Draw each through one scratch array, and return those that libjpeg-turbo stops at."""
    from framefeed.decode.image.libjpeg import OUTCOME, request_writer

    if not (write_request := request_writer()):
        return photos
    # Requests hold only addresses, so the parts and the arrays must outlive `run_orders`.
    parts = [stage.input.part(stage.need()) for stage, _ in photos]  # type: ignore[union-attr]
    sizes = [channels * height * width for _, _, channels, (_, _, height, width, _) in parts]
    scratch = np.empty(max(sizes), np.uint8)
    outcomes = np.zeros(len(parts), OUTCOME)
    address, outcome, step = address_of(scratch), address_of(outcomes), OUTCOME.itemsize
    orders: list[bytes] = []
    known = None
    for (stage, pixels), part in zip(photos, parts, strict=True):
        _, _, channels, region = part
        # Most photos of a run differ from the one before in their geometry alone.
        if (form := (stage[_AFTER_AXES], pixels.strides, channels)) != known:
            job = photo_job(backend, stage, picture_of(part, scratch), pixels)
            known, revise = form, backend.reviser(job)
        rows, columns = stage.axes()
        orders += (
            write_request(part, address, outcome),
            revise(rows, columns, region, address_of(pixels)),
        )
        outcome += step
    backend.run_orders(orders)
    refused = []
    for photo, (seconds, complaint) in zip(photos, outcomes.tolist(), strict=True):
        backend.seconds -= seconds  # They were spent in decoding, not in kernels.
        if complaint:
            refused.append(photo)
    return refused
