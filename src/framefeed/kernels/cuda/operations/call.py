"""An operation with its (T, C, H, W) tensors, and how kernels see their frames."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl

from framefeed.kernels.cuda.table import (
    ELEMENTS,
    TILE,
    Table,
    Tables,
    Variant,
    find_tile,
    load_fields,
)

# For kernels that take a plane as one row.
STRIP = (1, 4096)


class Call(NamedTuple):
    operation: Any
    source: torch.Tensor
    target: torch.Tensor

    def table(self, tables: Tables, kernel: Any, tile: tuple[int, int] = TILE) -> Table:
        """The table for a kernel whose options are the types of the source and the target."""
        types = ELEMENTS[self.source.dtype], ELEMENTS[self.target.dtype]
        return tables[Variant(kernel, types, tile)]

    def add_frames(self, table: Table, fields: Sequence[int], *beside: torch.Tensor) -> None:
        """Add each frame, for a kernel that calls `find_frames`.

        It gets back `fields`, and then the address of the same frame in each tensor `beside`.
        """
        source, target = self.source, self.target
        _, channels, height, width = source.shape
        common = source.stride(1), target.stride(1), channels, height, width, *fields
        frames = zip(*map(_frame_addresses, (source, target, *beside)), strict=True)
        records = [(*starts[:2], *common, *starts[2:]) for starts in frames]
        table.add(target.shape[2], target.shape[3], records)


def _frame_addresses(pixels: torch.Tensor) -> Iterator[int]:
    start, step = pixels.data_ptr(), pixels.stride(0) * pixels.itemsize
    return (start + frame * step for frame in range(len(pixels)))


def plane_addresses(pixels: torch.Tensor) -> list[int]:
    step, channels = pixels.stride(1) * pixels.itemsize, range(pixels.shape[1])
    return [frame + channel * step for frame in _frame_addresses(pixels) for channel in channels]


class Frames(NamedTuple):
    """A frame of the source and of the target, whose planes are contiguous."""

    source: tl.tensor  # a pointer to the first plane
    target: tl.tensor  # pointers to the tile in the first plane
    source_stride: tl.tensor  # from plane to plane
    target_stride: tl.tensor
    channels: tl.tensor
    height: tl.tensor  # of the source
    width: tl.tensor


@triton.jit
def find_frames(
    owners,
    records,
    FIELDS: tl.constexpr,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    SOURCE: tl.constexpr,
    TARGET: tl.constexpr,
):
    """This program's `Tile` of the target, its `Frames`, and the operation's own fields."""
    tile, fields = find_tile(owners, records, 7 + FIELDS, HEIGHT, WIDTH)
    source, target, source_stride, target_stride, channels, height, width = load_fields(fields, 7)
    frames = Frames(
        source.to(tl.pointer_type(SOURCE)),
        target.to(tl.pointer_type(TARGET)) + (tile.y * tile.width + tile.x),
        source_stride,
        target_stride,
        channels.to(tl.int32),
        height.to(tl.int32),
        width.to(tl.int32),
    )
    return tile, frames, load_fields(fields + 7, FIELDS)
