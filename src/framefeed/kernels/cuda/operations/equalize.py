"""Histograms of uint8 planes, and looking their levels up in tables. The host does not wait."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl

from framefeed.kernels.cuda.card import Card
from framefeed.kernels.cuda.operations.call import STRIP, Call, plane_addresses
from framefeed.kernels.cuda.table import Table, Variant, find_tile, load_fields
from framefeed.plan.operations import Equalize


def equalize(calls: Sequence[Call], card: Card) -> None:
    planes = [
        (source.shape[2] * source.shape[3], *addresses)
        for _, source, target in calls
        for addresses in zip(plane_addresses(source), plane_addresses(target), strict=True)
    ]

    def launch(kernel: object, rows: torch.Tensor) -> None:
        table = Table(Variant(kernel, (), STRIP))
        for (pixels, *addresses), row in zip(planes, plane_addresses(rows), strict=True):
            table.add(1, pixels, [(*addresses, row)])
        table.launch(card)

    counts = card.empty((1, len(planes), 256), torch.int32).zero_()
    launch(count_levels, counts)
    launch(look_up_levels, Equalize.tables(counts.long()).to(torch.uint8).contiguous())


@triton.jit
def count_levels(owners, records, words, HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    tile, fields = find_tile(owners, records, 3, HEIGHT, WIDTH)
    source, _, counts = load_fields(fields, 3)
    levels = tl.load(source.to(tl.pointer_type(tl.uint8)) + tile.x).to(tl.int32)
    found = tl.histogram(tl.reshape(levels, (WIDTH,)), 256, tl.reshape(tile.inside, (WIDTH,)))
    tl.atomic_add(counts.to(tl.pointer_type(tl.int32)) + tl.arange(0, 256), found, sem="relaxed")


@triton.jit
def look_up_levels(owners, records, words, HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    tile, fields = find_tile(owners, records, 3, HEIGHT, WIDTH)
    source, target, table = load_fields(fields, 3)
    levels = tl.load(source.to(tl.pointer_type(tl.uint8)) + tile.x).to(tl.int32)
    values = tl.load(table.to(tl.pointer_type(tl.uint8)) + levels)
    tl.store(target.to(tl.pointer_type(tl.uint8)) + tile.x, values, tile.inside)
