"""Measuring each plane, and scaling it by what that shows."""

import numpy as np
from numba import types

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.operations.planes import PLANES, Planes, blend, row_address, write
from framefeed.kernels.cpu.simd import LANES
from framefeed.kernels.jit import kernel
from framefeed.plan.operations import Moments, Rescale

# The values converted at a time. Sums of so few lose little in float32, and nothing for uint8.
_RUN = 128 * LANES
_TABLE = types.float64[:, :, ::1]


def rescale(operation: Rescale, source: np.ndarray, target: np.ndarray) -> None:
    planes = Planes.of(source)
    table = np.empty((4, planes.frames, planes.channels))
    _measure(planes, table)
    moments = Moments(table[0], table[1], table[2], table[3], planes.height * planes.width)
    coefficients = np.empty_like(table[:3])
    coefficients[0], coefficients[1], coefficients[2] = operation.coefficients(moments)
    _scale(planes, Planes.of(target), coefficients)


@kernel(PLANES, _TABLE)
def _measure(source: Planes, moments: np.ndarray) -> None:
    scratch = np.ones(_RUN + LANES + 1, np.float32)
    line, one = simd.advance(scratch, 0), simd.advance(scratch, _RUN + LANES)
    pixels = source.height * source.width
    for frame in range(source.frames):
        for channel in range(source.channels):
            address = row_address(source, frame, channel, 0)
            blend(address, 0, source.dtype, one, 1, 1, line)
            # Measured from one of the values, a small variance is not lost beside a large mean.
            origin = line[0]
            least = most = simd.splat(origin, LANES)
            total = squares = 0.0
            for start in range(0, pixels, _RUN):
                count = min(_RUN, pixels - start)
                blend(address + start * source.item, 0, source.dtype, one, 1, count, line)
                simd.store(line, count, simd.splat(origin, LANES))
                run_total = run_squares = simd.splat(np.float32(0), LANES)
                for index in range(0, count, LANES):
                    values = simd.load(line, index, LANES)
                    least, most = simd.minimum(values, least), simd.maximum(values, most)
                    values -= origin
                    run_total += values
                    run_squares += values * values
                total += simd.total(run_total)
                squares += simd.total(run_squares)
            lowest = highest = origin
            for lane in range(LANES):
                lowest = min(lowest, simd.lane(least, lane))
                highest = max(highest, simd.lane(most, lane))
            moments[0, frame, channel] = origin + total / pixels
            moments[1, frame, channel] = max(squares / pixels - (total / pixels) ** 2, 0.0)
            moments[2, frame, channel], moments[3, frame, channel] = lowest, highest
    simd.keep_alive(scratch)


@kernel(PLANES, PLANES, _TABLE)
def _scale(source: Planes, target: Planes, coefficients: np.ndarray) -> None:
    scratch = np.ones(_RUN + 1, np.float32)
    line, one = simd.advance(scratch, 0), simd.advance(scratch, _RUN)
    pixels = source.height * source.width
    for frame in range(source.frames):
        for channel in range(source.channels):
            centre, scale = coefficients[0, frame, channel], coefficients[1, frame, channel]
            offset = coefficients[2, frame, channel]
            given = row_address(source, frame, channel, 0)
            result = row_address(target, frame, channel, 0)
            for start in range(0, pixels, _RUN):
                count = min(_RUN, pixels - start)
                blend(given + start * source.item, 0, source.dtype, one, 1, count, line)
                for index in range(0, count, LANES):
                    values = simd.load(line, index, LANES)
                    simd.store(line, index, (values - centre) * scale + offset)
                write(line, count, result + start * target.item, target)
    simd.keep_alive(scratch)
