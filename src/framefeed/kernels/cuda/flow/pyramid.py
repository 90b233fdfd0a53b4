"""The levels of an image pyramid. Level n has one pixel for each 2^n x 2^n block of the frame."""

import torch
import triton
import triton.language as tl

from framefeed.kernels.cuda.flow.planes import BLOCK, blocks_of, cells, kernel, plane, read, write
from framefeed.kernels.cuda.launch import launch


def luma(
    frames: torch.Tensor, weights: tuple[float, float, float], level: int, images: torch.Tensor
) -> None:
    """Fill level 0 or 1 from frames of one channel or three, with any strides."""
    colors = frames.expand(-1, 3, -1, -1)  # Grey is read three times, with weights whose sum is 1.
    launch(
        _luma,
        blocks_of(images, BLOCK),
        colors,
        *colors.stride(),
        *colors.shape[2:],
        *weights,
        images,
        *images.shape[2:],
        1 << level,
        BLOCK,
    )


def halve(images: torch.Tensor, halves: torch.Tensor) -> None:
    """Fill the next level, filtering with (1, 3, 3, 1) / 8 along each axis."""
    launch(
        _halve,
        blocks_of(halves, BLOCK),
        images,
        *images.shape[2:],
        halves,
        *halves.shape[2:],
        BLOCK,
    )


@kernel
def _luma(
    frames,
    frame_stride,
    channel_stride,
    row_stride,
    pixel_stride,
    frame_height,
    frame_width,
    first_weight,
    second_weight,
    third_weight,
    images,
    height,
    width,
    SIDE: tl.constexpr,
    BLOCK: tl.constexpr,
):
    y, x, exists = cells(height, width, BLOCK)
    frame = frames + tl.program_id(1).to(tl.int64) * frame_stride
    total = tl.zeros((BLOCK,), tl.float32)
    for part in tl.static_range(SIDE * SIDE):
        row = tl.minimum(y * SIDE + part // SIDE, frame_height - 1).to(tl.int64)
        column = tl.minimum(x * SIDE + part % SIDE, frame_width - 1).to(tl.int64)
        pixel = frame + row * row_stride + column * pixel_stride
        total += tl.load(pixel).to(tl.float32) * first_weight
        total += tl.load(pixel + channel_stride).to(tl.float32) * second_weight
        total += tl.load(pixel + channel_stride + channel_stride).to(tl.float32) * third_weight
    write(plane(images, 1, 0, height, width), y, x, total * (1 / (SIDE * SIDE)), exists)


@kernel
def _halve(images, image_height, image_width, halves, height, width, BLOCK: tl.constexpr):
    y, x, exists = cells(height, width, BLOCK)
    image = plane(images, 1, 0, image_height, image_width)
    y2, x2 = y * 2, x * 2
    inner = _filter_down(image, y2, x2) + _filter_down(image, y2, x2 + 1)
    total = _filter_down(image, y2, x2 - 1) + inner * 3 + _filter_down(image, y2, x2 + 2)
    write(plane(halves, 1, 0, height, width), y, x, total * (1 / 64), exists)


@triton.jit
def _filter_down(image, y, x):
    inner = read(image, y, x) + read(image, y + 1, x)
    return read(image, y - 1, x) + inner * 3 + read(image, y + 2, x)
