"""The operations that only move values."""

from collections.abc import Sequence

import numpy as np
import triton
import triton.language as tl

from framefeed.kernels.cuda.card import Card
from framefeed.kernels.cuda.operations.call import Call, find_frames
from framefeed.kernels.cuda.table import Tables, floats_at


def remap(calls: Sequence[Call], card: Card) -> None:
    tables = Tables()
    for call in calls:
        table = call.table(tables, remap_tiles)
        picks = call.operation.rows, call.operation.columns
        call.add_frames(table, [table.place(numbers.astype(np.int32)) for numbers in picks])
    tables.launch(card)


def paste(calls: Sequence[Call], card: Card) -> None:
    tables = Tables()
    for call in calls:
        operation, table = call.operation, call.table(tables, paste_tiles)
        box = operation.top, operation.left, operation.height, operation.width
        values = np.ascontiguousarray(operation.values, np.float32)
        spread = np.broadcast_to(values, (call.source.shape[1], *box[2:]))
        strides = [stride // values.itemsize for stride in spread.strides]
        call.add_frames(table, (*box, table.place(values.ravel()), *strides))
    tables.launch(card)


@triton.jit
def remap_tiles(
    owners,
    records,
    words,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    SOURCE: tl.constexpr,
    TARGET: tl.constexpr,
):
    tile, frames, fields = find_frames(owners, records, 2, HEIGHT, WIDTH, SOURCE, TARGET)
    rows, columns = tl.load(words + fields[0] + tile.y), tl.load(words + fields[1] + tile.x)
    picked = frames.source + (rows * frames.width + columns)
    for channel in range(frames.channels):
        values = tl.load(picked + channel * frames.source_stride)
        tl.store(frames.target + channel * frames.target_stride, values, tile.inside)


@triton.jit
def paste_tiles(
    owners,
    records,
    words,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    SOURCE: tl.constexpr,
    TARGET: tl.constexpr,
):
    tile, frames, fields = find_frames(owners, records, 8, HEIGHT, WIDTH, SOURCE, TARGET)
    top, left, height, width, place, channel_stride, row_stride, column_stride = fields
    y, x = tile.y - top, tile.x - left
    in_box = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    pasted = floats_at(words, place) + (y * row_stride + x * column_stride)
    given = frames.source + (tile.y * tile.width + tile.x)
    for channel in range(frames.channels):
        new = tl.load(pasted + channel * channel_stride, in_box, 0.0).to(TARGET)
        values = tl.where(in_box, new, tl.load(given + channel * frames.source_stride))
        tl.store(frames.target + channel * frames.target_stride, values, tile.inside)
