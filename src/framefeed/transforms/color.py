"""Transforms of colour and tone. They take floats to span 0..1, so they go before `Normalize`."""

from collections.abc import Sequence

from framefeed import arguments
from framefeed.draws import Draws
from framefeed.plan import adjust
from framefeed.plan.plan import Plan
from framefeed.transforms.base import Sometimes, Transform

Spread = float | Sequence[float] | None


class ColorJitter(Transform):
    """Change brightness, contrast, saturation and hue by random amounts, in a random order.

    Each of the first three is how far its factor may be from 1, or (least, most). `hue` is how
    far it may turn either way, at most 0.5 of a full turn, or (least, most).
    """

    needs_unit_range = True

    def __init__(
        self,
        brightness: Spread = None,
        contrast: Spread = None,
        saturation: Spread = None,
        hue: Spread = None,
    ) -> None:
        self.brightness = arguments.spread(brightness, "brightness", 1.0, 0.0)
        self.contrast = arguments.spread(contrast, "contrast", 1.0, 0.0)
        self.saturation = arguments.spread(saturation, "saturation", 1.0, 0.0)
        self.hue = arguments.spread(hue, "hue", 0.0, -0.5, 0.5)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        plan.require_pixels("ColorJitter")
        steps = [
            (step, amounts)
            for step, amounts, neutral in (
                (adjust.brightness, self.brightness, (1, 1)),
                (adjust.contrast, self.contrast, (1, 1)),
                (adjust.saturation, self.saturation, (1, 1)),
                (adjust.hue, self.hue, (0, 0)),
            )
            if amounts != neutral
        ]
        while steps:
            step, amounts = steps.pop(draws.integer(0, len(steps) - 1))
            plan = step(plan, draws.uniform(*amounts))
        return plan


class ColorTwist(Transform):
    """DALI's random change of colour: one matrix, so that it always fuses.

    The arguments are as in `ColorJitter`, but `hue` is in degrees and turns in YIQ. Contrast
    stretches about middle grey rather than about the picture's mean. Floats are not clamped.
    """

    def __init__(
        self, brightness: Spread = 0, contrast: Spread = 0, saturation: Spread = 0, hue: Spread = 0
    ) -> None:
        self.brightness = arguments.spread(brightness, "brightness", 1.0, 0.0)
        self.contrast = arguments.spread(contrast, "contrast", 1.0, 0.0)
        self.saturation = arguments.spread(saturation, "saturation", 1.0, 0.0)
        self.hue = arguments.spread(hue, "hue")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        plan.require_pixels("ColorTwist")
        ranges = self.brightness, self.contrast, self.saturation, self.hue
        return adjust.twist(plan, *(draws.uniform(*amounts) for amounts in ranges))


class Grayscale(Transform):
    """Convert to grey, in one channel or in three equal ones."""

    def __init__(self, num_output_channels: int = 1) -> None:
        channels = arguments.whole_number(num_output_channels, "num_output_channels")
        self.num_output_channels = arguments.one_of(channels, "num_output_channels", (1, 3))

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        plan.require_pixels("Grayscale")
        return adjust.grayscale(plan, self.num_output_channels)


class RandomGrayscale(Sometimes):
    """Convert to grey with probability `p`, keeping the number of channels."""

    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def change(self, plan: Plan, draws: Draws) -> Plan:
        return adjust.grayscale(plan, plan.channels)


class ToBGR(Transform):
    """Swap red and blue: from RGB to OpenCV's order, or back. A fourth channel stays last."""

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        plan.require_pixels("ToBGR")
        if plan.channels not in (3, 4):
            raise ValueError(f"ToBGR needs 3 or 4 channels, not {plan.channels}")
        return adjust.pick_channels(plan, (2, 1, 0, 3)[: plan.channels])


class RandomInvert(Sometimes):
    """Make a negative with probability `p`."""

    needs_unit_range = True

    def change(self, plan: Plan, draws: Draws) -> Plan:
        return adjust.invert(plan)


class RandomPosterize(Sometimes):
    """Keep only the highest `bits` of each value, 0 to 8, with probability `p`."""

    needs_unit_range = True

    def __init__(self, bits: int, p: float = 0.5) -> None:
        super().__init__(p)
        self.bits = arguments.whole_number(bits, "bits", 0, 8)

    def change(self, plan: Plan, draws: Draws) -> Plan:
        return adjust.posterize(plan, self.bits)


class RandomSolarize(Sometimes):
    """Invert the values at or above `threshold`, in the pixels' units, with probability `p`."""

    needs_unit_range = True

    def __init__(self, threshold: float, p: float = 0.5) -> None:
        super().__init__(p)
        self.threshold = arguments.real_number(threshold, "threshold", 0, 255)

    def change(self, plan: Plan, draws: Draws) -> Plan:
        return adjust.solarize(plan, self.threshold)


class RandomAutocontrast(Sometimes):
    """Stretch each channel of each frame from black to white, with probability `p`."""

    needs_unit_range = True

    def change(self, plan: Plan, draws: Draws) -> Plan:
        return adjust.autocontrast(plan)


class RandomEqualize(Sometimes):
    """Equalise the histogram of each channel of each frame, with probability `p`."""

    needs_unit_range = True

    def change(self, plan: Plan, draws: Draws) -> Plan:
        return adjust.equalize(plan)
