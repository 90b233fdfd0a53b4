"""Affine warps. The positions and weights of a vector of pixels serve all their channels."""

import numpy as np
from numba import types

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.operations.planes import PLANES, Planes, in_bands, row_address, write
from framefeed.kernels.cpu.shuffles import evens, odds
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.jit import inline, kernel
from framefeed.plan.operations import Warp

# Rows are made in pieces, so that the input under a few of them stays in cache at any angle.
_PIECE = 16 * LANES


def warp(operation: Warp, source: np.ndarray, target: np.ndarray) -> None:
    size = source.shape[2:]
    if size[1] == 1:  # Pixels are read in pairs.
        source = np.ascontiguousarray(source.repeat(2, axis=3))
    fill = np.array(operation.fill or [0.0] * source.shape[1], np.float32)
    options = operation.bilinear, operation.fill is None, operation.fade
    arguments = Planes.of(source), Planes.of(target), size, operation.matrix, fill, *options
    in_bands(lambda top, bottom: _warp(*arguments, top, bottom), target)


@kernel(
    PLANES,
    PLANES,
    types.UniTuple(types.int64, 2),
    types.UniTuple(types.float64, 6),
    types.float32[::1],
    *[types.boolean] * 3,
    *[types.int64] * 2,
)
def _warp(
    source: Planes,
    target: Planes,
    size: tuple[int, int],
    matrix: tuple[float, ...],
    fill: np.ndarray,
    bilinear: bool,
    repeat_edge: bool,
    fade: bool,
    top: int,
    bottom: int,
) -> None:
    a, b, c, d, e, f = matrix
    scratch = np.empty(source.channels * _PIECE, np.float32)
    colors = simd.advance(fill, 0)
    lanes = simd.cast(simd.iota(LANES), np.float32)
    # Two pixels out, nothing inside is read any more, and positions still fit in int32.
    beyond = 0 if repeat_edge else 2
    for frame in range(source.frames):
        for left in range(0, target.width, _PIECE):
            count = min(_PIECE, target.width - left)
            for row in range(top, bottom):
                for index in range(0, count, LANES):
                    x = lanes * a + (a * (left + index) + b * row + c)
                    y = lanes * d + (d * (left + index) + e * row + f)
                    x = _clip(x, -beyond, size[1] - 1 + beyond)
                    y = _clip(y, -beyond, size[0] - 1 + beyond)
                    lines = simd.advance(scratch, index)
                    if bilinear:
                        _bilinear(source, frame, size, x, y, colors, fade, lines)
                    else:
                        _nearest(source, frame, size, x, y, colors, lines)
                for channel in range(source.channels):
                    address = row_address(target, frame, channel, row) + left * target.item
                    write(simd.advance(scratch, channel * _PIECE), count, address, target)
    simd.keep_alive(scratch)


@inline
def _clip(values: Vec, low: float, high: float) -> Vec:
    return simd.minimum(simd.maximum(values, low), high)


@inline
def _nearest(
    source: Planes, frame: int, size: tuple[int, int], x: Vec, y: Vec, fill: Memory, lines: Memory
) -> None:
    x, y = simd.cast(simd.rint(x), np.int32), simd.cast(simd.rint(y), np.int32)
    column, row = _clip(x, 0, size[1] - 1), _clip(y, 0, size[0] - 1)
    inside = ((column ^ x) | (row ^ y)) == 0
    places = row * source.width + column
    for channel in range(source.channels):
        address = row_address(source, frame, channel, 0)
        if source.item == 1:
            values = simd.cast(simd.gather(simd.pointer(address, np.uint8), places), np.float32)
        else:
            values = simd.gather(simd.pointer(address, np.float32), places)
        simd.store(lines, channel * _PIECE, simd.where(inside, values, fill[channel]))


@inline
def _bilinear(
    source: Planes,
    frame: int,
    size: tuple[int, int],
    x: Vec,
    y: Vec,
    fill: Memory,
    fade: bool,
    lines: Memory,
) -> None:
    column, left, right = _neighbours(x, size[1])
    row, above, below = _neighbours(y, size[0])
    cover = (left + right) * (above + below)
    if fade:
        above, below = above * cover, below * cover
    upper = row * source.width + column
    lower = upper + (source.width if size[0] > 1 else 0)
    for channel in range(source.channels):
        address = row_address(source, frame, channel, 0)
        inside = (
            _between(address, source.item, upper, left, right) * above
            + _between(address, source.item, lower, left, right) * below
        )
        simd.store(lines, channel * _PIECE, inside + (1 - cover) * fill[channel])


@inline
def _neighbours(position: Vec, length: int) -> tuple[Vec, Vec, Vec]:
    """The first of the two nearest pixels that exist, and the weight of each."""
    first = _clip(simd.floor(position), 0, max(length - 2, 0))
    offset = position - first
    second_weight = simd.maximum(1 - simd.absolute(offset - 1), 0) * min(length - 1, 1)
    return simd.cast(first, np.int32), simd.maximum(1 - simd.absolute(offset), 0), second_weight


@inline
def _between(address: int, item: int, places: Vec, left: Vec, right: Vec) -> Vec:
    if item == 1:
        pairs = simd.cast(simd.gather_pairs(simd.pointer(address, np.uint8), places), np.float32)
    else:
        pairs = simd.gather_pairs(simd.pointer(address, np.float32), places)
    return evens(pairs, pairs) * left + odds(pairs, pairs) * right
