"""pytorchvideo's transforms, for CTHW tensors. All frames of a clip share one random draw."""

from framefeed.dialects.pytorchvideo.transforms import functional
from framefeed.dialects.pytorchvideo.transforms.augmix import AugMix
from framefeed.dialects.pytorchvideo.transforms.mix import CutMix, MixUp, MixVideo
from framefeed.dialects.pytorchvideo.transforms.rand_augment import RandAugment
from framefeed.dialects.pytorchvideo.transforms.structure import (
    ApplyTransformToKey,
    Compose,
    OpSampler,
    RemoveKey,
)
from framefeed.dialects.pytorchvideo.transforms.transforms import (
    ConvertFloatToUint8,
    ConvertUint8ToFloat,
    Div255,
    MoveChannelFront,
    MoveChannelRear,
    Normalize,
    Permute,
    RandomResizedCrop,
    RandomShortSideScale,
    ShortSideScale,
    UniformCropVideo,
    UniformTemporalSubsample,
    UniformTemporalSubsampleRepeated,
)
from framefeed.dialects.pytorchvideo.transforms.transforms_factory import create_video_transform

__all__ = [
    "ApplyTransformToKey",
    "AugMix",
    "Compose",
    "ConvertFloatToUint8",
    "ConvertUint8ToFloat",
    "CutMix",
    "Div255",
    "MixUp",
    "MixVideo",
    "MoveChannelFront",
    "MoveChannelRear",
    "Normalize",
    "OpSampler",
    "Permute",
    "RandAugment",
    "RandomResizedCrop",
    "RandomShortSideScale",
    "RemoveKey",
    "ShortSideScale",
    "UniformCropVideo",
    "UniformTemporalSubsample",
    "UniformTemporalSubsampleRepeated",
    "create_video_transform",
    "functional",
]
