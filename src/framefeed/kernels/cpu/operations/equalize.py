"""Histograms of uint8 planes, and looking their levels up in tables."""

import numpy as np
from numba import types

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.operations.planes import PLANES, Planes, row_address
from framefeed.kernels.jit import kernel
from framefeed.plan.operations import Equalize

# Neighbours often share a level. Counted in one place, each would wait for the one before.
_TALLIES = 4


def equalize(operation: Equalize, source: np.ndarray, target: np.ndarray) -> None:
    planes = Planes.of(source)
    counts = np.empty((planes.frames, planes.channels, 256), np.int64)
    _count(planes, counts)
    _look_up(planes, Planes.of(target), operation.tables(counts).astype(np.uint8, order="C"))


@kernel(PLANES, types.int64[:, :, ::1])
def _count(source: Planes, counts: np.ndarray) -> None:
    pixels = source.height * source.width
    whole = pixels - pixels % _TALLIES
    for frame in range(source.frames):
        for channel in range(source.channels):
            levels = simd.pointer(row_address(source, frame, channel, 0), np.uint8)
            tallies = np.zeros((256, _TALLIES), np.int64)
            for start in range(0, whole, _TALLIES):
                for tally in range(_TALLIES):
                    tallies[levels[start + tally], tally] += 1
            for index in range(whole, pixels):
                tallies[levels[index], 0] += 1
            for level in range(256):
                counts[frame, channel, level] = 0
                for tally in range(_TALLIES):
                    counts[frame, channel, level] += tallies[level, tally]


@kernel(PLANES, PLANES, types.uint8[:, :, ::1])
def _look_up(source: Planes, target: Planes, tables: np.ndarray) -> None:
    for frame in range(source.frames):
        for channel in range(source.channels):
            levels = simd.pointer(row_address(source, frame, channel, 0), np.uint8)
            result = simd.pointer(row_address(target, frame, channel, 0), np.uint8)
            table = simd.advance(tables, (frame * source.channels + channel) * 256)
            for index in range(source.height * source.width):
                result[index] = table[levels[index]]
