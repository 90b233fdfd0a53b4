"""Recolouring blocks of resampled float32 planes, and storing them in the target's own form."""

from typing import NamedTuple

import numpy as np

from framefeed.dtypes import Dtype
from framefeed.kernels.color_program import HEAD
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.color import final_scaling, most_channels, recolor
from framefeed.kernels.cpu.orders import Order
from framefeed.kernels.cpu.pixels import (
    ITEM_BYTES,
    UNSCALED,
    pack,
    stream_floats,
    write_rgb_bytes,
    write_values,
)
from framefeed.kernels.cpu.simd import CACHE_LINE, LANES, Memory
from framefeed.kernels.jit import inline, routine
from framefeed.plan.job import Target

BLOCK_PIXELS = 1024
BLOCK_STRIDE = BLOCK_PIXELS + 5 * LANES  # between channels; a power of two would thrash the cache


class Block(NamedTuple):
    """A rectangle of the output, in the terms of the job's rows and columns."""

    top: int
    left: int
    height: int
    width: int
    line_stride: int
    turned: bool  # whether its lines are columns, as they are where the target is transposed


class Lines(NamedTuple):
    """A finished block, as lines that run along the target's memory."""

    planes: Memory
    line_stride: int
    count: int  # type: ignore[assignment]
    length: int
    address: int  # in the target
    apart: int  # the bytes there from line to line
    stride: int  # and from pixel to pixel


class Writer(NamedTuple):
    target: Target
    streams: bool  # whether whole cache lines are stored past the cache
    program: Memory
    program_size: int
    # A last scaling, as in normalising, costs nothing while floats are written, so it is left out
    # of the program's size. It is a factor and an offset for each channel.
    scalings: Memory
    planes: Memory  # where a block is to be put
    span: int  # the size of those, and of each of the two spare areas after them


@inline
def writer_for(order: Order, target: Target, channels: int) -> tuple[Writer, np.ndarray]:
    """A writer of blocks of so many channels, and the memory that the caller must keep alive."""
    program, whole = order.program, order.program_size
    size = whole if target.dtype == Dtype.UINT8 else final_scaling(program, whole)
    span = max(channels, most_channels(program, whole)) * BLOCK_STRIDE
    memory = np.empty(3 * span + 2 * target.channels + LANES, np.float32)
    planes = simd.aligned(memory)
    scalings = simd.advance(planes, 3 * span)
    for at in range(2 * target.channels):
        scalings[at] = program[size + HEAD + at] if size < whole else UNSCALED[at % 2]
    streams = order.uncached and target.dtype == Dtype.FLOAT32
    return Writer(target, streams, program, size, scalings, planes, span), memory


@inline
def is_turned(target: Target) -> bool:
    return abs(target.row_stride) < abs(target.column_stride)


@inline
def is_packed(target: Target, stride: int) -> bool:
    """Whether the channels of each pixel lie side by side, as do pixels `stride` bytes apart."""
    item = ITEM_BYTES[target.dtype]
    return target.channel_stride == item < stride == target.channels * item


@inline
def clear_blocks(writer: Writer) -> None:
    """Lanes beyond a block's edge are computed too, and denormals there would be slow."""
    for at in range(2 * writer.span):
        writer.planes[at] = 0


@routine
def write_block(writer: Writer, block: Block, frame: int, skipped: int) -> None:
    """Finish the block in the writer's planes. It has had the program's first `skipped` numbers."""
    target, _, program, size, _, planes, span = writer
    count, length = block.height, block.width
    apart, stride = target.row_stride, target.column_stride
    address = target.address + frame * target.frame_stride + block.top * apart + block.left * stride
    if block.turned:
        count, length, apart, stride = length, count, stride, apart
    program, spare = simd.advance(program, skipped), simd.advance(planes, span)
    pixels = count * block.line_stride
    planes = recolor(program, size - skipped, planes, spare, BLOCK_STRIDE, pixels)

    lines = Lines(planes, block.line_stride, count, length, address, apart, stride)
    if not is_packed(target, stride):
        _write_planes(writer, lines)
    elif target.channels == 3 and target.dtype == Dtype.UINT8 and length >= LANES:
        _write_rgb_bytes(lines)
    else:
        _write_packed(writer, lines)


@routine
def _write_planes(writer: Writer, lines: Lines) -> None:
    target, length = writer.target, lines.length
    edges = lines.address | lines.apart | target.channel_stride | 4 * length
    streams = writer.streams and lines.stride == 4 and not edges % CACHE_LINE
    for channel in range(target.channels):
        scaling = writer.scalings[2 * channel], writer.scalings[2 * channel + 1]
        for y in range(lines.count):
            values = simd.advance(lines.planes, channel * BLOCK_STRIDE + y * lines.line_stride)
            start = lines.address + channel * target.channel_stride + y * lines.apart
            if streams:
                stream_floats(values, length, scaling, start)
            else:
                write_values(values, length, scaling, start, lines.stride, target.dtype)


@routine
def _write_rgb_bytes(lines: Lines) -> None:
    for y in range(lines.count):
        values = simd.advance(lines.planes, y * lines.line_stride)
        write_rgb_bytes(values, BLOCK_STRIDE, lines.length, lines.address + y * lines.apart)


@routine
def _write_packed(writer: Writer, lines: Lines) -> None:
    """Floats are interleaved in place, and other types in a spare line first."""
    channels, dtype, length = writer.target.channels, writer.target.dtype, lines.length
    streams = writer.streams and not (lines.address | lines.apart | 4 * length) % CACHE_LINE
    line, in_place = simd.advance(writer.planes, 2 * writer.span), dtype == Dtype.FLOAT32
    for y in range(lines.count):
        values = simd.advance(lines.planes, y * lines.line_stride)
        start = lines.address + y * lines.apart
        woven = start if in_place else simd.address(line)
        pack(values, BLOCK_STRIDE, channels, length, writer.scalings, woven, streams)
        if not in_place:
            write_values(line, length * channels, UNSCALED, start, ITEM_BYTES[dtype], dtype)
