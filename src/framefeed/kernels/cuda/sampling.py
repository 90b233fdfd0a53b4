"""The taps of a job, laid out for a warp to read."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import types

from framefeed.kernels.jit import kernel
from framefeed.kernels.taps import AXIS, Grid, compute_taps
from framefeed.picture import Picture, Plane
from framefeed.plan.axis import Axis

_FULL_SIZE = (1, 1), (0.0, 0.0)  # as a subsampling and a siting


class AxisTaps(NamedTuple):
    """`words` holds every output's start, then every count, every first weight, and so on."""

    words: np.ndarray
    most: int  # the largest count
    low: int  # the samples that any output reads
    high: int


class Sampler(NamedTuple):
    """How the planes of one size are read."""

    rows: AxisTaps
    columns: AxisTaps


def samplers_of(picture: Picture, rows: Axis, columns: Axis) -> tuple[Sampler, Sampler]:
    """For a picture's first plane, and for the others."""
    planes, encoding = picture.planes, picture.encoding
    first = _sampler(picture, planes[0], rows, columns, *_FULL_SIZE)
    chroma = encoding.subsampling, encoding.siting
    if len(planes) == 1 or chroma == _FULL_SIZE:
        return first, first
    return first, _sampler(picture, planes[1], rows, columns, *chroma)


def _sampler(
    picture: Picture,
    plane: Plane,
    rows: Axis,
    columns: Axis,
    subsampling: tuple[int, int],
    siting: tuple[float, float],
) -> Sampler:
    (top, left), (down, across), reduction = picture.origin, subsampling, picture.reduction
    return Sampler(
        _taps(rows, plane.height, top // down, reduction, down, siting[0]),
        _taps(columns, plane.width, left // across, reduction, across, siting[1]),
    )


@lru_cache(256)  # so that the frames of a clip share them
def _taps(axis: Axis, *grid: Any) -> AxisTaps:
    return AxisTaps(*_pack(axis, Grid(*grid)))


@kernel(AXIS, types.NamedTuple((*[types.int64] * 4, types.float64), Grid))
def _pack(axis: Axis, grid: Grid) -> tuple[np.ndarray, int, int, int]:
    starts, counts, weights = compute_taps(axis, grid)
    outputs, most, low, high = axis.count, 0, grid.samples, 0
    for output in range(outputs):
        most = max(most, counts[output])
        low, high = min(low, starts[output]), max(high, starts[output] + counts[output])
    words = np.empty((2 + most) * outputs, np.int32)
    as_floats = words.view(np.float32)
    for output in range(outputs):
        words[output], words[outputs + output] = starts[output], counts[output]
        for tap in range(most):
            as_floats[(2 + tap) * outputs + output] = weights[output, tap]
    return words, most, low, high
