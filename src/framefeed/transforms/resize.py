"""Transforms that resample."""

import math
from collections.abc import Sequence
from typing import Any

from framefeed.draws import Draws
from framefeed.plan.axis import Filter
from framefeed.plan.plan import Box, Plan
from framefeed.transforms import arguments
from framefeed.transforms.base import Transform


class Resize(Transform):
    """Resize to (height, width), or scale the short side to one number.

    `max_size` caps the long side that one number leads to.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        interpolation: Any = "bilinear",
        max_size: int | None = None,
        antialias: bool = True,
    ) -> None:
        pair = arguments.size_pair(size)
        self.size = pair if len(arguments.as_tuple(size)) == 2 else pair[0]
        self.interpolation = Filter.parse(interpolation)
        self.max_size = None if max_size is None else arguments.whole_number(max_size, "max_size")
        self.antialias = bool(antialias)
        if self.max_size and not isinstance(self.size, int):
            raise ValueError("max_size needs a size of one number, the short side")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        if not isinstance(self.size, int):
            return plan.resize(*self.size, self.interpolation, self.antialias)
        height, width = plan.size
        short, long = self.size, self.size * max(height, width) // min(height, width)
        if self.max_size and long > self.max_size:
            short, long = max(self.max_size * short // long, 1), self.max_size
        size = (long, short) if width <= height else (short, long)
        return plan.resize(*size, self.interpolation, self.antialias)


class RandomResizedCrop(Transform):
    """Crop a box with a random share of the area and ratio of width to height, and resize it."""

    def __init__(
        self,
        size: int | Sequence[int],
        scale: tuple[float, float] = (0.08, 1.0),
        ratio: tuple[float, float] = (3 / 4, 4 / 3),
        interpolation: Any = "bilinear",
        antialias: bool = True,
    ) -> None:
        self.size = arguments.size_pair(size)
        self.scale = arguments.interval(scale, "scale", 0)
        self.ratio = arguments.interval(ratio, "ratio", 1e-6)
        self.interpolation = Filter.parse(interpolation)
        self.antialias = bool(antialias)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        box = self.draw_box(*plan.size, draws)
        return plan.crop(*box).resize(*self.size, self.interpolation, self.antialias)

    def draw_box(self, height: int, width: int, draws: Draws) -> Box:
        narrowest, widest = self.ratio
        for _ in range(10):
            area = height * width * draws.uniform(*self.scale)
            ratio = math.exp(draws.uniform(math.log(narrowest), math.log(widest)))
            rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < rows <= height and 0 < columns <= width:
                top, left = draws.integer(0, height - rows), draws.integer(0, width - columns)
                return top, left, rows, columns
        # No try fitted: take the largest centred box of an allowed ratio.
        rows = min(height, max(round(width / narrowest), 1))
        columns = min(width, max(round(height * widest), 1))
        return (height - rows) // 2, (width - columns) // 2, rows, columns
