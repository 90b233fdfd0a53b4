"""Variational refinement: the field that keeps brightness and its gradient, and is smooth.

Each pass is two launches. One warps the second image and linearises the energy there. The other
relaxes the resulting system in red-black order, with all the sweeps of a tile in its registers.
"""

import torch
import triton
import triton.language as tl

from framefeed.kernels import flow_model
from framefeed.kernels.cuda.flow.planes import clamp, kernel, mix, plane, read, read_between, write
from framefeed.kernels.cuda.flow.tiles import Sides, around, beside, tile_pixels, tiles_of
from framefeed.kernels.cuda.launch import launch

BRIGHTNESS_WEIGHT = tl.constexpr(flow_model.BRIGHTNESS_WEIGHT)
DATA_FLOOR = tl.constexpr(flow_model.DATA_FLOOR)
EDGE_SLACK = tl.constexpr(flow_model.EDGE_SLACK)
GRADIENT_WEIGHT = tl.constexpr(flow_model.GRADIENT_WEIGHT)
INERTIA = tl.constexpr(flow_model.INERTIA)
OVERRELAXATION = tl.constexpr(flow_model.OVERRELAXATION)
SLOPE_FLOOR = tl.constexpr(flow_model.SLOPE_FLOOR)
SMOOTHNESS_FLOOR = tl.constexpr(flow_model.SMOOTHNESS_FLOOR)

# The planes of the system. With `pull` the sum of the neighbours' vectors, each weighted by its
# tie, a pixel's best vector is [[UU, UV], [UV, VV]] @ (pull + [U, V]).
_TIE_RIGHT, _TIE_DOWN, _UU, _UV, _VV, _U, _V, _PLANES = map(tl.constexpr, range(8))

# Larger tiles would spend less on their rims, but spill registers.
LINEARISE_TILE, _LINEARISE_WARPS = (16, 32), 8
RELAX_TILE, _RELAX_WARPS = (32, 64), 16


def refine(
    first: torch.Tensor,
    second: torch.Tensor,
    flow: torch.Tensor,
    passes: int,
    sweeps: int,
    smoothness: float,
) -> torch.Tensor:
    """A better field than `flow`, which `blend` made and whose memory it takes."""
    count, _, height, width = flow.shape
    system = flow.new_empty((count, _PLANES.value, height, width))
    spare = torch.empty_like(flow)  # A tile may not write what the rims of others read.
    half_sweeps = 2 * sweeps
    for _ in range(passes):
        grid = tiles_of(flow, LINEARISE_TILE, rim=1)
        given = first, second, flow, height, width, smoothness
        launch(_linearise, grid, *given, system, *LINEARISE_TILE, num_warps=_LINEARISE_WARPS)
        grid = tiles_of(flow, RELAX_TILE, rim=half_sweeps)
        problem = system, flow, height, width, half_sweeps
        launch(_relax, grid, *problem, spare, *RELAX_TILE, num_warps=_RELAX_WARPS)
        flow, spare = spare, flow
    return flow


@kernel
def _linearise(
    firsts,
    seconds,
    flow,
    height,
    width,
    smoothness,
    system,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
):
    """Each pixel's ties, and its 2x2 system, inverted."""
    first, second = plane(firsts, 1, 0, height, width), plane(seconds, 1, 0, height, width)
    us, vs = plane(flow, 2, 0, height, width), plane(flow, 2, 1, height, width)
    y, x, sound = tile_pixels(height, width, 1, HEIGHT, WIDTH)
    y, x = tl.minimum(y, height - 1), tl.minimum(x, width - 1)  # Neighbours see the edge repeated.
    u, v, pixels = read(us, y, x), read(vs, y, x), read(first, y, x)

    to_y, to_x = y + v, x + u
    warped = read_between(second, to_y, to_x)
    depth = tl.minimum(tl.minimum(to_x + 1, width - to_x), tl.minimum(to_y + 1, height - to_y))
    seen = clamp(depth, 0.0, 1.0)
    uu, uv, vv, push_u, push_v = _data_term((warped + pixels) * 0.5, warped - pixels, seen, WIDTH)
    write(plane(system, _PLANES, _U, height, width), y, x, uu * u + uv * v - push_u, sound)
    write(plane(system, _PLANES, _V, height, width), y, x, uv * u + vv * v - push_v, sound)

    right = _tie(first, us, vs, pixels, u, v, y, x + 1) * smoothness
    down = _tie(first, us, vs, pixels, u, v, y + 1, x) * smoothness
    write(plane(system, _PLANES, _TIE_RIGHT, height, width), y, x, right, sound)
    write(plane(system, _PLANES, _TIE_DOWN, height, width), y, x, down, sound)

    left = tl.where(x > 0, beside(right, 0, -1, WIDTH), 0.0)
    up = tl.where(y > 0, beside(down, -1, 0, WIDTH), 0.0)
    ties = right + left + down + up
    uu, vv = uu + ties, vv + ties
    scale = 1 / (uu * vv - uv * uv)
    write(plane(system, _PLANES, _UU, height, width), y, x, vv * scale, sound)
    write(plane(system, _PLANES, _UV, height, width), y, x, -uv * scale, sound)
    write(plane(system, _PLANES, _VV, height, width), y, x, uu * scale, sound)


@triton.jit
def _data_term(means, dt, seen, WIDTH: tl.constexpr):
    """Its matrix and gradient, from the mean of the two images and the change between them."""
    near, change = around(means, WIDTH), around(dt, WIDTH)
    dx, dy = (near.right - near.left) * 0.5, (near.below - near.above) * 0.5
    dxx, dyy = near.right + near.left - means * 2, near.below + near.above - means * 2
    dxy = (beside(dx, 1, 0, WIDTH) - beside(dx, -1, 0, WIDTH)) * 0.5
    dxt, dyt = (change.right - change.left) * 0.5, (change.below - change.above) * 0.5

    # Dividing each error by its slope turns it from brightness into pixels.
    slope = dx * dx + dy * dy + SLOPE_FLOOR
    bend = dxx * dxx + dxy * dxy * 2 + dyy * dyy + SLOPE_FLOOR
    bright = seen * BRIGHTNESS_WEIGHT * tl.rsqrt(slope * (dt * dt + slope * DATA_FLOOR))
    sharp = seen * GRADIENT_WEIGHT * tl.rsqrt(bend * (dxt * dxt + dyt * dyt + bend * DATA_FLOOR))
    return (
        bright * dx * dx + sharp * (dxx * dxx + dxy * dxy) + INERTIA,
        bright * dx * dy + sharp * dxy * (dxx + dyy),
        bright * dy * dy + sharp * (dxy * dxy + dyy * dyy) + INERTIA,
        bright * dx * dt + sharp * (dxx * dxt + dxy * dyt),
        bright * dy * dt + sharp * (dxy * dxt + dyy * dyt),
    )


@triton.jit
def _tie(image, us, vs, pixels, u, v, y, x):
    """How strongly each pixel is tied to the next one, at (y, x). No tie crosses the edge."""
    du, dv = read(us, y, x) - u, read(vs, y, x) - v
    edge = tl.abs(read(image, y, x) - pixels)
    tie = tl.rsqrt(du * du + dv * dv + SMOOTHNESS_FLOOR) / (edge * EDGE_SLACK + 1)
    return tl.where((y < image.height) & (x < image.width), tie, 0.0)


@kernel
def _relax(
    system, flow, height, width, half_sweeps, relaxed, HEIGHT: tl.constexpr, WIDTH: tl.constexpr
):
    y, x, sound = tile_pixels(height, width, half_sweeps, HEIGHT, WIDTH)
    rights = plane(system, _PLANES, _TIE_RIGHT, height, width)
    downs = plane(system, _PLANES, _TIE_DOWN, height, width)
    left = tl.where(x > 0, read(rights, y, x - 1), 0.0)
    up = tl.where(y > 0, read(downs, y - 1, x), 0.0)
    ties = Sides(left, read(rights, y, x), up, read(downs, y, x))
    uu = read(plane(system, _PLANES, _UU, height, width), y, x)
    uv = read(plane(system, _PLANES, _UV, height, width), y, x)
    vv = read(plane(system, _PLANES, _VV, height, width), y, x)
    own_u = read(plane(system, _PLANES, _U, height, width), y, x)
    own_v = read(plane(system, _PLANES, _V, height, width), y, x)
    u = read(plane(flow, 2, 0, height, width), y, x)
    v = read(plane(flow, 2, 1, height, width), y, x)

    for half_sweep in range(half_sweeps):
        pull_u, pull_v = own_u + _pull(u, ties, WIDTH), own_v + _pull(v, ties, WIDTH)
        due = (y < height) & (x < width) & (((y + x + half_sweep) & 1) == 0)
        u = tl.where(due, mix(u, uu * pull_u + uv * pull_v, OVERRELAXATION), u)
        v = tl.where(due, mix(v, vv * pull_v + uv * pull_u, OVERRELAXATION), v)

    write(plane(relaxed, 2, 0, height, width), y, x, u, sound)
    write(plane(relaxed, 2, 1, height, width), y, x, v, sound)


@triton.jit
def _pull(values, ties, WIDTH: tl.constexpr):
    near = around(values, WIDTH)
    across = ties.left * near.left + ties.right * near.right
    return across + ties.above * near.above + ties.below * near.below
