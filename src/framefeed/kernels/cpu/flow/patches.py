"""Finding where each patch moved, and blending the patches' vectors into a dense field.

A patch is one vector of AREA lanes, which LLVM splits into as many registers as it takes.
"""

from typing import NamedTuple

import numpy as np

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.flow.planes import (
    MARGIN,
    Float32,
    Planes,
    clear,
    columns,
    geometry,
    mix,
    plane,
    run,
)
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.flow_model import (
    AREA,
    DAMPING,
    ERROR_FLOOR,
    LONGEST_DESCENT,
    OVERHANG,
    PATCH,
    PATCH_ERROR_SHARE,
    PATCH_LEVELS,
    SAME_VECTOR,
    SETTLED_STEP,
    SPACING,
    SWITCH_COST,
    UNSEEN_COST,
    UNSEEN_SHARE,
)
from framefeed.kernels.jit import inline, routine

_PER_PIXEL = np.float32(1 / AREA)


class _Patch(NamedTuple):
    """Where a patch of the first image lies, and the image to find it in."""

    corner: Memory
    left: int
    top: int
    second: Memory
    height: int
    width: int
    stride: int


@inline
def _patch_at(first: Planes, second: Planes, row: int, col: int) -> _Patch:
    height, width, stride = geometry(first)
    left, top = col * SPACING - OVERHANG, row * SPACING - OVERHANG
    corner = simd.advance(first.corner, top * stride + left)
    return _Patch(corner, left, top, second.corner, height, width, stride)


@inline
def _vector(vectors: Planes, number: int, row: int, col: int) -> tuple[Float32, Float32]:
    """A patch's vector in one of several fields, whose planes are x and y in turn."""
    at = row * vectors.stride + col
    return plane(vectors, 2 * number)[at], plane(vectors, 2 * number + 1)[at]


@inline
def _square(pixels: Memory, at: int, stride: int) -> Vec:
    return simd.load_square(simd.advance(pixels, at), stride, PATCH)


@inline
def _centred(values: Vec) -> Vec:
    return values - simd.total(values) * _PER_PIXEL


@inline
def _unseen_cost(pixels: Vec) -> Float32:
    contrast = simd.total(simd.absolute(_centred(pixels))) * _PER_PIXEL
    return np.float32(UNSEEN_COST) + np.float32(UNSEEN_SHARE) * contrast


@inline
def _mismatch(patch: _Patch, pixels: Vec, u: Float32, v: Float32) -> tuple[Vec, Float32]:
    """The second image under the moved patch less its pixels, and how many of them are unseen.

    The mean is taken off, so that a change of lighting is no mismatch. Unseen pixels give zero.
    """
    _, left, top, second, height, width, stride = patch
    x = min(max(np.float32(left) + u, np.float32(-PATCH)), np.float32(width))
    y = min(max(np.float32(top) + v, np.float32(-PATCH)), np.float32(height))
    whole_x, whole_y = np.floor(x), np.floor(y)
    column, row = int(whole_x), int(whole_y)
    at = row * stride + column
    upper = mix(_square(second, at, stride), _square(second, at + 1, stride), x - whole_x)
    at += stride
    lower = mix(_square(second, at, stride), _square(second, at + 1, stride), x - whole_x)
    difference = mix(upper, lower, y - whole_y) - pixels
    if (
        min(left, top, column, row) >= 0
        and max(left, column + 1) + PATCH <= width
        and max(top, row + 1) + PATCH <= height
    ):
        return _centred(difference), np.float32(0)

    across = simd.cast(simd.iota(AREA) & PATCH - 1, np.float32)
    down = simd.cast(simd.iota(AREA) >> PATCH_LEVELS + 1, np.float32)
    seen = _inside(across, left, x, width) * _inside(down, top, y, height)
    count = simd.total(seen)
    mean = simd.total(difference * seen) / max(count, np.float32(1))
    return (difference - mean) * seen, np.float32(AREA) - count


@inline
def _inside(offsets: Vec, start: int, moved: Float32, size: int) -> Vec:
    """1 for a pixel that is in the frame before and after the move, fading to 0 past the edge."""
    low, high = min(np.float32(start), moved), max(np.float32(start), moved)
    depth = simd.minimum(offsets + low + 1, size - (offsets + high))
    return simd.minimum(simd.maximum(depth, 0), 1)


@routine
def search(
    first: Planes,
    second: Planes,
    guesses: Planes,
    count: int,
    reach: int,
    steps: int,
    found: Planes,
) -> None:
    """One round of search, in which no patch depends on another's outcome.

    Each patch takes the best of its `count` guesses and the first guess of the four patches `reach`
    away, and then descends for at most `steps` steps.
    """
    for row in range(found.height):
        for col in range(found.width):
            patch, at = _patch_at(first, second, row, col), row * found.stride + col
            u, v = _choose(patch, guesses, count, row, col, reach)
            plane(found, 0)[at], plane(found, 1)[at] = _descend(patch, u, v, steps)


@inline
def _candidate(
    guesses: Planes, count: int, row: int, col: int, reach: int, number: int
) -> tuple[Float32, Float32]:
    """The patch's own guesses, and then those of the patches left, right, above and below."""
    side = number - count
    if side < 0:
        return _vector(guesses, number, row, col)
    shift = reach if side & 1 else -reach
    if side < 2:
        col = min(max(col + shift, 0), guesses.width - 1)
    else:
        row = min(max(row + shift, 0), guesses.height - 1)
    return _vector(guesses, 0, row, col)


@inline
def _choose(
    patch: _Patch, guesses: Planes, count: int, row: int, col: int, reach: int
) -> tuple[Float32, Float32]:
    best_u, best_v = _vector(guesses, 0, row, col)
    if not _is_possible(patch, best_u, best_v):
        best_u = best_v = np.float32(0)
    least = np.float32(-1)  # The first guess is costed only if it has a rival.
    for number in range(1, count + 4):
        u, v = _candidate(guesses, count, row, col, reach, number)
        if _is_possible(patch, u, v) and abs(u - best_u) + abs(v - best_v) > SAME_VECTOR:
            if least < 0:
                least = _cost(patch, best_u, best_v)
            cost = _cost(patch, u, v)
            if cost + SWITCH_COST < least:
                least, best_u, best_v = cost, u, v
    return best_u, best_v


@inline
def _is_possible(patch: _Patch, u: Float32, v: Float32) -> bool:
    """A hint may hold anything, NaN included."""
    return abs(u) < patch.width and abs(v) < patch.height


@inline
def _errors(patch: _Patch, u: Float32, v: Float32) -> tuple[Vec, Float32]:
    """The error of each pixel, and their sum with the cost of those that are unseen."""
    pixels = _square(patch.corner, 0, patch.stride)
    mismatch, unseen = _mismatch(patch, pixels, u, v)
    errors = simd.absolute(mismatch)
    total = simd.total(errors)
    if unseen:
        total += unseen * _unseen_cost(pixels)
    return errors, total


@routine
def _cost(patch: _Patch, u: Float32, v: Float32) -> Float32:
    """The mean error of the patch's pixels."""
    return _errors(patch, u, v)[1] * _PER_PIXEL


@inline
def _descend(
    patch: _Patch, start_u: Float32, start_v: Float32, steps: int
) -> tuple[Float32, Float32]:
    """Gauss-Newton steps on the first image's slopes, which stay the same from step to step."""
    corner, stride = patch.corner, patch.stride
    pixels = _square(corner, 0, stride)
    dx = _centred(_square(corner, 1, stride) - _square(corner, -1, stride)) * 0.5
    dy = _centred(_square(corner, stride, stride) - _square(corner, -stride, stride)) * 0.5
    xx = simd.total(dx * dx) + np.float32(DAMPING)
    yy = simd.total(dy * dy) + np.float32(DAMPING)
    xy = simd.total(dx * dy)
    scale = np.float32(1) / (xx * yy - xy * xy)
    toward_u, toward_v = (dy * xy - dx * yy) * scale, (dx * xy - dy * xx) * scale

    u, v = start_u, start_v
    for _ in range(steps):
        mismatch, _ = _mismatch(patch, pixels, u, v)
        du, dv = simd.total(mismatch * toward_u), simd.total(mismatch * toward_v)
        u, v = u + du, v + dv
        if abs(du) + abs(dv) < SETTLED_STEP:
            break
    if abs(u - start_u) + abs(v - start_v) < LONGEST_DESCENT:
        return u, v
    return start_u, start_v


@routine
def blend(first: Planes, second: Planes, vectors: Planes, sums: Planes) -> None:
    """Each pixel's mean of the vectors of its patches, weighted by how well they match there.

    That is left in the first two planes of `sums`, which has three.
    """
    rows, cols = vectors.height, vectors.width
    height, width, stride = geometry(first)
    us, vs, weights = plane(sums, 0), plane(sums, 1), plane(sums, 2)
    for channel in range(3):
        start, stop = -OVERHANG * stride - MARGIN, (rows * SPACING + OVERHANG) * stride
        clear(plane(sums, channel), start, stop)
    for row in range(rows):
        # Every other patch in turn: a load that straddles a recent store would stall.
        for parity in range(2):
            for col in range(parity, cols, 2):
                patch = _patch_at(first, second, row, col)
                u, v = _vector(vectors, 0, row, col)
                trust = _trust(patch, u, v)
                at = patch.top * stride + patch.left
                _accumulate(us, at, stride, trust * u)
                _accumulate(vs, at, stride, trust * v)
                _accumulate(weights, at, stride, trust)
    for y in range(height):
        for x in range(0, width, LANES):
            at = y * stride + x
            scale = simd.where(columns(x) < width, 1 / run(weights, at), 0)
            simd.store(us, at, run(us, at) * scale)
            simd.store(vs, at, run(vs, at) * scale)


@inline
def _trust(patch: _Patch, u: Float32, v: Float32) -> Vec:
    errors, total = _errors(patch, u, v)
    doubt = errors + (np.float32(ERROR_FLOOR) + np.float32(PATCH_ERROR_SHARE) * total * _PER_PIXEL)
    return 1 / (doubt * doubt)


@inline
def _accumulate(sums: Memory, at: int, stride: int, values: Vec) -> None:
    simd.store_square(simd.advance(sums, at), stride, _square(sums, at, stride) + values)
