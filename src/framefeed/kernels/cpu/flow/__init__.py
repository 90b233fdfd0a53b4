"""The steps of optical flow on NumPy arrays. `framefeed.flow.solver` puts them in order."""

import numpy as np

from framefeed import memory
from framefeed.kernels.cpu.flow.patches import blend, search
from framefeed.kernels.cpu.flow.planes import empty_planes
from framefeed.kernels.cpu.flow.pyramid import halve, luma
from framefeed.kernels.cpu.flow.resample import enlarge, sample
from framefeed.kernels.cpu.flow.variational import refine

__all__ = [
    "BATCH_PIXELS",
    "blend",
    "empty",
    "empty_images",
    "enlarge",
    "halve",
    "luma",
    "refine",
    "sample",
    "search",
]

# Pairs go through each step together up to this many pixels, which the cache still holds.
BATCH_PIXELS = 1 << 16


def empty(shape: tuple[int, ...], like: np.ndarray) -> np.ndarray:
    """Contiguous float32 memory on the device of `like`."""
    return memory.empty(shape, np.float32)


def empty_images(count: int, height: int, width: int, like: np.ndarray) -> np.ndarray:
    """Memory for one level of a pyramid."""
    return empty_planes(count, 1, height, width)
