"""Transforms for images and clips, in files or in memory."""

from framefeed.transforms.base import Lambda, Transform
from framefeed.transforms.crop import CenterCrop, RandomCrop
from framefeed.transforms.flip import RandomHorizontalFlip
from framefeed.transforms.flow import OpticalFlow
from framefeed.transforms.resize import RandomResizedCrop, Resize
from framefeed.transforms.structure import Compose
from framefeed.transforms.values import Normalize, ToDtype

__all__ = [
    "CenterCrop",
    "Compose",
    "Lambda",
    "Normalize",
    "OpticalFlow",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "Resize",
    "ToDtype",
    "Transform",
]
