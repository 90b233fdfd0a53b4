"""Resizing RGB bytes with at most two taps each way, in 16-bit lanes.

With so little arithmetic, the fused kernel's floats and transposes would be most of the cost. The
results stay within 0.03 of a level of its own before they are rounded.
"""

import numpy as np
from numba import types

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.operations.planes import address_of
from framefeed.kernels.cpu.shuffles import join, three_of_four
from framefeed.kernels.cpu.simd import Memory, Vec
from framefeed.kernels.jit import inline, kernel
from framefeed.kernels.taps import AXIS, Grid, Taps, compute_taps
from framefeed.plan.axis import Axis, Filter

_FRACTION_BITS = 6
_RUN = 32  # values that are blended down the rows at once
_NARROWEST = -(-_RUN // 3)
_PIXELS = 8  # that are blended across, each in four lanes
_HALF = (1 << _FRACTION_BITS - 1) + 1  # The 1 makes up for two products that were rounded down.


def write(
    rows: Axis, columns: Axis, source: np.ndarray, target: np.ndarray, origin: tuple[int, int]
) -> bool:
    """Fill a (T, C, H, W) array from another, if this kernel suits them, and say whether it did."""
    suits = (
        _has_two_taps(rows)
        and _has_two_taps(columns)
        and _is_rgb_bytes(source, _NARROWEST)
        and _is_rgb_bytes(target, _PIXELS)
    )
    if suits:
        _resize(source, target, rows, columns, origin)
    return suits


def _has_two_taps(axis: Axis) -> bool:
    return axis.filter < Filter.AREA or (axis.filter is Filter.BILINEAR and not axis.antialias)


def _is_rgb_bytes(pixels: np.ndarray, least_width: int) -> bool:
    _, channels, _, width = pixels.shape
    packed = channels == 3 and pixels.strides[1::2] == (1, 3)
    return packed and pixels.dtype == np.uint8 and width >= least_width


_FRAMES = types.Array(types.uint8, 4, "A")


@kernel(_FRAMES, _FRAMES, AXIS, AXIS, types.UniTuple(types.int64, 2))
def _resize(
    source: np.ndarray, target: np.ndarray, rows: Axis, columns: Axis, origin: tuple[int, int]
) -> None:
    down = compute_taps(rows, Grid(source.shape[2], origin[0], 1, 1, 0.0))
    across = compute_taps(columns, Grid(source.shape[3], origin[1], 1, 1, 0.0))
    first, last = across.starts[0], across.starts[-1]
    right = min(max(first + 2, last + 2, _NARROWEST), source.shape[3])
    left = min(first, last, right - _NARROWEST)
    line = np.zeros(3 * (right - left) + _RUN, np.int16)
    starts, shares = np.empty(columns.count, np.int32), np.empty(4 * columns.count, np.int16)
    for x in range(columns.count):
        starts[x] = 3 * (across.starts[x] - left)
        for lane in range(4):
            shares[4 * x + lane] = _second_share(across, x)

    for frame in range(len(target)):
        corner = address_of(source) + frame * source.strides[0] + 3 * left
        result = address_of(target) + frame * target.strides[0]
        for y in range(rows.count):
            upper = corner + down.starts[y] * source.strides[2]
            lower = upper + (down.counts[y] - 1) * source.strides[2]
            _blend_down(upper, lower, _second_share(down, y), 3 * (right - left), line)
            _blend_across(line, starts, shares, result + y * target.strides[2])


@inline
def _second_share(taps: Taps, output: int) -> np.int16:
    return np.int16(min(taps.weights[output, 1] * 32768 + 0.5, 32767))


@inline
def _half_of(values: Vec, shares: Vec) -> Vec:
    """Half of each value's share, which is one instruction: the high word of a product."""
    return simd.cast(simd.cast(values, np.int32) * simd.cast(shares, np.int32) >> 16, np.int16)


@inline
def _blend_down(upper: int, lower: int, share: np.int16, count: int, line: Memory) -> None:
    shares = simd.splat(share, _RUN)
    for step in range(0, count, _RUN):
        at = min(step, count - _RUN)
        a = simd.cast(simd.load(simd.pointer(upper, np.uint8), at, _RUN), np.int16)
        b = simd.cast(simd.load(simd.pointer(lower, np.uint8), at, _RUN), np.int16)
        simd.store(line, at, (a << _FRACTION_BITS) + _half_of(b - a << _FRACTION_BITS + 1, shares))


# From four loads of two neighbouring pixels each, held as the first and third and the other two.
_earlier, _later = (
    simd.shuffler([load + skipped + lane for load in (0, 16, 8, 24) for lane in range(4)])
    for skipped in (0, 3)
)


@inline
def _four_pixels(line: Memory, starts: Memory, shares: Memory, x: int) -> Vec:
    at = simd.advance(starts, x)
    even = join(simd.load(line, np.int64(at[0]), 8), simd.load(line, np.int64(at[2]), 8))
    odd = join(simd.load(line, np.int64(at[1]), 8), simd.load(line, np.int64(at[3]), 8))
    a, b = _earlier(even, odd), _later(even, odd)
    return a + _half_of(b - a << 1, simd.load(shares, 4 * x, 16)) + _HALF >> _FRACTION_BITS


@inline
def _blend_across(line: Memory, starts: np.ndarray, shares: Memory, address: int) -> None:
    for step in range(0, len(starts), _PIXELS):
        x = min(step, len(starts) - _PIXELS)
        front = _four_pixels(line, starts, shares, x)
        levels = join(front, _four_pixels(line, starts, shares, x + 4))
        pixels = simd.cast(levels, np.uint8)
        simd.store(simd.pointer(address, np.uint8), 3 * x, three_of_four(pixels, pixels))
