"""Moving a field from one grid to another, bilinearly and with its edges repeated."""

import numpy as np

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
from framefeed.kernels.cpu.shuffles import weave
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.jit import inline, routine

_twofold = simd.shuffler([(lane + 1) // 2 for lane in range(LANES)])
_fourfold = simd.shuffler([(lane + 2) // 4 for lane in range(LANES)])


@routine
def sample(field: Planes, cell_stride: int, step: float, gain: float, target: Planes) -> None:
    """Fill `target`, whose cells are `step` of the field's wide, with the field times `gain`."""
    for y in range(target.height):
        top, bottom, down = _between(y, step, field.height)
        for x in range(target.width):
            left, right, across = _between(x, step, field.width)
            left, right = left * cell_stride, right * cell_stride
            for channel in range(2):
                above = simd.advance(plane(field, channel), top * field.stride)
                below = simd.advance(plane(field, channel), bottom * field.stride)
                upper = mix(above[left], above[right], across)
                lower = mix(below[left], below[right], across)
                plane(target, channel)[y * target.stride + x] = mix(upper, lower, down) * gain


@inline
def _between(cell: int, step: float, size: int) -> tuple[int, int, Float32]:
    """The two cells of a field around the centre of another grid's cell, and the second's share."""
    centre = min(max((cell + 0.5) * step - 0.5, 0.0), size - 1.0)
    before = int(centre)
    return before, min(before + 1, size - 1), np.float32(centre - before)


@routine
def enlarge(flow: Planes, levels: int, gain: float, target: np.ndarray, item: int) -> None:
    """As `sample` but faster, from a field that `blend` made to a grid 0, 1 or 2 levels finer."""
    _, _, rows, cols = target.shape
    item_stride, channel_stride, row_stride, cell_stride = target.strides
    height, width, stride = geometry(flow)
    side = 1 << levels
    step = np.float32(1 / side)
    centres = (columns(0) + 0.5) * step - 0.5
    across = centres - simd.floor(centres)
    first_down = step / 2 if levels else 0  # how far a band's first row lies below the field's
    packed, planar = cell_stride == 8 and channel_stride == 4, cell_stride == 4
    us, vs = plane(flow, 0), plane(flow, 1)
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
                    simd.store(row, 2 * x, weave(u, v))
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
