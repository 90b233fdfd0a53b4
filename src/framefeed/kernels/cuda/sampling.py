"""The taps of a job, laid out for a warp to read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import types

from framefeed.kernels.jit import kernel
from framefeed.kernels.taps import AXIS, Grid, compute_taps
from framefeed.picture import Picture, Plane
from framefeed.plan.axis import Axis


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

    def sampler(plane: Plane, subsampling: tuple[int, int], siting: tuple[float, float]) -> Sampler:
        top, left = picture.origin[0] // subsampling[0], picture.origin[1] // subsampling[1]
        return Sampler(
            _taps(rows, Grid(plane.height, top, picture.reduction, subsampling[0], siting[0])),
            _taps(columns, Grid(plane.width, left, picture.reduction, subsampling[1], siting[1])),
        )

    first = sampler(picture.planes[0], (1, 1), (0.0, 0.0))
    if len(picture.planes) == 1:
        return first, first
    return first, sampler(picture.planes[1], picture.encoding.subsampling, picture.encoding.siting)


@lru_cache(256)  # so that the frames of a clip share them
def _taps(axis: Axis, grid: Grid) -> AxisTaps:
    return AxisTaps(*_pack(axis, grid))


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
