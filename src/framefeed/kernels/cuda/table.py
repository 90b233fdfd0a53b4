"""One launch for any number of frames of any sizes.

Each frame has a record of int64 fields, and is cut into tiles. A program looks up whose tile it
is, and finds all else from that record. Parameters that are not integers lie among the `words`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from framefeed.dtypes import Dtype
from framefeed.kernels.cuda.card import Card, torch_dtype
from framefeed.kernels.cuda.launch import launch

# A warp spans a row of the tile, so that it reads and writes neighbouring pixels. With Triton's
# four warps, each thread has four pixels, whose loads are in flight together.
TILE = (16, 32)

ELEMENTS = {key: getattr(tl, str(dtype)) for dtype in Dtype for key in (dtype, torch_dtype(dtype))}
_ALIGNMENT = 16  # Triton would compile a kernel anew for arguments that lack it.


class Variant(NamedTuple):
    """A kernel and its compile-time arguments: what the frames of one launch have in common.

    The kernel takes `owners`, `records` and `words`, the tile's two sides, and then `options`.
    """

    kernel: Any
    options: tuple[Any, ...]
    tile: tuple[int, int] = TILE


class Table:
    def __init__(self, variant: Variant) -> None:
        self._variant = variant
        self._fields: list[Sequence[int]] = []
        self._runs: list[tuple[int, int, int]] = []  # of frames: their count, height and width
        self._words: list[np.ndarray] = []  # Holding each vector keeps its id taken.
        self._places: dict[int, int] = {}
        self._word_count = 0

    def place(self, numbers: np.ndarray) -> int:
        """Where among the words a contiguous int32 or float32 vector will be. It goes up once."""
        place = self._places.get(id(numbers))
        if place is None:
            place = self._places[id(numbers)] = self._word_count
            self._words.append(numbers)
            self._word_count += len(numbers)
        return place

    def add(self, height: int, width: int, frames: Sequence[Sequence[int]]) -> None:
        """Add frames of one size, each as the fields that the kernel gets from `find_tile`."""
        self._runs.append((len(frames), height, width))
        self._fields += frames

    def launch(self, card: Card) -> None:
        if not self._fields:
            return
        kernel, options, tile = self._variant
        runs = np.array(self._runs)
        sizes = np.repeat(runs[:, 1:], runs[:, 0], axis=0)
        tiles = (-(-sizes // tile)).prod(axis=1)
        records = np.column_stack([tiles.cumsum() - tiles, sizes, np.array(self._fields, np.int64)])
        owners = np.repeat(np.arange(len(records), dtype=np.int32), tiles)
        words = np.frombuffer(b"".join([numbers.data for numbers in self._words]), np.int32)
        arguments = _upload_together(card, [owners, records, words])
        launch(kernel, (len(owners),), *arguments, *tile, *options)


class Tables(dict[Variant, Table]):
    """A table for each variant that is asked for."""

    def __missing__(self, variant: Variant) -> Table:
        return self.setdefault(variant, Table(variant))

    def launch(self, card: Card) -> None:
        for table in self.values():
            table.launch(card)


def _upload_together(card: Card, parts: list[np.ndarray]) -> list[torch.Tensor]:
    sizes = [(part.nbytes // _ALIGNMENT + 1) * _ALIGNMENT for part in parts]
    block = card.pinned(sum(sizes))
    for part, room in zip(parts, block.split(sizes), strict=True):
        room.numpy().view(part.dtype)[: part.size] = part.ravel()
    rooms = card.upload(block).split(sizes)
    return [room.view(getattr(torch, p.dtype.name)) for p, room in zip(parts, rooms, strict=True)]


class Tile(NamedTuple):
    """A program's pixels. Those past the frame's edge repeat it, so only stores need a mask."""

    y: tl.tensor  # a column
    x: tl.tensor  # a row
    inside: tl.tensor
    height: tl.tensor  # of the frame
    width: tl.tensor
    number: tl.tensor  # among the frame's tiles


@triton.jit
def find_tile(owners, records, FIELDS: tl.constexpr, HEIGHT: tl.constexpr, WIDTH: tl.constexpr):
    """This program's `Tile`, and a pointer to the fields of its frame."""
    program = tl.program_id(0)
    record = records + tl.load(owners + program) * (3 + FIELDS)
    number = program - tl.load(record).to(tl.int32)
    height, width = tl.load(record + 1).to(tl.int32), tl.load(record + 2).to(tl.int32)
    across = (width + WIDTH - 1) // WIDTH
    y = number // across * HEIGHT + tl.arange(0, HEIGHT)[:, None]
    x = number % across * WIDTH + tl.arange(0, WIDTH)[None, :]
    inside = (y < height) & (x < width)
    y, x = tl.minimum(y, height - 1), tl.minimum(x, width - 1)
    return Tile(y, x, inside, height, width, number), record + 3


@triton.jit
def load_fields(fields, COUNT: tl.constexpr):
    values = ()
    for at in tl.static_range(COUNT):
        values = values + (tl.load(fields + at),)
    return values


@triton.jit
def floats_at(words, place):
    """A pointer to a float32 vector that has been placed."""
    return (words + place).to(tl.pointer_type(tl.float32))


@triton.jit
def store_pixels(pointers, values, mask):
    """Store float32 values, rounded and saturated to the pointers' type."""
    if pointers.dtype.element_ty == tl.uint8:
        values = tl.minimum(tl.maximum(values + 0.5, 0.0), 255.0)
    tl.store(pointers, values.to(pointers.dtype.element_ty), mask)
