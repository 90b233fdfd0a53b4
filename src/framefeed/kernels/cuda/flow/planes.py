"""Contiguous float32 planes, read with their edges repeated.

The second axis of every launch counts frames or pairs, and the first the blocks of one of them.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl

BLOCK = 512  # the pixels of one program, in kernels that treat each pixel alone


def kernel(function: Callable[..., None]) -> Any:
    """`triton.jit` without its variants for round sizes and addresses, which each level would
    otherwise compile anew."""
    parameters = inspect.signature(function).parameters
    names = [name for name in parameters if parameters[name].annotation is not tl.constexpr]
    return triton.jit(function, do_not_specialize=names, do_not_specialize_on_alignment=names)


def blocks_of(planes: torch.Tensor, block: int) -> tuple[int, int]:
    count, _, height, width = planes.shape
    return -(-height * width // block), count


class Plane(NamedTuple):
    pixels: tl.tensor
    height: tl.tensor
    width: tl.tensor


@triton.jit
def plane(planes, channels, channel, height, width):
    """One channel of this program's frame or pair."""
    number = tl.program_id(1).to(tl.int64) * channels + channel
    return Plane(planes + number * height * width, height, width)


@triton.jit
def cells(height, width, COUNT: tl.constexpr):
    """The y and x of this program's share of a grid, row after row, and which of them exist."""
    number = tl.program_id(0) * COUNT + tl.arange(0, COUNT)
    return number // width, number % width, number < height * width


@triton.jit
def clamp(value, low, high):
    return tl.minimum(tl.maximum(value, low), high)


@triton.jit
def mix(a, b, share):
    return a + (b - a) * share


@triton.jit
def read(source, y, x):
    row, column = clamp(y, 0, source.height - 1), clamp(x, 0, source.width - 1)
    return tl.load(source.pixels + (row * source.width + column))


@triton.jit
def write(target, y, x, values, mask):
    tl.store(target.pixels + (y * target.width + x), values, mask)


@triton.jit
def read_square(source, y, x, down, across):
    """The four pixels from (y, x) on, mixed with these shares of the lower and the right ones."""
    upper = mix(read(source, y, x), read(source, y, x + 1), across)
    lower = mix(read(source, y + 1, x), read(source, y + 1, x + 1), across)
    return mix(upper, lower, down)


@triton.jit
def read_between(source, y, x):
    """The bilinear value at real coordinates."""
    y, x = clamp(y, 0.0, source.height - 1.0), clamp(x, 0.0, source.width - 1.0)
    top, left = tl.floor(y), tl.floor(x)
    return read_square(source, top.to(tl.int32), left.to(tl.int32), y - top, x - left)
