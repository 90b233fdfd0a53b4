"""Transforms made of others, among which torchvision's usual ones are recognised and fused."""

from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from typing import Any

import torch

from framefeed import arguments
from framefeed import transforms as T
from framefeed.dialects.pytorchvideo.transforms.base import CHANNELS_FIRST, ClipTransform, Module
from framefeed.draws import Draws
from framefeed.transforms.base import AnyTransform, Transform, holds_plans


class _Container(Module):
    structural = True
    native: Transform

    @property
    def takes_sample(self) -> bool:
        return self.native.takes_sample

    @property
    def takes_batch(self) -> bool:
        return self.native.takes_batch

    def extend(self, plan: Any, draws: Draws) -> Any:
        return self.native.extend(plan, draws)


class Compose(_Container):
    """Transforms, or any callables, in turn. It stands in for torchvision's, and fuses them."""

    def __init__(self, transforms: Iterable[AnyTransform]) -> None:
        super().__init__()
        self.transforms = T.Compose(transforms).transforms
        self.native = T.Compose(map(adopt, self.transforms))


class OpSampler(_Container):
    """Draw `num_sample_op` transforms, or from one to that many, and apply them in that order."""

    def __init__(
        self,
        transforms_list: Sequence[AnyTransform],
        transforms_prob: Sequence[float] | None = None,
        num_sample_op: int = 1,
        randomly_sample_depth: bool = False,
        replacement: bool = False,
    ) -> None:
        super().__init__()
        for weight in () if transforms_prob is None else arguments.as_tuple(transforms_prob):
            arguments.positive_number(weight, "each of transforms_prob")
        self.transforms_list, self.transforms_prob = transforms_list, transforms_prob
        self.num_sample_op = arguments.whole_number(num_sample_op, "num_sample_op")
        self.randomly_sample_depth, self.replacement = randomly_sample_depth, replacement
        self.native = T.OpSampler(
            map(adopt, transforms_list),
            transforms_prob,
            num_sample_op,
            random_count=randomly_sample_depth,
            replacement=replacement,
        )


class OnSample(_Container):
    """A step on a dict, which a direct call changes in place."""

    @property
    def takes_sample(self) -> bool:
        return True

    def __call__(self, x: Any, *, seed: int | None = None, layout: str | None = None) -> Any:  # type: ignore[override]
        result = super().__call__(x, seed=seed, layout=layout)
        if not isinstance(x, MutableMapping):
            return result
        for key in x.keys() - result.keys():
            del x[key]
        x.update(result)
        return x


class ApplyTransformToKey(OnSample):
    """Apply a transform to one entry of a dict."""

    def __init__(self, key: str, transform: AnyTransform) -> None:
        super().__init__()
        self.key, self.transform = key, transform
        self.native = T.ApplyTransformToKey(key, adopt(transform))


class RemoveKey(OnSample):
    """Delete an entry of a dict, if it is there."""

    def __init__(self, key: str) -> None:
        super().__init__()
        self.key = key
        self.native = T.RemoveKey(key)


class _Adopted(ClipTransform):
    """One of torchvision's transforms, which is left whatever is not a clip."""

    def __init__(self, original: AnyTransform, native: Transform) -> None:
        super().__init__()
        self.original, self.native = original, native
        if isinstance(native, T.Normalize):
            self.layouts = (CHANNELS_FIRST,)

    def plan(self, value: Any, draws: Draws) -> Any:
        if holds_plans(value) or self.is_clip(value):
            return super().plan(value, draws)
        return self.original(value)


def _random_crop(crop: Any) -> Transform:
    return T.RandomCrop(crop.size, crop.padding, crop.pad_if_needed, crop.fill, crop.padding_mode)


# By module and name, so that torchvision is never imported, and subclasses are left alone.
_CLASSIC, _VIDEO = "torchvision.transforms.transforms", "torchvision.transforms._transforms_video"
_EQUIVALENTS: Mapping[tuple[str, str], Callable[[Any], Transform]] = {
    (_CLASSIC, "CenterCrop"): lambda crop: T.CenterCrop(crop.size),
    (_CLASSIC, "RandomCrop"): _random_crop,
    (_CLASSIC, "RandomHorizontalFlip"): lambda flip: T.RandomHorizontalFlip(flip.p),
    (_CLASSIC, "RandomVerticalFlip"): lambda flip: T.RandomVerticalFlip(flip.p),
    (_VIDEO, "CenterCropVideo"): lambda crop: T.CenterCrop(tuple(map(int, crop.crop_size))),
    (_VIDEO, "NormalizeVideo"): lambda scaling: T.Normalize(scaling.mean, scaling.std),
    (_VIDEO, "RandomCropVideo"): lambda crop: T.RandomCrop(crop.size),
    (_VIDEO, "RandomHorizontalFlipVideo"): lambda flip: T.RandomHorizontalFlip(flip.p),
}


def adopt(transform: Any) -> AnyTransform:
    """An equivalent that fuses, for the transforms of torchvision that recipes mix with these."""
    kind = type(transform).__module__, type(transform).__name__
    if kind == (_CLASSIC, "Compose"):
        return Compose(transform.transforms)
    if type(transform) is torch.nn.Sequential:
        return Compose(transform)
    if kind in _EQUIVALENTS:
        return _Adopted(transform, _EQUIVALENTS[kind](transform))
    return transform
