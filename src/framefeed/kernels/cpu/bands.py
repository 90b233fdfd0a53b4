"""The quick way to resample: three channels of integers, a band of columns at a time, row by row.

`rings` does the horizontal pass. This does the vertical one, and on the way one matrix with its
clamp and then a scaling. That is the whole of the usual colour programs, so rows of floats go
straight to the target, and their stores overlap the next row's work.
"""

from typing import NamedTuple

import numpy as np

from framefeed.dtypes import Dtype
from framefeed.kernels.color_program import CODE, LENGTH, OUTPUTS, Code
from framefeed.kernels.cpu import rings, simd
from framefeed.kernels.cpu.blocks import (
    BLOCK_PIXELS,
    BLOCK_STRIDE,
    Block,
    Writer,
    clear_blocks,
    is_packed,
    is_turned,
    write_block,
)
from framefeed.kernels.cpu.color import MIX_ROW, clamp, scale_row
from framefeed.kernels.cpu.groups import Group
from framefeed.kernels.cpu.pixels import UNSCALED, load_three, store_floats, store_woven
from framefeed.kernels.cpu.rings import BAND, LINE_STRIDE, STEP, Ring
from framefeed.kernels.cpu.simd import CACHE_LINE, LANES, Memory
from framefeed.kernels.jit import inline, routine

# Every row takes the horizontal pass before any is blended away, so past these strips are quicker.
_MOST_SHRINK = 4.5  # of the rows
_MOST_WORK = 50  # in taps of that pass over the main planes, for each pixel of the result
_MOST_RGB_TAPS = 6  # across, which bicubic and Lanczos pass at a small shrink

Lines = tuple[Memory, Memory, Memory]  # one for each channel, of any type
Rows = tuple[Memory, Memory, Memory]  # a ring's lines, the slots of some of them, and their weights


class Outlet(NamedTuple):
    """Where the float32 planes of one row go."""

    address: int
    channel_stride: int  # in bytes
    count: int  # type: ignore[assignment]  # at least STEP
    streams: bool
    packed: bool  # whether they are interleaved instead


class Colors(NamedTuple):
    """The start of a colour program, which is done on the way down."""

    size: int  # of that part
    mixes: bool
    scalings: Memory  # for the blended channels
    matrix: Memory  # a row for each channel, if they are then mixed
    lines: Memory  # three where they wait for that, and three where they wait to be interleaved


@inline
def suit(main: Group, chroma: Group, shrink: float) -> bool:
    """The answer is the same for any rows or layout of a job, so neither can change its result."""
    if main.channels + chroma.channels != 3 or main.columns.outputs < STEP:
        return False
    if shrink > _MOST_SHRINK or main.channels * main.columns.longest * shrink > _MOST_WORK:
        return False
    if main.channels == 3 and main.columns.longest > _MOST_RGB_TAPS:
        return False
    return rings.suit(main) and (not chroma.count or (main.channels == 1 and rings.suit(chroma)))


@inline
def run(main: Group, chroma: Group, frames: Memory, frame_count: int, writer: Writer) -> None:
    """Floats with no more colour steps go straight to the target, and all else through blocks."""
    target, height, width = writer.target, main.rows.outputs, main.columns.outputs
    colors, memory = _take_colors(writer)
    packed = is_packed(target, target.column_stride)
    dense_floats = target.dtype == Dtype.FLOAT32 and (packed or target.column_stride == 4)
    straight = dense_floats and colors.size == writer.program_size
    turned = not straight and is_turned(target)
    if not straight:
        clear_blocks(writer)

    band = BLOCK_PIXELS // LANES if turned else BAND
    for step in range(0, width, band):
        left = min(step, width - STEP) if straight else step
        columns = min(band, width - left)
        main_ring, main_memory = rings.ring_for(main, left, columns)
        chroma_ring, chroma_memory = main_ring, main_memory
        if chroma.count:
            chroma_ring, chroma_memory = rings.ring_for(chroma, left, columns)
        source = main, main_ring, chroma, chroma_ring
        for pair in range(frame_count):
            frame, place = frames[2 * pair], frames[2 * pair + 1]
            if straight:
                corner = target.address + place * target.frame_stride + left * target.column_stride
                apart = 0 if packed else target.channel_stride
                edges = corner | target.row_stride | apart | 4 * columns
                streams = writer.streams and not edges % CACHE_LINE
                outlet = Outlet(corner, apart, columns, streams, packed)
                _draw_rows(source, frame, 0, height, colors, outlet, target.row_stride)
                continue
            count = main_ring.tables.count
            block_height = LANES if turned else BLOCK_PIXELS // count
            planes = simd.advance(writer.planes, writer.span if turned else 0)
            outlet = Outlet(simd.address(planes), 4 * BLOCK_STRIDE, count, False, False)
            for top in range(0, height, block_height):
                rows = min(block_height, height - top)
                _draw_rows(source, frame, top, rows, colors, outlet, 4 * count)
                if turned:
                    _turn(planes, count, writer.planes)
                block = Block(top, left, rows, columns, LANES if turned else count, turned)
                write_block(writer, block, place, colors.size)
        simd.keep_alive((main_memory, chroma_memory))
    simd.keep_alive(memory)


@routine
def _take_colors(writer: Writer) -> tuple[Colors, np.ndarray]:
    """If nothing else stands before the writer's scalings, take those over too."""
    program = writer.program
    mixes = writer.program_size > 0 and program[CODE] == Code.MIX.value and program[OUTPUTS] == 3
    size = int(program[LENGTH]) if mixes else 0
    memory = np.empty(3 * (2 * LINE_STRIDE + MIX_ROW + 2) + LANES, np.float32)
    lines = simd.aligned(memory)
    matrix = simd.advance(lines, 6 * LINE_STRIDE)
    scalings = simd.advance(matrix, 3 * MIX_ROW)
    for channel in range(3):
        scaling, last = UNSCALED, simd.advance(writer.scalings, 2 * channel)
        if size == writer.program_size:
            scaling = last[0], last[1]
            last[0], last[1] = UNSCALED
        scalings[2 * channel], scalings[2 * channel + 1] = UNSCALED if mixes else scaling
        if mixes:
            scale_row(program, channel, scaling, simd.advance(matrix, channel * MIX_ROW))
    return Colors(size, mixes, scalings, matrix, lines), memory


@routine
def _turn(planes: Memory, count: int, result: Memory) -> None:
    for channel in range(3):
        for x in range(0, count, LANES):
            tile = simd.advance(planes, channel * BLOCK_STRIDE + x)
            turned = simd.advance(result, channel * BLOCK_STRIDE + x * LANES)
            simd.transpose_tile(tile, count, turned, LANES)


@routine
def _draw_rows(
    source: tuple[Group, Ring, Group, Ring],
    frame: int,
    top: int,
    height: int,
    colors: Colors,
    first: Outlet,
    row_stride: int,
) -> None:
    main, main_ring, chroma, chroma_ring = source
    waiting = Outlet(simd.address(colors.lines), 4 * LINE_STRIDE, first.count, False, False)
    for y in range(top, top + height):
        row = _moved(first, (y - top) * row_stride)
        outlet = _moved(waiting, 3 * waiting.channel_stride) if row.packed else row
        blended, luma = waiting if colors.mixes else outlet, colors.lines
        rings.fill(main, main_ring, frame, y)
        if colors.mixes and chroma.count and main.rows.counts[y] == 1:
            luma = simd.advance(main_ring.lines, rings.slots_for(main, main_ring, y)[0])
        else:
            _blend_down(main, main_ring, y, colors.scalings, blended)
        if chroma.count:
            rings.fill(chroma, chroma_ring, frame, y)
            scalings = simd.advance(colors.scalings, 2)
            _blend_down(chroma, chroma_ring, y, scalings, _moved(blended, blended.channel_stride))
        if colors.mixes:
            _mix(luma, colors.lines, colors.matrix, outlet)
        if row.packed:
            _weave(simd.pointer(outlet.address, np.float32), row.count, row.address, row.streams)


@routine
def _weave(lines: Memory, count: int, address: int, streams: bool) -> None:
    for step in range(0, count, STEP):
        x = min(step, count - STEP)
        for at in range(0, STEP, LANES):
            store_woven(load_three(lines, LINE_STRIDE, x + at), address + 12 * (x + at), streams)


@inline
def _moved(outlet: Outlet, offset: int) -> Outlet:
    return Outlet(outlet.address + offset, outlet.channel_stride, *outlet[2:])


@routine
def _mix(first: Memory, lines: Memory, matrix: Memory, outlet: Outlet) -> None:
    """Mix a line with the second and third of `lines`."""
    address, apart, count, streams, _ = outlet
    inputs = first, simd.advance(lines, LINE_STRIDE), simd.advance(lines, 2 * LINE_STRIDE)
    for channel in range(3):
        row = simd.advance(matrix, channel * MIX_ROW)
        mix_channel(inputs, (True, True), count, row, address + channel * apart, streams)


@inline
def mix_channel(
    lines: Lines, uses: tuple[bool, bool], count: int, row: Memory, address: int, streams: bool
) -> None:
    """Store the floats that a row of `scale_row` gives. `uses` is for the last two lines."""
    a, b, c, offset, low, high = row[0], row[1], row[2], row[3], row[4], row[5]
    for step in range(0, count, STEP):
        x = min(step, count - STEP)
        total = simd.cast(simd.load(lines[0], x, STEP), np.float32) * a + offset
        if uses[0]:
            total += simd.cast(simd.load(lines[1], x, STEP), np.float32) * b
        if uses[1]:
            total += simd.cast(simd.load(lines[2], x, STEP), np.float32) * c
        store_floats(clamp(total, low, high), address + 4 * x, streams)


@inline
def _blend_down(group: Group, ring: Ring, y: int, scalings: Memory, outlet: Outlet) -> None:
    rows = group.rows
    weights, slots = (
        simd.advance(rows.weights, y * rows.weights_stride),
        rings.slots_for(group, ring, y),
    )
    _blend((ring.lines, slots, weights), rows.counts[y], group.channels, scalings, outlet)


@routine
def _blend(rows: Rows, taps: int, channels: int, scalings: Memory, outlet: Outlet) -> None:
    # With a constant count, the taps stay in registers.
    if taps == 1:
        _sum_rows(rows, 1, 1, channels, scalings, outlet)
    elif taps == 2:
        _sum_rows(rows, 2, 2, channels, scalings, outlet)
    elif taps == 3:
        _sum_rows(rows, 3, 3, channels, scalings, outlet)
    elif taps == 4:
        _sum_rows(rows, 4, 4, channels, scalings, outlet)
    else:
        _sum_rows(rows, 4, taps, channels, scalings, outlet)


@inline
def _sum_rows(
    rows: Rows, held: int, taps: int, channels: int, scalings: Memory, outlet: Outlet
) -> None:
    (ring, slots, weights), (address, apart, count, streams, _) = rows, outlet
    for channel in range(channels):
        scale, offset = scalings[2 * channel], scalings[2 * channel + 1]
        shares = weights[0] * scale, weights[1] * scale, weights[2] * scale, weights[3] * scale
        starts = slots[0], slots[1], slots[2], slots[3]
        for step in range(0, count, STEP):
            x = min(step, count - STEP)
            values = simd.advance(ring, channel * LINE_STRIDE + x)
            total = simd.load(values, starts[0], STEP) * shares[0] + offset
            for tap in range(1, held):
                total += simd.load(values, starts[tap], STEP) * shares[tap]
            for tap in range(held, taps):
                total += simd.load(values, slots[tap], STEP) * (weights[tap] * scale)
            store_floats(total, address + channel * apart + 4 * x, streams)
