"""Turning a stage and a picture into jobs for a back end."""

from collections.abc import Sequence

import numpy as np

from framefeed.arrays import Array, as_tchw, export
from framefeed.dtypes import Dtype
from framefeed.memory import address_of
from framefeed.picture import Encoding, Need, Picture, Plane
from framefeed.plan.axis import Axis, Filter
from framefeed.plan.color import to_rgb
from framefeed.plan.job import Backend, Job, Target
from framefeed.plan.nodes import Stage, Stored
from framefeed.plan.plan import Plan
from framefeed.records import maker

_RGB, _AS_THEY_ARE = Encoding("rgb"), Encoding()
_job, _picture, _plane, _target = maker(Job), maker(Picture), maker(Plane), maker(Target)


def target_of(backend: Backend, pixels: Array, stage: Stage, dtype: Dtype) -> Target:
    """Where a stage writes to fill a (T, C, H, W) array."""
    address, (frame, channel, row, column) = backend.locate(pixels)
    if stage.transpose:
        row, column = column, row
    return _target((address, dtype, stage.channels, frame, channel, row, column))


def picture_of(
    backend: Backend, pixels: Array, dtype: Dtype, origin: tuple[int, int] = (0, 0)
) -> Picture:
    """A (T, C, H, W) array as planes, copied only if its rows are neither packed nor planar."""
    address, (frame, channel, row, column) = backend.locate(pixels)
    _, channels, height, width = pixels.shape
    item = pixels.itemsize
    if column == item or width == 1:
        rest = height, width, 1, row, dtype, frame
        planes = tuple([_plane((address + at * channel, *rest)) for at in range(channels)])
    elif channel == item and column == channels * item:
        planes = (_plane((address, height, width, channels, row, dtype, frame)),)
    else:
        return picture_of(backend, backend.dense(pixels, dtype), dtype, origin)
    return _picture((planes, pixels, _AS_THEY_ARE, None, 1, origin))


def draw(
    backend: Backend,
    stage: Stage,
    picture: Picture,
    frames: Sequence[tuple[int, int, int]],
    target: Target,
    pixels: Array,
) -> Sequence[Job]:
    """Start on frames, each given by its places in the picture, the stage and the target.

    Returns the jobs that are left.
    """
    source = None if stage.rows.filter else _array_behind(picture)
    if source is not None:
        (slot, _, place), count = frames[0], len(frames)
        in_a_row = count == 1 or all(
            frame[::2] == (slot + at, place + at) for at, frame in enumerate(frames)
        )
        if in_a_row and backend.write_directly(
            stage, source[slot : slot + count], pixels[place : place + count], picture.origin
        ):
            return ()
    return _jobs(stage, picture, frames, target, pixels)


def _array_behind(picture: Picture) -> np.ndarray | None:
    """A picture as (T, C, H, W), if it is an array with nothing to convert."""
    source, encoding = picture.owner, picture.encoding
    if type(source) is not np.ndarray or picture.reduction > 1:
        return None
    if not encoding.components:
        return source if source.ndim == 4 else None
    is_rgb = encoding == _RGB and source.shape == picture.planes[0][1:4]
    return as_tchw(source, "hwc") if is_rgb else None


def _jobs(
    stage: Stage,
    picture: Picture,
    frames: Sequence[tuple[int, int, int]],
    target: Target,
    pixels: Array,
) -> list[Job]:
    jobs = []
    if stage.padding:
        jobs = _border_jobs(stage, [(0, place) for _, _, place in frames], target, pixels)
        target = target.moved(stage.padding.top, stage.padding.left)
    if not (stage.rows.count and stage.columns.count):
        return jobs
    if not stage.moves:
        pairs = [(slot, place) for slot, _, place in frames]
        return [*jobs, job_of(stage, 0, picture, target, pairs, pixels)]
    for slot, frame, place in frames:
        jobs.append(job_of(stage, frame, picture, target, [(slot, place)], pixels))
    return jobs


def job_of(
    stage: Stage,
    frame: int,
    picture: Picture,
    target: Target,
    frames: Sequence[tuple[int, int]],
    pixels: Array,
) -> Job:
    """The job for what lies inside a stage's border."""
    color = to_rgb(picture.encoding) + stage.color
    return _job((picture, *stage.axes(frame), color, target, frames, pixels))


def evaluate_at_once(backend: Backend, plan: Plan) -> Array | None:
    """The result of a plan that is one stage over a NumPy array, if it needs no graph."""
    stage, layout, output, _ = plan
    stored = stage.input
    if type(stored) is not Stored or type(stored.pixels) is not np.ndarray or len(stage.frames) > 1:
        return None
    storage = backend.empty(plan.shape, stage.dtype)
    if jobs := draw_at_once(backend, stage, stored, as_tchw(storage, layout)):
        backend.run_all(jobs)
    return export(storage, stage.dtype, output)


def draw_at_once(
    backend: Backend, stage: Stage, stored: Stored, pixels: Array
) -> Sequence[Job] | None:
    """Start a stage over an array with no regard for other stages, and return the jobs left.

    None if it is a clip that is better drawn a few frames at a time.
    """
    source, frames = stored.pixels, stage.frames
    if frames == range(len(source)):
        if backend.write_directly(stage, source, pixels, (0, 0)):
            return ()
    elif all(
        backend.write_directly(stage, source[frame : frame + 1], pixels[place : place + 1], (0, 0))
        for place, frame in enumerate(frames)
    ):
        return ()
    if len(frames) != 1:
        return None
    picture = picture_of(backend, source, stored.header.dtype)
    target = target_of(backend, pixels, stage, stage.dtype)
    return _jobs(stage, picture, [(frames[0], 0, 0)], target, pixels)


def _border_jobs(
    stage: Stage, frames: list[tuple[int, int]], target: Target, pixels: Array
) -> list[Job]:
    """Each side is a job on a picture of one colour, so the fill takes the later colour steps."""
    assert stage.padding
    top, bottom, left, right, fill, skipped_steps = stage.padding
    height, width = stage.rows.count, stage.columns.count
    full_width = left + width + right
    row = np.empty((len(fill), full_width), np.float32)
    row.T[:] = fill
    start, (stride, _) = address_of(row), row.strides
    planes = tuple(
        Plane(start + channel * stride, max(top, bottom, height), full_width, 1, 0, Dtype.FLOAT32)
        for channel in range(len(fill))
    )
    picture, color, jobs = Picture(planes, row), stage.color[skipped_steps:], []
    for y, x, side_height, side_width in (
        (0, 0, top, full_width),
        (top + height, 0, bottom, full_width),
        (top, 0, height, left),
        (top, left + width, height, right),
    ):
        if side_height and side_width:
            rows, columns = Axis.window(0, side_height), Axis.window(0, side_width)
            jobs.append(Job(picture, rows, columns, color, target.moved(y, x), frames, pixels))
    return jobs


def as_displayed(
    backend: Backend, picture: Picture, frames: list[int], size: tuple[int, int], need: Need
) -> Picture:
    """The needed part of some frames that are HDR or of the wrong size, as RGB of that `size`.

    Neither conversion can trade places with a stage's resize, so they get a pass of their own.
    """
    height, width = picture.coded_size or size
    rows = Axis.window(0, height).resize(size[0], Filter.BILINEAR, True)
    columns = Axis.window(0, width).resize(size[1], Filter.BILINEAR, True)
    rows = rows.crop(need.top, need.bottom - need.top)
    columns = columns.crop(need.left, need.right - need.left)
    pixels = backend.empty((len(frames), 3, rows.count, columns.count), Dtype.FLOAT32)
    address, strides = backend.locate(pixels)
    target = Target(address, Dtype.FLOAT32, 3, *strides)
    pairs = [(frame, place) for place, frame in enumerate(frames)]
    backend.run_all([Job(picture, rows, columns, to_rgb(picture.encoding), target, pairs, pixels)])
    return picture_of(backend, pixels, Dtype.FLOAT32, (need.top, need.left))
