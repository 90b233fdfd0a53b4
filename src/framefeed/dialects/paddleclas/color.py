"""Operators that choose or change colours."""

from typing import Any

from framefeed import arguments, transforms
from framefeed.dialects.names import dali_name
from framefeed.dialects.paddleclas.base import Operator
from framefeed.draws import Draws
from framefeed.plan.plan import Plan


class DecodeImage(Operator):
    """A file as uint8 "rgb" or "bgr". Pixels from a reader, or in an array, count as RGB.

    Decoding waits for the operators that follow, and covers only what they need.
    """

    def __init__(
        self,
        *,
        output_type: Any = "rgb",
        device_memory_padding: int = 0,
        host_memory_padding: int = 0,
        device: str = "cpu",
    ) -> None:
        super().__init__(device)
        self.output_type = arguments.one_of(dali_name(output_type), "output_type", ("rgb", "bgr"))

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return transforms.ToBGR().extend(plan, draws) if self.output_type == "bgr" else plan


class ColorJitter(Operator):
    """With probability `prob`, DALI's colour twist, by factors within these spreads of 1.

    `hue_factor` is the largest turn of the hue, in degrees.
    """

    def __init__(
        self,
        *,
        prob: float = 1.0,
        brightness_factor: float = 0.0,
        contrast_factor: float = 0.0,
        saturation_factor: float = 0.0,
        hue_factor: float = 0.0,
        device: str = "cpu",
    ) -> None:
        super().__init__(device)
        self.prob = arguments.probability(prob, "prob")
        self.brightness_factor, self.contrast_factor = brightness_factor, contrast_factor
        self.saturation_factor, self.hue_factor = saturation_factor, hue_factor
        self._twist = transforms.ColorTwist(
            brightness_factor, contrast_factor, saturation_factor, hue_factor
        )

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return self._twist.extend(plan, draws) if draws.chance(self.prob) else plan
