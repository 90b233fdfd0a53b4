"""Transforms that resample."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from framefeed import arguments
from framefeed.draws import Draws
from framefeed.plan.axis import Filter
from framefeed.plan.plan import Box, Plan
from framefeed.transforms.base import Transform

SizeRule = Callable[[int, int], int | Sequence[int]]


class Resize(Transform):
    """Resize to (height, width), or scale the short side to one number.

    `max_size` caps the long side that keeping the shape leads to; with `size=None`, the long side
    becomes `max_size`. `mode` says how to meet `size`, one number standing for a square: "stretch"
    to it exactly, or keep the shape and be "not_smaller" or "not_larger" than it. `size` may also
    be a function from the picture's height and width to a size.

    `interpolation` is "nearest", "nearest-exact", "bilinear", "bicubic", "lanczos", "lanczos4",
    "hamming", "area" or "coverage". With `antialias` the pixels are Pillow's, and without it
    torch's.
    """

    def __init__(
        self,
        size: int | Sequence[int] | SizeRule | None,
        interpolation: Any = "bilinear",
        max_size: int | None = None,
        antialias: bool = True,
        *,
        mode: Literal["stretch", "not_smaller", "not_larger"] | None = None,
    ) -> None:
        self.size = size if size is None or callable(size) else _number_or_pair(size)
        self.interpolation = Filter.parse(interpolation)
        self.max_size = None if max_size is None else arguments.whole_number(max_size, "max_size")
        self.antialias = bool(antialias)
        self.mode = arguments.one_of(mode, "mode", (None, "stretch", "not_smaller", "not_larger"))
        if size is None and (mode or not max_size):
            raise ValueError("size=None needs a max_size, the long side, and takes no mode")
        if max_size and (mode == "stretch" or (not mode and isinstance(self.size, tuple))):
            raise ValueError("max_size needs a size of one number, or a mode that keeps the shape")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        height, width = self.output_size(*plan.size)
        return plan.resize(height, width, self.interpolation, self.antialias)

    def output_size(self, height: int, width: int) -> tuple[int, int]:
        """The size that a picture of this size is given."""
        size = _number_or_pair(self.size(height, width)) if callable(self.size) else self.size
        if size is not None:
            mode = self.mode or ("not_smaller" if isinstance(size, int) else "stretch")
            box = (size, size) if isinstance(size, int) else size
            height, width = box if mode == "stretch" else _fit(height, width, box, mode)
        if self.max_size and (size is None or max(height, width) > self.max_size):
            return _fit(height, width, (self.max_size, self.max_size), "not_larger")
        return height, width


def _number_or_pair(size: Any) -> int | tuple[int, int]:
    pair = arguments.size_pair(size)
    return pair if len(arguments.as_tuple(size)) == 2 else pair[0]


def _fit(height: int, width: int, box: tuple[int, int], mode: str) -> tuple[int, int]:
    """Scale until one side is that of the box. The other is rounded down."""
    height_grows_more = box[0] * width > box[1] * height
    if height_grows_more == (mode == "not_smaller"):
        return box[0], max(width * box[0] // height, 1)
    return max(height * box[1] // width, 1), box[1]


class RandomResize(Transform):
    """Scale the short side to a random size, from `min_size` up to but not including `max_size`."""

    def __init__(
        self, min_size: int, max_size: int, interpolation: Any = "bilinear", antialias: bool = True
    ) -> None:
        self.min_size = arguments.whole_number(min_size, "min_size")
        self.max_size = arguments.whole_number(max_size, "max_size", self.min_size + 1)
        self.interpolation = Filter.parse(interpolation)
        self.antialias = bool(antialias)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        short = draws.integer(self.min_size, self.max_size - 1)
        size = _fit(*plan.size, (short, short), "not_smaller")
        return plan.resize(*size, self.interpolation, self.antialias)


class RandomResizedCrop(Transform):
    """Crop a box with a random share of the area and ratio of width to height, and resize it.

    With `shift`, a clip's box moves steadily from one such draw to another, like a panning and
    zooming camera.
    """

    attempts = 10

    def __init__(
        self,
        size: int | Sequence[int],
        scale: tuple[float, float] = (0.08, 1.0),
        ratio: tuple[float, float] = (3 / 4, 4 / 3),
        interpolation: Any = "bilinear",
        antialias: bool = True,
        *,
        shift: bool = False,
    ) -> None:
        self.size = arguments.size_pair(size)
        self.scale = arguments.interval(scale, "scale", 0)
        self.ratio = arguments.interval(ratio, "ratio", 1e-6)
        if not self.scale[1]:
            raise ValueError(f"scale must allow some area, but is {scale!r}")
        self.interpolation = Filter.parse(interpolation)
        self.antialias = bool(antialias)
        self.shift = bool(shift)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        height, width = plan.stage.size
        box = self.draw_box(height, width, draws)
        if self.shift and (frames := plan.frames or 1) > 1:
            boxes = _glide(box, self.draw_box(height, width, draws), frames)
            return plan.resize_moving(boxes, *self.size, self.interpolation, self.antialias)
        return plan.resize_crop(box, self.size, self.interpolation, self.antialias)

    def draw_box(self, height: int, width: int, draws: Draws) -> Box:
        """The top, left, height and width of a crop from a picture of this size."""
        for _ in range(self.attempts):
            if sides := self.draw_sides(height, width, draws):
                rows, columns = sides
                top, left = draws.integer(0, height - rows), draws.integer(0, width - columns)
                return top, left, rows, columns
        return self.fallback_box(height, width, draws)

    def draw_sides(self, height: int, width: int, draws: Draws) -> tuple[int, int] | None:
        """One attempt at the height and width of a box, or None if they do not fit."""
        least, most = self.scale
        area = height * width * draws.uniform(least, most)
        ratio = self.draw_ratio(draws)
        rows = self.round_side(math.sqrt(area / ratio))
        columns = self.round_side(math.sqrt(area * ratio))
        return (rows, columns) if 0 < rows <= height and 0 < columns <= width else None

    def draw_ratio(self, draws: Draws) -> float:
        narrowest, widest = self.ratio
        return narrowest * (widest / narrowest) ** draws.uniform()

    def round_side(self, side: float) -> int:
        return round(side)

    def fallback_box(self, height: int, width: int, draws: Draws) -> Box:
        """The box when no attempt fitted: the largest centred one of an allowed ratio."""
        narrowest, widest = self.ratio
        rows = min(height, max(self.round_side(width / narrowest), 1))
        columns = min(width, max(self.round_side(height * widest), 1))
        return (height - rows) // 2, (width - columns) // 2, rows, columns


def _glide(first: Box, last: Box, frames: int) -> list[Box]:
    steps = frames - 1
    courses = [
        [(start * (steps - at) + end * at) // steps for at in range(frames)]
        for start, end in zip(first, last, strict=True)
    ]
    return list(zip(*courses, strict=True))
