"""Transforms that change the range or type of the values."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from framefeed.draws import Draws
from framefeed.dtypes import Dtype
from framefeed.plan.color import Affine, Floor
from framefeed.plan.plan import Plan
from framefeed.transforms import arguments
from framefeed.transforms.base import Transform


class Normalize(Transform):
    """(x - mean) / std for each channel. uint8 is scaled to 0..1 first, and gives float32."""

    def __init__(self, mean: float | Sequence[float], std: float | Sequence[float]) -> None:
        self.mean = arguments.real_numbers(mean, "mean")
        self.std = arguments.real_numbers(std, "std")
        if 0 in self.std:
            raise ValueError(f"std must not be zero, but is {std}")
        if len(self.mean) != len(self.std) and 1 not in (len(self.mean), len(self.std)):
            raise ValueError(f"mean has {len(self.mean)} values, but std has {len(self.std)}")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        mean, std = plan.per_channel(self.mean, "mean"), plan.per_channel(self.std, "std")
        if plan.dtype is not Dtype.UINT8:
            return plan.recolor(_standardize(mean, std, 1.0))
        if max(mean) > 1:
            raise ValueError(
                f"Normalize scales uint8 pixels to 0..1, but mean={self.mean} is in pixel units: "
                'divide mean and std by 255, or put ToDtype("float32") first'
            )
        return plan.recolor(_standardize(mean, std, 255.0), dtype=Dtype.FLOAT32)


@lru_cache(64)
def _standardize(mean: tuple[float, ...], std: tuple[float, ...], white: float) -> Affine:
    offsets = [-centre / spread for centre, spread in zip(mean, std, strict=True)]
    return Affine.scaling([1 / (white * spread) for spread in std], offsets)


class ToDtype(Transform):
    """Convert to uint8, float32, float16 or bfloat16.

    With `scale`, 0..255 in uint8 corresponds to 0..1 in floats. Floats become uint8 by rounding
    down, as in torchvision, but saturate where torchvision wraps around.
    """

    def __init__(self, dtype: Any, scale: bool = False) -> None:
        self.dtype = Dtype.parse(dtype)
        self.scale = bool(scale)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        from_bytes, to_bytes = plan.dtype is Dtype.UINT8, self.dtype is Dtype.UINT8
        if from_bytes and to_bytes:
            return plan
        if to_bytes:
            if self.scale:  # Just under 256, so that each level takes an equal share of 0..1.
                plan = plan.recolor(Affine.scaling([255.999] * plan.channels))
            return plan.recolor(Floor(), dtype=Dtype.UINT8)
        if from_bytes and self.scale:
            return plan.recolor(Affine.scaling([1 / 255] * plan.channels), dtype=self.dtype)
        return plan.as_float(self.dtype)
