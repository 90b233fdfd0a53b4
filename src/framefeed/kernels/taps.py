"""Filter weights for an axis of a plan. Every back end takes them from here.

Antialiased filters are Pillow's: widened when shrinking, and renormalised at the window's edges.
The others are those of torch's `interpolate`, which repeat the edge pixel.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from framefeed.kernels.jit import inline, routine
from framefeed.plan.axis import RADIUS, Axis, Filter

_INT, _FLOAT = types.int64, types.float64
AXIS = types.NamedTuple((_INT, _INT, _INT, _FLOAT, _FLOAT, *[_INT] * 6), Axis)


class Grid(NamedTuple):
    """Where a plane's samples lie along one axis of its frame; see `Picture` and `Encoding`."""

    samples: int
    origin: int
    reduction: int
    subsampling: int
    siting: float


class Taps(NamedTuple):
    """Output `i` weighs `counts[i]` samples from `starts[i]` on, all within the plane."""

    starts: np.ndarray
    counts: np.ndarray
    weights: np.ndarray  # a row for each output, padded with zeros


@routine
def compute_taps(axis: Axis, grid: Grid) -> Taps:
    """Taps on a plane's own samples. For chroma, they include the bilinear upsampling."""
    # A mirrored window is read on the negated axis, so that one set of formulas serves both.
    edge = (-axis.start - axis.length if axis.mirrored else axis.start) / grid.reduction
    base = math.floor(edge)
    window = edge - base, edge - base + axis.length / grid.reduction
    scale = axis.box_length / axis.size / grid.reduction
    box_start = window[0] + axis.box_start / grid.reduction

    widened = axis.antialias or axis.filter < Filter.BILINEAR
    most = 2 * math.ceil(RADIUS[axis.filter] * (max(scale, 1.0) if widened else 1.0)) + 2
    starts, counts = np.empty(axis.count, np.int32), np.empty(axis.count, np.int32)
    weights = np.zeros((axis.count, most + 1), np.float32)
    shares = np.empty(most, np.float64)
    nearest = _nearest_pixels(axis)
    direction, pixel_zero = (-1, -1 - base) if axis.mirrored else (1, base)
    per_sample = 1 / grid.subsampling

    for output in range(axis.count):
        index = axis.first + output * axis.step
        centre = box_start + (index + 0.5) * scale
        if axis.filter < Filter.AREA:
            first, count = (nearest[index] if axis.filter else index), 1
            shares[0] = 1.0
        elif axis.filter == Filter.COVERAGE:
            first, count = _covered(centre - scale / 2, centre + scale / 2, window[1], shares)
        elif axis.antialias:
            first, count = _antialiased(axis.filter, centre, scale, window, shares)
        elif axis.filter == Filter.AREA:
            first, count = _pooled(index, axis.length, axis.size, shares)
        else:
            first, count = _interpolated(axis.filter, centre, axis.length, shares)

        # The pixels, in ascending order in the frame, and where they fall among the samples.
        lowest = pixel_zero + direction * (first + count - 1 if axis.mirrored else first)
        start = lowest - grid.origin
        if grid.subsampling == 1 and not grid.siting and 0 <= start <= grid.samples - count:
            for tap in range(count):
                weights[output, tap] = shares[count - 1 - tap if axis.mirrored else tap]
            starts[output], counts[output] = start, count
            continue
        position = (lowest - grid.siting) * per_sample - grid.origin
        start = last = _clip(math.floor(position), grid.samples)
        for tap in range(count):
            share = shares[count - 1 - tap if axis.mirrored else tap]
            below = math.floor(position)
            fraction = position - below
            last = _clip(below, grid.samples)
            weights[output, last - start] += share * (1 - fraction)
            if fraction:
                last = _clip(below + 1, grid.samples)
                weights[output, last - start] += share * fraction
            position += per_sample
        starts[output], counts[output] = start, last - start + 1
    return Taps(starts, counts, weights)


@inline
def _clip(index: int, count: int) -> int:
    return min(max(index, 0), count - 1)


@inline
def _nearest_pixels(axis: Axis) -> np.ndarray:
    """Each library rounds in its own way, and one pixel to the side is a large error."""
    nearest = axis.filter in (Filter.NEAREST.value, Filter.NEAREST_EXACT.value)
    pixels = np.empty(axis.size if nearest else 0, np.int32)
    scale = axis.box_length / axis.size
    running = axis.box_start + scale * 0.5
    half = np.float32(0.5 if axis.filter == Filter.NEAREST_EXACT else 0.0)
    for index in range(len(pixels)):
        in_float32 = axis.box_start + (np.float32(index) + half) * np.float32(scale)
        pixels[index] = _clip(int(running if axis.antialias else in_float32), axis.length)
        running += scale
    return pixels


@inline
def _antialiased(
    filter: int, centre: float, scale: float, window: tuple[float, float], shares: np.ndarray
) -> tuple[int, int]:
    stretch = max(scale, 1.0)
    radius, per_pixel = RADIUS[filter] * stretch, 1 / stretch
    end = math.ceil(window[1])
    first = _clip(int(centre - radius + 0.5), end)
    count = max(min(int(centre + radius + 0.5), end) - first, 1)
    for tap in range(count):
        pixel = first + tap
        # In a frame decoded at a reduced size, the window can end inside a pixel.
        inside = min(pixel + 1.0, window[1]) - max(float(pixel), window[0])
        shares[tap] = inside * _weight(filter, (pixel - centre + 0.5) * per_pixel, -0.5)
    _normalize(shares, count)
    return first, count


@inline
def _interpolated(filter: int, centre: float, length: int, shares: np.ndarray) -> tuple[int, int]:
    radius = int(RADIUS[filter])
    lowest = math.floor(centre - 0.5) - radius + 1
    first = _clip(lowest, length)
    count = _clip(lowest + 2 * radius - 1, length) - first + 1
    for tap in range(count):
        shares[tap] = 0.0
    for pixel in range(lowest, lowest + 2 * radius):
        shares[_clip(pixel, length) - first] += _weight(filter, pixel - centre + 0.5, -0.75)
    _normalize(shares, count)
    return first, count


@inline
def _covered(low: float, high: float, end: float, shares: np.ndarray) -> tuple[int, int]:
    first = _clip(math.floor(low), math.ceil(end))
    count = max(math.ceil(min(high, end)) - first, 1)
    for tap in range(count):
        shares[tap] = min(first + tap + 1.0, high) - max(float(first + tap), low)
    _normalize(shares, count)
    return first, count


@inline
def _pooled(index: int, length: int, size: int, shares: np.ndarray) -> tuple[int, int]:
    """The mean of every pixel that the output touches."""
    first = index * length // size
    count = -(-(index + 1) * length // size) - first
    for tap in range(count):
        shares[tap] = 1 / count
    return first, count


@inline
def _normalize(shares: np.ndarray, count: int) -> None:
    total = 0.0
    for tap in range(count):
        total += shares[tap]
    factor = 1 / total if total else 0.0
    for tap in range(count):
        shares[tap] = shares[tap] * factor if total else 1 / count


@inline
def _weight(filter: int, offset: float, cubic_slope: float) -> float:
    if filter == Filter.AREA:
        return 1.0 if -0.5 < offset <= 0.5 else 0.0
    x, radius = abs(offset), RADIUS[filter]
    if x >= radius:
        return 0.0
    if filter == Filter.BILINEAR:
        return 1 - x
    if filter == Filter.BICUBIC:
        if x < 1:
            return ((cubic_slope + 2) * x - (cubic_slope + 3)) * x * x + 1
        return (((x - 5) * x + 8) * x - 4) * cubic_slope
    if x == 0:
        return 1.0
    angle = x * math.pi
    if filter == Filter.HAMMING:
        return math.sin(angle) / angle * (0.54 + 0.46 * math.cos(angle))
    return math.sin(angle) * math.sin(angle / radius) * radius / (angle * angle)
