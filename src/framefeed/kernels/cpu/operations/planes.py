"""How the operations' kernels see (T, C, H, W) arrays whose planes are contiguous."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from framefeed import memory
from framefeed.dtypes import STORED_IN
from framefeed.kernels.cpu.pixels import UNSCALED, blend_rows, write_values
from framefeed.kernels.cpu.simd import Memory
from framefeed.kernels.jit import inline, routine
from framefeed.records import maker
from framefeed.threads import parallel_map, row_bands

_VALUES_WORTH_SPLITTING = 1 << 20


class Planes(NamedTuple):
    """Strides are in bytes."""

    address: int
    frames: int
    channels: int
    height: int
    width: int
    frame_stride: int
    channel_stride: int
    item: int
    dtype: int

    @staticmethod
    def of(pixels: np.ndarray) -> "Planes":
        address, dtype = memory.address_of(pixels), STORED_IN[pixels.dtype]
        return _planes((address, *pixels.shape, *pixels.strides[:2], pixels.itemsize, dtype))


_planes = maker(Planes)
PLANES = types.NamedUniTuple(types.int64, len(Planes._fields), Planes)


def in_bands(run: Callable[[int, int], object], target: np.ndarray) -> None:
    """Call `run(top, bottom)` for all the target's rows, on several threads if it is large."""
    height = target.shape[2]
    if target.size > _VALUES_WORTH_SPLITTING:
        parallel_map(lambda band: run(*band), row_bands(height))
    else:
        run(0, height)


@inline
def address_of(array: np.ndarray) -> Any:
    """Signed, since Numba makes a float of an unsigned number plus a signed one."""
    return np.int64(array.ctypes.data)


@inline
def row_address(planes: Planes, frame: int, channel: int, row: int) -> int:
    plane = planes.address + frame * planes.frame_stride + channel * planes.channel_stride
    return plane + row * planes.width * planes.item


@routine
def blend(
    address: int, stride: int, dtype: int, weights: Memory, taps: int, count: int, line: Memory
) -> None:
    """`blend_rows`, compiled once for all its callers."""
    blend_rows(address, stride, dtype, weights, taps, count, line)


@routine
def write(line: Memory, count: int, address: int, planes: Planes) -> None:
    """Store a run of values in the planes' type."""
    write_values(line, count, UNSCALED, address, planes.item, planes.dtype)
