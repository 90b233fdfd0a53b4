"""Operators that move pixels without resampling them."""

from collections.abc import Sequence
from typing import Any

from framefeed import arguments, transforms
from framefeed.dialects.names import translate
from framefeed.dialects.paddleclas.base import Operator
from framefeed.draws import Draws
from framefeed.plan.plan import Plan

_ROUNDINGS: dict[str, Any] = {"round": "nearest", "truncate": "truncate"}
_POLICIES: dict[str, Any] = {"error": "error", "pad": "pad", "trim_to_shape": "trim"}


class CropImage(Operator):
    """DALI's `Crop`, to `crop` as (height, width), or to `crop_h` and `crop_w`.

    Args:
        crop_pos_x: From 0 at the left to 1 at the right; `crop_pos_y` likewise from the top.
        rounding: "round" or "truncate", for an offset that falls between pixels.
        out_of_bounds_policy: For a picture that is too small: "error", "pad" with `fill_values`,
            or "trim_to_shape".
    """

    def __init__(
        self,
        *,
        crop: int | Sequence[int] | None = None,
        crop_h: int | None = None,
        crop_w: int | None = None,
        crop_pos_x: float = 0.5,
        crop_pos_y: float = 0.5,
        rounding: str = "round",
        out_of_bounds_policy: str = "error",
        fill_values: float | Sequence[float] = 0,
        device: str = "cpu",
    ) -> None:
        super().__init__(device)
        self.crop = _window(crop, crop_h, crop_w)
        self.crop_pos_x, self.crop_pos_y, self.fill_values = crop_pos_x, crop_pos_y, fill_values
        self.rounding = rounding
        self.out_of_bounds_policy = out_of_bounds_policy
        self._crop = transforms.Crop(
            self.crop,
            (crop_pos_y, crop_pos_x),
            rounding=translate(rounding, "rounding", _ROUNDINGS),
            out_of_bounds=translate(out_of_bounds_policy, "out_of_bounds_policy", _POLICIES),
            fill=fill_values,
        )

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return self._crop.extend(plan, draws)


class RandomCropImage(Operator):
    """Crop at a random position, to `crop` as (height, width), or to `crop_h` and `crop_w`."""

    def __init__(
        self,
        *,
        crop: int | Sequence[int] | None = None,
        crop_h: int | None = None,
        crop_w: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(device)
        self.crop = _window(crop, crop_h, crop_w)
        self._crop = transforms.RandomCrop(self.crop)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return self._crop.extend(plan, draws)


class RandCropImageV2(RandomCropImage):
    """Another name for `RandomCropImage`."""


class Pad(Operator):
    """Add `padding` pixels of `fill` on every side."""

    def __init__(
        self, *, padding: int = 0, fill: float | Sequence[float] = 0, device: str = "cpu"
    ) -> None:
        super().__init__(device)
        self.padding, self.fill = padding, fill
        self._pad = transforms.Pad(padding, fill)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return self._pad.extend(plan, draws)


class RandFlipImage(Operator):
    """With probability `prob`, mirror left and right (`flip_code` 1), up and down (0), or both."""

    def __init__(self, *, prob: float = 0.5, flip_code: int = 1, device: str = "cpu") -> None:
        super().__init__(device)
        self.prob = arguments.probability(prob, "prob")
        self.flip_code = int(arguments.real_number(flip_code, "flip_code"))

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        if not draws.chance(self.prob):
            return plan
        plan = plan if self.flip_code == 0 else plan.flip()
        return plan if self.flip_code == 1 else plan.flip(vertical=True)


class RandomRot90(Operator):
    """Turn by 0, 1, 2 or 3 exact quarter turns."""

    def __init__(self, *, device: str = "cpu") -> None:
        super().__init__(device)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return transforms.RandomRotate90().extend(plan, draws)


class ToCHWImage(Operator):
    """Put the channels first."""

    def __init__(self, *, perm: Sequence[int] = (2, 0, 1), device: str = "cpu") -> None:
        super().__init__(device)
        if arguments.as_tuple(perm) != (2, 0, 1):
            raise ValueError(f"perm must be (2, 0, 1), not {perm!r}: use Permute for other orders")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return arranged(plan, "chw")


def arranged(plan: Plan, image_layout: str) -> Plan:
    """An image, or each frame of a clip, with its axes in this order."""
    return plan.arrange("".join(axis for axis in "t" + image_layout if axis in plan.layout))


def _window(crop: Any, height: Any, width: Any) -> tuple[int, int]:
    if (crop is None) == (height is None and width is None):
        raise ValueError("give either crop, or crop_h and crop_w")
    # DALI takes these as floats.
    sides = arguments.real_numbers((height, width) if crop is None else crop, "crop")
    return arguments.size_pair([int(side) for side in sides], "crop")
