"""Rotation, shear and the other affine warps."""

from collections.abc import Sequence
from typing import Any

from framefeed import arguments
from framefeed.draws import Draws
from framefeed.plan import warp
from framefeed.plan.axis import Filter
from framefeed.plan.plan import Plan
from framefeed.plan.warp import Fill, Sampling
from framefeed.transforms.base import Transform


class Warping(Transform):
    """A transform that warps with torchvision's `interpolation` and `fill`."""

    def __init__(self, interpolation: Any, fill: Fill | None) -> None:
        self.interpolation = Filter.parse(interpolation)
        arguments.one_of(str(self.interpolation), "a warp's interpolation", ("nearest", "bilinear"))
        self.fill = None if fill is None else arguments.color(fill)

    @property
    def sampling(self) -> Sampling:
        bilinear = self.interpolation is Filter.BILINEAR
        return Sampling(bilinear, self.fill or 0.0, fade=self.fill is not None)


class RandomRotation(Warping):
    """Turn counter-clockwise by an angle within ± `degrees`, or within (least, most).

    `center` is (x, y) in pixels. With `expand`, the result grows to hold the whole picture.
    `interpolation` is "nearest" or "bilinear", and uncovered pixels take `fill`.
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Any = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill | None = 0,
    ) -> None:
        super().__init__(interpolation, fill)
        self.degrees = arguments.spread(degrees, "degrees")
        self.expand = bool(expand)
        self.center = None if center is None else arguments.pair(center, "center")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        degrees = draws.uniform(*self.degrees)
        if self.expand and self.center is None and degrees % 90 == 0:
            plan.require_pixels("a warp")
            return warp.quarter_turns(plan, int(degrees // 90))
        matrix = warp.affine_matrix(plan.size, -degrees, center=self.center)
        size = warp.bounding_size(plan.size, matrix) if self.expand else None
        return warp.warp(plan, matrix, self.sampling, size)


class RandomAffine(Warping):
    """Shear, scale, turn and move the picture by random amounts, keeping its size.

    `degrees` (clockwise) and `shear` (along x) are an angle either way, or (least, most); two more
    numbers in `shear` are the range along y. `translate` is the largest move as shares of (width,
    height), and `scale` is (least, most). The rest is as in `RandomRotation`.
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: Any = "nearest",
        fill: Fill | None = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__(interpolation, fill)
        self.degrees = arguments.spread(degrees, "degrees")
        self.translate = arguments.pair(
            (0, 0) if translate is None else translate, "translate", 0, 1
        )
        self.scale = arguments.interval((1, 1) if scale is None else scale, "scale", 1e-6)
        angles = arguments.as_tuple(shear)
        along_x, along_y = (angles[:2], angles[2:]) if len(angles) == 4 else (shear, None)
        self.shear = arguments.spread(along_x, "shear") + arguments.spread(along_y, "shear")
        self.center = None if center is None else arguments.pair(center, "center")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        degrees = draws.uniform(*self.degrees)
        move = [
            round(draws.uniform(-share, share) * side)
            for share, side in zip(self.translate, plan.size[::-1], strict=True)
        ]
        scale = draws.uniform(*self.scale)
        shear = draws.uniform(*self.shear[:2]), draws.uniform(*self.shear[2:])
        matrix = warp.affine_matrix(plan.size, degrees, move, scale, shear, self.center)
        return warp.warp(plan, matrix, self.sampling)
