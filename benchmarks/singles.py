"""Each transform by itself, beside torchvision's way to the same pixels."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torchvision.transforms import v2

import framefeed.transforms as T
from benchmarks.peers.memory import Pixels, for_torchvision
from benchmarks.work import MEAN, STD


class Single(NamedTuple):
    name: str
    ours: T.Transform
    theirs: Callable[[torch.Tensor], Any]
    pixels: Pixels
    random: bool = False  # if so, the two draw differently, and their pixels cannot be compared

    def run_theirs(self, pixels: torch.Tensor) -> Any:
        """torchvision's crops are views. They are copied, since framefeed's results are new."""
        result = self.theirs(pixels)
        if isinstance(result, tuple | list):
            return [_own(view, pixels) for view in result]
        return _own(result, pixels)


def _own(result: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
    shared = result.untyped_storage().data_ptr() == given.untyped_storage().data_ptr()
    return result.clone() if shared else result


def singles(pixels: Pixels) -> Iterator[Single]:
    short = min(for_torchvision(pixels).shape[-2:])
    crop = short * 7 // 8
    size = min(crop, 224)
    floats = T.Div255()(pixels)

    def both(name: str, *arguments: Any, note: str = "", **options: Any) -> Single:
        ours, theirs = (getattr(module, name)(*arguments, **options) for module in (T, v2))
        return Single(f"{name} {note}".strip(), ours, theirs, pixels)

    yield both("Resize", size)
    yield both("Resize", size, "bicubic", note="bicubic")
    yield both("Resize", size, "nearest", antialias=False, note="nearest")
    yield both("Resize", size, note="of floats")._replace(pixels=floats)
    yield both("RandomResize", size, size + 1)
    yield both("RandomResizedCrop", size, (0.5, 0.5))._replace(random=True)
    yield both("CenterCrop", crop)
    yield both("RandomCrop", crop)._replace(random=True)
    yield both("FiveCrop", size)
    yield both("TenCrop", size)
    yield both("Pad", 4)
    yield both("Pad", 4, padding_mode="reflect", note="reflect")
    yield both("RandomHorizontalFlip", 1)
    yield both("RandomVerticalFlip", 1)
    turn = v2.RandomRotation((90, 90), expand=True)  # It only swaps the strides.
    yield Single("Rotate90", T.Rotate90(), lambda x: turn(x).contiguous(), pixels)
    yield both("RandomRotation", (20, 20))
    yield both("RandomAffine", (20, 20), None, (0.9, 0.9), (5, 5), "bilinear")
    for name in ("brightness", "contrast", "saturation"):
        yield both("ColorJitter", **{name: (1.3, 1.3)}, note=name)
    yield both("ColorJitter", hue=(0.1, 0.1), note="hue")
    yield both("Grayscale")
    yield both("RandomGrayscale", 1)
    yield Single("ToBGR", T.ToBGR(), lambda x: v2.functional.permute_channels(x, [2, 1, 0]), pixels)
    yield both("RandomInvert", 1)
    yield both("RandomPosterize", 4, 1)
    yield both("RandomSolarize", 128, 1)
    yield both("RandomAutocontrast", 1)
    yield both("RandomEqualize", 1)
    yield both("RandomAdjustSharpness", 2, 1)
    yield both("GaussianBlur", 7, 1.5)
    yield both("RandomErasing", 1, (0.1, 0.1))._replace(pixels=floats, random=True)
    for name in ("RandAugment", "TrivialAugmentWide", "AugMix"):
        yield both(name)._replace(random=True)
    yield both("ToDtype", torch.float32, True)
    yield both("ToDtype", torch.uint8, True, note="uint8")._replace(pixels=floats)
    yield both("Normalize", MEAN, STD)._replace(pixels=floats)
    if pixels.ndim == 4:
        yield both("UniformTemporalSubsample", 4)


def batch_of(image: Pixels, count: int = 32) -> tuple[Pixels, Any]:
    """Normalised copies of an image, and their labels."""
    pixels = T.Normalize(MEAN, STD)(image)
    xp = np if isinstance(image, np.ndarray) else torch
    return xp.stack([pixels] * count), xp.arange(count)
