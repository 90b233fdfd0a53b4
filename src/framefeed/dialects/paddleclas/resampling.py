"""Operators that resample, with DALI's rules for sizes and boxes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from framefeed import arguments
from framefeed.dialects.names import dali_name, translate
from framefeed.dialects.paddleclas.base import Operator
from framefeed.dialects.paddleclas.color import DecodeImage
from framefeed.draws import Draws
from framefeed.plan import warp
from framefeed.plan.axis import OVERSHOOTING, Filter
from framefeed.plan.plan import Box, Plan
from framefeed.transforms import RandomResizedCrop

_FILTERS = {
    **dict.fromkeys(["nearest", "interp_nn"], Filter.NEAREST_EXACT),
    **dict.fromkeys(["bilinear", "interp_linear", "interp_triangular"], Filter.BILINEAR),
    **dict.fromkeys(["bicubic", "interp_cubic"], Filter.BICUBIC),
    **dict.fromkeys(["lanczos", "interp_lanczos3"], Filter.LANCZOS),
}
_MODES = ("default", "stretch", "not_smaller", "not_larger")


class ResizeImage(Operator):
    """DALI's `Resize`. Give one of `size`, `resize_x` and `resize_y`, or a short or long side.

    Args:
        size: (height, width), or one number for both. A side of 0 is left open.
        mode: "default" scales an open side like the other, and "stretch" keeps it. "not_smaller"
            and "not_larger" keep the aspect ratio, and cover the size or fit within it.
        max_size: A cap on each side.
        subpixel_scale: Where a side is rounded, adjust what is read to keep the scale exact.
    """

    def __init__(
        self,
        *,
        size: float | Sequence[float] | None = None,
        resize_x: float = 0,
        resize_y: float = 0,
        resize_shorter: float = 0,
        resize_longer: float = 0,
        mode: str = "default",
        max_size: float | Sequence[float] | None = None,
        interp_type: Any = "bilinear",
        antialias: bool = True,
        subpixel_scale: bool = True,
        device: str = "cpu",
    ) -> None:
        super().__init__(device)
        given = [size is not None, resize_x or resize_y, resize_shorter, resize_longer]
        if sum(map(bool, given)) != 1:
            raise ValueError(
                "give exactly one of size, resize_x and resize_y, resize_shorter, resize_longer"
            )
        if side := resize_shorter or resize_longer:
            if mode != "default":
                raise ValueError("resize_shorter and resize_longer take no mode")
            size, mode = side, "not_smaller" if resize_shorter else "not_larger"
        self.size = _sides((resize_y, resize_x) if size is None else size, "size")
        self.mode = arguments.one_of(mode, "mode", _MODES)
        self.max_size = None if max_size is None else _sides(max_size, "max_size")
        self.interp_type = _filter_of(interp_type)
        self.antialias = bool(antialias)
        self.subpixel_scale = bool(subpixel_scale)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        exact = self._exact_size(plan.size)
        height, width = (_round_side(side) for side in exact)
        box = None
        if self.subpixel_scale and not all(map(math.isclose, exact, (height, width))):
            rows, columns = plan.size[0] * height / exact[0], plan.size[1] * width / exact[1]
            box = (plan.size[0] - rows) / 2, (plan.size[1] - columns) / 2, rows, columns
        return plan.resize(height, width, self.interp_type, self.antialias, box)

    def _exact_size(self, given: tuple[int, int]) -> list[float]:
        """Height and width before rounding."""
        caps = [cap or math.inf for cap in self.max_size or (0, 0)]
        asked = [(new, old) for new, old in zip(self.size, given, strict=True) if new]
        if self.mode in ("default", "stretch"):
            new, old = asked[0] if self.mode == "default" else (1, 1)
            sides = zip(self.size, given, caps, strict=True)
            return [min(wanted or side * new / old, cap) for wanted, side, cap in sides]

        def scale(pair: tuple[float, int]) -> float:
            return pair[0] / pair[1]

        governing = (max if self.mode == "not_smaller" else min)(asked, key=scale)
        new, old = min(governing, *zip(caps, given, strict=True), key=scale)
        return [side * new / old for side in given]


class RandCropImage(Operator):
    """DALI's `RandomResizedCrop`. `random_aspect_ratio` is width over height."""

    def __init__(
        self,
        *,
        size: int | Sequence[int] = 224,
        random_area: tuple[float, float] = (0.08, 1.0),
        random_aspect_ratio: tuple[float, float] = (3 / 4, 4 / 3),
        num_attempts: int = 10,
        interp_type: Any = "bilinear",
        antialias: bool = True,
        device: str = "cpu",
    ) -> None:
        super().__init__(device)
        self._boxes = _Boxes(random_area, random_aspect_ratio, num_attempts)
        self.size = arguments.size_pair(size)
        self.random_area, self.random_aspect_ratio = self._boxes.scale, self._boxes.ratio
        self.num_attempts = num_attempts
        self.interp_type = _filter_of(interp_type)
        self.antialias = bool(antialias)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        box = self._boxes.draw_box(*plan.size, draws)
        return plan.resize(*self.size, self.interp_type, self.antialias, box)


class DecodeRandomResizedCrop(Operator):
    """Decode a box drawn as by `RandCropImage`, and resize it, or scale its short side."""

    def __init__(
        self,
        *,
        resize_x: int = 224,
        resize_y: int = 224,
        resize_short: int | None = None,
        interp_type: Any = "bilinear",
        random_area: tuple[float, float] = (0.08, 1.0),
        random_aspect_ratio: tuple[float, float] = (3 / 4, 4 / 3),
        num_attempts: int = 10,
        output_type: Any = "rgb",
        device: str = "cpu",
    ) -> None:
        super().__init__(device)
        self._decode = DecodeImage(output_type=output_type)
        self._boxes = _Boxes(random_area, random_aspect_ratio, num_attempts)
        if resize_short is None:
            self._resize = ResizeImage(size=(resize_y, resize_x), interp_type=interp_type)
        else:
            self._resize = ResizeImage(resize_shorter=resize_short, interp_type=interp_type)
        self.resize_x, self.resize_y, self.resize_short = resize_x, resize_y, resize_short
        self.interp_type, self.output_type = self._resize.interp_type, self._decode.output_type
        self.random_area, self.random_aspect_ratio = self._boxes.scale, self._boxes.ratio
        self.num_attempts = num_attempts

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        box = self._decode.extend(plan, draws).crop(*self._boxes.draw_box(*plan.size, draws))
        return self._resize.extend(box, draws)


class RandomRotation(Operator):
    """With probability `prob`, turn by a whole number of degrees from `-angle` to `angle`.

    Without `keep_size`, the canvas grows to fit. A `fill_value` of None repeats the edge.
    """

    def __init__(
        self,
        *,
        prob: float = 0.5,
        angle: int = 0,
        interp_type: Any = "bilinear",
        keep_size: bool = True,
        fill_value: float | None = 0,
        device: str = "cpu",
    ) -> None:
        super().__init__(device)
        self.prob = arguments.probability(prob, "prob")
        self.angle = arguments.whole_number(angle, "angle", least=0)
        self.interp_type = _filter_of(interp_type)
        if self.interp_type in OVERSHOOTING:
            raise ValueError(f"a rotation is nearest or bilinear, not {self.interp_type}")
        self.keep_size = bool(keep_size)
        self.fill_value = fill_value and arguments.real_number(fill_value, "fill_value")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        degrees = draws.integer(-self.angle, self.angle) if draws.chance(self.prob) else 0
        return self.rotate(plan, degrees) if degrees else plan

    def rotate(self, plan: Plan, degrees: float) -> Plan:
        """Turn counter-clockwise about the centre."""
        sampling = warp.Sampling(self.interp_type is Filter.BILINEAR, self.fill_value)
        size = None if self.keep_size else _rotated_size(*plan.size, degrees)
        return warp.rotate(plan, degrees, sampling, size)


class _Boxes(RandomResizedCrop):
    """DALI's random boxes, which keep to the range of ratios even after rounding."""

    def __init__(self, area: Any, ratio: Any, attempts: int) -> None:
        super().__init__(1, area, ratio)
        self.attempts = arguments.whole_number(attempts, "num_attempts")

    def round_side(self, side: float) -> int:
        return _round_side(side)

    def draw_box(self, height: int, width: int, draws: Draws) -> Box:
        rows, columns = self._largest_sides(height, width)
        if rows * columns < self.scale[0] * height * width:
            return _anywhere(height, width, rows, columns, draws)
        return super().draw_box(height, width, draws)

    def draw_sides(self, height: int, width: int, draws: Draws) -> tuple[int, int] | None:
        sides = super().draw_sides(height, width, draws)
        return sides if sides and self.ratio[0] <= sides[1] / sides[0] <= self.ratio[1] else None

    def fallback_box(self, height: int, width: int, draws: Draws) -> Box:
        rows, columns = self._largest_sides(height, width)
        shrink = math.sqrt(min(self.scale[1] * height * width / (rows * columns), 1))
        rows, columns = max(int(rows * shrink), 1), max(int(columns * shrink), 1)
        return _anywhere(height, width, rows, columns, draws)

    def _largest_sides(self, height: int, width: int) -> tuple[int, int]:
        rows, columns = int(width / self.ratio[0]), int(height * self.ratio[1])
        return min(height, max(rows, 1)), min(width, max(columns, 1))


def _anywhere(height: int, width: int, rows: int, columns: int, draws: Draws) -> Box:
    return draws.integer(0, height - rows), draws.integer(0, width - columns), rows, columns


def _round_side(side: float) -> int:
    return max(math.floor(side + 0.5), 1)


def _rotated_size(height: int, width: int, degrees: float) -> tuple[int, int]:
    """The canvas that holds a turned picture. Each side keeps the parity of the one nearest it."""
    radians = np.float32(degrees) * np.float32(math.pi / 180)  # Its rounding settles 45 degrees.
    cos, sin = abs(math.cos(radians)), abs(math.sin(radians))

    def side(along: int, across: int) -> int:
        length = math.ceil(along * cos + across * sin - 0.01)
        return length + (length - (along if sin <= cos else across)) % 2

    return side(height, width), side(width, height)


def _sides(value: Any, name: str) -> tuple[float, float]:
    sides = [arguments.real_number(side, name, 0) for side in arguments.as_tuple(value)]
    if len(sides) not in (1, 2) or not any(sides):
        raise ValueError(f"{name} must be one positive number or (height, width), not {value!r}")
    return sides[0], sides[-1]


def _filter_of(interp_type: Any) -> Filter:
    if isinstance(interp_type, Filter):
        return interp_type
    return translate(dali_name(interp_type), "interpolation", _FILTERS)
