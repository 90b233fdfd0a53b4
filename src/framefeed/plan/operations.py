"""The work on pixels that the fused kernel cannot do, since it needs neighbours or statistics.

Every back end rounds and saturates a result that it stores as uint8. The methods that take
measurements use only what NumPy arrays and torch tensors have in common.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from framefeed.arrays import Array
from framefeed.dtypes import Dtype
from framefeed.picture import Header
from framefeed.plan.nodes import Operation

# torchvision weighs the channels of grey like this, although they sum to 0.9999.
LUMA = (0.2989, 0.587, 0.114)

# Added to a value that will be rounded, so that it is rounded down, as torchvision's uint8 colour
# arithmetic is. Just short of a half, so that whole numbers survive float32's errors.
ROUND_DOWN = -0.499


@dataclass(frozen=True)
class Warp(Operation):
    """Output pixel (x, y) reads the input at (ax + by + c, dx + ey + f), counting from pixel 0.

    The nearest pixel is found by rounding half to even. Let `inside` be the weighted sum of the
    pixels read that exist, and `cover` the sum of their weights. The result is
    `inside + fill * (1 - cover)`, with `inside` multiplied by `cover` once more if `fade` is set.
    With no `fill`, positions are clamped to the input.
    """

    matrix: tuple[float, ...]  # a to f
    height: int
    width: int
    bilinear: bool
    fill: tuple[float, ...] | None  # for each channel
    fade: bool

    def result(self, given: Header) -> Header:
        return given._replace(height=self.height, width=self.width)


@dataclass(frozen=True, eq=False)
class Convolve(Operation):
    """A separable filter, plus `own` times the pixel itself.

    Edges are reflected about the outermost pixels, which `keep_rim` leaves as they are.
    """

    vertical: np.ndarray  # an odd number of float32 weights
    horizontal: np.ndarray
    own: float = 0.0
    keep_rim: bool = False


@dataclass(frozen=True, eq=False)
class Remap(Operation):
    """Output pixel (y, x) is input pixel (`rows[y]`, `columns[x]`)."""

    rows: np.ndarray  # int64
    columns: np.ndarray

    def result(self, given: Header) -> Header:
        return given._replace(height=len(self.rows), width=len(self.columns))


@dataclass(frozen=True, eq=False)
class Paste(Operation):
    """Overwrite a box of each frame."""

    in_place = True

    top: int
    left: int
    height: int
    width: int
    values: np.ndarray  # (C, height, width) or (C, 1, 1), of the input's type


@dataclass(frozen=True)
class Equalize(Operation):
    """Spread the levels of each uint8 plane evenly, as Pillow and torchvision do."""

    @staticmethod
    def tables(counts: Array) -> Array:
        """The new value of each level, from int64 histograms. Both are (T, C, 256)."""
        up_to = counts.cumsum(-1)
        step = (counts * (up_to < up_to[..., -1:])).sum(-1)[..., None] // 255
        spread = ((up_to - counts + step // 2) // step.clip(1, None)).clip(0, 255)
        unchanged = (counts >= 0).cumsum(-1) - 1
        return spread * (step > 0) + unchanged * (step == 0)


class Moments(NamedTuple):
    """Statistics of each plane, as float64 (T, C) arrays."""

    mean: Array
    variance: Array
    least: Array
    most: Array
    pixels: int  # in one plane


class Rescale(Operation):
    """Map each plane to `(x - centre) * scale + offset`, by numbers that depend on its moments."""

    def coefficients(self, moments: Moments) -> tuple[Array, Array, Array]:
        """The centres, scales and offsets: numbers, or arrays that broadcast to (T, C)."""
        raise NotImplementedError


@dataclass(frozen=True)
class Contrast(Rescale):
    """Stretch each frame's values about its mean grey."""

    factor: float
    dtype: Dtype

    def coefficients(self, moments: Moments) -> tuple[Array, Array, Array]:
        grey = moments.mean
        bias = ROUND_DOWN if self.dtype is Dtype.UINT8 else 0.0
        if grey.shape[1] == 3:
            grey = grey[:, :1] * LUMA[0] + grey[:, 1:2] * LUMA[1] + grey[:, 2:] * LUMA[2] + bias
        return grey, self.factor, grey + bias


@dataclass(frozen=True)
class Autocontrast(Rescale):
    """Stretch each plane from black to white, unless it is flat."""

    dtype: Dtype

    def coefficients(self, moments: Moments) -> tuple[Array, Array, Array]:
        span = moments.most - moments.least
        flat = span == 0
        bias = ROUND_DOWN if self.dtype is Dtype.UINT8 else 0.0
        return moments.least, self.dtype.white / (span + flat), moments.least * flat + bias


@dataclass(frozen=True)
class Standardize(Rescale):
    """Subtract the mean and divide by the standard deviation, measuring whichever is not given."""

    over_frames: bool
    over_channels: bool
    mean: tuple[float, ...] | None  # for each channel
    std: tuple[float, ...] | None
    epsilon: float
    ddof: int

    @property
    def framewise(self) -> bool:  # type: ignore[override]
        return not self.over_frames

    def result(self, given: Header) -> Header:
        return given._replace(dtype=Dtype.FLOAT32)

    def coefficients(self, moments: Moments) -> tuple[Array, Array, Array]:
        means = moments.mean
        centre = self._pool(means) if self.mean is None else _across(self.mean, means)
        if self.std is None:
            frames, channels = means.shape
            count = moments.pixels * frames**self.over_frames * channels**self.over_channels
            correction = count / (count - self.ddof) if count > self.ddof else 0.0
            variance = self._pool(moments.variance + (means - centre) ** 2) * correction
        else:
            variance = _across(self.std, means) ** 2
        variance = variance + self.epsilon
        return centre, (variance > 0) / (variance + (variance <= 0)) ** 0.5, 0.0

    def _pool(self, values: Array) -> Array:
        values = values.mean(0)[None] if self.over_frames else values
        return values.mean(1)[:, None] if self.over_channels else values


def _across(values: tuple[float, ...], like: Array) -> Array:
    """A (T, C) array beside `like`, with a number for each channel."""
    result = like * 0
    for channel, value in enumerate(values):
        result[:, channel] = value
    return result
