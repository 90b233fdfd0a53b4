"""Transforms that cut out or add pixels without resampling."""

import math
from collections.abc import Sequence
from typing import Literal

from framefeed import arguments
from framefeed.draws import Draws
from framefeed.plan import warp
from framefeed.plan.plan import Plan
from framefeed.plan.warp import Fill
from framefeed.transforms.base import Transform

PaddingMode = Literal["constant", "edge", "reflect", "symmetric"]


class CenterCrop(Transform):
    """Crop the centre. A picture that is too small is padded with zeros, as in torchvision."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = arguments.size_pair(size)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return _center_crop(plan, *self.size)


def _center_crop(plan: Plan, height: int, width: int) -> Plan:
    full_height, full_width = plan.size
    return warp.window(plan, _half(full_height - height), _half(full_width - width), height, width)


def _half(spare: int) -> int:
    """torchvision rounds a crop's offset to even, and a border's width down."""
    return round(spare / 2) if spare >= 0 else -(-spare // 2)


class Crop(Transform):
    """Crop at a `position`: the shares of the spare rows and columns that come before the crop.

    (0, 0) is the top left corner and (1, 1) the bottom right. `rounding` takes an offset to the
    "nearest" pixel, halves away from zero, or can "truncate" it. With `out_of_bounds`, a picture
    that is too small is an "error", or you "pad" it with `fill`, or "trim" the crop to fit.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        position: Sequence[float] = (0.5, 0.5),
        *,
        rounding: Literal["nearest", "truncate"] = "nearest",
        out_of_bounds: Literal["error", "pad", "trim"] = "error",
        fill: Fill = 0,
    ) -> None:
        self.size = arguments.size_pair(size)
        self.position = arguments.pair(position, "position", 0, 1)
        self.rounding = arguments.one_of(rounding, "rounding", ("nearest", "truncate"))
        policies = "error", "pad", "trim"
        self.out_of_bounds = arguments.one_of(out_of_bounds, "out_of_bounds", policies)
        self.fill = arguments.color(fill)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        (height, width), (full_height, full_width) = self.size, plan.size
        if self.out_of_bounds == "trim":
            height, width = min(height, full_height), min(width, full_width)
        elif self.out_of_bounds == "error":
            _require_room(plan.size, self.size, 'pass out_of_bounds="pad" or "trim"')
        top = self._round(self.position[0] * (full_height - height))
        left = self._round(self.position[1] * (full_width - width))
        return warp.window(plan, top, left, height, width, self.fill)

    def _round(self, offset: float) -> int:
        return int(offset + math.copysign(0.5, offset) * (self.rounding == "nearest"))


class Pad(Transform):
    """Add a border: one width for all sides, (left and right, top and bottom), or all four as
    (left, top, right, bottom). A negative width crops.

    `padding_mode` is "constant" for the colour `fill`, "edge" to repeat the outermost pixels,
    "reflect" to mirror about them, or "symmetric" to mirror them too.
    """

    def __init__(
        self, padding: int | Sequence[int], fill: Fill = 0, padding_mode: PaddingMode = "constant"
    ) -> None:
        sides = arguments.as_tuple(padding)
        if len(sides) not in (1, 2, 4):
            raise ValueError(f"padding must be 1, 2 or 4 numbers, not {padding!r}")
        sides *= 4 // len(sides)
        self.padding = tuple(arguments.whole_number(side, "padding", -math.inf) for side in sides)
        self.fill = arguments.color(fill)
        self.padding_mode = arguments.one_of(padding_mode, "padding_mode", warp.PADDING_MODES)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        left, top, right, bottom = self.padding
        height, width = plan.size
        height, width = height + top + bottom, width + left + right
        if height < 1 or width < 1:
            raise ValueError(f"padding={self.padding} leaves nothing of {plan.size} pixels")
        return self.window(plan, -top, -left, height, width)

    def window(self, plan: Plan, top: int, left: int, height: int, width: int) -> Plan:
        """A crop that may reach into a border of this kind."""
        if self.padding_mode == "constant":
            return warp.window(plan, top, left, height, width, self.fill)
        plan.require_pixels(f"padding_mode={self.padding_mode!r}")
        return warp.extended_window(plan, top, left, height, width, self.padding_mode)


class RandomCrop(Transform):
    """Crop at a random position, after any padding, whose arguments are those of `Pad`.

    With `pad_if_needed`, a picture that is still too small is padded until the crop fits.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: PaddingMode = "constant",
    ) -> None:
        self.size = arguments.size_pair(size)
        self._pad = Pad(0 if padding is None else padding, fill, padding_mode)
        self.padding = None if padding is None else self._pad.padding
        self.pad_if_needed = bool(pad_if_needed)
        self.fill = self._pad.fill
        self.padding_mode = padding_mode

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        left, top, right, bottom = self._pad.padding
        (height, width), (rows, columns) = plan.size, self.size
        height, width = height + top + bottom, width + left + right
        if not self.pad_if_needed:
            _require_room((height, width), self.size, "resize first, or pass pad_if_needed=True")
        down, across = _draw_offset(height - rows, draws), _draw_offset(width - columns, draws)
        return self._pad.window(plan, down - top, across - left, rows, columns)


def _draw_offset(spare: int, draws: Draws) -> int:
    return draws.integer(0, spare) if spare >= 0 else draws.integer(spare, 0)


class ThreeCrop(Transform):
    """A list of three crops, from the start, middle and end of the longer side.

    These are the spatial views by which video models are evaluated. A square counts as wide.
    """

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = arguments.size_pair(size)

    def extend(self, plan: Plan, draws: Draws) -> list[Plan]:
        return [self.view(plan, index) for index in range(3)]

    def view(self, plan: Plan, index: int) -> Plan:
        """Crop 0, 1 or 2."""
        along = arguments.whole_number(index, "the index of a view", 0, 2) / 2
        _require_room(plan.size, self.size, "resize first")
        (full_height, full_width), (height, width) = plan.size, self.size
        down, across = (along, 0.5) if full_height > full_width else (0.5, along)
        top, left = down * (full_height - height), across * (full_width - width)
        return plan.crop(math.ceil(top), math.ceil(left), height, width)


class FiveCrop(Transform):
    """A tuple of crops: top left, top right, bottom left, bottom right and centre."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = arguments.size_pair(size)

    def extend(self, plan: Plan, draws: Draws) -> tuple[Plan, ...]:
        _require_room(plan.size, self.size, "resize first")
        height, width = self.size
        corners = [
            plan.crop(top, left, height, width)
            for top in (0, plan.size[0] - height)
            for left in (0, plan.size[1] - width)
        ]
        return *corners, _center_crop(plan, height, width)


class TenCrop(FiveCrop):
    """The crops of `FiveCrop`, and then those of the mirrored picture."""

    def __init__(self, size: int | Sequence[int], vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.vertical_flip = bool(vertical_flip)

    def extend(self, plan: Plan, draws: Draws) -> tuple[Plan, ...]:
        mirrored = plan.flip(vertical=self.vertical_flip)
        return super().extend(plan, draws) + super().extend(mirrored, draws)


def _require_room(size: tuple[int, int], crop: tuple[int, int], remedy: str) -> None:
    if crop[0] > size[0] or crop[1] > size[1]:
        raise ValueError(
            f"a crop of {crop[0]}x{crop[1]} does not fit in {size[0]}x{size[1]} pixels: {remedy}"
        )
