"""The changes that `RandAugment` and `AugMix` choose from, each by a level from 0 to 10."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from framefeed import arguments
from framefeed.dialects.names import translate
from framefeed.dialects.pytorchvideo.transforms.base import TIME_FIRST, ClipTransform
from framefeed.draws import Draws
from framefeed.dtypes import Dtype
from framefeed.plan import adjust
from framefeed.plan.plan import Plan
from framefeed.plan.warp import Sampling
from framefeed.transforms import changes
from framefeed.transforms.changes import Range

MAX_LEVEL = 10

Options = Mapping[str, Any]

RANGES = {
    "AdjustBrightness": Range(1, 0.9, either_way=True),
    "AdjustContrast": Range(1, 0.9, either_way=True),
    "AdjustSaturation": Range(1, 0.9, either_way=True),
    "AdjustSharpness": Range(1, 0.9, either_way=True),
    "AutoContrast": Range(),
    "Equalize": Range(),
    "Invert": Range(),
    "Rotate": Range(0, 30, either_way=True),
    "Posterize": Range(4, -4),
    "Solarize": Range(1, -1),
    "ShearX": Range(0, 0.3, either_way=True),
    "ShearY": Range(0, 0.3, either_way=True),
    "TranslateX": Range(0, 0.45, either_way=True),
    "TranslateY": Range(0, 0.45, either_way=True),
}

# What `transforms.changes` calls each.
_NAMES = {
    "AdjustBrightness": "brightness",
    "AdjustContrast": "contrast",
    "AdjustSaturation": "saturation",
    "AdjustSharpness": "sharpness",
    "AutoContrast": "autocontrast",
    "Equalize": "equalize",
    "Invert": "invert",
    "Rotate": "rotate",
    "Posterize": "posterize",
    "Solarize": "solarize",
    "ShearX": "shear x",
    "ShearY": "shear y",
    "TranslateX": "move x",
    "TranslateY": "move y",
}
_SPREAD = {"sampling_std": 0.5}


class AugmentTransform(ClipTransform):
    """With probability `prob`, one named change of a TCHW clip, at a level near `magnitude`.

    Args:
        transform_hparas: Holds "fill", the colour of what a warp uncovers. It is grey by default.
        sampling_type: "gaussian" spreads levels about `magnitude` by "sampling_std". "uniform"
            draws them from "sampling_min" up, as the "sampling_data_type" "int" or "float".
        sampling_hparas: Holds those settings.
        ranges: The amounts that levels stand for, by the name of the change.
    """

    layouts = (TIME_FIRST,)

    def __init__(
        self,
        transform_name: str,
        magnitude: float = MAX_LEVEL,
        prob: float = 0.5,
        *,
        transform_hparas: Options | None = None,
        sampling_type: str = "gaussian",
        sampling_hparas: Options | None = None,
        ranges: Mapping[str, Range] = RANGES,
    ) -> None:
        super().__init__()
        self.transform_name = transform_name
        self._range = translate(transform_name, "transform_name", ranges)
        self.magnitude = arguments.real_number(magnitude, "magnitude", 0)
        self.prob = arguments.probability(prob, "prob")
        fill = _setting(transform_hparas or {"fill": 0.5}, "fill", "transform_hparas")
        self._fill = arguments.real_numbers(fill, "fill")
        self._levels = _Levels.of(magnitude, sampling_type, sampling_hparas or _SPREAD)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        plan.require_pixels(self.transform_name)
        if not draws.chance(self.prob):
            return plan
        return self.change(plan, self._range.draw(self._levels.draw(draws) / MAX_LEVEL, draws))

    def change(self, plan: Plan, amount: float) -> Plan:
        name, fill, dtype = _NAMES[self.transform_name], self._fill, plan.dtype
        if dtype is Dtype.UINT8 and any(0 < value < 1 for value in fill):
            fill = tuple(round(value * 255) for value in fill)
        if dtype is Dtype.UINT8 and name == "solarize":
            amount = int(amount * 255)
        if name == "posterize":  # It works on bytes, whatever it is given.
            levels = adjust.posterize(adjust.convert(plan, Dtype.UINT8, True), math.ceil(amount))
            return adjust.convert(levels, dtype, True)
        return changes.change(plan, name, amount, Sampling(bilinear=True, fill=fill, fade=True))


class _Levels(NamedTuple):
    distribution: str  # "gaussian", or uniform over "int" or "float"
    magnitude: float
    bound: float  # the deviation, or the lowest level

    @staticmethod
    def of(magnitude: float, sampling_type: str, settings: Options) -> "_Levels":
        def setting(name: str) -> Any:
            return _setting(settings, name, "sampling_hparas")

        if arguments.one_of(sampling_type, "sampling_type", ("gaussian", "uniform")) == "gaussian":
            deviation = arguments.real_number(setting("sampling_std"), "sampling_std", 0)
            return _Levels("gaussian", magnitude, deviation)
        kind = arguments.one_of(
            setting("sampling_data_type"), "sampling_data_type", ("int", "float")
        )
        check = arguments.whole_number if kind == "int" else arguments.real_number
        highest = check(magnitude, "magnitude", 0, MAX_LEVEL)
        return _Levels(kind, highest, check(setting("sampling_min"), "sampling_min", 0, highest))

    def draw(self, draws: Draws) -> float:
        if self.distribution == "gaussian":
            return min(max(draws.normal(self.magnitude, self.bound), 0), MAX_LEVEL)
        if self.distribution == "int":
            return draws.integer(int(self.bound), int(self.magnitude))
        return draws.uniform(self.bound, self.magnitude)


def _setting(settings: Options, key: str, name: str) -> Any:
    if key not in settings:
        raise ValueError(f"{name} must have the key {key!r}, but is {settings!r}")
    return settings[key]
