"""Sending up the part of a host picture that a job reads, and no more."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch

from framefeed.kernels.cuda.card import Card
from framefeed.kernels.cuda.sampling import Sampler
from framefeed.picture import Plane


class Region(NamedTuple):
    top: int
    left: int
    height: int
    width: int


class Staged(NamedTuple):
    """Planes on the card. They keep their own coordinates, but hold only a region."""

    planes: tuple[Plane, ...]
    memory: torch.Tensor


def regions_of(planes: Sequence[Plane], samplers: tuple[Sampler, Sampler]) -> list[Region]:
    first, other = (
        Region(rows.low, columns.low, rows.high - rows.low, columns.high - columns.low)
        for rows, columns in samplers
    )
    return [first, *[other] * (len(planes) - 1)]


def stage(
    card: Card, planes: Sequence[Plane], regions: Sequence[Region], frames: Sequence[int]
) -> Staged:
    """Copy a region of each plane into pinned memory, and start its upload.

    Frame `i` of the result is `frames[i]` of the planes.
    """
    parts = [_bytes_of(*pair, max(frames) + 1) for pair in zip(planes, regions, strict=True)]
    frame_bytes = sum(part[0].size for part in parts)
    block = card.pinned(len(frames) * frame_bytes)
    room, at = block.numpy(), 0
    for frame in frames:
        for part in parts:
            rows = part[frame]
            room[at : at + rows.size].reshape(rows.shape)[...] = rows
            at += rows.size
    memory = card.upload(block)

    staged, start = [], memory.data_ptr()
    for plane, region, part in zip(planes, regions, parts, strict=True):
        row_stride = part.shape[2] if plane.row_stride else 0
        corner = start - region.top * row_stride - region.left * _pixel_bytes(plane)
        staged.append(Plane(corner, *plane[1:4], row_stride, plane.dtype, frame_bytes))
        start += part[0].size
    return Staged(tuple(staged), memory)


def _bytes_of(plane: Plane, region: Region, frames: int) -> np.ndarray:
    """A view of a region as (frame, row, byte). Rows that are all one row, a border's, stay so."""
    pixel = _pixel_bytes(plane)
    interface = {
        "version": 3,
        "typestr": "|u1",
        "data": (plane.address + region.top * plane.row_stride + region.left * pixel, True),
        "shape": (frames, region.height if plane.row_stride else 1, region.width * pixel),
        "strides": (plane.frame_stride, plane.row_stride, 1),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _pixel_bytes(plane: Plane) -> int:
    return plane.channels * plane.dtype.storage.itemsize
