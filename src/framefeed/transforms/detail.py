"""Transforms that soften, sharpen or hide detail."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from framefeed import arguments
from framefeed.draws import Draws
from framefeed.dtypes import Dtype
from framefeed.plan import adjust
from framefeed.plan.operations import Paste
from framefeed.plan.plan import Plan
from framefeed.transforms.base import Sometimes, Transform


class GaussianBlur(Transform):
    """Blur with a Gaussian whose `sigma` is a number, or is drawn from (least, most).

    `kernel_size` is one odd number or, as in torchvision, (width, height). Edges are reflected.
    """

    def __init__(
        self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] = (0.1, 2.0)
    ) -> None:
        self.kernel_size = arguments.size_pair(kernel_size, "kernel_size")
        if not all(side % 2 for side in self.kernel_size):
            raise ValueError(f"kernel_size must be odd, not {kernel_size!r}")
        ends = arguments.as_tuple(sigma)
        self.sigma = arguments.interval(ends * 2 if len(ends) == 1 else sigma, "sigma", 1e-6)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        plan.require_pixels("GaussianBlur")
        width, height = self.kernel_size
        return adjust.blur(plan, height, width, draws.uniform(*self.sigma))


class RandomAdjustSharpness(Sometimes):
    """With probability `p`, soften (a `sharpness_factor` below 1) or sharpen (above 1)."""

    needs_unit_range = True

    def __init__(self, sharpness_factor: float, p: float = 0.5) -> None:
        super().__init__(p)
        self.sharpness_factor = arguments.real_number(sharpness_factor, "sharpness_factor", 0)

    def change(self, plan: Plan, draws: Draws) -> Plan:
        return adjust.sharpness(plan, self.sharpness_factor)


class RandomErasing(Sometimes):
    """With probability `p`, overwrite a random box, the same in every frame.

    `scale` bounds its share of the area, and `ratio` its height over its width. `value` is a
    number, one for each channel, or "random": standard normal noise in floats, which suits
    normalised pixels, and uniform noise in uint8. torchvision's `inplace` is accepted, but the
    input is never changed.
    """

    attempts = 10

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | Sequence[float] | Literal["random"] = 0.0,
        inplace: bool = False,
    ) -> None:
        super().__init__(p)
        self.scale = arguments.interval(scale, "scale", 0, 1)
        self.ratio = arguments.interval(ratio, "ratio", 1e-6)
        self.value = (
            arguments.one_of(value, "a value in words", ("random",))
            if isinstance(value, str)
            else arguments.color(value, "value")
        )

    def change(self, plan: Plan, draws: Draws) -> Plan:
        height, width = plan.size
        for _ in range(self.attempts):
            area = height * width * draws.uniform(*self.scale)
            ratio = self.draw_ratio(draws)
            rows, columns = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if rows < height and columns < width:
                top, left = draws.integer(0, height - rows), draws.integer(0, width - columns)
                values = self._values(plan, (plan.channels, rows, columns), draws)
                return plan.then(Paste(top, left, rows, columns, values))
        return plan

    def draw_ratio(self, draws: Draws) -> float:
        return math.exp(draws.uniform(*map(math.log, self.ratio)))

    def _values(self, plan: Plan, shape: tuple[int, int, int], draws: Draws) -> np.ndarray:
        in_bytes = plan.dtype is Dtype.UINT8
        if self.value != "random":
            color = plan.color_of(self.value, "value")
            return np.array(color, np.uint8 if in_bytes else np.float32)[:, None, None]
        if in_bytes:
            return draws.generator().integers(0, 256, shape, np.uint8)
        return draws.generator().standard_normal(shape, np.float32)
