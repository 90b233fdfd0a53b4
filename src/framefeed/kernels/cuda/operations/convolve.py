"""Separable filters: one launch down the columns into float32, and one along the rows."""

from collections.abc import Sequence

import numpy as np
import torch
import triton
import triton.language as tl

from framefeed.kernels.cuda.card import Card
from framefeed.kernels.cuda.operations.call import Call, find_frames
from framefeed.kernels.cuda.table import Tables, floats_at, store_pixels


def convolve(calls: Sequence[Call], card: Card) -> None:
    first_passes, second_passes = Tables(), Tables()
    halfway = [card.empty(call.source.shape, torch.float32) for call in calls]
    for call, between in zip(calls, halfway, strict=True):
        operation, first = call.operation, call._replace(target=between)
        table = first.table(first_passes, filter_columns)
        weights = table.place(np.ascontiguousarray(operation.vertical, np.float32))
        first.add_frames(table, (weights, len(operation.vertical)))

        table = call.table(second_passes, filter_rows)
        weights = table.place(np.array([operation.own, *operation.horizontal], np.float32))
        call.add_frames(table, (weights, len(operation.horizontal), operation.keep_rim), between)
    first_passes.launch(card)
    second_passes.launch(card)


@triton.jit
def filter_columns(
    owners,
    records,
    words,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    SOURCE: tl.constexpr,
    TARGET: tl.constexpr,
):
    tile, frames, fields = find_frames(owners, records, 2, HEIGHT, WIDTH, SOURCE, TARGET)
    weights, taps = floats_at(words, fields[0]), fields[1].to(tl.int32)
    for channel in range(frames.channels):
        columns = frames.source + channel * frames.source_stride + tile.x
        total = tl.full((HEIGHT, WIDTH), 0.0, tl.float32)
        for tap in range(taps):
            rows = _reflect(tile.y + tap - taps // 2, tile.height)
            total += tl.load(columns + rows * tile.width).to(tl.float32) * tl.load(weights + tap)
        store_pixels(frames.target + channel * frames.target_stride, total, tile.inside)


@triton.jit
def filter_rows(
    owners,
    records,
    words,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    SOURCE: tl.constexpr,
    TARGET: tl.constexpr,
):
    """Finish the first pass's result. Ahead of the weights lies that of the pixel itself."""
    tile, frames, fields = find_frames(owners, records, 4, HEIGHT, WIDTH, SOURCE, TARGET)
    place, taps, keeps_rim, between = fields
    weights, taps = floats_at(words, place), taps.to(tl.int32)
    rows = between.to(tl.pointer_type(tl.float32)) + tile.y * tile.width
    on_rim = (
        (tile.y == 0) | (tile.y == tile.height - 1) | (tile.x == 0) | (tile.x == tile.width - 1)
    )
    kept, own_weight = on_rim & (keeps_rim != 0), tl.load(weights)
    for channel in range(frames.channels):
        plane = frames.source + channel * frames.source_stride
        own = tl.load(plane + (tile.y * tile.width + tile.x), kept | (own_weight != 0), 0)
        total = own.to(tl.float32) * own_weight
        for tap in range(taps):
            columns = _reflect(tile.x + tap - taps // 2, tile.width)
            total += tl.load(rows + columns) * tl.load(weights + 1 + tap)
        values = tl.where(kept, own.to(tl.float32), total)
        store_pixels(frames.target + channel * frames.target_stride, values, tile.inside)
        rows += tile.height * tile.width


@triton.jit
def _reflect(position, length):
    period = tl.maximum(2 * length - 2, 1)
    phase = tl.abs(position) % period
    return tl.minimum(phase, period - phase)
