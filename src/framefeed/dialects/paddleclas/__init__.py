"""PaddleClas's DALI operators, and the `transform_ops` of its configuration files."""

from framefeed.dialects.paddleclas.base import Compose
from framefeed.dialects.paddleclas.color import ColorJitter, DecodeImage
from framefeed.dialects.paddleclas.config import batch_transform_from_config, from_config
from framefeed.dialects.paddleclas.geometry import (
    CropImage,
    Pad,
    RandCropImageV2,
    RandFlipImage,
    RandomCropImage,
    RandomRot90,
    ToCHWImage,
)
from framefeed.dialects.paddleclas.normalize import CropMirrorNormalize, NormalizeImage
from framefeed.dialects.paddleclas.policies import AutoAugment, RandAugment, TimmAutoAugment
from framefeed.dialects.paddleclas.resampling import (
    DecodeRandomResizedCrop,
    RandCropImage,
    RandomRotation,
    ResizeImage,
)

__all__ = [
    "AutoAugment",
    "ColorJitter",
    "Compose",
    "CropImage",
    "CropMirrorNormalize",
    "DecodeImage",
    "DecodeRandomResizedCrop",
    "NormalizeImage",
    "Pad",
    "RandAugment",
    "RandCropImage",
    "RandCropImageV2",
    "RandFlipImage",
    "RandomCropImage",
    "RandomRot90",
    "RandomRotation",
    "ResizeImage",
    "TimmAutoAugment",
    "ToCHWImage",
    "batch_transform_from_config",
    "from_config",
]
