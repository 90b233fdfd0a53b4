"""PaddleClas's augmentation policies, which it runs on Pillow images."""

import math
import re
from collections.abc import Sequence
from typing import Any

from framefeed import arguments
from framefeed.dialects.paddleclas.base import Operator
from framefeed.draws import Draws
from framefeed.dtypes import Dtype
from framefeed.plan.plan import Plan
from framefeed.plan.warp import Sampling
from framefeed.transforms import changes
from framefeed.transforms.changes import FACTORS, Range

_MAX_LEVEL = 10
_MOST_LAYERS = 99
_GREY = 128


def _either_way(start: float, reach: float, *names: str) -> dict[str, Range]:
    return dict.fromkeys(names, Range(start, reach, either_way=True))


_RAND_AUGMENT = {
    **_either_way(0, 0.3, "shear x", "shear y"),
    **_either_way(0, 150 / 331, "move x", "move y"),
    **_either_way(1, 0.9, *FACTORS),
    "rotate": Range(0, 30),
    "posterize": Range(0, 4),
    "solarize": Range(0, 256),
    **dict.fromkeys(["autocontrast", "equalize", "invert"], Range()),
}
_AUTO_AUGMENT = {**_RAND_AUGMENT, "posterize": Range(8, -4), "solarize": Range(256, -256)}
_TIMM_INCREASING = {
    **_AUTO_AUGMENT,
    **_either_way(0, 0.45, "move x", "move y"),
    **_either_way(0, 30, "rotate"),
    "posterize": Range(4, -4),
    "lift shadows": Range(0, 110),
}
_TIMM = {
    **_TIMM_INCREASING,
    **dict.fromkeys(FACTORS, Range(0.1, 1.8)),
    **{name: _RAND_AUGMENT[name] for name in ("posterize", "solarize")},
}
_IN_WHOLE_NUMBERS = ("posterize", "solarize", "lift shadows")

# The pairs that Cubuk et al. (2019) found for ImageNet: a change, its chance, its level of 9.
_IMAGENET_PAIRS = (
    (("posterize", 0.4, 8), ("rotate", 0.6, 9)),
    *[(("solarize", 0.6, 5), ("autocontrast", 0.6, 0))] * 2,
    *[(("equalize", 0.8, 0), ("equalize", 0.6, 0))] * 2,
    (("posterize", 0.6, 7), ("posterize", 0.6, 6)),
    *[(("equalize", 0.4, 0), ("solarize", 0.2, 4))] * 2,
    (("equalize", 0.4, 0), ("rotate", 0.8, 8)),
    (("solarize", 0.6, 3), ("equalize", 0.6, 0)),
    (("posterize", 0.8, 5), ("equalize", 1.0, 0)),
    (("rotate", 0.2, 3), ("solarize", 0.6, 8)),
    (("equalize", 0.6, 0), ("posterize", 0.4, 6)),
    (("rotate", 0.8, 8), ("saturation", 0.4, 0)),
    (("rotate", 0.4, 9), ("equalize", 0.6, 0)),
    (("equalize", 0.0, 0), ("equalize", 0.8, 0)),
    *[(("invert", 0.6, 0), ("equalize", 1.0, 0))] * 2,
    *[(("saturation", 0.6, 4), ("contrast", 1.0, 8))] * 2,
    (("rotate", 0.8, 8), ("saturation", 1.0, 2)),
    (("saturation", 0.8, 8), ("solarize", 0.8, 7)),
    (("sharpness", 0.4, 7), ("invert", 0.6, 0)),
    (("shear x", 0.6, 5), ("equalize", 1.0, 0)),
    (("saturation", 0.4, 0), ("equalize", 0.6, 0)),
)


class _Policy(Operator):
    """Makes the changes that `draw` names, each by its amount."""

    _smooth: Sequence[str] = ("shear x", "shear y")  # The other warps take the nearest pixel.

    def __init__(self, fillcolor: float | Sequence[float], device: str) -> None:
        super().__init__(device)
        self.fillcolor = arguments.color(fillcolor, "fillcolor")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        if plan.dtype is not Dtype.UINT8:
            raise ValueError(
                f"{type(self).__name__} takes uint8, not {plan.dtype}: put it before NormalizeImage"
            )
        for name, amount in self.draw(draws):
            if name != "solarize" or amount <= 255:
                sampling = Sampling(name in self._smooth, self.fillcolor)
                plan = changes.change(plan, name, amount, sampling)
        return plan

    def draw(self, draws: Draws) -> list[tuple[str, float]]:
        raise NotImplementedError


class AutoAugment(_Policy):
    """One of the 25 pairs of changes that were found best for ImageNet."""

    def __init__(self, fillcolor: float | Sequence[float] = _GREY, *, device: str = "cpu") -> None:
        super().__init__(fillcolor, device)

    def draw(self, draws: Draws) -> list[tuple[str, float]]:
        return [
            (name, _AUTO_AUGMENT[name].draw(level / 9, draws))
            for name, chance, level in _one_of(_IMAGENET_PAIRS, draws)
            if draws.chance(chance)
        ]


class RandAugment(_Policy):
    """`num_layers` random changes, all at a `magnitude` from 0 to 10."""

    def __init__(
        self,
        num_layers: int = 2,
        magnitude: float = 5,
        fillcolor: float | Sequence[float] = _GREY,
        *,
        device: str = "cpu",
    ) -> None:
        super().__init__(fillcolor, device)
        self.num_layers = arguments.whole_number(num_layers, "num_layers", 0, _MOST_LAYERS)
        self.magnitude = arguments.real_number(magnitude, "magnitude", 0, _MAX_LEVEL)

    def draw(self, draws: Draws) -> list[tuple[str, float]]:
        chosen = [_one_of([*_RAND_AUGMENT.items()], draws) for _ in range(self.num_layers)]
        drawn = [(name, span.draw(self.magnitude / _MAX_LEVEL, draws)) for name, span in chosen]
        return [(name, int(amount) if name == "posterize" else amount) for name, amount in drawn]


class TimmAutoAugment(_Policy):
    """With probability `prob`, timm's RandAugment, whose changes each have an even chance.

    Args:
        config_str: "rand", and any of "-m9" for the magnitude, "-mstd0.5" for its deviation, "-n2"
            for the number of changes, and "-inc1" to make all of them grow with the magnitude.
        mean: The colour of what a warp uncovers, in 0..1.
    """

    _smooth = tuple(changes.WARPS)

    def __init__(
        self,
        prob: float = 1.0,
        config_str: str = "rand-m9-mstd0.5-inc1",
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        *,
        device: str = "cpu",
    ) -> None:
        self.mean = [arguments.probability(share, "mean") for share in arguments.as_tuple(mean)]
        super().__init__([round(255 * share) for share in self.mean], device)
        self.prob = arguments.probability(prob, "prob")
        if not re.fullmatch(r"rand(-([mn]\d\d?|mstd\d\d?(\.\d+)?|inc1))*", str(config_str)):
            raise ValueError(
                f'config_str must be "rand" with any of -m, -mstd, -n and -inc1, not {config_str!r}'
            )
        self.config_str = config_str
        settings = dict(re.findall(r"-([a-z]+)([\d.]+)", config_str))
        self._level = float(settings.get("m", _MAX_LEVEL)), float(settings.get("mstd", 0))
        self._layers = int(settings.get("n", 2))
        self._ranges = [*(_TIMM_INCREASING if "inc" in settings else _TIMM).items()]

    def draw(self, draws: Draws) -> list[tuple[str, float]]:
        layers = self._layers if draws.chance(self.prob) else 0
        return [self._draw_change(draws) for _ in range(layers) if draws.chance(0.5)]

    def _draw_change(self, draws: Draws) -> tuple[str, float]:
        name, span = _one_of(self._ranges, draws)
        strength = min(max(draws.normal(*self._level) / _MAX_LEVEL, 0), 1)
        if name in _IN_WHOLE_NUMBERS:
            return name, span.start + math.trunc(span.reach * strength)
        return name, span.draw(strength, draws)


def _one_of(options: Sequence[Any], draws: Draws) -> Any:
    return options[draws.integer(0, len(options) - 1)]
