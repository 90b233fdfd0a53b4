"""Affine warps. The positions and weights of a tile serve all its channels."""

from collections.abc import Sequence

import numpy as np
import triton
import triton.language as tl

from framefeed.kernels.cuda.card import Card
from framefeed.kernels.cuda.operations.call import Call, find_frames
from framefeed.kernels.cuda.table import Tables, floats_at, store_pixels

# A float32 this large has no fraction, so adding it rounds half to even.
_ROUNDER = tl.constexpr(1.5 * 2**23)


def warp(calls: Sequence[Call], card: Card) -> None:
    tables = Tables()
    for call in calls:
        operation, table = call.operation, call.table(tables, warp_tiles)
        fill = np.array(operation.fill or [0.0] * call.source.shape[1], np.float32)
        matrix = np.array(operation.matrix, np.float64).view(np.int64).tolist()
        options = operation.bilinear, operation.fill is None, operation.fade
        call.add_frames(table, (*matrix, table.place(fill), *options))
    tables.launch(card)


@triton.jit
def warp_tiles(
    owners,
    records,
    words,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    SOURCE: tl.constexpr,
    TARGET: tl.constexpr,
):
    tile, frames, fields = find_frames(owners, records, 10, HEIGHT, WIDTH, SOURCE, TARGET)
    a, b, c, d, e, f, fill, bilinear, repeats_edge, fades = fields
    # Two pixels out, nothing inside is read any more, and positions still fit in int32.
    beyond = tl.where(repeats_edge != 0, 0.0, 2.0)
    x = _position(a, b, c, tile, beyond, frames.width, bilinear)
    y = _position(d, e, f, tile, beyond, frames.height, bilinear)
    left, right, left_weight, right_weight = _neighbours(x, frames.width)
    top, bottom, top_weight, bottom_weight = _neighbours(y, frames.height)
    cover = (left_weight + right_weight) * (top_weight + bottom_weight)
    gain = tl.where(fades != 0, cover, 1.0)

    for channel in range(frames.channels):
        plane = frames.source + channel * frames.source_stride
        upper, lower = plane + top * frames.width, plane + bottom * frames.width
        inside = _weighed(upper + left, top_weight * left_weight)
        inside += _weighed(upper + right, top_weight * right_weight)
        inside += _weighed(lower + left, bottom_weight * left_weight)
        inside += _weighed(lower + right, bottom_weight * right_weight)
        values = inside * gain + (1 - cover) * tl.load(floats_at(words, fill) + channel)
        store_pixels(frames.target + channel * frames.target_stride, values, tile.inside)


@triton.jit
def _position(across, down, offset, tile, beyond, length, bilinear):
    """Where a row of the matrix, given as the bits of float64, sends the tile."""
    exact = (
        across.to(tl.float64, bitcast=True) * tile.x
        + down.to(tl.float64, bitcast=True) * tile.y
        + offset.to(tl.float64, bitcast=True)
    )
    position = tl.minimum(tl.maximum(exact.to(tl.float32), -beyond), length - 1 + beyond)
    return tl.where(bilinear != 0, position, (position + _ROUNDER) - _ROUNDER)


@triton.jit
def _neighbours(position, length):
    """The pixels on either side, and their weights: zero for one that does not exist."""
    below = tl.floor(position)
    first, fraction = below.to(tl.int32), position - below
    first_weight = tl.where((first >= 0) & (first < length), 1 - fraction, 0.0)
    second_weight = tl.where((first >= -1) & (first < length - 1), fraction, 0.0)
    return first, first + 1, first_weight, second_weight


@triton.jit
def _weighed(pointers, weights):
    return tl.load(pointers, weights > 0, 0).to(tl.float32) * weights
