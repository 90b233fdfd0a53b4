"""Overlapping tiles, in which a program reads each pixel's neighbours from its own lanes.

Where a tile is cut from its surroundings, each such read spoils one more pixel from the cut. A
tile therefore has a rim that it does not write, except along the frame's own edges.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from framefeed.kernels.cuda.flow.planes import clamp


def tiles_of(planes: torch.Tensor, shape: tuple[int, int], rim: int) -> tuple[int, int, int]:
    """The grid of a launch: tiles down, frames or pairs, and tiles across."""
    down, across = (
        max(-(-(size - 2 * rim) // (side - 2 * rim)), 1)
        for size, side in zip(planes.shape[2:], shape, strict=True)
    )
    return down, len(planes), across


@triton.jit
def tile_pixels(height, width, rim, HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    """The y and x of this program's lanes, row after row, and which of them it writes."""
    lane = tl.arange(0, HEIGHT * WIDTH)
    y, sound_row = _span(tl.program_id(0), lane // WIDTH, HEIGHT, rim, height)
    x, sound_column = _span(tl.program_id(2), lane % WIDTH, WIDTH, rim, width)
    return y, x, sound_row & sound_column


@triton.jit
def _span(tile, offsets, SIDE: tl.constexpr, rim, size):
    start = tile * (-2 * rim + SIDE)
    low = tl.where(tile == 0, 0, start + rim)
    high = tl.where(start + SIDE >= size, size, start + SIDE - rim)
    places = start + offsets
    return places, (places >= low) & (places < high)


class Sides(NamedTuple):
    left: tl.tensor
    right: tl.tensor
    above: tl.tensor
    below: tl.tensor


@triton.jit
def around(values, WIDTH: tl.constexpr):
    """The values of each lane's four neighbours, with the tile's edges repeated."""
    return Sides(
        beside(values, 0, -1, WIDTH),
        beside(values, 0, 1, WIDTH),
        beside(values, -1, 0, WIDTH),
        beside(values, 1, 0, WIDTH),
    )


@triton.jit
def beside(values, DOWN: tl.constexpr, ACROSS: tl.constexpr, WIDTH: tl.constexpr):
    lane = tl.arange(0, values.shape[0])
    row = clamp(lane // WIDTH + DOWN, 0, values.shape[0] // WIDTH - 1)
    column = clamp(lane % WIDTH + ACROSS, 0, WIDTH - 1)
    return tl.gather(values, row * WIDTH + column, 0)
