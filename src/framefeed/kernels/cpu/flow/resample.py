"""Moving a field from one grid to another, bilinearly and with its edges repeated."""

import numpy as np
from numba import float32, int64

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.flow.planes import (
    Float32,
    Planes,
    columns,
    geometry,
    mix,
    plane,
    repeat_edges,
    run,
)
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.jit import inline, kernel

_twofold = simd.shuffler([(lane + 1) // 2 for lane in range(LANES)])
_fourfold = simd.shuffler([(lane + 2) // 4 for lane in range(LANES)])
_weave = simd.shuffler([lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)])


@kernel(Planes, float32, float32, Planes)
def sample(field: np.ndarray, step: float, gain: float, target: np.ndarray) -> None:
    """Fill `target`, whose cells are `step` of the field's wide, with the field times `gain`."""
    count, _, rows, cols = target.shape
    for item in range(count):
        for y in range(rows):
            top, bottom, down = _between(y, step, field.shape[2])
            for x in range(cols):
                left, right, across = _between(x, step, field.shape[3])
                for c in range(2):
                    upper = mix(field[item, c, top, left], field[item, c, top, right], across)
                    lower = mix(field[item, c, bottom, left], field[item, c, bottom, right], across)
                    target[item, c, y, x] = mix(upper, lower, down) * gain


@inline
def _between(cell: int, step: float, size: int) -> tuple[int, int, Float32]:
    """The two cells of a field around the centre of another grid's cell, and the second's share."""
    centre = min(max((cell + 0.5) * step - 0.5, 0.0), size - 1.0)
    before = int(centre)
    return before, min(before + 1, size - 1), np.float32(centre - before)


@kernel(Planes, int64, float32, Planes)
def enlarge(flow: np.ndarray, levels: int, gain: float, target: np.ndarray) -> None:
    """As `sample` but faster, from a field that `blend` made to a grid 0, 1 or 2 levels finer."""
    count, _, rows, cols = target.shape
    item_stride, channel_stride, row_stride, cell_stride = target.strides
    height, width, stride = geometry(flow)
    side = 1 << levels
    step = np.float32(1 / side)
    centres = (columns(0) + 0.5) * step - 0.5
    across = centres - simd.floor(centres)
    first_down = step / 2 if levels else 0  # how far a band's first row lies below the field's
    packed, planar = cell_stride == 8 and channel_stride == 4, cell_stride == 4
    for item in range(count):
        us, vs = plane(flow, item, 0), plane(flow, item, 1)
        repeat_edges(us, height, width, stride, 1)
        repeat_edges(vs, height, width, stride, 1)
        # A band is the rows between two of the field's, which are stretched once for all of them.
        for above in range(-1, height):
            top = above * side + (side >> 1)
            band = range(max(top, 0), min(top + side, rows))
            for x in range(0, cols, LANES):
                at = above * stride + (x >> levels)
                upper_u, lower_u = _stretch(us, at, stride, across, levels, gain)
                upper_v, lower_v = _stretch(vs, at, stride, across, levels, gain)
                for y in band:
                    down = np.float32(first_down + (y - top) * step)
                    u, v = mix(upper_u, lower_u, down), mix(upper_v, lower_v, down)
                    row = simd.advance(target, (item * item_stride + y * row_stride) >> 2)
                    if packed and x + LANES <= cols:
                        simd.store(row, 2 * x, _weave(u, v))
                    elif planar and x + LANES <= cols:
                        simd.store(row, x, u)
                        simd.store(row, x + (channel_stride >> 2), v)
                    else:
                        for lane in range(min(LANES, cols - x)):
                            target[item, 0, y, x + lane] = simd.lane(u, lane)
                            target[item, 1, y, x + lane] = simd.lane(v, lane)


@inline
def _stretch(
    values: Memory, at: int, stride: int, across: Vec, levels: int, gain: float
) -> tuple[Vec, Vec]:
    """A run of the finer grid from the cells that start at `at`, and one from those below."""
    upper, lower = _widen(values, at, across, levels), _widen(values, at + stride, across, levels)
    return upper * gain, lower * gain


@inline
def _widen(values: Memory, at: int, across: Vec, levels: int) -> Vec:
    before, own = run(values, at - 1), run(values, at)
    if levels == 0:
        return own
    if levels == 1:
        return mix(_twofold(before, before), _twofold(own, own), across)
    return mix(_fourfold(before, before), _fourfold(own, own), across)
