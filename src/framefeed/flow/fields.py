"""Callers' flow fields, of any library and layout."""

from typing import Any

import numpy as np

from framefeed import arrays
from framefeed.arrays import Array

UNKNOWN = 1e10  # How `.flo` files mark a vector without a value. Anything over 1e9 counts.


def is_known(flow: np.ndarray) -> np.ndarray:
    return (np.abs(flow[..., 0]) <= UNKNOWN / 10) & (np.abs(flow[..., 1]) <= UNKNOWN / 10)


def host_float32(array: Array) -> np.ndarray:
    if arrays.library_of(array) == "torch":
        array = array.detach().float().cpu()
    return np.require(array, np.float32, "A")


def channel_last(flow: Any, layout: str | None, clips: bool) -> tuple[np.ndarray, str]:
    """A field, or if allowed a clip of them, as float32 with (x, y) last; and its own layout."""
    library = arrays.library_of(flow)
    if library is None:
        raise TypeError(f"expected an array or tensor of flow, not {type(flow).__name__}")
    shape = tuple(flow.shape)
    order = arrays.resolve_layout(layout, library, clip=clips and len(shape) > 3)
    if len(shape) != len(order) or shape[order.index("c")] != 2 or 0 in shape:
        axes = ", ".join(order.upper()).replace("C", "2")
        raise ValueError(
            f"expected flow of shape ({axes}), not {shape}; "
            "to order the axes differently, pass layout="
        )
    return host_float32(flow).transpose([order.index(a) for a in "thwc" if a in order]), order
