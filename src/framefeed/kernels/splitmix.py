"""SplitMix64, which takes five times as long in Python's long integers."""

import numpy as np
from numba import types

from framefeed.kernels.jit import moment

_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)


@moment(types.uint64, types.uint64, types.int64)
def splitmix(seed: np.uint64, factor: np.uint64, position: int) -> np.uint64:
    """The number at this position, from 0, of the stream whose seed is `seed * factor`."""
    bits = seed * factor + np.uint64(position) * _GOLDEN_STEP + _GOLDEN_STEP
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
