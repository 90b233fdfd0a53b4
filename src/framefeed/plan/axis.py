"""How one axis of a result samples one axis of its input."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from framefeed.records import maker


class Filter(IntEnum):
    NONE = 0
    NEAREST = 1
    NEAREST_EXACT = 2
    AREA = 3
    COVERAGE = 4  # each pixel weighs the share of the output that it covers: OpenCV's INTER_AREA
    BILINEAR = 5
    HAMMING = 6
    BICUBIC = 7
    LANCZOS = 8
    LANCZOS4 = 9

    @classmethod
    def parse(cls, interpolation: Any) -> "Filter":
        """The filter for a name, a torchvision `InterpolationMode` or a Pillow constant."""
        if isinstance(interpolation, Filter):
            return interpolation
        name = getattr(interpolation, "value", interpolation)
        if name not in _FILTER_NAMES:
            names = ", ".join(known for known in _FILTER_NAMES if isinstance(known, str))
            raise ValueError(f"interpolation must be one of {names}, not {interpolation!r}")
        return _FILTER_NAMES[name]

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")


# Python 3.11 takes as long to look up a member as to make three calls.
_NONE, _AREA = Filter.NONE, Filter.AREA

# Those whose result can be brighter or darker than every pixel that went into it.
OVERSHOOTING = frozenset(known for known in Filter if known >= Filter.BICUBIC)

_FILTER_NAMES: dict[str | int, Filter] = {
    **{str(known): known for known in Filter if known is not Filter.NONE},
    "box": Filter.AREA,
    0: Filter.NEAREST,
    1: Filter.LANCZOS,
    2: Filter.BILINEAR,
    3: Filter.BICUBIC,
    4: Filter.AREA,
    5: Filter.HAMMING,
}

# How far each filter reaches, in output pixels when shrinking and input pixels otherwise.
RADIUS = (0.5, 0.5, 0.5, 0.5, 0.5, 1.0, 1.0, 2.0, 3.0, 4.0)


class Axis(NamedTuple):
    """A window of the input, perhaps mirrored, perhaps resized, and then a slice of that.

    Any chain of crops and flips around one resize has this form. `kernels.taps` turns it into
    filter weights.
    """

    start: int
    length: int
    mirrored: bool
    # The part of the window that is stretched over `size` pixels. It may be fractional.
    box_start: float
    box_length: float
    size: int
    filter: Filter
    antialias: bool
    first: int
    step: int  # 1 or -1
    count: int  # type: ignore[assignment]

    @staticmethod
    def window(start: int, length: int, mirrored: bool = False) -> "Axis":
        return _axis((start, length, mirrored, 0.0, length, length, _NONE, False, 0, 1, length))

    def crop(self, offset: int, count: int) -> "Axis":
        if self.filter:
            return _axis((*self[:-3], self.first + offset * self.step, self.step, count))
        mirrored = self.mirrored
        start = self.start + (self.length - offset - count if mirrored else offset)
        return _window(start, count, mirrored)

    def flip(self) -> "Axis":
        if self.filter:
            last = self.first + (self.count - 1) * self.step
            return _axis((*self[:-3], last, -self.step, self.count))
        return _window(self.start, self.length, not self.mirrored)

    def resize(
        self, size: int, filter: Filter, antialias: bool, box: tuple[float, float] | None = None
    ) -> "Axis":
        """Stretch the window, or the (start, length) `box` of it, over `size` pixels."""
        if box is None and size == self.count:
            return self
        start, length, mirrored = self.start, self.length, self.mirrored
        box_start, box_length = box or (0.0, length)
        return _axis(
            (start, length, mirrored, box_start, box_length, size, filter, antialias, 0, 1, size)
        )

    def shrink(self) -> float:
        """The factor by which detail is averaged away: 1 unless this shrinks with antialiasing."""
        if self.antialias and self.box_length > self.size and self.filter >= _AREA:
            return self.box_length / self.size
        return 1.0

    def reach(self) -> tuple[int, int]:
        """A half-open range of the input that holds every pixel read."""
        if self.count == self.size and self.box_length == self.length:
            return self.start, self.start + self.length
        scale = self.box_length / self.size
        lowest = self.first if self.step > 0 else self.first - self.count + 1
        # From the outermost centres, with some room for the rounding of nearest pixels.
        margin = RADIUS[self.filter] * max(scale, 1.0) - scale / 2 + 0.25
        low = math.floor(self.box_start + lowest * scale - margin)
        high = math.ceil(self.box_start + (lowest + self.count) * scale + margin)
        low, high = min(max(low, 0), self.length - 1), max(min(high, self.length), 1)
        if self.mirrored:
            low, high = self.length - high, self.length - low
        return self.start + low, self.start + high

    def __str__(self) -> str:
        text = f"{self.start}:{self.start + self.length}" + " flipped" * self.mirrored
        if self.filter:
            text += f" resized to {self.size} ({self.filter}{', antialiased' * self.antialias})"
        if self.count != self.size:
            lowest = self.first if self.step > 0 else self.first - self.count + 1
            text += f" cropped to {lowest}:{lowest + self.count}"
        return text + " flipped" * (self.step < 0)


_axis, _window = maker(Axis), Axis.window


class Track(tuple[Axis, ...]):
    """An axis for each frame of a clip whose crop moves. They all have the same count."""

    @staticmethod
    def of(axes: Sequence[Axis]) -> "Axis | Track":
        return axes[0] if len(axes) == 1 else Track(axes)

    @property
    def count(self) -> int:  # type: ignore[override]
        return self[0].count

    @property
    def filter(self) -> Filter:
        return max(axis.filter for axis in self)

    def crop(self, offset: int, count: int) -> "Track":
        return Track(axis.crop(offset, count) for axis in self)

    def flip(self) -> "Track":
        return Track(axis.flip() for axis in self)

    def resize(self, *arguments: Any) -> "Track":
        return Track(axis.resize(*arguments) for axis in self)

    def shrink(self) -> float:
        return min(axis.shrink() for axis in self)

    def reach(self) -> tuple[int, int]:
        starts, stops = zip(*(axis.reach() for axis in self), strict=True)
        return min(starts), max(stops)

    def __str__(self) -> str:
        return f"{self[0]}, moving from frame to frame"
