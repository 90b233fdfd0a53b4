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

    address: int
    channels: int
    channel_stride: int
    row_stride: int
    column_stride: int
    row_taps: int  # a place among the words
    column_taps: int
    most_rows: int
    most_columns: int


class _Writing(NamedTuple):
    address: int
    channels: int
    channel_stride: int
    row_stride: int
    column_stride: int
    program: int  # a place among the words
    program_length: int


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


class _Program(NamedTuple):
    numbers: np.ndarray
    channels: int  # the most that a pixel has on its way through
    mixes: bool


def variant_of(job: Job) -> Variant:
    program = _program_of(job)
    source, target = ELEMENTS[job.picture.planes[0].dtype], ELEMENTS[job.target.dtype]
    return Variant(draw_tiles, (source, target, program.channels, program.mixes))


def add_job(
    table: Table,
    job: Job,
    planes: Sequence[Plane],
    samplers: tuple[Sampler, Sampler],
    frames: Sequence[tuple[int, int]],
) -> None:
    """Add a job's frames to a table. `planes` and `frames` say where on the card its picture is."""
    item = planes[0].dtype.storage.itemsize
    starts = [plane.address + at * item for plane in planes for at in range(plane.channels)]
    first = _reading(table, starts[:1], planes[0], samplers[0])
    rest = _reading(table, starts[1:], planes[-1], samplers[1])

    target, program = job.target, _program_of(job).numbers
    strides = [stride // target.dtype.storage.itemsize for stride in target[-3:]]
    writing = _Writing(
        target.address, target.channels, *strides, table.place(program), len(program)
    )
    for source_frame, target_frame in frames:
        fields = (
            *_moved(first, source_frame * planes[0].frame_stride),
            *_moved(rest, source_frame * planes[-1].frame_stride),
            *_moved(writing, target_frame * target.frame_stride),
        )
        table.add(job.rows.count, job.columns.count, fields)


def _reading(table: Table, starts: list[int], plane: Plane, sampler: Sampler) -> _Reading:
    item, (rows, columns) = plane.dtype.storage.itemsize, sampler
    return _Reading(
        starts[0] if starts else 0,
        len(starts),
        (starts[1] - starts[0]) // item if len(starts) > 1 else 0,
        plane.row_stride // item,
        plane.channels,
        table.place(rows.words),
        table.place(columns.words),
        rows.most if starts else 0,
        columns.most,
    )


def _moved(fields: _Reading | _Writing, offset: int) -> tuple[int, ...]:
    return fields.address + offset, *fields[1:]


def _program_of(job: Job) -> _Program:
    return _program(job.color, sum([plane.channels for plane in job.picture.planes]))


@lru_cache(256)
def _program(steps: tuple[ColorStep, ...], channels: int) -> _Program:
    numbers, at, mixes = assemble(steps, channels), 0, False
    while at < len(numbers):
        channels = max(channels, int(numbers[at + OUTPUTS]))
        mixes = mixes or numbers[at + CODE] == Code.MIX
        at += int(numbers[at + LENGTH])
    if channels > MOST_CHANNELS:
        raise ValueError(f"on a GPU, pixels have at most {MOST_CHANNELS} channels, not {channels}")
    # The code for a matrix grows with the square of the channels. With few it is always there, so
    # that samples with and without one share a launch.
    return _Program(numbers, channels, bool(mixes) or channels <= 4)
