"""A view of decoded pixels, the way that each library makes it."""

import cv2
import numpy as np
import torch
from torchvision.transforms.v2 import functional as F

from benchmarks.work import MEAN, STD, View


def keep_to_one_thread() -> None:
    """Samples run side by side, so the libraries' own thread pools would only contend."""
    torch.set_num_threads(1)
    cv2.setNumThreads(0)


def torch_view(pixels: torch.Tensor, view: View) -> torch.Tensor:
    """On uint8, which torchvision resizes fastest, with channels last in memory."""
    if view.box is None:
        return F.center_crop(F.resize(pixels, list(view.scaled)), [view.size])
    pixels = F.resized_crop(pixels, *view.box, [view.size] * 2)
    return F.horizontal_flip(pixels) if view.flip else pixels


def torch_normalize(pixels: torch.Tensor) -> torch.Tensor:
    """Planes first and the scale folded in: twice as fast as ToDtype and Normalize as they come."""
    mean, std = ([255 * value for value in values] for values in (MEAN, STD))
    return F.normalize(pixels.contiguous().float(), mean, std, inplace=True)


def opencv_view(pixels: np.ndarray, view: View) -> np.ndarray:
    """Bilinear with no antialiasing, which is less work than the others do."""
    size = view.size
    if view.box is None:
        top, left = view.corner
        return cv2.resize(pixels, view.scaled[::-1])[top : top + size, left : left + size]
    top, left, height, width = (side * len(pixels) // view.height for side in view.box)
    pixels = cv2.resize(pixels[top : top + height, left : left + width], (size, size))
    return cv2.flip(pixels, 1) if view.flip else pixels


def ffmpeg_view(view: View) -> str:
    """Filters that scale before they convert to RGB."""
    size = view.size
    if view.box is None:
        (height, width), (top, left) = view.scaled, view.corner
        steps = (
            f"scale={width}:{height}:flags=bilinear,format=rgb24,crop={size}:{size}:{left}:{top}"
        )
    else:
        top, left, height, width = view.box
        steps = f"crop={width}:{height}:{left}:{top}:exact=1,scale={size}:{size}:flags=bilinear"
    return steps + ",hflip" * view.flip + ",format=rgb24"
