"""The fused kernel: resample, recolour and store, one block of the first-level cache at a time."""

from typing import NamedTuple

import numpy as np
from numba import types

from framefeed.dtypes import Dtype
from framefeed.kernels.color_program import HEAD
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.color import final_scaling, most_channels, recolor
from framefeed.kernels.cpu.pixels import (
    ITEM_BYTES,
    UNSCALED,
    pack,
    stream_floats,
    write_rgb_bytes,
    write_values,
)
from framefeed.kernels.cpu.resample import (
    BLOCK_PIXELS,
    BLOCK_STRIDE,
    LINES_SIZE,
    Block,
    Group,
    as_doubled,
    group_of,
    plane_at,
    read_block,
    strip_size,
)
from framefeed.kernels.cpu.simd import CACHE_LINE, LANES, Memory
from framefeed.kernels.jit import inline, kernel, routine
from framefeed.kernels.taps import AXIS, Grid, compute_taps
from framefeed.plan.axis import Axis
from framefeed.plan.job import Target

_PAIR = types.UniTuple(types.int64, 2)


class Writer(NamedTuple):
    target: Target
    packed: bool  # whether the channels of a pixel lie side by side
    streams: bool
    scalings: Memory  # a factor and an offset for each channel


@kernel(
    types.int64[:, ::1],
    AXIS,
    AXIS,
    _PAIR,
    types.int64,
    _PAIR,
    types.UniTuple(types.float64, 2),
    types.float32[::1],
    types.NamedUniTuple(types.int64, len(Target._fields), Target),
    types.int64[:, ::1],
    types.boolean,
)
def run_job(
    planes: np.ndarray,
    rows: Axis,
    columns: Axis,
    origin: tuple[int, int],
    reduction: int,
    subsampling: tuple[int, int],
    siting: tuple[float, float],
    program: np.ndarray,
    target: Target,
    frames: np.ndarray,
    uncached: bool,
) -> None:
    """Execute a `Job`, given a row of `planes` for each `Plane` and of `frames` for each pair.

    `uncached` says that the result will have left the cache before anything reads it.
    """
    turned = abs(target.row_stride) < abs(target.column_stride) and rows.count > 1
    may_copy = not (columns.filter or turned)
    table = simd.advance(planes, 0)
    first, last = plane_at(table, 0), plane_at(table, len(planes) - 1)
    alike = len(planes) == 1 or (subsampling == (1, 1) and first.channels == last.channels == 1)
    leading = len(planes) if alike else 1

    down = compute_taps(rows, Grid(first.height, origin[0], reduction, 1, 0.0))
    across = compute_taps(columns, Grid(first.width, origin[1], reduction, 1, 0.0))
    chroma_down, chroma_across = down, across
    if not alike:
        top, left = origin[0] // subsampling[0], origin[1] // subsampling[1]
        chroma_down = compute_taps(
            rows, Grid(last.height, top, reduction, subsampling[0], siting[0])
        )
        chroma_across = compute_taps(
            columns, Grid(last.width, left, reduction, subsampling[1], siting[1])
        )
    main = group_of(table, leading, down, across, may_copy)
    chroma = group_of(
        simd.advance(table, leading % len(planes) * planes.shape[1]),
        len(planes) - leading,
        chroma_down,
        chroma_across,
        may_copy and subsampling[1] == 1,
    )
    halved = subsampling[1] == 2 and reduction == last.channels == 1 and not alike
    if halved and may_copy and not columns.mirrored:
        chroma = as_doubled(chroma, (columns.start - siting[1]) / 2 - origin[1] // 2)
    size = rows.count, columns.count
    _run_blocks(main, chroma, size, turned, program, target, frames, uncached)
    simd.keep_alive((down, across, chroma_down, chroma_across))


@inline
def _run_blocks(
    main: Group,
    chroma: Group,
    size: tuple[int, int],
    turned: bool,
    program: np.ndarray,
    target: Target,
    frames: np.ndarray,
    uncached: bool,
) -> None:
    height, width = size
    direct = main.direct and (chroma.direct or not chroma.count)
    block_width = min(-(-width // LANES) * LANES, BLOCK_PIXELS if direct else BLOCK_PIXELS // LANES)
    block_height = BLOCK_PIXELS // block_width if direct else LANES
    line_stride = LANES if turned else block_width

    span = max(main.channels + chroma.channels, most_channels(program)) * BLOCK_STRIDE
    # Zeroed, because lanes beyond a block's edge are computed too, and denormals would be slow.
    scratch = np.zeros(2 * span + max(span, LINES_SIZE) + 4 * LANES, np.float32)
    planes = _aligned(scratch)
    chroma_planes = simd.advance(planes, main.channels * BLOCK_STRIDE)
    spare, lines = simd.advance(planes, span), simd.advance(planes, 2 * span)
    strips = np.empty(strip_size(main) + strip_size(chroma) + LANES, np.float32)
    main_strip = _aligned(strips)
    chroma_strip = simd.advance(main_strip, strip_size(main))

    item, stride = ITEM_BYTES[target.dtype], target.row_stride if turned else target.column_stride
    packed = target.channel_stride == item < stride == target.channels * item
    # A last scaling, as in normalising, costs nothing while floats are written.
    code = simd.advance(program, 0)
    code_size = len(program) if target.dtype == Dtype.UINT8 else final_scaling(program)
    scalings = np.empty(2 * target.channels, np.float32)
    for at in range(len(scalings)):
        scalings[at] = code[code_size + HEAD + at] if code_size < len(program) else UNSCALED[at % 2]
    streams = uncached and target.dtype == Dtype.FLOAT32
    writer = Writer(target, packed, streams, simd.advance(scalings, 0))

    for pair in range(len(frames)):
        frame, address = frames[pair, 0], target.address + frames[pair, 1] * target.frame_stride
        for top in range(0, height, block_height):
            for left in range(0, width, block_width):
                rows, columns = min(block_height, height - top), min(block_width, width - left)
                block = Block(top, left, rows, columns, line_stride, turned)
                read_block(main, frame, block, main_strip, lines, planes)
                if chroma.count:
                    read_block(chroma, frame, block, chroma_strip, lines, chroma_planes)
                count = (columns if turned else rows) * line_stride
                result = recolor(code, code_size, planes, spare, BLOCK_STRIDE, count)
                _write_block(result, block, lines, writer, address)
    simd.keep_alive((scratch, strips, scalings))


@inline
def _aligned(memory: np.ndarray) -> Memory:
    """A pointer to the first element whose address is a multiple of a vector's size."""
    return simd.advance(memory, -np.int64(memory.ctypes.data) // 4 % LANES)


@routine
def _write_block(planes: Memory, block: Block, line: Memory, writer: Writer, address: int) -> None:
    target, packed, streams, scalings = writer
    address += block.top * target.row_stride + block.left * target.column_stride
    lines, count = block.height, block.width
    line_stride, stride = target.row_stride, target.column_stride
    if block.turned:
        lines, count, line_stride, stride = count, lines, stride, line_stride
    channels, dtype = target.channels, target.dtype
    if packed and channels == 3 and dtype == Dtype.UINT8 and count >= LANES:
        for y in range(lines):
            values = simd.advance(planes, y * block.line_stride)
            write_rgb_bytes(values, BLOCK_STRIDE, count, address + y * line_stride)
        return
    length, stride = (count * channels, ITEM_BYTES[dtype]) if packed else (count, stride)
    for channel in range(1 if packed else channels):
        scaling = UNSCALED if packed else (scalings[2 * channel], scalings[2 * channel + 1])
        for y in range(lines):
            values = simd.advance(planes, channel * BLOCK_STRIDE + y * block.line_stride)
            start = address + channel * target.channel_stride + y * line_stride
            streamed = streams and stride == 4 and not (start | 4 * length) % CACHE_LINE
            if packed:
                in_place = dtype == Dtype.FLOAT32 and not streamed
                woven = simd.pointer(start, np.float32) if in_place else line
                pack(values, BLOCK_STRIDE, channels, count, scalings, woven)
                if in_place:
                    continue
                values = line
            if streamed:
                stream_floats(values, length, scaling, start)
            else:
                write_values(values, length, scaling, start, stride, dtype)
