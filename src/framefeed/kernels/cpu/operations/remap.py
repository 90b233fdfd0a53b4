"""Copying chosen rows and columns. Most columns lie in one run, which is copied in vectors."""

import numpy as np
from numba import types

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.operations.planes import PLANES, Planes, row_address
from framefeed.kernels.cpu.simd import LANES, Memory
from framefeed.kernels.jit import inline, kernel
from framefeed.plan.operations import Remap

_VECTOR_BYTES = 4 * LANES


def remap(operation: Remap, source: np.ndarray, target: np.ndarray) -> None:
    _remap(Planes.of(source), Planes.of(target), operation.rows, operation.columns)


@kernel(PLANES, PLANES, types.int64[::1], types.int64[::1])
def _remap(source: Planes, target: Planes, rows: np.ndarray, columns: np.ndarray) -> None:
    item, picks = source.item, simd.advance(columns, 0)
    start, end = _longest_run(picks, target.width)
    if (end - start) * item < _VECTOR_BYTES:
        start = end = 0
    run_bytes = (end - start) * item
    for frame in range(source.frames):
        for channel in range(source.channels):
            for y in range(target.height):
                given = row_address(source, frame, channel, rows[y])
                result = row_address(target, frame, channel, y)
                run = simd.pointer(given + picks[start] * item, np.uint8)
                copy = simd.pointer(result + start * item, np.uint8)
                for step in range(0, run_bytes, _VECTOR_BYTES):
                    index = min(step, run_bytes - _VECTOR_BYTES)
                    simd.store(copy, index, simd.load(run, index, _VECTOR_BYTES))
                _pick(given, result, item, picks, 0, start)
                _pick(given, result, item, picks, end, target.width)


@inline
def _longest_run(columns: Memory, count: int) -> tuple[int, int]:
    """The longest half-open range of outputs that read neighbouring columns, left to right."""
    start = best_start = best_end = 0
    for x in range(count):
        if x and columns[x] != columns[x - 1] + 1:
            start = x
        if x + 1 - start > best_end - best_start:
            best_start, best_end = start, x + 1
    return best_start, best_end


@inline
def _pick(given: int, result: int, item: int, columns: Memory, start: int, end: int) -> None:
    for x in range(start, end):
        if item == 1:
            simd.pointer(result, np.uint8)[x] = simd.pointer(given, np.uint8)[columns[x]]
        else:
            simd.pointer(result, np.uint32)[x] = simd.pointer(given, np.uint32)[columns[x]]
