"""Layouts, and the passage between NumPy, torch and JAX. Neither of the last two is imported
until a caller asks for its arrays."""

import sys
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any, Literal

import numpy as np

from framefeed.dtypes import Dtype

Array = Any
Output = Literal["numpy", "torch", "jax"]

# Inside framefeed every array is viewed with its axes in this order.
AXES = "tchw"


def check_output(output: str) -> None:
    if output not in ("numpy", "torch", "jax"):
        raise ValueError(f'output must be "numpy", "torch" or "jax", not {output!r}')


@cache
def resolve_layout(layout: str | None, output: str, clip: bool) -> str:
    """The order of a result's axes. A clip's layout also serves single frames, without its `t`."""
    check_output(output)
    if layout is None:
        layout = "cthw" if output == "torch" else "thwc"
    order = layout.lower() if clip else layout.lower().replace("t", "", 1)
    letters = "thwc" if clip else "hwc"
    if sorted(order) != sorted(letters):
        raise ValueError(f"layout= must order the letters of {letters!r}, not be {layout!r}")
    return order


def library_of(value: Any) -> Output | None:
    """Whose array this is, or None if it is not one."""
    if isinstance(value, np.ndarray):
        return "numpy"
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and isinstance(value, torch.Tensor):
        return "torch"
    if jax and isinstance(value, jax.Array):
        return "jax"
    return None


def namespace_of(array: Array) -> Any:
    """The module of functions for an array: numpy, torch or jax.numpy."""
    return sys.modules["torch"] if library_of(array) == "torch" else array.__array_namespace__()


def layout_of(shape: tuple[int, ...], library: Output, layout: str | None) -> str:
    """The order of a given array's axes, checked against its shape."""
    if len(shape) == 2 and layout in (None, "hw", "wh"):
        return layout or "hw"
    if len(shape) not in (3, 4):
        raise ValueError(
            f"an array of shape {shape} is neither an image nor a clip: "
            "expected 2, 3 or 4 axes, in the order of layout="
        )
    if layout is not None and len(layout) != len(shape):
        raise ValueError(f"an array of shape {shape} cannot have layout={layout!r}")
    if layout is not None and sorted(layout) == sorted("thw"):
        return layout
    order = resolve_layout(layout, library, clip=len(shape) == 4)
    channels, height, width = (shape[order.index(axis)] for axis in "chw")
    if channels > 4 and (layout is None or (channels > 16 and min(height, width) <= 4)):
        raise ValueError(
            f"read as {order!r}, an array of shape {shape} has {channels} channels; "
            "name the order of its axes with layout="
        )
    return order


def is_on_gpu(value: Any) -> bool:
    return library_of(value) == "torch" and value.is_cuda


def stored_pixels(array: Array, library: Output) -> tuple[Array, Dtype]:
    """A caller's array as NumPy storage, or as the CUDA tensor that it is, without a copy.

    Only float64 is converted.
    """
    dtype = _pixel_dtype(array.dtype)
    if library == "torch":
        if array.requires_grad:
            raise ValueError("framefeed's transforms have no gradients: pass tensor.detach()")
        if array.is_cuda:
            return array.float() if dtype is Dtype.FLOAT32 else array, dtype
        bits = dtype is Dtype.BFLOAT16
        array = (array.view(sys.modules["torch"].int16) if bits else array).numpy()
    elif dtype is Dtype.BFLOAT16:
        array = np.asarray(array).view(np.int16)
    return np.asarray(array, dtype.storage), dtype


@cache
def _pixel_dtype(dtype: Any) -> Dtype:
    name = dtype.name if isinstance(dtype, np.dtype) else str(dtype)
    return Dtype.FLOAT32 if name.endswith("float64") else Dtype.parse(name)


def export(storage: Array, dtype: Dtype, output: Output) -> Array:
    """Hand storage to the caller as an array of the `output` library. A CUDA tensor stays one."""
    if not isinstance(storage, np.ndarray):
        return storage
    if output == "torch":
        import torch

        tensor = torch.from_numpy(storage)
        return tensor.view(torch.bfloat16) if dtype is Dtype.BFLOAT16 else tensor
    if output == "jax":
        import jax

        return jax.device_put(storage.view(jax.numpy.dtype(str(dtype))))
    if dtype is Dtype.BFLOAT16:
        raise ValueError('NumPy has no bfloat16: use float16, or output="torch" or "jax"')
    return storage


def as_tchw(array: Array, layout: str) -> Array:
    """A view with the four axes in framefeed's order, after an axis "n" if the layout has one."""
    new_axes, order = _way_to_tchw(layout)
    if isinstance(array, np.ndarray):
        return array[new_axes].transpose(order)
    for _ in new_axes:
        array = array.unsqueeze(0)
    return array if order == (0, 1, 2, 3, 4)[: len(order)] else array.permute(order)


@cache
def from_tchw(layout: str) -> Callable[[tuple[int, ...]], tuple[int, ...]]:
    """A function that takes the sizes of the four axes to the shape of this layout."""
    return itemgetter(*map(AXES.index, layout))


@cache
def _way_to_tchw(layout: str) -> tuple[tuple[None, ...], tuple[int, ...]]:
    missing = "".join(axis for axis in AXES if axis not in layout)
    axes = "n" * ("n" in layout) + AXES
    return (None,) * len(missing), tuple(map((missing + layout).index, axes))
