"""Separable filters: each output row is a blend of input rows, and then of shifts of that."""

from functools import partial

import numpy as np
from numba import types

from framefeed.dtypes import Dtype
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.operations.planes import (
    PLANES,
    Planes,
    address_of,
    blend,
    in_bands,
    row_address,
    write,
)
from framefeed.kernels.cpu.simd import LANES, Memory
from framefeed.kernels.jit import inline, kernel
from framefeed.plan.operations import Convolve


def convolve(operation: Convolve, source: np.ndarray, target: np.ndarray) -> None:
    weights = operation.vertical, operation.horizontal, operation.own
    in_bands(partial(_convolve, Planes.of(source), Planes.of(target), *weights), target)
    if operation.keep_rim:
        last_row, last_column = (max(side - 1, 1) for side in source.shape[2:])
        target[..., ::last_row, :] = source[..., ::last_row, :]
        target[..., ::last_column] = source[..., ::last_column]


@kernel(
    PLANES, PLANES, types.float32[::1], types.float32[::1], types.float32, types.int64, types.int64
)
def _convolve(
    source: Planes,
    target: Planes,
    vertical: np.ndarray,
    horizontal: np.ndarray,
    own: float,
    top: int,
    bottom: int,
) -> None:
    width, margin, stride = source.width, len(horizontal) // 2, source.width * source.item
    size = width + 2 * margin + LANES
    scratch = np.zeros(2 * size + len(vertical), np.float32)
    line, result = simd.advance(scratch, margin), simd.advance(scratch, size)
    weights = simd.advance(scratch, 2 * size)
    line_address = address_of(scratch)
    down, across = simd.advance(vertical, 0), simd.advance(horizontal, 0)
    beyond = np.array([_reflect(x, width) for x in range(-margin, width + margin)])

    for frame in range(source.frames):
        for channel in range(source.channels):
            for y in range(top, bottom):
                first, taps = _fold(down, len(vertical) // 2, y, source.height, weights)
                address = row_address(source, frame, channel, first)
                blend(address, stride, source.dtype, weights, taps, width, line)
                for x in range(margin):
                    line[x - margin] = line[beyond[x]]
                    line[width + x] = line[beyond[margin + width + x]]
                blend(line_address, 4, Dtype.FLOAT32.value, across, len(horizontal), width, result)
                if own:
                    weights[0] = own
                    address = row_address(source, frame, channel, y)
                    blend(address, 0, source.dtype, weights, 1, width, line)
                    for x in range(0, width, LANES):
                        both = simd.load(result, x, LANES) + simd.load(line, x, LANES)
                        simd.store(result, x, both)
                write(result, width, row_address(target, frame, channel, y), target)
    simd.keep_alive(scratch)


@inline
def _fold(filter: Memory, radius: int, row: int, height: int, weights: Memory) -> tuple[int, int]:
    """Move the weights that fall outside onto their reflections. Returns (first row, rows)."""
    first = max(row - radius, 0)
    taps = min(row + radius + 1, height) - first
    for tap in range(taps):
        weights[tap] = 0.0
    for tap in range(2 * radius + 1):
        weights[_reflect(row - radius + tap, height) - first] += filter[tap]
    return first, taps


@inline
def _reflect(position: int, length: int) -> int:
    if 0 <= position < length:
        return position
    period = max(2 * length - 2, 1)
    return min(position % period, period - position % period)
