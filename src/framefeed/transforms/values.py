"""Transforms that change the range or type of the values."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from framefeed import arguments
from framefeed.draws import Draws
from framefeed.dtypes import Dtype
from framefeed.plan import adjust, operations
from framefeed.plan.color import Affine
from framefeed.plan.plan import Plan
from framefeed.transforms.base import Transform

_BYTES, _FLOATS = Dtype.UINT8, Dtype.FLOAT32


class Normalize(Transform):
    """(x - mean) / std for each channel. uint8 is scaled to 0..1 first, and gives float32.

    torchvision's `inplace` is accepted, but the input is never changed.
    """

    def __init__(
        self, mean: float | Sequence[float], std: float | Sequence[float], inplace: bool = False
    ) -> None:
        self.mean = arguments.real_numbers(mean, "mean")
        self.std = arguments.real_numbers(std, "std")
        if 0 in self.std:
            raise ValueError(f"std must not be zero, but is {std}")
        if len(self.mean) != len(self.std) and 1 not in (len(self.mean), len(self.std)):
            raise ValueError(f"mean has {len(self.mean)} values, but std has {len(self.std)}")

    @property
    def centres(self) -> bool:
        """Whether dark pixels come out below zero."""
        return max(self.mean) > 0

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        mean, std, stage = self.mean, self.std, plan.stage
        if not len(mean) == len(std) == stage.channels:
            mean, std = plan.per_channel(mean, "mean"), plan.per_channel(std, "std")
        if stage.dtype is not _BYTES:
            return plan.recolor(_standardize(mean, std, 1.0))
        return plan.recolor(_standardize_bytes(mean, std), dtype=_FLOATS)


@lru_cache(64)
def _standardize_bytes(mean: tuple[float, ...], std: tuple[float, ...]) -> Affine:
    if max(mean) > 1:
        raise ValueError(
            f"Normalize scales uint8 pixels to 0..1, but mean={mean} is in pixel units: "
            'divide mean and std by 255, or put ToDtype("float32") first'
        )
    return _standardize(mean, std, 255.0)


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
        return adjust.convert(plan, self.dtype, self.scale)


class Div255(Transform):
    """Divide by 255. uint8 gives float32, and floats keep their type."""

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        dtype = Dtype.FLOAT32 if plan.dtype is Dtype.UINT8 else plan.dtype
        return plan.recolor(adjust.linear(1 / 255, 0.0, plan.channels), dtype=dtype)


class Standardize(Transform):
    """scale * (x - mean) / sqrt(std² + epsilon) + shift, with statistics of the sample itself.

    They are measured over `axes`: "hw" for each channel of each frame, "thw" for each channel,
    "chw" for each frame, "tchw" for everything. A `mean` or `std` that is given is used instead,
    in the pixels' own units. The variance of n values divides by n - `ddof`; where it is zero,
    the result is `shift`. uint8 gives float32.
    """

    def __init__(
        self,
        axes: str = "tchw",
        *,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        scale: float = 1.0,
        shift: float = 0.0,
        epsilon: float = 0.0,
        ddof: int = 0,
    ) -> None:
        if not (isinstance(axes, str) and set("hw") <= set(axes) <= set("tchw")):
            raise ValueError(f'axes must be "hw", perhaps with "t" and "c", not {axes!r}')
        self.axes = axes
        self.mean = None if mean is None else arguments.real_numbers(mean, "mean")
        self.std = None if std is None else arguments.real_numbers(std, "std")
        self.scale = arguments.real_number(scale, "scale")
        self.shift = arguments.real_number(shift, "shift")
        self.epsilon = arguments.real_number(epsilon, "epsilon", 0)
        self.ddof = arguments.whole_number(ddof, "ddof", 0)
        if self.std and 0 in self.std and not self.epsilon:
            raise ValueError(f"std must not be zero, but is {std}")

    @property
    def centres(self) -> bool:
        """Whether dark pixels are sure to come out below zero."""
        return self.shift <= 0 and (self.mean is None or max(self.mean) > 0)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        mean = self.mean and plan.per_channel(self.mean, "mean")
        std = self.std and plan.per_channel(self.std, "std")
        if mean and std:
            spreads = tuple(math.sqrt(spread**2 + self.epsilon) for spread in std)
            dtype = Dtype.FLOAT32 if plan.dtype is Dtype.UINT8 else plan.dtype
            plan = plan.recolor(_standardize(mean, spreads, 1.0), dtype=dtype)
        else:
            pooled = "t" in self.axes and plan.frames is not None, "c" in self.axes
            operation = operations.Standardize(*pooled, mean, std, self.epsilon, self.ddof)
            plan = plan.then(operation, "pixels" if plan.content == "pixels" else "rescaled flow")
        if (self.scale, self.shift) == (1, 0):
            return plan
        return plan.recolor(adjust.linear(self.scale, self.shift, plan.channels))


class PadChannels(Transform):
    """Append channels of zeros, up to `channels` or else to the next power of two."""

    def __init__(self, channels: int | None = None) -> None:
        self.channels = None if channels is None else arguments.whole_number(channels, "channels")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        present = plan.channels
        wanted = self.channels or 1 << (present - 1).bit_length()
        if wanted < present:
            raise ValueError(f"cannot pad {present} channels to {wanted}")
        return adjust.pick_channels(plan, [*range(present), *[None] * (wanted - present)])
