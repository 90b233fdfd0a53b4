"""Variational refinement: the field that keeps brightness and its gradient, and is smooth.

Each pass warps the second image by the field, linearises the robust energy there, and relaxes the
resulting system in red-black order, in which no pixel depends on another of its colour.
"""

import numpy as np

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.flow.planes import (
    MARGIN,
    Planes,
    clear,
    columns,
    geometry,
    mix,
    plane,
    repeat_edges,
    run,
)
from framefeed.kernels.cpu.shuffles import evens, odds
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.flow_model import (
    BRIGHTNESS_WEIGHT,
    DATA_FLOOR,
    EDGE_SLACK,
    GRADIENT_WEIGHT,
    INERTIA,
    OVERRELAXATION,
    SLOPE_FLOOR,
    SMOOTHNESS_FLOOR,
)
from framefeed.kernels.jit import inline, routine

# The planes of the workspace. With `pull` the sum of the neighbours' vectors, each weighted by
# its tie, a pixel's best vector is [[UU, UV], [UV, VV]] @ (pull + [U, V]).
_MEAN, _CHANGE, _TIE_RIGHT, _TIE_DOWN, _UU, _UV, _VV, _U, _V = WORKSPACE = range(9)


@routine
def refine(
    first: Planes,
    second: Planes,
    flow: Planes,
    passes: int,
    sweeps: int,
    smoothness: float,
    work: Planes,
) -> None:
    """Improve a field that `blend` made."""
    us, vs = plane(flow, 0), plane(flow, 1)
    for _ in range(passes):
        _warp(first.corner, second.corner, us, vs, work)
        _tie_neighbours(first.corner, us, vs, smoothness, work)
        _linearise(us, vs, work)
        _relax(us, vs, sweeps, work)


@routine
def _warp(first: Memory, second: Memory, us: Memory, vs: Memory, work: Planes) -> None:
    """The mean of the first image and the warped second, and the change from one to the other."""
    height, width, stride = geometry(work)
    means, changes = plane(work, _MEAN), plane(work, _CHANGE)
    for y in range(height):
        for x in range(0, width, LANES):
            at = y * stride + x
            to_x = simd.minimum(simd.maximum(run(us, at) + columns(x), 0), width - 1)
            to_y = simd.minimum(simd.maximum(run(vs, at) + y, 0), height - 1)
            left, top = simd.floor(to_x), simd.floor(to_y)
            corners = simd.cast(top, np.int32) * stride + simd.cast(left, np.int32)
            upper = simd.gather_pairs(second, corners)
            lower = simd.gather_pairs(simd.advance(second, stride), corners)
            warped = mix(
                mix(evens(upper, upper), odds(upper, upper), to_x - left),
                mix(evens(lower, lower), odds(lower, lower), to_x - left),
                to_y - top,
            )
            simd.store(means, at, (warped + run(first, at)) * 0.5)
            simd.store(changes, at, warped - run(first, at))
    repeat_edges(means, height, width, stride, 1)
    repeat_edges(changes, height, width, stride, 1)


@routine
def _tie_neighbours(image: Memory, us: Memory, vs: Memory, smoothness: float, work: Planes) -> None:
    """How strongly each pixel is tied to the next along each axis. No tie crosses the edge."""
    height, width, stride = geometry(work)
    right, down = plane(work, _TIE_RIGHT), plane(work, _TIE_DOWN)
    clear(down, -stride, -MARGIN)
    for y in range(height):
        right[y * stride - 1] = 0
        for x in range(0, width, LANES):
            at = y * stride + x
            tie = _tie(image, us, vs, at, at + 1) * smoothness
            simd.store(right, at, simd.where(columns(x) < width - 1, tie, 0))
            tie = _tie(image, us, vs, at, at + stride) * smoothness
            simd.store(down, at, tie * np.float32(y < height - 1))


@inline
def _tie(image: Memory, us: Memory, vs: Memory, at: int, to: int) -> Vec:
    du, dv = run(us, to) - run(us, at), run(vs, to) - run(vs, at)
    edge = simd.absolute(run(image, to) - run(image, at))
    return 1 / (simd.sqrt(du * du + dv * dv + SMOOTHNESS_FLOOR) * (edge * EDGE_SLACK + 1))


@inline
def _slopes(pixels: Memory, at: int, stride: int) -> tuple[Vec, Vec]:
    return (
        (run(pixels, at + 1) - run(pixels, at - 1)) * 0.5,
        (run(pixels, at + stride) - run(pixels, at - stride)) * 0.5,
    )


@inline
def _curvatures(pixels: Memory, at: int, stride: int) -> tuple[Vec, Vec, Vec]:
    twice = run(pixels, at) * 2
    above = run(pixels, at - stride + 1) - run(pixels, at - stride - 1)
    below = run(pixels, at + stride + 1) - run(pixels, at + stride - 1)
    return (
        run(pixels, at + 1) + run(pixels, at - 1) - twice,
        (below - above) * 0.25,
        run(pixels, at + stride) + run(pixels, at - stride) - twice,
    )


@routine
def _linearise(us: Memory, vs: Memory, work: Planes) -> None:
    """Each pixel's 2x2 system, inverted."""
    height, width, stride = geometry(work)
    means, changes = plane(work, _MEAN), plane(work, _CHANGE)
    right, down = plane(work, _TIE_RIGHT), plane(work, _TIE_DOWN)
    for y in range(height):
        for x in range(0, width, LANES):
            at = y * stride + x
            u, v = run(us, at), run(vs, at)
            to_x, to_y = u + columns(x), v + y
            depth = simd.minimum(
                simd.minimum(to_x + 1, width - to_x), simd.minimum(to_y + 1, height - to_y)
            )
            seen = simd.minimum(simd.maximum(depth, 0), 1)

            dx, dy = _slopes(means, at, stride)
            dxx, dxy, dyy = _curvatures(means, at, stride)
            dt = run(changes, at)
            dxt, dyt = _slopes(changes, at, stride)
            # Dividing each error by its slope turns it from brightness into pixels.
            slope = dx * dx + dy * dy + SLOPE_FLOOR
            bend = dxx * dxx + dxy * dxy * 2 + dyy * dyy + SLOPE_FLOOR
            bright = seen * BRIGHTNESS_WEIGHT / simd.sqrt(slope * (dt * dt + slope * DATA_FLOOR))
            error = dxt * dxt + dyt * dyt
            sharp = seen * GRADIENT_WEIGHT / simd.sqrt(bend * (error + bend * DATA_FLOOR))

            uu = bright * dx * dx + sharp * (dxx * dxx + dxy * dxy) + INERTIA
            uv = bright * dx * dy + sharp * dxy * (dxx + dyy)
            vv = bright * dy * dy + sharp * (dxy * dxy + dyy * dyy) + INERTIA
            push_u = bright * dx * dt + sharp * (dxx * dxt + dxy * dyt)
            push_v = bright * dy * dt + sharp * (dxy * dxt + dyy * dyt)
            simd.store(plane(work, _U), at, uu * u + uv * v - push_u)
            simd.store(plane(work, _V), at, uv * u + vv * v - push_v)

            ties = run(right, at) + run(right, at - 1) + run(down, at) + run(down, at - stride)
            uu, vv = uu + ties, vv + ties
            scale = 1 / (uu * vv - uv * uv)
            simd.store(plane(work, _UU), at, vv * scale)
            simd.store(plane(work, _UV), at, (0 - uv) * scale)
            simd.store(plane(work, _VV), at, uu * scale)


@routine
def _relax(us: Memory, vs: Memory, sweeps: int, work: Planes) -> None:
    # Each half sweep follows one row behind the last, which gives the result of whole sweeps in
    # turn while the rows are still in the cache.
    height, width, stride = geometry(work)
    for front in range(height + 2 * sweeps):
        for lag in range(max(0, front - height + 1), min(2 * sweeps, front + 1)):
            _relax_row(us, vs, (front - lag) * stride, width, stride, front & 1, work)


@inline
def _relax_row(
    us: Memory, vs: Memory, row: int, width: int, stride: int, parity: int, work: Planes
) -> None:
    right, down = plane(work, _TIE_RIGHT), plane(work, _TIE_DOWN)
    share = simd.cast(simd.iota(LANES) + parity + 1 & 1, np.float32) * OVERRELAXATION
    left_u, left_v = run(us, row - 1), run(vs, row - 1)
    for at in range(row, row + width, LANES):
        to_left, to_right = run(right, at - 1), run(right, at)
        to_above, to_below = run(down, at - stride), run(down, at)
        pull_u = run(plane(work, _U), at) + to_left * left_u + to_right * run(us, at + 1)
        pull_v = run(plane(work, _V), at) + to_left * left_v + to_right * run(vs, at + 1)
        pull_u += to_above * run(us, at - stride) + to_below * run(us, at + stride)
        pull_v += to_above * run(vs, at - stride) + to_below * run(vs, at + stride)
        uv = run(plane(work, _UV), at)
        best_u = run(plane(work, _UU), at) * pull_u + uv * pull_v
        best_v = run(plane(work, _VV), at) * pull_v + uv * pull_u
        # Loaded before the stores that they straddle, which would stall them.
        left_u, left_v = run(us, at + LANES - 1), run(vs, at + LANES - 1)
        simd.store(us, at, mix(run(us, at), best_u, share))
        simd.store(vs, at, mix(run(vs, at), best_v, share))
