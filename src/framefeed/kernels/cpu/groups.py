"""Planes with their taps.

Routines take pointers rather than arrays, whose reference counts would cost as much as the
arithmetic.
"""

from typing import NamedTuple

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.orders import plane_at
from framefeed.kernels.cpu.simd import Memory
from framefeed.kernels.jit import inline, routine
from framefeed.kernels.taps import SPARE_TAPS, Taps
from framefeed.picture import Plane


class TapPointers(NamedTuple):
    starts: Memory
    counts: Memory
    weights: Memory
    weights_stride: int
    outputs: int
    longest: int  # the most pixels that any output spans


class Group(NamedTuple):
    """Planes of one size and type, which are resampled together. There may be none."""

    table: Memory
    first: int
    count: int  # type: ignore[assignment]
    channels: int  # of them all
    rows: TapPointers
    columns: TapPointers


@inline
def group_of(table: Memory, first: int, count: int, rows: Taps, columns: Taps) -> Group:
    """Some planes of an order's table. The caller keeps the taps alive."""
    channels = count * plane_at(table, first).channels
    return Group(table, first, count, channels, _pointers(rows), _pointers(columns))


@inline
def plane_of(group: Group, number: int) -> Plane:
    return plane_at(group.table, group.first + number)


@routine
def reach(taps: TapPointers, first: int, count: int) -> tuple[int, int, int]:
    """The half-open range of samples that some outputs read, and the most that any one does."""
    low, high, most = taps.starts[first], 0, 0
    for output in range(first, first + count):
        low = min(low, taps.starts[output])
        high = max(high, taps.starts[output] + taps.counts[output])
        most = max(most, taps.counts[output])
    return int(low), high, most


@inline
def _pointers(taps: Taps) -> TapPointers:
    starts, counts = simd.advance(taps.starts, 0), simd.advance(taps.counts, 0)
    weights = simd.advance(taps.weights, 0)
    outputs, stride = taps.weights.shape
    return TapPointers(starts, counts, weights, stride, outputs, stride - SPARE_TAPS)
