"""Reading planes into a block of float32 scratch, resampled.

The vertical pass blends whole rows, which are contiguous. For the horizontal pass to run along
vectors too, a strip of LANES blended rows is transposed, so that each column is one vector, and the
result is transposed back. Planes whose columns are only cropped or flipped skip both transposes,
and so does the half-width chroma of a frame that is only cropped.

These routines take pointers rather than arrays, whose reference counts would cost as much as the
arithmetic.
"""

import math
from typing import NamedTuple

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.pixels import ITEM_BYTES, WIDE, blend_rows, double, unpack
from framefeed.kernels.cpu.simd import LANES, Memory
from framefeed.kernels.jit import inline, routine
from framefeed.kernels.taps import Taps
from framefeed.picture import Plane

BLOCK_PIXELS = 1024
BLOCK_STRIDE = BLOCK_PIXELS + 5 * LANES  # between channels; a power of two would thrash the cache
_CHUNK = 4 * WIDE  # the values of each row of a strip that are blended, and then transposed
LINES_SIZE = LANES * _CHUNK
_PLANE_FIELDS = len(Plane._fields)


class Block(NamedTuple):
    """A rectangle of the output, in the terms of the job's rows and columns."""

    top: int
    left: int
    height: int
    width: int
    line_stride: int
    turned: bool  # whether its lines are columns, as they are where the target is transposed


class TapPointers(NamedTuple):
    starts: Memory
    counts: Memory
    weights: Memory
    weights_stride: int


class Group(NamedTuple):
    """Planes of one size and type, which are resampled together."""

    planes: Memory  # a table with the fields of `Plane` as its columns
    count: int  # type: ignore[assignment]
    channels: int  # of them all
    rows: TapPointers
    columns: TapPointers
    left: int  # the columns that any output reads
    right: int
    direct: bool  # whether the output columns are just those, forwards or backwards, or doubled
    doubled: bool  # whether there are two output columns to each
    position: float  # where among them the first output lies, if so


@inline
def plane_at(table: Memory, number: int) -> Plane:
    row = simd.advance(table, number * _PLANE_FIELDS)
    return Plane(row[0], row[1], row[2], row[3], row[4], row[5], row[6])


@routine
def group_of(planes: Memory, count: int, rows: Taps, columns: Taps, may_copy: bool) -> Group:
    """The caller keeps the taps alive. `may_copy` says that each output column is one input's."""
    plane = plane_at(planes, 0)
    left, right = plane.width, 0
    for output in range(len(columns.starts)):
        left = min(left, columns.starts[output])
        right = max(right, columns.starts[output] + columns.counts[output])
    direct = may_copy and right - left == len(columns.starts) and plane.channels in (1, 3)
    channels = count * plane.channels
    down, across = _pointers(rows), _pointers(columns)
    return Group(planes, count, channels, down, across, left, right, direct, False, 0.0)


@inline
def as_doubled(group: Group, position: float) -> Group:
    """The same planes, read at steps of half a column from `position` on."""
    planes, count, channels, rows, columns, left, right = group[:7]
    return Group(planes, count, channels, rows, columns, left, right, True, True, position)


@inline
def _pointers(taps: Taps) -> TapPointers:
    starts, counts = simd.advance(taps.starts, 0), simd.advance(taps.counts, 0)
    return TapPointers(starts, counts, simd.advance(taps.weights, 0), taps.weights.shape[1])


@inline
def strip_size(group: Group) -> int:
    return 0 if group.direct else (group.right - group.left + LANES) * group.channels * LANES


@routine
def read_block(
    group: Group, frame: int, block: Block, strip: Memory, lines: Memory, result: Memory
) -> None:
    """Fill a plane of `result` for each channel. `strip` is kept along a row of blocks."""
    if group.doubled:
        _read_doubled(group, frame, block, lines, result)
        return
    if group.direct:
        _read_directly(group, frame, block, lines, result)
        return
    if block.left == 0:
        _fill_strip(group, frame, block, lines, strip)
    for first in range(0, group.channels, 3):
        source = simd.advance(strip, first * LANES)
        planes = simd.advance(result, first * BLOCK_STRIDE)
        # With a constant count, the compiler drops the sums that are not needed.
        if group.channels - first >= 3:
            _blend_columns(group, source, 3, block, lines, planes)
        elif group.channels - first == 2:
            _blend_columns(group, source, 2, block, lines, planes)
        else:
            _blend_columns(group, source, 1, block, lines, planes)


@inline
def _blend_row(
    plane: Plane, frame: int, taps: TapPointers, row: int, first: int, count: int, line: Memory
) -> None:
    """Blend `count` values of an output row, from value `first` of the plane's rows on."""
    address = plane.address + frame * plane.frame_stride + first * ITEM_BYTES[plane.dtype]
    address += taps.starts[row] * plane.row_stride
    weights = simd.advance(taps.weights, row * taps.weights_stride)
    blend_rows(address, plane.row_stride, plane.dtype, weights, taps.counts[row], count, line)


@inline
def _read_directly(group: Group, frame: int, block: Block, line: Memory, result: Memory) -> None:
    first = group.columns.starts[block.left]
    last = group.columns.starts[block.left + block.width - 1]
    mirrored = first > last
    for number in range(group.count):
        plane = plane_at(group.planes, number)
        start, count = min(first, last) * plane.channels, block.width * plane.channels
        in_place = plane.channels == 1 and not mirrored
        for y in range(block.height):
            row = simd.advance(
                result, number * plane.channels * BLOCK_STRIDE + y * block.line_stride
            )
            blended = row if in_place else line
            _blend_row(plane, frame, group.rows, block.top + y, start, count, blended)
            if not in_place:
                unpack(line, block.width, plane.channels, mirrored, row, BLOCK_STRIDE)


@inline
def _read_doubled(group: Group, frame: int, block: Block, line: Memory, result: Memory) -> None:
    position = group.position + block.left / 2
    first, count = math.floor(position), (block.width + 1) // 2 + 2
    start = min(max(first, group.left), group.right - 1)
    before, inside = max(start - first, 0), max(min(first + count, group.right) - start, 1)
    for number in range(group.count):
        plane = plane_at(group.planes, number)
        for y in range(block.height):
            blended = simd.advance(line, before)
            _blend_row(plane, frame, group.rows, block.top + y, start, inside, blended)
            for x in range(before):  # Past its edges, a plane repeats them.
                line[x] = blended[0]
            for x in range(before + inside, count):
                line[x] = blended[inside - 1]
            row = simd.advance(result, number * BLOCK_STRIDE + y * block.line_stride)
            double(line, position - first, block.width, row)


@inline
def _fill_strip(group: Group, frame: int, block: Block, lines: Memory, strip: Memory) -> None:
    """The vertical pass: afterwards each channel of each column is a vector of rows."""
    for number in range(group.count):
        plane = plane_at(group.planes, number)
        values = (group.right - group.left) * plane.channels
        for step in range(0, values, _CHUNK):
            start = max(min(step, values - WIDE), 0)
            count = min(_CHUNK, values - start)
            first = group.left * plane.channels + start
            for y in range(block.height):
                line = simd.advance(lines, y * _CHUNK)
                _blend_row(plane, frame, group.rows, block.top + y, first, count, line)
            for x in range(0, count, LANES):
                column = simd.advance(strip, ((start + x) * group.count + number) * LANES)
                simd.transpose_tile(simd.advance(lines, x), _CHUNK, column, group.count * LANES)


@inline
def _blend_columns(
    group: Group, strip: Memory, channels: int, block: Block, tiles: Memory, result: Memory
) -> None:
    """The horizontal pass for up to three channels, a tile of LANES columns at a time."""
    taps, column_stride = group.columns, group.channels * LANES
    tile_stride = BLOCK_STRIDE if block.turned else LANES * LANES
    starts, counts = simd.advance(taps.starts, block.left), simd.advance(taps.counts, block.left)
    weights = simd.advance(taps.weights, block.left * taps.weights_stride)
    column_zero = simd.advance(strip, -group.left * column_stride)
    for left in range(0, block.width, LANES):
        tile = simd.advance(result, left * LANES) if block.turned else tiles
        result_column = tile
        for _ in range(min(LANES, block.width - left)):
            column = simd.advance(column_zero, starts[0] * column_stride)
            a = simd.load(column, 0, LANES) * weights[0]
            b = simd.load(column, LANES if channels > 1 else 0, LANES) * weights[0]
            c = simd.load(column, 2 * LANES if channels > 2 else 0, LANES) * weights[0]
            for tap in range(1, counts[0]):
                column = simd.advance(column, column_stride)
                a += simd.load(column, 0, LANES) * weights[tap]
                if channels > 1:
                    b += simd.load(column, LANES, LANES) * weights[tap]
                if channels > 2:
                    c += simd.load(column, 2 * LANES, LANES) * weights[tap]
            simd.store(result_column, 0, a)
            if channels > 1:
                simd.store(result_column, tile_stride, b)
            if channels > 2:
                simd.store(result_column, 2 * tile_stride, c)
            starts, counts = simd.advance(starts, 1), simd.advance(counts, 1)
            weights = simd.advance(weights, taps.weights_stride)
            result_column = simd.advance(result_column, LANES)
        if not block.turned:
            _untranspose(tile, channels, simd.advance(result, left), block.line_stride)


@routine
def _untranspose(tiles: Memory, channels: int, result: Memory, line_stride: int) -> None:
    for channel in range(channels):
        tile = simd.advance(tiles, channel * LANES * LANES)
        simd.transpose_tile(tile, LANES, simd.advance(result, channel * BLOCK_STRIDE), line_stride)
