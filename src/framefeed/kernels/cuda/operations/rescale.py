"""Measuring each plane, and scaling it by what that shows.

The measurements of all calls come back in one copy, for which the host waits. Working each call's
coefficients out on the card instead would take a dozen tiny launches for every sample.
"""

from collections.abc import Sequence

import numpy as np
import torch
import triton
import triton.language as tl

from framefeed.kernels.cuda.card import Card
from framefeed.kernels.cuda.operations.call import STRIP, Call, plane_addresses
from framefeed.kernels.cuda.table import (
    ELEMENTS,
    Tables,
    Variant,
    find_tile,
    floats_at,
    load_fields,
    store_pixels,
)
from framefeed.plan.operations import Moments

_MEASURES = 4  # of a strip: its mean, variance, least and most


def rescale(calls: Sequence[Call], card: Card) -> None:
    tables = Tables()
    for call, moments in zip(calls, _measure(calls, card), strict=True):
        numbers = np.empty((*moments.mean.shape, 3), np.float32)
        numbers[..., 0], numbers[..., 1], numbers[..., 2] = call.operation.coefficients(moments)
        table = call.table(tables, scale_strips, STRIP)
        first = table.place(numbers.ravel())
        planes = zip(plane_addresses(call.source), plane_addresses(call.target), strict=True)
        table.add(1, moments.pixels, [(*pair, first + 3 * at) for at, pair in enumerate(planes)])
    tables.launch(card)


def _measure(calls: Sequence[Call], card: Card) -> list[Moments]:
    sizes = [call.source.shape[2] * call.source.shape[3] for call in calls]
    shapes = [
        (*call.source.shape[:2], -(-pixels // STRIP[1]), _MEASURES)
        for call, pixels in zip(calls, sizes, strict=True)
    ]
    ends = np.cumsum(np.prod(shapes, axis=1))
    measures = card.empty((int(ends[-1]),), torch.float32)
    tables, address = Tables(), measures.data_ptr()
    for call, pixels, (_, _, strips, _) in zip(calls, sizes, shapes, strict=True):
        table = tables[Variant(measure_strips, (ELEMENTS[call.source.dtype],), STRIP)]
        for plane in plane_addresses(call.source):
            table.add(1, pixels, [(plane, address)])
            address += strips * _MEASURES * measures.itemsize
    tables.launch(card)
    parts = np.split(measures.cpu().numpy().astype(np.float64), ends[:-1])
    return [
        _pooled(part.reshape(shape), pixels)
        for part, shape, pixels in zip(parts, shapes, sizes, strict=True)
    ]


def _pooled(strips: np.ndarray, pixels: int) -> Moments:
    means, variances, least, most = strips.transpose(3, 0, 1, 2)
    shares = np.minimum(np.arange(pixels, 0, -STRIP[1]), STRIP[1]) / pixels
    first = means[..., 0]  # Measured from it, a flat plane has no variance at all.
    mean = first + (means - first[..., None]) @ shares
    variance = (variances + (means - mean[..., None]) ** 2) @ shares
    return Moments(mean, variance, least.min(-1), most.max(-1), pixels)


@triton.jit
def measure_strips(
    owners, records, words, HEIGHT: tl.constexpr, WIDTH: tl.constexpr, SOURCE: tl.constexpr
):
    tile, fields = find_tile(owners, records, 2, HEIGHT, WIDTH)
    source, measures = load_fields(fields, 2)
    values = tl.load(source.to(tl.pointer_type(SOURCE)) + tile.x).to(tl.float32)
    count = tl.minimum(tile.width - tile.number * WIDTH, WIDTH)
    least, most = tl.min(values), tl.max(values)
    mean = least + tl.sum(tl.where(tile.inside, values - least, 0.0)) / count
    deviations = tl.where(tile.inside, values - mean, 0.0)
    own = measures.to(tl.pointer_type(tl.float32)) + tile.number * 4
    tl.store(own, mean)
    tl.store(own + 1, tl.sum(deviations * deviations) / count)
    tl.store(own + 2, least)
    tl.store(own + 3, most)


@triton.jit
def scale_strips(
    owners,
    records,
    words,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    SOURCE: tl.constexpr,
    TARGET: tl.constexpr,
):
    tile, fields = find_tile(owners, records, 3, HEIGHT, WIDTH)
    source, target, place = load_fields(fields, 3)
    centre, scale, offset = load_fields(floats_at(words, place), 3)
    values = tl.load(source.to(tl.pointer_type(SOURCE)) + tile.x).to(tl.float32)
    pointers = target.to(tl.pointer_type(TARGET)) + tile.x
    store_pixels(pointers, (values - centre) * scale + offset, tile.inside)
