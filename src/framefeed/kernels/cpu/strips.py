"""The general way to resample: any planes to any target, down the rows first and then across.

The vertical pass blends whole rows, which are contiguous. For the horizontal pass to run along
vectors too, a strip of LANES blended rows is transposed, so that each column is one vector, and the
result is transposed back. Planes whose columns are only cropped or flipped skip both transposes.
"""

from typing import NamedTuple

import numpy as np

from framefeed.dtypes import Dtype
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.blocks import (
    BLOCK_PIXELS,
    BLOCK_STRIDE,
    Block,
    Writer,
    clear_blocks,
    is_turned,
    write_block,
)
from framefeed.kernels.cpu.groups import Group, TapPointers, plane_of, reach
from framefeed.kernels.cpu.orders import start_of
from framefeed.kernels.cpu.pixels import ITEM_BYTES, RUN, WIDE, blend_rows, unpack, unpack_bytes
from framefeed.kernels.cpu.simd import CACHE_LINE, LANES, Memory
from framefeed.kernels.jit import inline, routine
from framefeed.picture import Plane

_CHUNK = 4 * WIDE  # the values of each row of a strip that are blended, and then transposed
_MANY_TAPS = 9  # with which a strip reads more rows at once than the hardware can foresee


class Strip(NamedTuple):
    left: int  # the columns that any output reads
    right: int
    direct: bool  # whether the output columns are just those, forwards or backwards
    values: Memory  # which are kept along a row of blocks


@inline
def run(
    main: Group,
    chroma: Group,
    copies: tuple[bool, bool],
    frames: Memory,
    frame_count: int,
    writer: Writer,
) -> None:
    """`copies` says of each group whether each output column is one input's."""
    target, height, width = writer.target, main.rows.outputs, main.columns.outputs
    turned = is_turned(target) and height > 1
    main_strip, main_memory = _strip_for(main, copies[0] and not turned)
    chroma_strip, chroma_memory = _strip_for(chroma, copies[1] and not turned)
    direct = main_strip.direct and (chroma_strip.direct or not chroma.count)
    block_width = min(-(-width // LANES) * LANES, BLOCK_PIXELS if direct else BLOCK_PIXELS // LANES)
    block_height = BLOCK_PIXELS // block_width if direct else LANES
    line_stride = LANES if turned else block_width

    clear_blocks(writer)
    memory = np.zeros(max(LANES * _CHUNK, 3 * BLOCK_STRIDE) + 4 * LANES, np.float32)
    lines = simd.advance(simd.aligned(memory), 3 * LANES)  # `unpack` reads before them.
    chroma_planes = simd.advance(writer.planes, main.channels * BLOCK_STRIDE)
    for pair in range(frame_count):
        frame, place = frames[2 * pair], frames[2 * pair + 1]
        for top in range(0, height, block_height):
            for left in range(0, width, block_width):
                rows, columns = min(block_height, height - top), min(block_width, width - left)
                block = Block(top, left, rows, columns, line_stride, turned)
                _read_block(main, main_strip, frame, block, lines, writer.planes)
                if chroma.count:
                    _read_block(chroma, chroma_strip, frame, block, lines, chroma_planes)
                write_block(writer, block, place, 0)
    simd.keep_alive((memory, main_memory, chroma_memory))


@routine
def _strip_for(group: Group, copies: bool) -> tuple[Strip, np.ndarray]:
    left, right, _ = reach(group.columns, 0, group.columns.outputs)
    direct = copies and right - left == group.columns.outputs
    direct &= plane_of(group, 0).channels in (1, 3)
    size = 0 if direct else (right - left + LANES) * group.channels * LANES
    memory = np.empty(size + LANES, np.float32)
    return Strip(left, right, direct, simd.aligned(memory)), memory


@routine
def _read_block(
    group: Group, strip: Strip, frame: int, block: Block, lines: Memory, result: Memory
) -> None:
    """Fill a plane of `result` for each channel."""
    if strip.direct:
        _read_directly(group, frame, block, lines, result)
        return
    if block.left == 0:
        _fill_strip(group, frame, block, lines, strip)
    for first in range(0, group.channels, 3):
        column_zero = simd.advance(strip.values, (first - strip.left * group.channels) * LANES)
        planes = simd.advance(result, first * BLOCK_STRIDE)
        # With a constant count, the compiler drops the sums that are not needed.
        if group.channels - first >= 3:
            _blend_columns(group, column_zero, 3, block, lines, planes)
        elif group.channels - first == 2:
            _blend_columns(group, column_zero, 2, block, lines, planes)
        else:
            _blend_columns(group, column_zero, 1, block, lines, planes)


@inline
def _row_address(plane: Plane, frame: int, taps: TapPointers, row: int) -> int:
    """Where the first of the rows starts that an output row blends."""
    return start_of(plane, frame) + taps.starts[row] * plane.row_stride


@inline
def _blend_row(
    plane: Plane, frame: int, taps: TapPointers, row: int, first: int, count: int, line: Memory
) -> None:
    """Blend `count` values of an output row, from value `first` of the plane's rows on."""
    address = _row_address(plane, frame, taps, row) + first * ITEM_BYTES[plane.dtype]
    weights = simd.advance(taps.weights, row * taps.weights_stride)
    blend_rows(address, plane.row_stride, plane.dtype, weights, taps.counts[row], count, line)


@inline
def _fetch_row(
    plane: Plane, frame: int, taps: TapPointers, row: int, first: int, count: int
) -> None:
    """Prefetch what `_blend_row` will read for this row, and not for the one before it."""
    item, end = ITEM_BYTES[plane.dtype], taps.starts[row - 1] + taps.counts[row - 1]
    values = simd.pointer(_row_address(plane, frame, taps, row) + first * item, np.uint8)
    for tap in range(max(end - taps.starts[row], 0), taps.counts[row]):
        for at in range(0, count * item, CACHE_LINE):
            simd.prefetch(values, tap * plane.row_stride + at)


@inline
def _read_directly(group: Group, frame: int, block: Block, line: Memory, result: Memory) -> None:
    first = group.columns.starts[block.left]
    last = group.columns.starts[block.left + block.width - 1]
    mirrored = first > last
    for number in range(group.count):
        plane = plane_of(group, number)
        start, count = min(first, last) * plane.channels, block.width * plane.channels
        in_place = plane.channels == 1 and not mirrored
        splits = plane.channels == 3 and plane.dtype == Dtype.UINT8
        splits &= block.width >= RUN and not mirrored
        for y in range(block.height):
            row = simd.advance(
                result, number * plane.channels * BLOCK_STRIDE + y * block.line_stride
            )
            if splits and group.rows.counts[block.top + y] == 1:
                address = _row_address(plane, frame, group.rows, block.top + y) + start
                unpack_bytes(simd.pointer(address, np.uint8), block.width, row, BLOCK_STRIDE)
                continue
            blended = row if in_place else line
            _blend_row(plane, frame, group.rows, block.top + y, start, count, blended)
            if not in_place:
                unpack(line, block.width, plane.channels, mirrored, row, BLOCK_STRIDE)


@inline
def _fill_strip(group: Group, frame: int, block: Block, lines: Memory, strip: Strip) -> None:
    """The vertical pass: afterwards each channel of each column is a vector of rows."""
    for number in range(group.count):
        plane = plane_of(group, number)
        values = (strip.right - strip.left) * plane.channels
        fetches = plane.dtype == Dtype.UINT8 and group.rows.longest >= _MANY_TAPS
        for step in range(0, values, _CHUNK):
            start = max(min(step, values - WIDE), 0)
            count = min(_CHUNK, values - start)
            first = strip.left * plane.channels + start
            for y in range(block.height):
                line = simd.advance(lines, y * _CHUNK)
                _blend_row(plane, frame, group.rows, block.top + y, first, count, line)
                if fetches and block.top + y + LANES < group.rows.outputs:
                    _fetch_row(plane, frame, group.rows, block.top + y + LANES, first, count)
            for x in range(0, count, LANES):
                column = simd.advance(strip.values, ((start + x) * group.count + number) * LANES)
                simd.transpose_tile(simd.advance(lines, x), _CHUNK, column, group.count * LANES)


@inline
def _blend_columns(
    group: Group, column_zero: Memory, channels: int, block: Block, tiles: Memory, result: Memory
) -> None:
    """The horizontal pass for up to three channels, a tile of LANES columns at a time."""
    taps, column_stride = group.columns, group.channels * LANES
    tile_stride = BLOCK_STRIDE if block.turned else LANES * LANES
    starts, counts = simd.advance(taps.starts, block.left), simd.advance(taps.counts, block.left)
    weights = simd.advance(taps.weights, block.left * taps.weights_stride)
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
