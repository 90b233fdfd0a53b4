"""Transforms for images and clips, in files or in memory."""

from framefeed.transforms.affine import RandomAffine, RandomRotation
from framefeed.transforms.axes import Permute, SlowFast, UniformTemporalSubsample
from framefeed.transforms.base import Lambda, Transform
from framefeed.transforms.color import (
    ColorJitter,
    ColorTwist,
    Grayscale,
    RandomAutocontrast,
    RandomEqualize,
    RandomGrayscale,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
    ToBGR,
)
from framefeed.transforms.crop import (
    CenterCrop,
    Crop,
    FiveCrop,
    Pad,
    RandomCrop,
    TenCrop,
    ThreeCrop,
)
from framefeed.transforms.detail import GaussianBlur, RandomAdjustSharpness, RandomErasing
from framefeed.transforms.flip import (
    RandomHorizontalFlip,
    RandomRotate90,
    RandomVerticalFlip,
    Rotate90,
)
from framefeed.transforms.flow import OpticalFlow
from framefeed.transforms.mix import CutMix, MixUp
from framefeed.transforms.policies import AugMix, RandAugment, TrivialAugmentWide
from framefeed.transforms.resize import RandomResize, RandomResizedCrop, Resize
from framefeed.transforms.structure import (
    ApplyTransformToKey,
    Branch,
    Compose,
    Identity,
    OpSampler,
    RandomApply,
    RandomChoice,
    RandomOrder,
    RemoveKey,
)
from framefeed.transforms.values import Div255, Normalize, PadChannels, Standardize, ToDtype

__all__ = [
    "ApplyTransformToKey",
    "AugMix",
    "Branch",
    "CenterCrop",
    "ColorJitter",
    "ColorTwist",
    "Compose",
    "Crop",
    "CutMix",
    "Div255",
    "FiveCrop",
    "GaussianBlur",
    "Grayscale",
    "Identity",
    "Lambda",
    "MixUp",
    "Normalize",
    "OpSampler",
    "OpticalFlow",
    "Pad",
    "PadChannels",
    "Permute",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomApply",
    "RandomAutocontrast",
    "RandomChoice",
    "RandomCrop",
    "RandomEqualize",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomOrder",
    "RandomPosterize",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotate90",
    "RandomRotation",
    "RandomSolarize",
    "RandomVerticalFlip",
    "RemoveKey",
    "Resize",
    "Rotate90",
    "SlowFast",
    "Standardize",
    "TenCrop",
    "ThreeCrop",
    "ToBGR",
    "ToDtype",
    "Transform",
    "TrivialAugmentWide",
    "UniformTemporalSubsample",
]
