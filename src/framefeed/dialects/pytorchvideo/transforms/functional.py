"""The transforms as functions of a CTHW tensor.

Boxes are arrays or tensors with a row of (left, top, right, bottom) for each, and come back as new
ones of the same kind.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from framefeed import arguments, arrays
from framefeed import transforms as T
from framefeed.arrays import Array
from framefeed.dialects.pytorchvideo.transforms import transforms
from framefeed.draws import Draws, resolve_seed
from framefeed.execute import evaluate
from framefeed.plan.plan import Plan


def uniform_temporal_subsample(x: Tensor, num_samples: int, temporal_dim: int = -3) -> Tensor:
    return transforms.UniformTemporalSubsample(num_samples, temporal_dim)(x)


def uniform_temporal_subsample_repeated(
    frames: Tensor, frame_ratios: Sequence[int], temporal_dim: int = -3
) -> list[Tensor]:
    return transforms.UniformTemporalSubsampleRepeated(frame_ratios, temporal_dim)(frames)


def short_side_scale(
    x: Tensor, size: int, interpolation: str = "bilinear", backend: str = "pytorch"
) -> Tensor:
    return transforms.ShortSideScale(size, interpolation, backend)(x)


def uniform_crop(images: Tensor, size: int, spatial_idx: int) -> Tensor:
    return transforms.UniformCrop(size, spatial_idx)(images)


def random_resized_crop(frames: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes the arguments of `RandomResizedCrop` after the clip."""
    return transforms.RandomResizedCrop(*args, **kwargs)(frames)


def div_255(x: Tensor) -> Tensor:
    return transforms.Div255()(x)


def convert_to_one_hot(targets: Tensor, num_class: int, label_smooth: float = 0.0) -> Tensor:
    """A row for each class number: int64, or floats if `label_smooth` is spread over it."""
    arguments.probability(label_smooth, "label_smooth")
    if not 0 <= targets.min() <= targets.max() < num_class:
        raise ValueError(f"targets must be class numbers from 0 to {num_class - 1}: {targets}")
    rows = torch.nn.functional.one_hot(targets.long().flatten(), num_class)
    return rows * (1 - label_smooth) + label_smooth / num_class if label_smooth else rows


def short_side_scale_with_boxes(
    images: Tensor,
    boxes: Array,
    size: int,
    interpolation: str = "bilinear",
    backend: str = "pytorch",
) -> tuple[Tensor, Array]:
    scaled = short_side_scale(images, size, interpolation, backend)
    return scaled, boxes * (max(scaled.shape[2:]) / max(images.shape[2:]))


def random_short_side_scale_with_boxes(
    images: Tensor,
    boxes: Array,
    min_size: int,
    max_size: int,
    interpolation: str = "bilinear",
    backend: str = "pytorch",
) -> tuple[Tensor, Array]:
    size = _draws().integer(min_size, arguments.whole_number(max_size, "max_size", min_size))
    return short_side_scale_with_boxes(images, boxes, size, interpolation, backend)


def random_crop_with_boxes(images: Tensor, size: int, boxes: Array) -> tuple[Tensor, Array]:
    return _with_boxes(T.RandomCrop(size).extend(Plan.of_array(images, "cthw"), _draws()), boxes)


def uniform_crop_with_boxes(
    images: Tensor, size: int, spatial_idx: int, boxes: Array
) -> tuple[Tensor, Array]:
    return _with_boxes(T.ThreeCrop(size).view(Plan.of_array(images, "cthw"), spatial_idx), boxes)


def horizontal_flip_with_boxes(prob: float, images: Tensor, boxes: Array) -> tuple[Tensor, Array]:
    flipped = _copy(boxes)
    if not _draws().chance(arguments.probability(prob, "prob")):
        return images, flipped
    flipped[:, [0, 2]] = images.shape[3] - 1 - boxes[:, [2, 0]]
    return evaluate(Plan.of_array(images, "cthw").flip()), flipped


def clip_boxes_to_image(boxes: Array, height: int, width: int) -> Array:
    clipped = _copy(boxes)
    clipped[:, [0, 2]] = boxes[:, [0, 2]].clip(0, width - 1)
    clipped[:, [1, 3]] = boxes[:, [1, 3]].clip(0, height - 1)
    return clipped


def crop_boxes(boxes: Array, x_offset: int, y_offset: int) -> Array:
    moved = _copy(boxes)
    moved[:, [0, 2]] -= x_offset
    moved[:, [1, 3]] -= y_offset
    return moved


def _with_boxes(crop: Plan, boxes: Array) -> tuple[Tensor, Array]:
    rows, columns = crop.stage.axes()
    moved = crop_boxes(boxes, columns.start, rows.start)
    return evaluate(crop), clip_boxes_to_image(moved, *crop.size)


def _copy(boxes: Array) -> Array:
    return boxes.clone() if arrays.library_of(boxes) == "torch" else boxes.copy()


def _draws() -> Draws:
    return Draws(resolve_seed(None, "torch"))
