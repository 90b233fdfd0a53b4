"""The named changes that every augmentation policy, here or in a dialect, chooses from."""

from collections.abc import Callable
from typing import NamedTuple

from framefeed.draws import Draws
from framefeed.plan import adjust, warp
from framefeed.plan.plan import Plan

# Each stands for a factor, where 1 changes nothing.
FACTORS: dict[str, Callable[[Plan, float], Plan]] = {
    "brightness": adjust.brightness,
    "saturation": adjust.saturation,
    "contrast": adjust.contrast,
    "sharpness": adjust.sharpness,
}

_COLORS: dict[str, Callable[[Plan, float], Plan]] = {
    **FACTORS,
    "posterize": lambda plan, bits: adjust.posterize(plan, round(bits)),
    "solarize": adjust.solarize,
    "lift shadows": adjust.lift_shadows,
    "autocontrast": lambda plan, _: adjust.autocontrast(plan),
    "equalize": lambda plan, _: adjust.equalize(plan),
    "invert": lambda plan, _: adjust.invert(plan),
    "identity": lambda plan, _: plan,
}

# From an amount, a height and a width. A shear keeps the top or the left edge in place.
WARPS: dict[str, Callable[[float, int, int], warp.Matrix]] = {
    "shear x": lambda slope, height, _: (1, slope, height * slope / 2, 0, 1, 0),
    "shear y": lambda slope, _, width: (1, 0, 0, slope, 1, width * slope / 2),
    "move x": lambda share, _, width: (1, 0, share * width, 0, 1, 0),
    "move y": lambda share, height, _: (1, 0, 0, 0, 1, share * height),
    "rotate": lambda degrees, height, width: warp.affine_matrix((height, width), -degrees),
}


def change(plan: Plan, name: str, amount: float, sampling: warp.Sampling) -> Plan:
    if name in WARPS:
        return warp.warp(plan, WARPS[name](amount, *plan.size), sampling)
    return _COLORS[name](plan, amount)


class Range(NamedTuple):
    """A change's amount is `start` at no strength, and has moved by `reach` at full strength."""

    start: float = 0.0
    reach: float = 0.0
    either_way: bool = False

    def draw(self, strength: float, draws: Draws) -> float:
        """The amount for a strength from 0 to 1."""
        sign = -1 if self.either_way and draws.chance(0.5) else 1
        return self.start + sign * self.reach * strength
