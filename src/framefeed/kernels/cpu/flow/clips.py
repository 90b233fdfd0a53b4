"""Sharing a clip's pairs among threads. All arrays have the axes (frame or pair, channel, y, x)."""

from itertools import pairwise

import numpy as np

from framefeed import memory
from framefeed.kernels.cpu.flow.solver import lay_out, solve_frames
from framefeed.kernels.flow_model import Field, Method
from framefeed.threads import parallel_map, thread_count

_THREAD_PIXELS = 1 << 17  # Fewer take less time than starting a thread does.
_CALL_PIXELS = 1 << 22  # Ctrl-C waits for a kernel to return.
_NO_HINTS = Field(np.empty((0, 2, 1, 1), np.float32), 0, 0)


def empty(shape: tuple[int, ...], like: np.ndarray) -> np.ndarray:
    """Contiguous float32 memory on the device of `like`."""
    return memory.empty(shape, np.float32)


def adopt(field: np.ndarray, like: np.ndarray) -> np.ndarray:
    """A float32 field as `solve` takes hints, which is with any strides."""
    return field


def solve(
    frames: np.ndarray, method: Method, hints: Field | None, target: np.ndarray, threads: int | None
) -> None:
    """Fill `target` with a clip's flow. Hints are in pixels of the frames."""
    count, _, height, width = frames.shape
    pairs, pixels = count - 1, height * width
    levels, scratch_size = lay_out(method.schedule, height, width)
    vectors, hint_level, _ = hints or _NO_HINTS
    options = method.weights, method.backward, method.temporal_hints, method.grid_level, hint_level

    def solve_run(run: tuple[int, int]) -> None:
        first, last = run
        scratch = memory.empty((scratch_size,), np.float32)
        step = _CALL_PIXELS // pixels + 1
        for start in range(first, last + 1, step):
            stop = min(start + step, last + 1)
            solve_frames(frames, first, start, stop, levels, *options, vectors, scratch, target)

    runs = min(thread_count(threads), pairs, pairs * pixels // _THREAD_PIXELS)
    if runs <= 1 or method.temporal_hints:
        solve_run((0, pairs))
    else:
        parallel_map(solve_run, list(pairwise(pairs * n // runs for n in range(runs + 1))), runs)
