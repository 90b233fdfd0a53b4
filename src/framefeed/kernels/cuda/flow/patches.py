"""Finding where each patch moved, and blending the patches' vectors into a dense field.

A program has a column of AREA lanes for each of its patches. Triton then gives each patch eight
threads, whose sums take far fewer shuffles than a whole warp's would.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from framefeed.kernels import flow_model
from framefeed.kernels.cuda.flow.planes import (
    blocks_of,
    cells,
    clamp,
    kernel,
    plane,
    read,
    read_square,
    write,
)
from framefeed.kernels.cuda.launch import launch

AREA = tl.constexpr(flow_model.AREA)
DAMPING = tl.constexpr(flow_model.DAMPING)
ERROR_FLOOR = tl.constexpr(flow_model.ERROR_FLOOR)
LONGEST_DESCENT = tl.constexpr(flow_model.LONGEST_DESCENT)
OVERHANG = tl.constexpr(flow_model.OVERHANG)
PATCH = tl.constexpr(flow_model.PATCH)
PATCH_ERROR_SHARE = tl.constexpr(flow_model.PATCH_ERROR_SHARE)
SAME_VECTOR = tl.constexpr(flow_model.SAME_VECTOR)
SETTLED_STEP = tl.constexpr(flow_model.SETTLED_STEP)
SPACING = tl.constexpr(flow_model.SPACING)
SWITCH_COST = tl.constexpr(flow_model.SWITCH_COST)
UNSEEN_COST = tl.constexpr(flow_model.UNSEEN_COST)
UNSEEN_SHARE = tl.constexpr(flow_model.UNSEEN_SHARE)

# A program is one warp, so that the sums over a patch need no shared memory and no barrier.
PATCHES = 4


def search(
    first: torch.Tensor, second: torch.Tensor, guesses: torch.Tensor, reach: int, steps: int
) -> torch.Tensor:
    """One round of search, in which no patch depends on another's outcome.

    Each patch takes the best of its guesses and the first guess of the four patches `reach` away,
    and then descends for at most `steps` steps.
    """
    count, channels, rows, cols = guesses.shape
    found = guesses.new_empty((count, 2, rows, cols))
    launch(
        _search,
        blocks_of(found, PATCHES),
        first,
        second,
        *first.shape[2:],
        guesses,
        channels,
        rows,
        cols,
        reach,
        steps,
        found,
        PATCHES,
        num_warps=1,
    )
    return found


def blend(first: torch.Tensor, second: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
    """Each pixel's mean of the vectors of its patches, weighted by how well they match there."""
    count, _, height, width = first.shape
    rows, cols = vectors.shape[2:]
    flow = first.new_empty((count, 2, height, width))
    launch(
        _blend,
        (-(-(rows + 1) * (cols + 1) // PATCHES), count),
        first,
        second,
        height,
        width,
        vectors,
        rows,
        cols,
        flow,
        PATCHES,
        num_warps=1,
    )
    return flow


class _Patch(NamedTuple):
    """Where patches of the first image lie, and what they hold."""

    top: tl.tensor
    left: tl.tensor
    down: tl.tensor  # each lane's place in its patch
    across: tl.tensor
    pixels: tl.tensor
    unseen_cost: tl.tensor  # of each pixel that leaves the frame


@triton.jit
def _lanes():
    lane = tl.arange(0, AREA)[:, None]
    return lane // PATCH, lane % PATCH


@triton.jit
def _patch_at(first, row, col, down, across):
    top, left = row * SPACING - OVERHANG, col * SPACING - OVERHANG
    pixels = read(first, top + down, left + across)
    contrast = _mean(tl.abs(_centred(pixels)))
    return _Patch(top, left, down, across, pixels, contrast * UNSEEN_SHARE + UNSEEN_COST)


@triton.jit
def _total(values):
    return tl.sum(values, 0, keep_dims=True)


@triton.jit
def _mean(values):
    return _total(values) * (1 / AREA)


@triton.jit
def _centred(values):
    return values - _mean(values)


@triton.jit
def _mismatch(patch, second, u, v):
    """The second image under the moved patch less its pixels, and how much of each is seen.

    The mean is taken off, so that a change of lighting is no mismatch. Unseen pixels give zero.
    """
    y, x = clamp(patch.top + v, -PATCH, second.height), clamp(patch.left + u, -PATCH, second.width)
    whole_y, whole_x = tl.floor(y), tl.floor(x)
    rows, columns = whole_y.to(tl.int32) + patch.down, whole_x.to(tl.int32) + patch.across
    difference = read_square(second, rows, columns, y - whole_y, x - whole_x) - patch.pixels
    seen = _inside(patch.down, patch.top, y, second.height)
    seen *= _inside(patch.across, patch.left, x, second.width)
    mean = _total(difference * seen) / tl.maximum(_total(seen), 1.0)
    return (difference - mean) * seen, seen


@triton.jit
def _inside(offsets, start, moved, size):
    """1 for a pixel that is in the frame before and after the move, fading to 0 past the edge."""
    low, high = tl.minimum(start, moved), tl.maximum(start, moved)
    return clamp(tl.minimum(offsets + low + 1, size - (offsets + high)), 0.0, 1.0)


@triton.jit
def _errors(patch, second, u, v):
    """The error of each pixel, and the patch's cost."""
    mismatch, seen = _mismatch(patch, second, u, v)
    errors = tl.abs(mismatch)
    return errors, _mean(errors + (1 - seen) * patch.unseen_cost)


@kernel
def _search(
    firsts,
    seconds,
    height,
    width,
    guesses,
    channels,
    rows,
    cols,
    reach,
    steps,
    found,
    PATCHES: tl.constexpr,
):
    first, second = plane(firsts, 1, 0, height, width), plane(seconds, 1, 0, height, width)
    row, col, exists = cells(rows, cols, PATCHES)
    row, col, exists = row[None, :], col[None, :], exists[None, :]
    down, across = _lanes()
    patch = _patch_at(first, row, col, down, across)

    u, v, _possible = _guess(guesses, channels, 0, rows, cols, row, col, second)
    least = _errors(patch, second, u, v)[1]
    for number in range(1, channels // 2 + 4):
        own, down_by, across_by = _candidate(number, channels // 2, reach)
        rival_u, rival_v, possible = _guess(
            guesses, channels, own, rows, cols, row + down_by, col + across_by, second
        )
        differs = possible & (tl.abs(rival_u - u) + tl.abs(rival_v - v) > SAME_VECTOR)
        if tl.max(differs.to(tl.int32)) > 0:
            cost = _errors(patch, second, rival_u, rival_v)[1]
            wins = differs & (cost + SWITCH_COST < least)
            least = tl.where(wins, cost, least)
            u, v = tl.where(wins, rival_u, u), tl.where(wins, rival_v, v)

    u, v = _descend(patch, first, second, u, v, steps)
    write(plane(found, 2, 0, rows, cols), row, col, u, exists)
    write(plane(found, 2, 1, rows, cols), row, col, v, exists)


@triton.jit
def _candidate(number, own_guesses, reach):
    """Which guess to try, and of the patch how far down and across.

    The patch's own come first, and then those of the patches left, right, above and below.
    """
    side = number - own_guesses
    shift = tl.where(side < 0, 0, tl.where((side & 1) == 1, reach, -reach))
    return tl.where(side < 0, number, 0), tl.where(side < 2, 0, shift), tl.where(side < 2, shift, 0)


@triton.jit
def _guess(guesses, channels, number, rows, cols, row, col, image):
    """A vector, or zero if it is not possible: a hint may hold anything, NaN included."""
    u = read(plane(guesses, channels, number * 2, rows, cols), row, col)
    v = read(plane(guesses, channels, number * 2 + 1, rows, cols), row, col)
    possible = (tl.abs(u) < image.width) & (tl.abs(v) < image.height)
    return tl.where(possible, u, 0.0), tl.where(possible, v, 0.0), possible


@triton.jit
def _descend(patch, first, second, start_u, start_v, steps):
    """Gauss-Newton steps on the first image's slopes, which stay the same from step to step."""
    y, x = patch.top + patch.down, patch.left + patch.across
    dx = _centred(read(first, y, x + 1) - read(first, y, x - 1)) * 0.5
    dy = _centred(read(first, y + 1, x) - read(first, y - 1, x)) * 0.5
    xx, yy, xy = _total(dx * dx) + DAMPING, _total(dy * dy) + DAMPING, _total(dx * dy)
    scale = 1 / (xx * yy - xy * xy)
    toward_u, toward_v = (dy * xy - dx * yy) * scale, (dx * xy - dy * xx) * scale

    u, v = start_u, start_v
    moving = tl.full(u.shape, 1, tl.int32)
    while (steps > 0) & (tl.max(moving) > 0):
        mismatch = _mismatch(patch, second, u, v)[0]
        du, dv = _total(mismatch * toward_u) * moving, _total(mismatch * toward_v) * moving
        u, v = u + du, v + dv
        moving = (tl.abs(du) + tl.abs(dv) >= SETTLED_STEP).to(tl.int32)
        steps -= 1
    near = tl.abs(u - start_u) + tl.abs(v - start_v) < LONGEST_DESCENT
    return tl.where(near, u, start_u), tl.where(near, v, start_v)


@kernel
def _blend(firsts, seconds, height, width, vectors, rows, cols, flow, SQUARES: tl.constexpr):
    """Each square where four patches overlap visits them all, so that no sum needs atomics."""
    first, second = plane(firsts, 1, 0, height, width), plane(seconds, 1, 0, height, width)
    last_row, last_col, _exists = cells(rows + 1, cols + 1, SQUARES)
    last_row, last_col = last_row[None, :], last_col[None, :]
    down, across = _lanes()
    us = tl.zeros((AREA, SQUARES), tl.float32)
    vs, weights = us, us
    for quarter in range(4):
        up, back = quarter // 2, quarter % 2
        row, col = last_row - up, last_col - back
        # The lanes turn so that the square is in the same ones, whichever quarter it is.
        patch = _patch_at(first, row, col, down ^ up * SPACING, across ^ back * SPACING)
        u = read(plane(vectors, 2, 0, rows, cols), row, col)
        v = read(plane(vectors, 2, 1, rows, cols), row, col)
        errors, cost = _errors(patch, second, u, v)
        doubt = errors + (cost * PATCH_ERROR_SHARE + ERROR_FLOOR)
        exists = (row >= 0) & (row < rows) & (col >= 0) & (col < cols)
        trust = tl.where(exists, 1 / (doubt * doubt), 0.0)
        us, vs, weights = us + trust * u, vs + trust * v, weights + trust

    y, x = last_row * SPACING - OVERHANG + down, last_col * SPACING - OVERHANG + across
    kept = (down < SPACING) & (across < SPACING) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
    scale = 1 / tl.where(kept, weights, 1.0)
    write(plane(flow, 2, 0, height, width), y, x, us * scale, kept)
    write(plane(flow, 2, 1, height, width), y, x, vs * scale, kept)
