"""Jobs as bytes, which can be joined, and which Numba takes faster than tuples and arrays.

An order is a head, a row for each plane, a pair of numbers for each frame and a colour program.
Among orders may stand native calls, such as a decoder's: the address of a C function, the call's
own length in bytes and any more words. The function is given the address of all that.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import starmap
from struct import Struct
from typing import NamedTuple

import numpy as np

from framefeed.kernels.color_program import assemble
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.simd import Memory
from framefeed.kernels.jit import inline
from framefeed.picture import LISTED, Plane, Region
from framefeed.plan.axis import Axis
from framefeed.plan.color import ColorStep
from framefeed.plan.job import Job, Target

_PLANE_FIELDS = len(Plane._fields)
# A word of zeros in place of a function, and the fields of `Order` up to the target's address.
_VIEW = Struct("8x 3q2d6q 3q2d6q 2q q q")
_HEAD = Struct(f"{_VIEW.format} 6q 2q 2d q 3q")  # and the rest, with lengths for the tables
_HEAD_WORDS = _HEAD.size // 8
_PLANE, _PAIR = Struct(f"{_PLANE_FIELDS}q"), Struct("2q")

# Takes rows, columns, the region that the plane holds in dense bytes, and the target's address.
Reviser = Callable[[Axis, Axis, Region, int], bytes]


class Order(NamedTuple):
    """A `Job`, as a kernel sees it."""

    rows: Axis
    columns: Axis
    origin: tuple[int, int]
    reduction: int
    target: Target
    subsampling: tuple[int, int]
    siting: tuple[float, float]
    uncached: bool  # whether the result will have left the cache before anything reads it
    planes: Memory  # a table for `plane_at`
    plane_count: int
    frames: Memory  # each frame of the picture, and then its place in the target
    frame_count: int
    program: Memory
    program_size: int


def write_order(job: Job, uncached: bool) -> bytes:
    picture, rows, columns, color, target, frames, _ = job
    planes, _, encoding, _, reduction, origin = picture
    channels, tables = 0, b""
    for plane in planes:
        channels += plane.channels
        tables += _PLANE.pack(*plane)
    program, size = _program(color, channels)
    grid, lengths = encoding.subsampling + encoding.siting, (len(planes), len(frames), size)
    head = _HEAD.pack(*rows, *columns, *origin, reduction, *target, *grid, uncached, *lengths)
    return b"".join([head, tables, *starmap(_PAIR.pack, frames), program])


def reviser(order: bytes) -> Reviser:
    """Writes orders that differ from this one, of one plane, only in their geometry."""
    middle, end = order[_VIEW.size : _HEAD.size], order[_HEAD.size + _PLANE.size :]
    pixels, _, _, channels, _, dtype, _ = _PLANE.unpack_from(order, _HEAD.size)

    def revise(rows: Axis, columns: Axis, region: Region, address: int) -> bytes:
        top, left, height, width, reduction = region
        plane = _PLANE.pack(pixels, height, width, channels, width * channels, dtype, 0)
        return _VIEW.pack(*rows, *columns, top, left, reduction, address) + middle + plane + end

    return revise


@lru_cache(256)
def _program(color: tuple[ColorStep, ...], channels: int) -> tuple[bytes, int]:
    """Padded to whole words, and with its count of numbers."""
    program = assemble(color, channels)
    return program.tobytes() + bytes(program.nbytes % 8), len(program)


@inline
def read_order(words: Memory) -> tuple[Order, int]:
    """The order at a pointer to int64, and the count of its words."""
    floats, at = simd.recast(words, np.float64), simd.advance(words, 26)
    target = Target(at[0], at[1], at[2], at[3], at[4], at[5], at[6])
    plane_count, frame_count, program_size = words[38], words[39], words[40]
    frames_at = _HEAD_WORDS + plane_count * _PLANE_FIELDS
    program_at = frames_at + 2 * frame_count
    order = Order(
        _axis_at(simd.advance(words, 1)),
        _axis_at(simd.advance(words, 12)),
        (words[23], words[24]),
        words[25],
        target,
        (words[33], words[34]),
        (floats[35], floats[36]),
        words[37] != 0,
        simd.advance(words, _HEAD_WORDS),
        plane_count,
        simd.advance(words, frames_at),
        frame_count,
        simd.recast(simd.advance(words, program_at), np.float32),
        program_size,
    )
    return order, program_at + (program_size + 1) // 2


@inline
def _axis_at(at: Memory) -> Axis:
    floats = simd.recast(at, np.float64)
    return Axis(
        at[0], at[1], at[2], floats[3], floats[4], at[5], at[6], at[7], at[8], at[9], at[10]
    )


@inline
def plane_at(table: Memory, number: int) -> Plane:
    row = simd.advance(table, number * _PLANE_FIELDS)
    return Plane(row[0], row[1], row[2], row[3], row[4], row[5], row[6])


@inline
def start_of(plane: Plane, frame: int) -> int:
    """The address of one frame of a plane."""
    if plane.frame_stride == LISTED:
        return simd.pointer(plane.address, np.int64)[frame]
    return plane.address + frame * plane.frame_stride
