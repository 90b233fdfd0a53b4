"""The fused kernel: gather each output pixel from the planes, recolour it, and store it.

There is no separate vertical pass. A bilinear filter reads each sample about four times, at any
scale, and all but the first come from the L1 cache: that is cheaper than an intermediate in
memory, and needs one launch.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import triton
import triton.language as tl

from framefeed.dtypes import Dtype
from framefeed.kernels.color_program import CODE, LENGTH, OUTPUTS, Code, assemble
from framefeed.kernels.cuda.color import recolor
from framefeed.kernels.cuda.sampling import Sampler
from framefeed.kernels.cuda.table import (
    ELEMENTS,
    Table,
    Variant,
    find_tile,
    floats_at,
    load_fields,
    store_pixels,
)
from framefeed.picture import Plane
from framefeed.plan.color import ColorStep
from framefeed.plan.job import Job

MOST_CHANNELS = 64  # They are unrolled, and all stay in registers.


class _Reading(NamedTuple):
    """Evenly spaced channels that share their taps. Strides count elements.

    A picture is two of these, its first channel and the rest, whether packed, planar or NV12.
    """

    address: tl.tensor
    channels: tl.tensor
    channel_stride: tl.tensor
    row_stride: tl.tensor
    column_stride: tl.tensor
    row_taps: tl.tensor  # a place among the words
    column_taps: tl.tensor
    most_rows: tl.tensor
    most_columns: tl.tensor


class _Writing(NamedTuple):
    address: tl.tensor
    channels: tl.tensor
    channel_stride: tl.tensor
    row_stride: tl.tensor
    column_stride: tl.tensor
    program: tl.tensor  # a place among the words
    program_length: tl.tensor


_READING, _WRITING = tl.constexpr(len(_Reading._fields)), tl.constexpr(len(_Writing._fields))


@triton.jit
def draw_tiles(
    owners,
    records,
    words,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    SOURCE: tl.constexpr,
    TARGET: tl.constexpr,
    CHANNELS: tl.constexpr,
    MIXES: tl.constexpr,
):
    tile, fields = find_tile(owners, records, 2 * _READING + _WRITING, HEIGHT, WIDTH)
    pixels = _gather(fields, words, tile, SOURCE, 1)
    if CHANNELS > 1:
        pixels = pixels + _gather(fields + _READING, words, tile, SOURCE, CHANNELS - 1)

    target = _Writing(*load_fields(fields + 2 * _READING, _WRITING))
    program = floats_at(words, target.program)
    pixels = recolor(pixels, program, target.program_length, CHANNELS, MIXES)

    pointers = target.address.to(tl.pointer_type(TARGET))
    pointers += tile.y * target.row_stride + tile.x * target.column_stride
    for channel in tl.static_range(CHANNELS):
        wanted = tile.inside & (channel < target.channels)
        store_pixels(pointers + channel * target.channel_stride, pixels[channel], wanted)


@triton.jit
def _gather(fields, words, tile, SOURCE: tl.constexpr, CHANNELS: tl.constexpr):
    """A float32 tile for each channel of a `_Reading`, and zeros for those that it lacks."""
    source = _Reading(*load_fields(fields, _READING))
    rows, columns = words + source.row_taps + tile.y, words + source.column_taps + tile.x
    row_counts, column_counts = tl.load(rows + tile.height), tl.load(columns + tile.width)
    row_weights = floats_at(rows, 2 * tile.height)
    column_weights = floats_at(columns, 2 * tile.width)
    corners = source.address.to(tl.pointer_type(SOURCE))
    corners += tl.load(rows) * source.row_stride + tl.load(columns) * source.column_stride

    totals = ()
    for _ in tl.static_range(CHANNELS):
        totals = totals + (tl.full(corners.shape, 0.0, tl.float32),)
    for down in range(source.most_rows.to(tl.int32)):
        row_weight = tl.load(row_weights + down * tile.height)
        for across in range(source.most_columns.to(tl.int32)):
            weight = row_weight * tl.load(column_weights + across * tile.width)
            tapped = (down < row_counts) & (across < column_counts)
            step = down * source.row_stride + across * source.column_stride
            sums = ()
            for channel in tl.static_range(CHANNELS):
                pointers = corners + (step + channel * source.channel_stride)
                samples = tl.load(pointers, tapped & (channel < source.channels), 0.0)
                sums = sums + (totals[channel] + samples.to(tl.float32) * weight,)
            totals = sums
    return totals


class Recipe(NamedTuple):
    """The kernel that a job needs, and its colour program."""

    variant: Variant
    program: np.ndarray


def recipe_of(job: Job) -> Recipe:
    planes = job.picture.planes
    channels = sum([plane.channels for plane in planes])
    return _recipe(job.color, channels, planes[0].dtype, job.target.dtype)


def add_job(
    table: Table,
    job: Job,
    program: np.ndarray,
    planes: Sequence[Plane],
    samplers: tuple[Sampler, Sampler],
    frames: Sequence[tuple[int, int]],
) -> None:
    """Add a job's frames to a table. `planes` and `frames` say where on the card its picture is."""
    front, back, target = planes[0], planes[-1], job.target
    item = front.dtype.storage.itemsize
    starts = [plane.address + at * item for plane in planes for at in range(plane.channels)]
    first = _reading(table, starts[:1], front, samplers[0], item)
    rest = _reading(table, starts[1:], back, samplers[1], item)
    first_start, rest_start = starts[0], starts[min(1, len(starts) - 1)]

    item = target.dtype.storage.itemsize
    strides = target.channel_stride // item, target.row_stride // item, target.column_stride // item
    writing = target.channels, *strides, table.place(program), len(program)
    records = [
        (
            *(first_start + source * front.frame_stride, *first),
            *(rest_start + source * back.frame_stride, *rest),
            *(target.address + place * target.frame_stride, *writing),
        )
        for source, place in frames
    ]
    table.add(job.rows.count, job.columns.count, records)


def _reading(
    table: Table, starts: list[int], plane: Plane, sampler: Sampler, item: int
) -> tuple[int, ...]:
    """The fields of a `_Reading`, after its address."""
    rows, columns = sampler
    return (
        len(starts),
        (starts[1] - starts[0]) // item if len(starts) > 1 else 0,
        plane.row_stride // item,
        plane.channels,
        table.place(rows.words),
        table.place(columns.words),
        rows.most if starts else 0,
        columns.most,
    )


@lru_cache(256)
def _recipe(steps: tuple[ColorStep, ...], channels: int, source: Dtype, target: Dtype) -> Recipe:
    program, at, mixes = assemble(steps, channels), 0, False
    while at < len(program):
        channels = max(channels, int(program[at + OUTPUTS]))
        mixes = mixes or int(program[at + CODE]) == Code.MIX
        at += int(program[at + LENGTH])
    if channels > MOST_CHANNELS:
        raise ValueError(f"on a GPU, pixels have at most {MOST_CHANNELS} channels, not {channels}")
    # The code for a matrix grows with the square of the channels. With few it is always there, so
    # that samples with and without one share a launch.
    options = ELEMENTS[source], ELEMENTS[target], channels, mixes or channels <= 4
    return Recipe(Variant(draw_tiles, options), program)
