"""Stacks of float32 planes in scratch memory.

Planes of pixels have a margin, so that stencils and whole vectors may pass their edges. Those of
one size have one stride, so one index finds the same pixel in each.
"""

from typing import Any, NamedTuple

import numpy as np

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.jit import inline, routine

MARGIN = 16  # at least a vector, and more than a patch

Float32 = Any  # annotates a scalar that must not widen to a Python float


class Planes(NamedTuple):
    corner: Memory  # the first pixel of the first plane
    height: int
    width: int
    stride: int  # the elements from one row to the next,
    area: int  # and from one plane to the next


def padded_shape(height: int, width: int) -> tuple[int, int]:
    return height + 2 * MARGIN, -(-width // MARGIN) * MARGIN + 2 * MARGIN


@inline
def planes_at(memory: Memory, height: int, width: int, stride: int, area: int) -> Planes:
    """Planes whose margin starts at `memory`."""
    return Planes(simd.advance(memory, MARGIN * stride + MARGIN), height, width, stride, area)


@inline
def plane(planes: Planes, number: int) -> Memory:
    """A pointer to the first pixel of one plane."""
    return simd.advance(planes.corner, number * planes.area)


@inline
def planes_from(planes: Planes, number: int) -> Planes:
    return Planes(plane(planes, number), planes.height, planes.width, planes.stride, planes.area)


@inline
def geometry(planes: Planes) -> tuple[int, int, int]:
    return planes.height, planes.width, planes.stride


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
