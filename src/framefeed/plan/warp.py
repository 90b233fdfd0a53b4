"""Moving pixels by fixed amounts. Each function takes a plan and returns one."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from framefeed.ceilings import limits
from framefeed.picture import Orientation
from framefeed.plan.operations import Remap, Warp
from framefeed.plan.plan import Plan

# (a, b, c, d, e, f): the output's point (x, y) shows the input's (ax + by + c, dx + ey + f).
# Both are measured from the centres of their pictures.
Matrix = Sequence[float]
Point = Sequence[float]  # x, y

Fill = float | Sequence[float]
PADDING_MODES = ("constant", "edge", "reflect", "symmetric")

_QUARTER_TURNS = (
    Orientation(),
    Orientation(transpose=True, flip_vertical=True),
    Orientation(flip_vertical=True, flip_horizontal=True),
    Orientation(transpose=True, flip_horizontal=True),
)


class Sampling(NamedTuple):
    """How a warp reads between the pixels and beyond them."""

    bilinear: bool = False
    fill: Fill | None = 0.0  # None repeats the edge
    fade: bool = False  # whether the rim is weighed down twice, as torchvision does with a fill


def window(plan: Plan, top: int, left: int, height: int, width: int, fill: Fill = 0.0) -> Plan:
    """A crop that may reach outside the picture."""
    full_height, full_width = plan.size
    if 0 <= top <= full_height - height and 0 <= left <= full_width - width:
        return plan.crop(top, left, height, width)
    above, before = max(-top, 0), max(-left, 0)
    below, after = max(top + height - full_height, 0), max(left + width - full_width, 0)
    rows, columns = height - above - below, width - before - after
    if rows < 1 or columns < 1:  # Nothing of the picture is left to crop.
        padded = plan.pad(above, below, before, after, fill)
        return padded.crop(top + above, left + before, height, width)
    if (rows, columns) != (full_height, full_width):
        plan = plan.crop(top + above, left + before, rows, columns)
    return plan.pad(above, below, before, after, fill)


def extended_window(plan: Plan, top: int, left: int, height: int, width: int, mode: str) -> Plan:
    """A crop of the picture continued for ever by "edge", "reflect" or "symmetric"."""
    full_height, full_width = plan.size
    if 0 <= top <= full_height - height and 0 <= left <= full_width - width:
        return plan.crop(top, left, height, width)
    limits.check_output((height, width), height * width)
    rows, columns = _fold(top, height, full_height, mode), _fold(left, width, full_width, mode)
    return plan.then(Remap(rows, columns))


@lru_cache(64)
def _fold(first: int, count: int, length: int, mode: str) -> np.ndarray:
    """The pixels that stand for a run of positions on an axis that is continued by `mode`."""
    positions = np.arange(first, first + count)
    if mode == "edge" or length == 1:
        return np.minimum(np.maximum(positions, 0), length - 1)
    repeats_edge = mode == "symmetric"
    period = 2 * (length - 1 + repeats_edge)
    phases = positions % period
    return np.minimum(phases, period - repeats_edge - phases)


def quarter_turns(plan: Plan, turns: int) -> Plan:
    """Turn counter-clockwise."""
    return plan.orient(_QUARTER_TURNS[turns % 4])


def rotate(
    plan: Plan,
    degrees: float,
    sampling: Sampling,
    size: tuple[int, int] | None = None,
    center: Point | None = None,
) -> Plan:
    """Turn counter-clockwise about a point in pixels, or else about the centre."""
    return warp(plan, affine_matrix(plan.size, -degrees, center=center), sampling, size)


def affine_matrix(
    size: tuple[int, int],
    degrees: float = 0.0,
    translate: Point = (0.0, 0.0),
    scale: float = 1.0,
    shear: Point = (0.0, 0.0),
    center: Point | None = None,
) -> Matrix:
    """Shear (in degrees), scale and turn clockwise about `center`, and then translate."""
    angle = math.radians(degrees)
    cos, sin = math.cos(angle) / scale, math.sin(angle) / scale
    slope_x, slope_y = (math.tan(math.radians(side)) for side in shear)
    # Undo the turn, then the vertical shear, then the horizontal one.
    d, e = slope_y * cos - sin, slope_y * sin + cos
    a, b = cos + slope_x * d, sin + slope_x * e
    x, y = (0.0, 0.0) if center is None else (center[0] - size[1] / 2, center[1] - size[0] / 2)
    moved_x, moved_y = x + translate[0], y + translate[1]
    return a, b, x - a * moved_x - b * moved_y, d, e, y - d * moved_x - e * moved_y


def bounding_size(size: tuple[int, int], matrix: Matrix) -> tuple[int, int]:
    """The whole pixels that a picture spans once a rotation has turned it."""
    height, width = size
    a, b, c, d, e, f = matrix

    def span(centre: float, across: float, down: float) -> int:
        reach = (abs(across) * width + abs(down) * height) / 2
        return math.ceil(round(centre + reach, 4)) - math.floor(round(centre - reach, 4))

    return span(f + height / 2, d, e), span(c + width / 2, a, b)


def warp(
    plan: Plan, matrix: Matrix, sampling: Sampling, size: tuple[int, int] | None = None
) -> Plan:
    """Resample through a matrix. Quarter turns and shifts by whole pixels fuse."""
    plan.require_pixels("a warp")
    height, width = size or plan.size
    fill = None if sampling.fill is None else plan.color_of(sampling.fill, "fill")
    a, b, c, d, e, f = matrix
    c += (plan.size[1] - 1 - a * (width - 1) - b * (height - 1)) / 2
    f += (plan.size[0] - 1 - d * (width - 1) - e * (height - 1)) / 2
    in_pixels = a, b, c, d, e, f
    if fill and all(abs(number - round(number)) < 1e-9 for number in in_pixels):
        a, b, c, d, e, f = map(round, in_pixels)
        if (abs(a), abs(b), abs(d), abs(e)) in ((1, 0, 0, 1), (0, 1, 1, 0)):
            return _rearrange(plan, (a, b, c, d, e, f), height, width, fill)
    return plan.then(Warp(in_pixels, height, width, sampling.bilinear, fill, sampling.fade))


def _rearrange(plan: Plan, matrix: tuple[int, ...], height: int, width: int, fill: Fill) -> Plan:
    """A warp in which each output pixel is one input pixel, and neighbours stay neighbours."""
    a, b, left, d, e, top = matrix
    if b:
        plan, a, e, left, top = plan.transpose(), d, b, top, left
    if a < 0:
        plan, left = plan.flip(), plan.size[1] - 1 - left
    if e < 0:
        plan, top = plan.flip(vertical=True), plan.size[0] - 1 - top
    return window(plan, top, left, height, width, fill)
