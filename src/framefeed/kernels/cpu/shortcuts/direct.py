"""Stages too simple to need the fused kernel: crops, flips, borders and one scale for each channel.

Such work runs at the speed of memory, so a trip through float32 scratch would be most of its cost.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from framefeed.kernels.cpu.operations.planes import in_bands
from framefeed.kernels.cpu.shortcuts import bilinear, runs
from framefeed.plan.axis import Axis
from framefeed.plan.color import Affine, Clamp, ColorStep, Floor, simplify
from framefeed.plan.nodes import Padding, Stage
from framefeed.plan.operations import ROUND_DOWN

_TYPES = np.dtype(np.uint8), np.dtype(np.float32)
_REVERSAL = (Affine.of(np.eye(3)[::-1]),)  # between RGB and BGR

# Up to so many values, moving and then recolouring beats setting up the fused kernel.
_FEW_VALUES = 1 << 16
_BYTES_WORTH_SPLITTING = 1 << 23

Work = Callable[[np.ndarray, np.ndarray], object]


def write(stage: Stage, source: np.ndarray, target: np.ndarray, origin: tuple[int, int]) -> bool:
    """`Backend.write_directly`. It writes nothing unless it returns True."""
    _, _, rows, columns, color, border, transpose, channels, _ = stage
    if not (isinstance(rows, Axis) and isinstance(columns, Axis)):
        return False
    if rows.filter or columns.filter:
        plain = not (color or border or transpose)
        return plain and bilinear.write(rows, columns, source, target, origin)
    top, left = rows.start - origin[0], columns.start - origin[1]
    window = source[:, :, top : top + rows.count, left : left + columns.count]
    window = window[:, :, ::-1] if rows.mirrored else window
    if color == _REVERSAL and source.strides[3] == source.itemsize:
        window, color, stage = window[:, ::-1], (), stage._replace(color=())
    if not (color or border or transpose or columns.mirrored) and _stored_alike(source, target):
        _run(_copy, window, target)
        return True
    if columns.count < runs.SHORTEST or channels != source.shape[1] or source.dtype not in _TYPES:
        return False
    packed, was_packed = _is_packed(target), _is_packed(source)
    if packed is None or was_packed is None or (columns.mirrored and packed != was_packed):
        return False
    if not transpose:
        return _write_rows(stage, window, target, columns.mirrored or packed != was_packed)
    if color or border or packed or was_packed or source.dtype != target.dtype:
        return False
    if rows.count < runs.SHORTEST or not source.flags.aligned:
        return False
    runs.transpose(window, target[:, :, ::-1] if columns.mirrored else target)
    return True


def _write_rows(stage: Stage, window: np.ndarray, target: np.ndarray, reorders: bool) -> bool:
    """Move the pixels into place, and then recolour them. Either step may be needless."""
    border, recolor = stage.padding, None
    moves = bool(border) or reorders
    if border and window.itemsize == 1 and any(level % 1 for level in border.fill):
        return False
    if stage.color or window.dtype != target.dtype:
        if (moves and target.size > _FEW_VALUES) or (border and border.skipped_steps):
            return False
        recolor = _recoloring(stage.color, stage.channels, window.dtype, target.dtype)
        if recolor is None:
            return False
    if moves or not recolor:
        moved = np.empty_like(target, window.dtype) if recolor else target
        inside = _fill_border(moved, border) if border else moved
        _run(runs.rearrange if reorders else _copy, window, inside)
        window = moved
    if recolor:
        _run(recolor, window, target)
    return True


def _run(work: Work, source: np.ndarray, target: np.ndarray) -> None:
    if target.nbytes < _BYTES_WORTH_SPLITTING:
        work(source, target)
    else:
        in_bands(lambda top, end: work(source[:, :, top:end], target[:, :, top:end]), target)


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    target[...] = source


def _stored_alike(source: np.ndarray, target: np.ndarray) -> bool:
    return source.dtype == target.dtype and source.strides[3] == target.strides[3]


def _is_packed(pixels: np.ndarray) -> bool | None:
    """True for rows of RGB triples, False for rows of one channel, and None for anything else."""
    _, channel, _, column = pixels.strides
    item = pixels.itemsize
    if column == item:
        return False
    return True if (channel, column, pixels.shape[1]) == (item, 3 * item, 3) else None


def _fill_border(pixels: np.ndarray, border: Padding) -> np.ndarray:
    """Paint a border, and return the view of what lies inside it."""
    top, bottom, left, right, fill, _ = border
    _, _, height, width = pixels.shape
    rows, columns = slice(top, height - bottom), slice(left, width - right)
    color = fill[0] if len(set(fill)) == 1 else np.reshape(fill, (-1, 1, 1))
    if pixels.size <= _FEW_VALUES:
        pixels[...] = color
    else:
        pixels[:, :, :top] = pixels[:, :, rows.stop :] = color
        pixels[:, :, rows, :left] = pixels[:, :, rows, columns.stop :] = color
    return pixels[:, :, rows, columns]


@lru_cache(256)
def _recoloring(
    color: tuple[ColorStep, ...], channels: int, given: np.dtype, wanted: np.dtype
) -> Work | None:
    """A function for these steps, if they keep each channel to itself in one of the usual ways."""
    steps = simplify(color)
    numbers: tuple[float, ...] | None = (1.0, 0.0) * channels
    if steps and isinstance(steps[0], Affine):
        numbers, steps = _scales_and_offsets(steps[0], channels), steps[1:]
    if numbers is None or wanted not in _TYPES:
        return None
    scale = partial(runs.scale, np.array(numbers, np.float32))
    in_bytes = given == wanted == np.uint8
    match steps:
        case () if in_bytes and numbers == (-1, 255) * channels:
            return np.invert
        case (Clamp(0, 255), Floor(2 | 4 | 8 | 16 | 32 | 64 | 128 | 256 as unit)) if (
            in_bytes and numbers == (1, -ROUND_DOWN) * channels
        ):
            mask = np.uint8(256 - unit)
            return lambda source, target: np.bitwise_and(source, mask, target)
        case (Floor(1), Clamp(0, 255)) if wanted == np.uint8:
            return partial(scale, 0.0, 255.0, 0.0)
        case (Clamp(low, high),):
            return partial(scale, low, high, 0.5)
        case ():
            return partial(scale, -math.inf, math.inf, 0.5)
    return None


def _scales_and_offsets(step: Affine, channels: int) -> tuple[float, ...] | None:
    """A pair of numbers for each channel, unless the step mixes them."""
    if len(step.rows) != channels:
        return None
    numbers = tuple(row[at] for own, row in enumerate(step.rows) for at in (own, -1))
    return numbers if step == Affine.scaling(numbers[::2], numbers[1::2]) else None
