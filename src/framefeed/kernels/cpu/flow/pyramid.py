"""The levels of an image pyramid. Level n has one pixel for each 2^n x 2^n block of the frame."""

import numpy as np

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.flow.planes import Planes, geometry, repeat_edges, run
from framefeed.kernels.cpu.shuffles import evens, odds
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.flow_model import PATCH
from framefeed.kernels.jit import inline, routine

Weights = tuple[float, float, float]

_RIM = PATCH + 1  # the rows that a patch which has left the frame can read

# A run of packed pixels is read as its first and its last _SPAN bytes, so that each pixel finds its
# 32-bit lane without leaving its half of the register.
_SPAN = 2 * LANES
_unpack = simd.shuffler(
    [3 * x + min(c, 2) + LANES * (2 * x >= LANES) for x in range(LANES) for c in range(4)]
)


@routine
def luma(frames: np.ndarray, frame: int, weights: Weights, level: int, image: Planes) -> None:
    """Fill level 0 or 1 from a frame of one channel or three, with any strides."""
    _, channels, frame_height, frame_width = frames.shape
    frame_stride, channel_stride, row_stride, pixel_stride = frames.strides
    if channels == 1:
        channel_stride = 0  # Grey is read three times, with weights whose sum is 1.
    height, width, stride = geometry(image)
    for y in range(height):
        upper = simd.advance(frames, frame * frame_stride + (y << level) * row_stride)
        below = row_stride if level and 2 * y + 1 < frame_height else 0
        # A full-width row spills into the next one, which is yet to be written.
        row = simd.advance(image.corner, y * stride)
        _luma_row(upper, below, frame_width, pixel_stride, channel_stride, weights, row)
        if level:
            row[frame_width] = row[frame_width - 1]
            for x in range(0, width, LANES):
                a, b = run(row, 2 * x), run(row, 2 * x + LANES)
                simd.store(row, x, (evens(a, b) + odds(a, b)) * 0.5)
    repeat_edges(image.corner, height, width, stride, _RIM)


@routine
def _luma_row(
    upper: Memory,
    below: int,
    width: int,
    pixel_stride: int,
    channel_stride: int,
    weights: Weights,
    row: Memory,
) -> None:
    """The mean brightness of a row of pixels and the row `below` bytes on."""
    packed = pixel_stride == 3 and channel_stride == 1
    if width >= LANES and (packed or pixel_stride == 1):
        for start in range(0, width, LANES):
            x = min(start, width - LANES)  # The last run overlaps, so as not to pass the frame.
            if packed:
                a, b, c = _two_packed_rows(upper, 3 * x, below)
            else:
                a = _two_rows(upper, x, below)
                b = _two_rows(upper, x + channel_stride, below)
                c = _two_rows(upper, x + 2 * channel_stride, below)
            simd.store(row, x, (a * weights[0] + b * weights[1] + c * weights[2]) * 0.5)
    else:
        for x in range(width):
            brightness = np.float32(0)
            for channel in range(3):
                at = x * pixel_stride + channel * channel_stride
                brightness += (np.float32(upper[at]) + upper[at + below]) * weights[channel]
            row[x] = brightness * 0.5


@inline
def _two_rows(octets: Memory, at: int, below: int) -> Vec:
    both = simd.cast(run(octets, at), np.int32) + simd.cast(run(octets, at + below), np.int32)
    return simd.cast(both, np.float32)


@inline
def _two_packed_rows(octets: Memory, at: int, below: int) -> tuple[Vec, Vec, Vec]:
    upper, lower = _packed_pixels(octets, at), _packed_pixels(octets, at + below)
    outer = (upper & 0xFF00FF) + (lower & 0xFF00FF)
    middle = (upper & 0xFF00) + (lower & 0xFF00)
    return (
        simd.cast(outer & 0xFFFF, np.float32),
        simd.cast(middle >> 8, np.float32),
        simd.cast(outer >> 16, np.float32),
    )


@inline
def _packed_pixels(octets: Memory, at: int) -> Vec:
    head, tail = simd.load(octets, at, _SPAN), simd.load(octets, at + LANES, _SPAN)
    return simd.reinterpret(_unpack(head, tail), np.int32)


@routine
def halve(finer: Planes, half: Planes) -> None:
    """Fill the next level, filtering with (1, 3, 3, 1) / 8 along each axis."""
    image, image_stride = finer.corner, finer.stride
    height, width, stride = geometry(half)
    for y in range(height):
        for x in range(0, width, LANES):
            at = 2 * y * image_stride + 2 * x
            a = _filter_down(image, at - 1, image_stride)
            b = _filter_down(image, at - 1 + LANES, image_stride)
            c = _filter_down(image, at + 1, image_stride)
            d = _filter_down(image, at + 1 + LANES, image_stride)
            total = evens(a, b) + (odds(a, b) + evens(c, d)) * 3 + odds(c, d)
            simd.store(half.corner, y * stride + x, total * (1 / 64))
    repeat_edges(half.corner, height, width, stride, _RIM)


@inline
def _filter_down(image: Memory, at: int, stride: int) -> Vec:
    inner = run(image, at) + run(image, at + stride)
    return run(image, at - stride) + inner * 3 + run(image, at + 2 * stride)
