"""Float32 planes with a margin, so that stencils and whole vectors may pass the edges.

A stack of planes is a view of the inside alone. Planes of one size have one stride, so one index
finds the same pixel in each.
"""

from typing import Any

import numpy as np
from numba import float32

from framefeed import memory
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.jit import inline, routine

MARGIN = 16  # at least a vector, and more than a patch

Planes = float32[:, :, :, :]  # (item, channel, y, x)
Float32 = Any  # annotates a scalar that must not widen to a Python float

evens = simd.shuffler(range(0, 2 * LANES, 2))
odds = simd.shuffler(range(1, 2 * LANES, 2))


def empty_planes(count: int, channels: int, height: int, width: int) -> np.ndarray:
    stride = -(-width // MARGIN) * MARGIN + 2 * MARGIN
    padded = memory.empty((count, channels, height + 2 * MARGIN, stride), np.float32)
    return padded[:, :, MARGIN:-MARGIN, MARGIN : MARGIN + width]


@inline
def plane(planes: np.ndarray, item: int, channel: int) -> Memory:
    """A pointer to the first pixel of one plane."""
    return simd.advance(planes, (item * planes.strides[0] + channel * planes.strides[1]) >> 2)


@inline
def geometry(planes: np.ndarray) -> tuple[int, int, int]:
    """Height, width and the elements from one row to the next."""
    return planes.shape[2], planes.shape[3], planes.strides[2] >> 2


@inline
def run(pixels: Memory, at: int) -> Vec:
    return simd.load(pixels, at, LANES)


@inline
def columns(x: int) -> Vec:
    """The x of each lane of the run that starts at `x`."""
    return simd.cast(simd.iota(LANES) + x, np.float32)


@inline
def mix(a: Vec, b: Vec, share: Vec) -> Vec:
    return a + (b - a) * share


@routine
def repeat_edges(pixels: Memory, height: int, width: int, stride: int, rows: int) -> None:
    """Fill the side margins, and `rows` rows above and below, with the nearest pixel."""
    for y in range(height):
        row = y * stride
        simd.store(pixels, row - MARGIN, simd.splat(pixels[row], MARGIN))
        simd.store(pixels, row + width, simd.splat(pixels[row + width - 1], MARGIN))
    last = (height - 1) * stride
    for y in range(1, rows + 1):
        for x in range(-MARGIN, width + MARGIN, LANES):
            simd.store(pixels, x - y * stride, run(pixels, x))
            simd.store(pixels, last + x + y * stride, run(pixels, last + x))


@routine
def clear(pixels: Memory, start: int, stop: int) -> None:
    for at in range(start, stop, LANES):
        simd.store(pixels, at, simd.splat(np.float32(0), LANES))
