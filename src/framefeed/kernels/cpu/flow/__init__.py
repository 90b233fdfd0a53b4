"""The steps of optical flow on NumPy arrays. `framefeed.flow.solver` puts them in order."""

from contextlib import nullcontext

import numpy as np

from framefeed import memory
from framefeed.kernels.cpu.flow.patches import blend, search
from framefeed.kernels.cpu.flow.planes import empty_planes
from framefeed.kernels.cpu.flow.pyramid import halve, luma
from framefeed.kernels.cpu.flow.resample import enlarge, sample
from framefeed.kernels.cpu.flow.variational import refine
from framefeed.threads import thread_count

__all__ = [
    "adopt",
    "batch_size",
    "blend",
    "empty",
    "empty_images",
    "enlarge",
    "halve",
    "luma",
    "refine",
    "sample",
    "search",
    "working_on",
]

# Small frames go through each step together, which saves calls, while the cache holds them.
_BATCH_PIXELS = 1 << 18
_THREAD_PIXELS = 1 << 17  # Fewer take less time than starting a thread does.


def working_on(frames: np.ndarray) -> nullcontext[None]:
    """The context in which to call the steps."""
    return nullcontext()


def batch_size(count: int, pixels: int) -> int:
    """How many of `count` frames or pairs, of `pixels` each, to give each step at once."""
    share = max(-(-count // thread_count()), _THREAD_PIXELS // pixels)
    return max(min(_BATCH_PIXELS // pixels, share), 1)


def empty(shape: tuple[int, ...], like: np.ndarray) -> np.ndarray:
    """Contiguous float32 memory on the device of `like`."""
    return memory.empty(shape, np.float32)


def empty_images(count: int, height: int, width: int, like: np.ndarray) -> np.ndarray:
    """Memory for one level of a pyramid."""
    return empty_planes(count, 1, height, width)


def adopt(field: np.ndarray, like: np.ndarray) -> np.ndarray:
    """A float32 field as `sample` reads it, which is with any strides."""
    return field
