"""Augmentation policies: random choices from one table of changes, by a single strength."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

from framefeed import arguments, arrays
from framefeed.arrays import Array
from framefeed.draws import Draws
from framefeed.dtypes import Dtype
from framefeed.plan.color import Affine
from framefeed.plan.nodes import Deferred
from framefeed.plan.operations import ROUND_DOWN
from framefeed.plan.plan import Plan
from framefeed.plan.warp import Fill
from framefeed.transforms.affine import Warping
from framefeed.transforms.changes import FACTORS, WARPS, change

_TONES = ("posterize", "solarize", "autocontrast", "equalize")


class _Policy(Warping):
    """The changes that torchvision's policies share. These bound them at full strength."""

    needs_unit_range = True

    _changes: Sequence[str] = ("identity", *WARPS, *FACTORS, *_TONES)
    _slope: ClassVar[float] = 0.3
    _degrees: ClassVar[float] = 30.0
    _factor: ClassVar[float] = 0.9
    _bits: ClassVar[tuple[int, int]] = (8, 4)  # at no strength and at full strength

    def _reach(self, side: int) -> float:
        """The longest move along a side, in pixels."""
        raise NotImplementedError

    def _change(self, plan: Plan, strength: float, draws: Draws) -> Plan:
        """Make one random change, with a strength from 0 to 1."""
        plan.require_pixels(type(self).__name__)
        name = self._changes[draws.integer(0, len(self._changes) - 1)]
        signed = -strength if draws.chance(0.5) else strength
        return change(plan, name, self._amount(name, signed, plan), self.sampling)

    def _amount(self, name: str, signed: float, plan: Plan) -> float:
        match name:
            case "shear x" | "shear y":
                return signed * self._slope
            case "move x" | "move y":
                side = plan.size[name == "move x"]
                return -int(signed * self._reach(side)) / side
            case "rotate":
                return signed * self._degrees
            case "posterize":
                most, least = self._bits
                return most - abs(signed) * (most - least)
            case "solarize":
                return plan.dtype.white * (1 - abs(signed))
        return 1 + signed * self._factor


class RandAugment(_Policy):
    """Make `num_ops` random changes of shape or colour, all of one strength.

    `magnitude` runs from 0, the weakest, to `num_magnitude_bins - 1`. `interpolation` and `fill`
    are as in `RandomRotation`. Floats are taken to span 0..1.
    """

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Any = "nearest",
        fill: Fill | None = None,
    ) -> None:
        super().__init__(interpolation, fill)
        self.num_ops = arguments.whole_number(num_ops, "num_ops", 0)
        self.num_magnitude_bins = arguments.whole_number(
            num_magnitude_bins, "num_magnitude_bins", 2
        )
        self.magnitude = arguments.whole_number(magnitude, "magnitude", 0, num_magnitude_bins - 1)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        for _ in range(self.num_ops):
            plan = self._change(plan, self.magnitude / (self.num_magnitude_bins - 1), draws)
        return plan

    def _reach(self, side: int) -> float:
        return side * 150 / 331


class TrivialAugmentWide(_Policy):
    """Make one of `RandAugment`'s changes, with a random strength from a wider range."""

    _slope, _degrees, _factor, _bits = 0.99, 135.0, 0.99, (8, 2)

    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Any = "nearest", fill: Fill | None = None
    ) -> None:
        super().__init__(interpolation, fill)
        self.num_magnitude_bins = arguments.whole_number(
            num_magnitude_bins, "num_magnitude_bins", 2
        )

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        strongest = self.num_magnitude_bins - 1
        return self._change(plan, draws.integer(0, strongest) / strongest, draws)

    def _reach(self, side: int) -> float:
        return 32.0


class AugMix(_Policy):
    """Blend the picture with `mixture_width` copies, each changed `chain_depth` times.

    `severity` runs from 1 to 10. A `chain_depth` of -1 draws 1 to 3. `alpha` shapes the Beta and
    Dirichlet distributions of the weights. Without `all_ops`, brightness, saturation, contrast
    and sharpness are left alone, since ImageNet-C tests for those.
    """

    _bits = (4, 0)

    def __init__(
        self,
        severity: int = 3,
        mixture_width: int = 3,
        chain_depth: int = -1,
        alpha: float = 1.0,
        all_ops: bool = True,
        interpolation: Any = "bilinear",
        fill: Fill | None = None,
    ) -> None:
        super().__init__(interpolation, fill)
        self.severity = arguments.whole_number(severity, "severity", 1, 10)
        self.mixture_width = arguments.whole_number(mixture_width, "mixture_width")
        self.chain_depth = arguments.whole_number(chain_depth, "chain_depth", -1)
        self.alpha = arguments.positive_number(alpha, "alpha")
        self.all_ops = bool(all_ops)
        self._changes = (*WARPS, *_TONES, *(FACTORS if all_ops else ()))

    def extend(self, plan: Plan, draws: Draws) -> Deferred:
        plan.require_pixels("AugMix")
        generator = draws.generator()
        kept = generator.beta(self.alpha, self.alpha)
        shares = generator.dirichlet([self.alpha] * self.mixture_width) * (1 - kept)
        start = plan.shared()
        chains = [self.augment(start, draws.child(chain)) for chain in range(self.mixture_width)]
        layout = "c" + plan.layout.replace("c", "")
        versions = [version._replace(layout=layout) for version in (start, *chains)]
        blend = partial(_blend, [kept, *shares.tolist()], layout, plan.layout)
        return Deferred(versions, blend, "blend")

    def augment(self, plan: Plan, draws: Draws) -> Plan:
        """One chain of changes."""
        for _ in range(self.chain_depth if self.chain_depth > 0 else draws.integer(1, 3)):
            plan = self._change(plan, draws.integer(0, self.severity - 1) / 9, draws)
        return plan

    def _reach(self, side: int) -> float:
        return side / 3


def _blend(weights: list[float], layout: str, result_layout: str, versions: list[Array]) -> Plan:
    """A weighted sum of channel-first arrays, as a matrix over all their channels."""
    plan = Plan.of_array(arrays.namespace_of(versions[0]).concat(versions), layout)
    channels = range(len(versions[0]))
    bias = ROUND_DOWN if plan.dtype is Dtype.UINT8 else 0.0
    rows = tuple(
        (*(weight * (at == own) for weight in weights for at in channels), bias) for own in channels
    )
    return plan.recolor(Affine(rows))._replace(layout=result_layout)
