"""The fused kernel: resample, recolour and store, one cache-sized block at a time.

The vertical pass blends whole rows, which are contiguous. For the horizontal pass to run along
vectors too, a strip of LANES blended rows is transposed, so that each column is one vector. The
result is transposed back into a block with a plane for each channel. A plane whose columns are
only cropped or flipped skips both transposes.
"""

from typing import NamedTuple

import numpy as np
from numba import from_dtype, types

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.color import most_channels, recolor
from framefeed.kernels.cpu.pixels import ITEM_BYTES, WIDE, blend_rows, pack, unpack, write_values
from framefeed.kernels.cpu.simd import LANES, Memory
from framefeed.kernels.jit import inline, kernel, routine
from framefeed.kernels.taps import AXIS, Grid, Taps, compute_taps
from framefeed.picture import Plane
from framefeed.plan.axis import Axis
from framefeed.plan.job import Target

_BLOCK = 2048  # pixels
_CHUNK = 4 * WIDE  # the values of each row of a strip that are blended before they are transposed

PLANE = np.dtype([(field, np.int64) for field in Plane._fields])
_PAIR = types.UniTuple(types.int64, 2)


class _Sampler(NamedTuple):
    """How the planes of one size are read."""

    rows: Taps
    columns: Taps
    left: int  # the columns that any output reads
    right: int
    direct: bool  # whether output columns are just those, forwards or backwards


class _Block(NamedTuple):
    """A rectangle of the output, in the terms of the job's rows and columns."""

    top: int
    left: int
    height: int
    width: int
    line_stride: int
    turned: bool  # whether its lines are columns, as they are where the target is transposed


@kernel(
    from_dtype(PLANE)[::1],
    AXIS,
    AXIS,
    _PAIR,
    types.int64,
    _PAIR,
    types.UniTuple(types.float64, 2),
    types.float32[::1],
    types.NamedUniTuple(types.int64, len(Target._fields), Target),
    types.int64[:, ::1],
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
) -> None:
    """Execute a `Job`. The planes after the first must be alike in size and channel count."""
    turned = abs(target.row_stride) < abs(target.column_stride) and rows.count > 1
    main = other = _sampler(planes[0], rows, columns, origin, reduction, (1, 1), (0.0, 0.0), turned)
    if len(planes) > 1 and (
        subsampling != (1, 1)
        or (planes[1].height, planes[1].width, planes[1].channels)
        != (planes[0].height, planes[0].width, planes[0].channels)
    ):
        other = _sampler(planes[1], rows, columns, origin, reduction, subsampling, siting, turned)

    channels = strip_columns = 0
    for number in range(len(planes)):
        sampler = other if number else main
        channels += planes[number].channels
        strip_columns += _strip_columns(planes[number], sampler)
    channels = max(channels, most_channels(program), target.channels)

    padded_width = -(-columns.count // LANES) * LANES
    block_width = min(padded_width, _BLOCK if main.direct and other.direct else _BLOCK // LANES)
    block_height = _BLOCK // block_width if main.direct and other.direct else LANES
    line_size = max(LANES * _CHUNK, channels * _BLOCK)
    scratch = np.zeros(2 * channels * _BLOCK + line_size + 8 * LANES, np.float32)
    block_planes = _aligned(scratch)
    spare = simd.advance(block_planes, channels * _BLOCK)
    line = simd.advance(spare, channels * _BLOCK + 3 * LANES)
    strip_memory = np.empty((strip_columns + 1) * LANES, np.float32)
    strip = _aligned(strip_memory)

    for frame in range(len(frames)):
        source_frame, target_frame = frames[frame, 0], frames[frame, 1]
        address = target.address + target_frame * target.frame_stride
        for top in range(0, rows.count, block_height):
            height = min(block_height, rows.count - top)
            for left in range(0, columns.count, block_width):
                width = min(block_width, columns.count - left)
                block = _Block(top, left, height, width, LANES if turned else block_width, turned)
                plane_strip, plane_block = strip, block_planes
                for number in range(len(planes)):
                    plane, sampler = planes[number], other if number else main
                    start = plane.address + source_frame * plane.frame_stride
                    if sampler.direct:
                        _read_directly(plane, start, sampler, block, line, plane_block)
                    else:
                        if left == 0:
                            _fill_strip(plane, start, sampler, block, line, plane_strip)
                        _blend_columns(
                            plane_strip, plane.channels, sampler, block, line, plane_block
                        )
                    plane_strip = simd.advance(plane_strip, _strip_columns(plane, sampler) * LANES)
                    plane_block = simd.advance(plane_block, plane.channels * _BLOCK)
                count = (width if turned else height) * block.line_stride
                result = recolor(program, block_planes, spare, _BLOCK, count)
                _write_block(result, block, line, target, address)
    simd.keep_alive(scratch)
    simd.keep_alive(strip_memory)


@inline
def _aligned(memory: np.ndarray) -> Memory:
    """A pointer to the first element that starts a whole vector's worth of bytes."""
    return simd.advance(memory, -np.int64(memory.ctypes.data) // 4 % LANES)


@routine
def _sampler(
    plane: Plane,
    rows: Axis,
    columns: Axis,
    origin: tuple[int, int],
    reduction: int,
    subsampling: tuple[int, int],
    siting: tuple[float, float],
    turned: bool,
) -> _Sampler:
    top, left = origin[0] // subsampling[0], origin[1] // subsampling[1]
    down = compute_taps(rows, Grid(plane.height, top, reduction, subsampling[0], siting[0]))
    across = compute_taps(columns, Grid(plane.width, left, reduction, subsampling[1], siting[1]))
    low, high = plane.width, 0
    for output in range(columns.count):
        low = min(low, across.starts[output])
        high = max(high, across.starts[output] + across.counts[output])
    copied = not columns.filter and subsampling[1] == 1 and high - low == columns.count
    return _Sampler(down, across, low, high, copied and plane.channels in (1, 3) and not turned)


@inline
def _strip_columns(plane: Plane, sampler: _Sampler) -> int:
    return 0 if sampler.direct else (sampler.right - sampler.left) * plane.channels + LANES


@inline
def _blend_row(
    plane: Plane, address: int, taps: Taps, row: int, first: int, count: int, line: Memory
) -> None:
    """Blend `count` values of an output row, from value `first` of the plane's rows on."""
    address += taps.starts[row] * plane.row_stride + first * ITEM_BYTES[plane.dtype]
    weights = simd.advance(taps.weights, row * taps.weights.shape[1])
    blend_rows(address, plane.row_stride, plane.dtype, weights, taps.counts[row], count, line)


@routine
def _read_directly(
    plane: Plane, address: int, sampler: _Sampler, block: _Block, line: Memory, result: Memory
) -> None:
    starts = sampler.columns.starts
    first, last = starts[block.left], starts[block.left + block.width - 1]
    mirrored = first > last
    first_value, count = min(first, last) * plane.channels, block.width * plane.channels
    for y in range(block.height):
        row = simd.advance(result, y * block.line_stride)
        in_place = plane.channels == 1 and not mirrored
        blended = row if in_place else line
        _blend_row(plane, address, sampler.rows, block.top + y, first_value, count, blended)
        if not in_place:
            unpack(line, block.width, plane.channels, mirrored, row, _BLOCK)


@routine
def _fill_strip(
    plane: Plane, address: int, sampler: _Sampler, block: _Block, lines: Memory, strip: Memory
) -> None:
    """The vertical pass for a strip: afterwards each of its values has a vector of rows."""
    values = (sampler.right - sampler.left) * plane.channels
    for step in range(0, values, _CHUNK):
        start = max(min(step, values - WIDE), 0)
        count = min(_CHUNK, values - start)
        first = sampler.left * plane.channels + start
        for y in range(block.height):
            line = simd.advance(lines, y * _CHUNK)
            _blend_row(plane, address, sampler.rows, block.top + y, first, count, line)
        for x in range(0, count, LANES):
            column = simd.advance(strip, (start + x) * LANES)
            simd.transpose_tile(simd.advance(lines, x), _CHUNK, column, LANES)


@routine
def _blend_columns(
    strip: Memory, channels: int, sampler: _Sampler, block: _Block, spare: Memory, result: Memory
) -> None:
    """The horizontal pass for a block."""
    starts, counts, weights = sampler.columns
    columns = result if block.turned else spare
    zero = simd.splat(np.float32(-0.0), LANES)
    for x in range(block.width):
        output = block.left + x
        first = simd.advance(strip, (starts[output] - sampler.left) * channels * LANES)
        shares = simd.advance(weights, output * weights.shape[1])
        if channels == 3:
            a = b = c = zero
            for tap in range(counts[output]):
                a += simd.load(first, 3 * tap * LANES, LANES) * shares[tap]
                b += simd.load(first, (3 * tap + 1) * LANES, LANES) * shares[tap]
                c += simd.load(first, (3 * tap + 2) * LANES, LANES) * shares[tap]
            simd.store(columns, x * LANES, a)
            simd.store(columns, x * LANES + _BLOCK, b)
            simd.store(columns, x * LANES + 2 * _BLOCK, c)
        else:
            for channel in range(channels):
                total = zero
                for tap in range(counts[output]):
                    total += (
                        simd.load(first, (tap * channels + channel) * LANES, LANES) * shares[tap]
                    )
                simd.store(columns, x * LANES + channel * _BLOCK, total)
    if not block.turned:
        for channel in range(channels):
            for x in range(0, block.width, LANES):
                tile = simd.advance(columns, channel * _BLOCK + x * LANES)
                rows = simd.advance(result, channel * _BLOCK + x)
                simd.transpose_tile(tile, LANES, rows, block.line_stride)


@routine
def _write_block(planes: Memory, block: _Block, line: Memory, target: Target, address: int) -> None:
    address += block.top * target.row_stride + block.left * target.column_stride
    lines, count = block.height, block.width
    line_stride, pixel_stride = target.row_stride, target.column_stride
    if block.turned:
        lines, count, line_stride, pixel_stride = count, lines, pixel_stride, line_stride
    item, channels = ITEM_BYTES[target.dtype], target.channels
    if channels > 1 and target.channel_stride == item and pixel_stride == channels * item:
        for y in range(lines):
            pack(simd.advance(planes, y * block.line_stride), _BLOCK, channels, count, line)
            write_values(line, count * channels, address + y * line_stride, item, target.dtype)
    else:
        for channel in range(channels):
            for y in range(lines):
                values = simd.advance(planes, channel * _BLOCK + y * block.line_stride)
                at = address + channel * target.channel_stride + y * line_stride
                write_values(values, count, at, pixel_stride, target.dtype)
