"""The steps of optical flow in their order, in one kernel: small frames take less time than calls.

Frames are taken in turn, and only the pyramids of the latest two are kept.
"""

from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba import boolean, float32, int64, types, uint8

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.flow.patches import blend, search
from framefeed.kernels.cpu.flow.planes import (
    Planes,
    clear,
    padded_shape,
    planes_at,
    planes_from,
)
from framefeed.kernels.cpu.flow.pyramid import Weights, halve, luma
from framefeed.kernels.cpu.flow.resample import enlarge, sample
from framefeed.kernels.cpu.flow.variational import WORKSPACE, refine
from framefeed.kernels.cpu.simd import Memory
from framefeed.kernels.flow_model import PATCH_LEVELS, SPACING, Effort, level_size
from framefeed.kernels.jit import inline, kernel, routine

# Each level has a plane for the even frames and one for the odd. A level that is solved also has
# the three that `blend` fills, of which the first two are its flow.
_FLOW, _SOLVED_PLANES = 2, 5
_MOST_ROUNDS = 2
_GUESS_PLANES = 6  # for the coarser level or no motion, the caller's hints and the last pair

_LEVEL = np.dtype(
    [
        *((name, np.int64) for name in ("number", "height", "width", "stride", "area", "offset")),
        *((name, np.int64) for name in ("solved", "rounds", "steps", "passes", "sweeps")),
        ("reaches", np.int64, _MOST_ROUNDS),
        ("smoothness", np.float32),
    ],
    align=True,
)
Level = Any  # annotates one such record


@lru_cache
def lay_out(
    schedule: tuple[tuple[int, Effort], ...], height: int, width: int
) -> tuple[np.ndarray, int]:
    """A record for each level of the pyramid, finest first, and the size of their scratch.

    Scratch starts with a workspace, which the levels use in turn.
    """
    efforts = dict(schedule)
    numbers = range(min(1, *efforts), max(efforts) + 1)
    levels = np.zeros(len(numbers), _LEVEL).view(np.recarray)
    # Patches are so much fewer than pixels that their vectors fit in the workspace.
    size = len(WORKSPACE) * int(np.prod(padded_shape(*level_size(height, width, min(efforts)))))
    for level, number in zip(levels, numbers, strict=True):
        level.number, level.offset, level.solved = number, size, number in efforts
        level.height, level.width = level_size(height, width, number)
        rows, level.stride = padded_shape(level.height, level.width)
        level.area = rows * level.stride
        size += int(level.area) * (_SOLVED_PLANES if level.solved else _FLOW)
        if level.solved:
            reaches, level.steps, level.passes, level.sweeps, level.smoothness = efforts[number]
            level.rounds, level.reaches[: len(reaches)] = len(reaches), reaches
    return levels, size


@kernel(
    uint8[:, :, :, :],
    int64,
    int64,
    int64,
    numba.from_dtype(_LEVEL)[::1],
    types.UniTuple(float32, 3),
    boolean,
    boolean,
    int64,
    int64,
    float32[:, :, :, :],
    float32[::1],
    float32[:, :, :, :],
)
def solve_frames(
    frames: np.ndarray,
    first: int,
    start: int,
    stop: int,
    levels: np.ndarray,
    weights: Weights,
    backward: bool,
    temporal_hints: bool,
    grid_level: int,
    hint_level: int,
    hints: np.ndarray,
    scratch: np.ndarray,
    target: np.ndarray,
) -> None:
    """Take the frames from `start` to `stop`, and solve the pair that each but `first` ends.

    `scratch` holds what the calls for the frames from `first` to `start` left in it.
    """
    memory = simd.advance(scratch, 0)
    last = 0
    while not levels[last].solved:
        last += 1
    solved = _planes_of(levels[last], memory, _FLOW)

    for frame in range(start, stop):
        images = _planes_of(levels[0], memory, frame & 1)
        luma(frames, frame, weights, levels[0].number, images)
        for index in range(1, len(levels)):
            finer, images = images, _planes_of(levels[index], memory, frame & 1)
            halve(finer, images)
        if frame == first:
            continue

        pair = frame - 1
        for index in range(len(levels) - 1, last - 1, -1):
            level, coarsest = levels[index], index == len(levels) - 1
            # Each field's vector at each patch. The first wins a tie.
            guesses, count, grid = _patch_planes(level, memory), 0, level.number + PATCH_LEVELS
            if not coarsest:
                coarser = _planes_of(levels[index + 1], memory, _FLOW)
                sample(coarser, 1, SPACING / 2, 2.0, guesses)
                count += 1
            if len(hints):
                step, gain = 2.0 ** (grid - hint_level), 0.5**level.number
                cell_stride, room = hints.strides[3] >> 2, planes_from(guesses, 2 * count)
                sample(_hint_planes(hints, pair), cell_stride, step, gain, room)
                count += 1
            if temporal_hints and pair > first:
                gain = 0.5 ** (index - last)
                sample(solved, 1, SPACING / gain, gain, planes_from(guesses, 2 * count))
                count += 1
            if coarsest:
                clear(guesses.corner, 2 * count * guesses.area, 2 * (count + 1) * guesses.area)
                count += 1
            _solve_level(level, (pair + backward) & 1, guesses, count, memory)
        number = levels[last].number
        enlarge(solved, number - grid_level, 2.0**number, target, pair)


@routine
def _solve_level(level: Level, slot: int, guesses: Planes, count: int, memory: Memory) -> None:
    """The level's flow, from its image in plane `slot` to the other."""
    first, second = _planes_of(level, memory, slot), _planes_of(level, memory, 1 - slot)
    found = planes_from(guesses, _GUESS_PLANES)
    for number in range(level.rounds):
        search(first, second, guesses, count, level.reaches[number], level.steps, found)
        guesses, found, count = found, guesses, 1
    flow = _planes_of(level, memory, _FLOW)
    blend(first, second, guesses, flow)
    work = planes_at(memory, level.height, level.width, level.stride, level.area)
    refine(first, second, flow, level.passes, level.sweeps, level.smoothness, work)


@inline
def _planes_of(level: Level, memory: Memory, number: int) -> Planes:
    """The level's planes, from this one on."""
    start = simd.advance(memory, level.offset + number * level.area)
    return planes_at(start, level.height, level.width, level.stride, level.area)


@inline
def _patch_planes(level: Level, memory: Memory) -> Planes:
    rows, cols = -(-level.height // SPACING), -(-level.width // SPACING)
    return Planes(memory, rows, cols, cols, rows * cols)


@inline
def _hint_planes(hints: np.ndarray, pair: int) -> Planes:
    pair_stride, channel_stride, row_stride, _ = hints.strides
    corner = simd.advance(hints, pair * pair_stride >> 2)
    return Planes(corner, hints.shape[2], hints.shape[3], row_stride >> 2, channel_stride >> 2)
