"""The peers' ways to transform pixels in memory, each on the layout that it works in."""

from collections.abc import Callable
from functools import cache
from typing import Any

import albumentations as A
import cv2
import numpy as np
import torch
from torchvision.transforms import v2

from benchmarks.peers.steps import opencv_view, torch_normalize, torch_view
from benchmarks.work import MEAN, SIZE, STD, View

Pixels = Any  # an HWC or THWC array, or a CHW or CTHW tensor


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """A dense CHW or CTHW copy."""
    return torch.from_numpy(array).movedim(-1, 0).contiguous()


def as_frames(pixels: Pixels, peer: str) -> np.ndarray:
    """Any contender's result as (T, C, H, W)."""
    if isinstance(pixels, np.ndarray):
        pixels = np.moveaxis(pixels, -1, -3)
    elif peer != "torchvision":
        pixels = pixels.movedim(0, -3)
    pixels = np.asarray(pixels.float() if isinstance(pixels, torch.Tensor) else pixels)
    return pixels.reshape(-1, *pixels.shape[-3:])


def for_torchvision(pixels: Pixels) -> torch.Tensor:
    """CHW or TCHW. An array stays channels-last in memory, which torch resizes fastest."""
    if isinstance(pixels, np.ndarray):
        return torch.from_numpy(pixels).movedim(-1, -3)
    return pixels.movedim(0, -3).contiguous()


def given(peer: str, items: list[Pixels]) -> list[Pixels]:
    return [for_torchvision(item) for item in items] if peer == "torchvision" else items


def viewers(pixels: Pixels) -> dict[str, Callable[[Pixels, View], Pixels]]:
    """The peers that take such pixels, as functions that make a view and normalise it."""
    peers = {"torchvision": lambda pixels, view: torch_normalize(torch_view(pixels, view))}
    if isinstance(pixels, np.ndarray):
        peers["OpenCV"] = _with_opencv
    return peers


def _with_opencv(pixels: np.ndarray, view: View) -> np.ndarray:
    """What Albumentations does, without its bookkeeping: no antialiasing, and a look-up table."""
    frames = pixels.reshape(-1, *pixels.shape[-3:])
    result = np.empty((len(frames), view.size, view.size, 3), np.float32)
    for frame, target in zip(frames, result, strict=True):
        cv2.LUT(opencv_view(frame, view), _normalised_levels(), target)
    return result if pixels.ndim == 4 else result[0]


@cache
def _normalised_levels() -> np.ndarray:
    return ((np.arange(256)[:, None, None] / 255 - MEAN) / STD).astype(np.float32)


def in_torchvision(steps: list[Any], after: list[Any]) -> Callable[[Pixels], Pixels]:
    return v2.Compose([*steps, torch_normalize, *after])


def in_albumentations(name: str) -> Callable[[np.ndarray], np.ndarray]:
    """Its counterpart of a recipe. It has no RandAugment."""
    steps = {
        "CIFAR": [A.Pad(4), A.RandomCrop(32, 32), A.HorizontalFlip()],
        "SimCLR": [
            A.RandomResizedCrop((SIZE, SIZE)),
            A.HorizontalFlip(),
            A.ColorJitter(0.4, 0.4, 0.4, 0.1, p=0.8),
            A.ToGray(p=0.2),
            A.GaussianBlur((23, 23), (0.1, 2.0), p=0.5),
        ],
    }[name]
    recipe = A.Compose([*steps, A.Normalize(MEAN, STD)], seed=0)
    return lambda image: recipe(image=image)["image"]
