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

SPARE_TAPS = 2  # in a row of weights, beyond the pixels that any output spans
_BILINEAR = Filter.BILINEAR.value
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


class _Spans(NamedTuple):
    """The pixels of an axis's window that each output weighs. They may pass its ends."""

    centres: np.ndarray
    firsts: np.ndarray
    counts: np.ndarray
    longest: int


class Weighing(NamedTuple):
    """What the taps on each of a picture's planes have in common."""

    axis: Axis
    pixel_zero: int  # of the spans, in the frame
    spans: _Spans
    shares: np.ndarray  # a row for each tap, and a column for each output


@routine
def compute_taps(axis: Axis, grid: Grid) -> Taps:
    return place(weigh(axis, grid.reduction), grid)


@routine
def weigh(axis: Axis, reduction: int) -> Weighing:
    """Here and in `place`, inner loops run over outputs, so that they can be made vectors."""
    # A mirrored window is read on the negated axis, so that one set of formulas serves both.
    edge = (-axis.start - axis.length if axis.mirrored else axis.start) / reduction
    base = math.floor(edge)
    window = edge - base, edge - base + axis.length / reduction
    scale = axis.box_length / axis.size / reduction
    spans = _spans(axis, window[0] + axis.box_start / reduction, scale, math.ceil(window[1]))
    shares = _shares(axis, spans, scale, window)
    return Weighing(axis, -1 - base if axis.mirrored else base, spans, shares)


@inline
def _spans(axis: Axis, box_start: float, scale: float, end: int) -> _Spans:
    centres = np.empty(axis.count, np.float64)
    firsts, counts = np.empty(axis.count, np.int32), np.empty(axis.count, np.int32)
    nearest = _nearest_pixels(axis)
    radius = RADIUS[axis.filter] * (max(scale, 1.0) if axis.antialias else 1.0)
    longest = 1
    for output in range(axis.count):
        index = axis.first + output * axis.step
        centres[output] = centre = box_start + (index + 0.5) * scale
        if axis.filter < Filter.AREA:
            first, count = (nearest[index] if axis.filter else index), 1
        elif axis.filter == Filter.COVERAGE:
            first = _clip(math.floor(centre - scale / 2), end)
            count = max(min(math.ceil(centre + scale / 2), end) - first, 1)
        elif axis.antialias:
            first = _clip(int(centre - radius + 0.5), end)
            count = max(min(int(centre + radius + 0.5), end) - first, 1)
        elif axis.filter == Filter.AREA:  # every pixel that the output touches
            first = index * axis.length // axis.size
            count = -(-(index + 1) * axis.length // axis.size) - first
        else:
            first, count = math.floor(centre - 0.5) - int(radius) + 1, 2 * int(radius)
        firsts[output], counts[output] = first, count
        longest = max(longest, count)
    return _Spans(centres, firsts, counts, longest)


@inline
def _shares(axis: Axis, spans: _Spans, scale: float, window: tuple[float, float]) -> np.ndarray:
    """The weight of each pixel of each span, with a column for each output."""
    centres, firsts, counts, longest = spans
    shares, totals = np.empty((longest, axis.count)), np.zeros(axis.count)
    for tap in range(longest):
        row = shares[tap]
        if axis.filter < Filter.AREA:
            row[:] = 1.0
        elif axis.filter == Filter.BILINEAR and axis.antialias:  # With constants, it has no branch.
            for output in range(axis.count):
                pixel, centre = firsts[output] + float(tap), centres[output]
                row[output] = _share(_BILINEAR, True, pixel, centre, scale, window)
        else:
            for output in range(axis.count):
                pixel, centre = firsts[output] + float(tap), centres[output]
                row[output] = _share(axis.filter, axis.antialias, pixel, centre, scale, window)
        for output in range(axis.count):
            # Should a filter miss every pixel of its span, this trace makes them count alike.
            row[output] = (row[output] + 1e-100) * (np.int32(tap) < counts[output])
            totals[output] += row[output]
    for output in range(axis.count):
        totals[output] = 1 / totals[output]
    for tap in range(longest):
        for output in range(axis.count):
            shares[tap, output] *= totals[output]
    return shares


@inline
def _share(
    filter: int,
    antialias: bool,
    pixel: float,
    centre: float,
    scale: float,
    window: tuple[float, float],
) -> float:
    if filter == Filter.COVERAGE:
        return min(pixel + 1, centre + scale / 2) - max(pixel, centre - scale / 2)
    if filter == Filter.AREA and not antialias:
        return 1.0
    if not antialias:
        return _weight(filter, pixel - centre + 0.5, -0.75)
    # In a frame decoded at a reduced size, the window can end inside a pixel.
    inside = min(pixel + 1, window[1]) - max(pixel, window[0])
    return inside * _weight(filter, (pixel - centre + 0.5) * (1 / max(scale, 1.0)), -0.5)


@routine
def place(weighing: Weighing, grid: Grid) -> Taps:
    """Taps on a plane's own samples. For chroma, they include the bilinear upsampling."""
    axis, pixel_zero, (_, firsts, lengths, longest), shares = weighing
    starts, counts = np.empty(axis.count, np.int32), np.empty(axis.count, np.int32)
    weights = np.zeros((axis.count, longest + SPARE_TAPS), np.float32)
    # Pixel `i` lies at `zero + step * i`. Past its ends, a window or a plane repeats them.
    zero = (pixel_zero - grid.siting) / grid.subsampling - grid.origin
    step = (-1 if axis.mirrored else 1) / grid.subsampling
    ends = zero, zero + step * (axis.length - 1)
    low = min(max(min(ends), 0.0), grid.samples - 1.0)
    high = min(max(max(ends), 0.0), grid.samples - 1.0)
    for output in range(axis.count):
        first = zero + step * firsts[output]
        last = first + step * (lengths[output] - 1.0)
        starts[output] = np.int32(min(max(min(first, last), low), high))
        end = np.int32(np.ceil(min(max(max(first, last), low), high)))
        counts[output] = end - starts[output] + 1

    between_samples = grid.subsampling > 1 or grid.siting != 0
    places = np.empty(axis.count, np.uint32)
    earlier, later = np.empty(axis.count, np.float32), np.empty(axis.count, np.float32)
    for tap in range(longest):
        for output in range(axis.count):
            pixel = firsts[output] + min(float(tap), lengths[output] - 1.0)
            position = min(max(zero + step * pixel, low), high)
            fraction = position - np.floor(position)
            places[output] = np.int32(position) - starts[output]
            earlier[output] = shares[tap, output] * (1 - fraction)
            later[output] = shares[tap, output] * fraction
        for output in range(axis.count):
            weights[output, places[output]] += earlier[output]
            if between_samples:
                weights[output, np.uint32(places[output] + 1)] += later[output]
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
