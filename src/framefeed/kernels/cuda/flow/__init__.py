"""The steps of optical flow on CUDA tensors. `framefeed.flow.solver` puts them in order."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from framefeed.arrays import Array
from framefeed.ceilings import limits
from framefeed.kernels.cuda.flow.patches import blend, search
from framefeed.kernels.cuda.flow.pyramid import halve, luma
from framefeed.kernels.cuda.flow.resample import enlarge, sample
from framefeed.kernels.cuda.flow.variational import refine
from framefeed.threads import allow_threads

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

_BATCH_PIXELS = 1 << 25  # Enough to fill any card, in a few hundred megabytes.
_MOST_ITEMS = (1 << 16) - 1  # CUDA's limit on the second axis of a launch


@contextmanager
def working_on(frames: torch.Tensor) -> Iterator[None]:
    """Launch on the frames' card, and from this thread alone: another has another stream."""
    with torch.cuda.device(frames.device), allow_threads(1):
        yield


def batch_size(count: int, pixels: int) -> int:
    """How many of `count` frames or pairs, of `pixels` each, to give each step at once."""
    return max(min(_BATCH_PIXELS // pixels, count, _MOST_ITEMS), 1)


def empty(shape: tuple[int, ...], like: torch.Tensor) -> torch.Tensor:
    """Contiguous float32 memory on the device of `like`."""
    limits.check_output(shape, math.prod(shape) * torch.float32.itemsize)
    return like.new_empty(shape, dtype=torch.float32)


def empty_images(count: int, height: int, width: int, like: torch.Tensor) -> torch.Tensor:
    """Memory for one level of a pyramid."""
    return empty((count, 1, height, width), like)


def adopt(field: Array, like: torch.Tensor) -> torch.Tensor:
    """A float32 array or a tensor of floats, as `sample` reads it on the device of `like`."""
    tensor = field.detach() if torch.is_tensor(field) else torch.from_numpy(field.copy())
    return tensor.to(like.device).float().contiguous()
