"""Pictures of flow in the colours of the Middlebury benchmark (Baker et al., 2011)."""

import math

import numpy as np

from framefeed import arrays
from framefeed.arrays import Array
from framefeed.dtypes import Dtype
from framefeed.flow.fields import channel_last, is_known

# Red, yellow, green, cyan, blue, magenta and red again, spaced by how well the eye parts them.
_CORNERS = np.array([(1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1), (1, 0, 1), (1, 0, 0)])
_PLACES = np.cumsum([0, 15, 6, 4, 11, 13, 6]) * (2 * np.pi / 54)


def flow_to_rgb(
    flow: Array, *, max_length: float | None = None, layout: str | None = None
) -> Array:
    """A uint8 picture of a field or a clip of fields, in the same library and layout, on the CPU.

    Hue shows direction: right is red, down yellow, left cyan-blue and up violet. Colour grows from
    white at rest to full at `max_length` pixels, by default the longest vector in all of `flow`.
    Unknown vectors are black.
    """
    if max_length is not None and not 0 < max_length < math.inf:
        raise ValueError(f"max_length must be a positive number of pixels, not {max_length!r}")
    fields, order = channel_last(flow, layout, clips=True)
    clip = fields if fields.ndim == 4 else fields[None]
    max_length = max_length or max(float(_lengths(field).max()) for field in clip) or 1.0
    shape = [3 if axis == "c" else size for axis, size in zip(order, flow.shape, strict=True)]
    pictures = np.empty(shape, np.uint8)
    for field, picture in zip(clip, arrays.as_tchw(pictures, order), strict=True):
        _paint(field, max_length, picture)
    return arrays.export(pictures, Dtype.UINT8, arrays.library_of(flow) or "numpy")


def _lengths(field: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.where(is_known(field), np.hypot(field[..., 0], field[..., 1]), 0)


def _paint(field: np.ndarray, max_length: float, picture: np.ndarray) -> None:
    known = is_known(field)
    saturation = np.minimum(_lengths(field), max_length) / max_length
    angle = np.arctan2(field[..., 1], field[..., 0]) % (2 * np.pi)
    for channel, corners in zip(picture, _CORNERS.T, strict=True):
        level = 1 - saturation * (1 - np.interp(angle, _PLACES, corners))
        channel[...] = np.where(known, np.rint(level * 255), 0)
