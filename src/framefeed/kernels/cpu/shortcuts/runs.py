"""Kernels that go straight from the rows of one (T, C, H, W) array to those of another.

Rows hold one channel, or are packed: they hold three in turn. The last vector of a row overlaps
the one before it, so rows are at least `SHORTEST` pixels long.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.color import clamp
from framefeed.kernels.cpu.operations.planes import address_of
from framefeed.kernels.cpu.shuffles import join, mirror, split_three, weave_three
from framefeed.kernels.jit import inline, kernel

SHORTEST = _STEP = 16
_LONG_STEP = 64
_TRIPLES = 3 * _STEP

_mirror_triples = simd.shuffler([_TRIPLES - 3 - at + 2 * (at % 3) for at in range(_TRIPLES)])
_TILE = 8
_turn = simd.shuffler([at % _TILE * _TILE + at // _TILE for at in range(_TILE**2)])


def rearrange(source: np.ndarray, target: np.ndarray) -> None:
    """Pack or unpack the channels, or mirror the columns if both arrays store them alike."""
    _compiled(_rearrange, source.dtype, target.dtype)(source, target)


def transpose(source: np.ndarray, target: np.ndarray) -> None:
    """Swap the rows and columns of planes whose sides are both at least `SHORTEST`."""
    _compiled(_transpose, source.dtype, target.dtype)(source, target)


def scale(
    numbers: np.ndarray,
    low: float,
    high: float,
    rounding: float,
    source: np.ndarray,
    target: np.ndarray,
) -> None:
    """Scale, offset and clamp each channel. A uint8 result is cut off after adding `rounding`."""
    _compiled(_scale, source.dtype, target.dtype)(source, target, numbers, low, high, rounding)


@cache
def _compiled(function: Any, source: np.dtype, target: np.dtype) -> Callable[..., None]:
    arrays = [types.Array(numba.from_dtype(dtype), 4, "A") for dtype in (source, target)]
    numbers = [types.float32[::1], *[types.float32] * 3] if function is _scale else []
    return kernel(*arrays, *numbers)(function)


@inline
def _start(address: int, strides: tuple[int, ...], frame: int, channel: int, y: int) -> int:
    return address + frame * strides[0] + channel * strides[1] + y * strides[2]


def _rearrange(source: np.ndarray, target: np.ndarray) -> None:
    frames, channels, height, width = target.shape
    was_packed, packed = source.strides[3] > source.itemsize, target.strides[3] > target.itemsize
    given, wanted = address_of(source), address_of(target)
    item = source.dtype.type
    given_plane, wanted_plane = source.strides[1], target.strides[1]
    for frame in range(frames):
        for channel in range(1 if was_packed or packed else channels):
            for y in range(height):
                start = _start(given, source.strides, frame, channel, y)
                end = _start(wanted, target.strides, frame, channel, y)
                row, result = simd.pointer(start, item), simd.pointer(end, item)
                if was_packed and packed:
                    for step in range(0, width, _STEP):
                        x = min(step, width - _STEP)
                        pixels = simd.load(row, 3 * (width - _STEP - x), _TRIPLES)
                        simd.store(result, 3 * x, _mirror_triples(pixels, pixels))
                elif was_packed:
                    second = simd.pointer(end + wanted_plane, item)
                    third = simd.pointer(end + 2 * wanted_plane, item)
                    for step in range(0, width, _STEP):
                        x = min(step, width - _STEP)
                        red, green, blue = split_three(simd.load(row, 3 * x, _TRIPLES))
                        simd.store(result, x, red)
                        simd.store(second, x, green)
                        simd.store(third, x, blue)
                elif packed:
                    second = simd.pointer(start + given_plane, item)
                    third = simd.pointer(start + 2 * given_plane, item)
                    for step in range(0, width, _STEP):
                        x = min(step, width - _STEP)
                        front = join(simd.load(row, x, _STEP), simd.load(second, x, _STEP))
                        back = simd.load(third, x, _STEP)
                        simd.store(result, 3 * x, weave_three(front, join(back, back)))
                elif width >= _LONG_STEP:
                    for step in range(0, width, _LONG_STEP):
                        x = min(step, width - _LONG_STEP)
                        run = simd.load(row, width - _LONG_STEP - x, _LONG_STEP)
                        simd.store(result, x, mirror(run, run))
                else:
                    for step in range(0, width, _STEP):
                        x = min(step, width - _STEP)
                        values = simd.load(row, width - _STEP - x, _STEP)
                        simd.store(result, x, mirror(values, values))


def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    frames, channels, height, width = target.shape
    given, wanted = address_of(source), address_of(target)
    item, size = source.dtype.type, source.itemsize
    given_row, wanted_row = source.strides[2] // size, target.strides[2] // size
    for frame in range(frames):
        for channel in range(channels):
            plane = simd.pointer(_start(given, source.strides, frame, channel, 0), item)
            result = simd.pointer(_start(wanted, target.strides, frame, channel, 0), item)
            for top in range(0, height, _TILE):
                for left in range(0, width, _TILE):
                    y, x = min(top, height - _TILE), min(left, width - _TILE)
                    tile = simd.load_square(
                        simd.advance(plane, x * given_row + y), given_row, _TILE
                    )
                    corner = simd.advance(result, y * wanted_row + x)
                    simd.store_square(corner, wanted_row, _turn(tile, tile))


def _scale(
    source: np.ndarray,
    target: np.ndarray,
    numbers: np.ndarray,
    low: float,
    high: float,
    rounding: float,
) -> None:
    frames, channels, height, width = target.shape
    packed = target.strides[3] > target.itemsize
    given, wanted = address_of(source), address_of(target)
    # Each lane's numbers, for as many values as make both whole vectors and whole pixels.
    lanes = np.empty((2, _TRIPLES), np.float32)
    scales, offsets = simd.advance(lanes, 0), simd.advance(lanes, _TRIPLES)
    vectors = 3 if packed else 1
    for frame in range(frames):
        for channel in range(1 if packed else channels):
            for lane in range(_TRIPLES):
                own = lane % 3 if packed else channel
                scales[lane], offsets[lane] = numbers[2 * own], numbers[2 * own + 1]
            for y in range(height):
                row = simd.pointer(
                    _start(given, source.strides, frame, channel, y), source.dtype.type
                )
                end = _start(wanted, target.strides, frame, channel, y)
                for vector in range(vectors):
                    factor = simd.load(scales, vector * _STEP, _STEP)
                    offset = simd.load(offsets, vector * _STEP, _STEP)
                    for step in range(0, width, _STEP):
                        at = min(step, width - _STEP) * vectors + vector * _STEP
                        values = simd.cast(simd.load(row, at, _STEP), np.float32) * factor + offset
                        values = clamp(values, low, high)
                        if target.itemsize == 1:
                            values = simd.minimum(simd.maximum(values + rounding, 0), 255)
                            levels = simd.cast(simd.cast(values, np.int32), np.uint8)
                            simd.store(simd.pointer(end, np.uint8), at, levels)
                        else:
                            simd.store(simd.pointer(end, np.float32), at, values)
    simd.keep_alive(lanes)
