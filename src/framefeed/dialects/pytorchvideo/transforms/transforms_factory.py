"""The standard recipes for training and evaluation."""

from collections.abc import Callable, Sequence

from framefeed import arguments
from framefeed import transforms as T
from framefeed.dialects.names import translate
from framefeed.dialects.pytorchvideo.transforms.augmentations import Options
from framefeed.dialects.pytorchvideo.transforms.augmix import AugMix
from framefeed.dialects.pytorchvideo.transforms.rand_augment import RandAugment
from framefeed.dialects.pytorchvideo.transforms.structure import (
    ApplyTransformToKey,
    Compose,
    RemoveKey,
)
from framefeed.dialects.pytorchvideo.transforms.transforms import (
    ConvertUint8ToFloat,
    Normalize,
    Permute,
    RandomResizedCrop,
    RandomShortSideScale,
    ShortSideScale,
    UniformTemporalSubsample,
)

_POLICIES: dict[str, Callable[..., T.Transform] | None] = {
    "default": None,
    "randaug": RandAugment,
    "augmix": AugMix,
}
_BOXES = {"scale": (0.08, 1.0), "aspect_ratio": (3 / 4, 4 / 3)}


def create_video_transform(
    mode: str,
    video_key: str | None = None,
    remove_key: Sequence[str] | None = None,
    num_samples: int | None = 8,
    convert_to_float: bool = True,
    video_mean: Sequence[float] = (0.45, 0.45, 0.45),
    video_std: Sequence[float] = (0.225, 0.225, 0.225),
    min_size: int = 256,
    max_size: int = 320,
    crop_size: int | tuple[int, int] = 224,
    horizontal_flip_prob: float = 0.5,
    aug_type: str = "default",
    aug_paras: Options | None = None,
    random_resized_crop_paras: Options | None = None,
) -> Compose:
    """Subsample, normalise, scale and crop a CTHW clip: at random for "train", or else centred.

    Args:
        video_key: If given, the transform takes a dict, and drops the keys `remove_key` from it.
        convert_to_float: Whether clips come as uint8, to be scaled to 0..1.
        min_size: The short side, which in training is drawn from here to `max_size`.
        aug_type: "randaug" or "augmix" adds that policy to training, with `aug_paras`.
        random_resized_crop_paras: Arguments of a `RandomResizedCrop` to train with instead.
    """
    size = arguments.size_pair(crop_size, "crop_size")
    policy = translate(aug_type, "aug_type", _POLICIES)
    training = mode == "train"
    boxes = random_resized_crop_paras if training else None
    if boxes is None and max(size) > arguments.whole_number(min_size, "min_size"):
        raise ValueError(f"crop_size={crop_size} does not fit in min_size={min_size}")
    if remove_key is not None and video_key is None:
        raise ValueError("remove_key is for dicts, so it needs a video_key")
    if aug_paras is not None and policy is None:
        raise ValueError('aug_paras needs an aug_type of "randaug" or "augmix"')

    steps: list[T.Transform] = []
    if num_samples is not None:
        steps.append(UniformTemporalSubsample(num_samples))
    if training and policy:
        steps += [Permute((1, 0, 2, 3)), policy(**aug_paras or {}), Permute((1, 0, 2, 3))]
    if convert_to_float:
        steps.append(ConvertUint8ToFloat())
    steps.append(Normalize(video_mean, video_std))
    if not training:
        steps += [ShortSideScale(min_size), T.CenterCrop(size)]
    elif boxes is None:
        steps += [RandomShortSideScale(min_size, max_size), T.RandomCrop(size)]
    else:
        target = {"target_height": size[0], "target_width": size[1]}
        steps.append(RandomResizedCrop(**{**_BOXES, **boxes, **target}))
    if training:
        steps.append(T.RandomHorizontalFlip(horizontal_flip_prob))
    if video_key is None:
        return Compose(steps)
    unwanted = () if remove_key is None else arguments.as_tuple(remove_key)
    return Compose([ApplyTransformToKey(video_key, Compose(steps)), *map(RemoveKey, unwanted)])
