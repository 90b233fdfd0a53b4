"""The interpreter of colour programs, on planes of float32 scratch."""

import numpy as np

from framefeed.kernels.color_program import CODE, HEAD, HIGH, INPUTS, LENGTH, LOW, OUTPUTS, Code
from framefeed.kernels.cpu import hdr, simd
from framefeed.kernels.cpu.pixels import Pixels, Scaling, load_three
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.jit import inline, routine

MIX_ROW = 6  # three weights, an offset and two bounds


@routine
def most_channels(program: Memory, size: int) -> int:
    most = at = 0
    while at < size:
        most = max(most, int(program[at + INPUTS]), int(program[at + OUTPUTS]))
        at += int(program[at + LENGTH])
    return most


@routine
def final_scaling(program: Memory, size: int) -> int:
    """Where the last instruction starts if it only scales each channel, or else the end."""
    at = 0
    while at < size:
        end = at + int(program[at + LENGTH])
        unclamped = program[at + HIGH] == np.inf and program[at + LOW] == -np.inf
        if end == size and program[at + CODE] == Code.SCALE.value and unclamped:
            break
        at = end
    return at


@routine
def recolor(
    program: Memory, size: int, planes: Memory, spare: Memory, stride: int, count: int
) -> Memory:
    """Run a program on `count` pixels. The result is in `planes` or `spare`: it returns which."""
    at = 0
    while at < size:
        head = simd.advance(program, at)
        code = int(head[CODE])
        if code in (Code.SCALE.value, Code.FLOOR.value, Code.SOLARIZE.value):
            _each_channel(head, planes, stride, count)
        elif code == Code.HUE:
            _turn_hues(head, planes, stride, count)
        elif code == Code.PQ:
            hdr.pq_to_light(planes, stride, count)
        elif code == Code.HLG:
            hdr.hlg_to_light(planes, spare, stride, count)
        elif code == Code.TONE_MAP:
            hdr.tone_map(planes, stride, count, head[HEAD], head[HEAD + 1], head[HEAD + 2])
        elif head[INPUTS] == 3 and head[OUTPUTS] == 3:
            _mix_three(head, planes, stride, count)
        else:
            _mix(head, planes, spare, stride, count)
            planes, spare = spare, planes
        at += int(head[LENGTH])
    return planes


@inline
def clamp(values: Vec, low: float | Vec, high: float | Vec) -> Vec:
    return simd.minimum(high, simd.maximum(low, values))  # In this order, NaN stays NaN.


@inline
def _store_three(
    planes: Memory, stride: int, index: int, pixels: Pixels, low: float, high: float
) -> None:
    simd.store(planes, index, clamp(pixels[0], low, high))
    simd.store(planes, index + stride, clamp(pixels[1], low, high))
    simd.store(planes, index + 2 * stride, clamp(pixels[2], low, high))


@inline
def _each_channel(head: Memory, planes: Memory, stride: int, count: int) -> None:
    low, high = head[LOW], head[HIGH]
    for channel in range(int(head[INPUTS])):
        plane = simd.advance(planes, channel * stride)
        if head[CODE] == Code.SCALE.value:
            scale, offset = head[HEAD + 2 * channel], head[HEAD + 2 * channel + 1]
            for index in range(0, count, LANES):
                scaled = simd.load(plane, index, LANES) * scale + offset
                simd.store(plane, index, clamp(scaled, low, high))
        elif head[CODE] == Code.SOLARIZE.value:
            threshold, white = head[HEAD], head[HEAD + 1]
            for index in range(0, count, LANES):
                values = simd.load(plane, index, LANES)
                values = simd.where(values >= threshold, white - values, values)
                simd.store(plane, index, clamp(values, low, high))
        else:
            unit = head[HEAD]
            for index in range(0, count, LANES):
                floored = simd.floor(simd.load(plane, index, LANES) / unit) * unit
                simd.store(plane, index, clamp(floored, low, high))


@inline
def scale_row(mix: Memory, channel: int, scaling: Scaling, row: Memory) -> None:
    """Fold a scaling into a row of the matrix before it, and into that one's bounds."""
    scale, offset = scaling
    for at in range(4):
        row[at] = mix[HEAD + 4 * channel + at] * scale
    row[3] += offset
    low, high = (mix[LOW] * scale, mix[HIGH] * scale) if scale else (scale, scale)
    row[4], row[5] = min(low, high) + offset, max(low, high) + offset


@inline
def _matrix_row(head: Memory, row: int) -> tuple[float, float, float, float]:
    at = HEAD + 4 * row
    return head[at], head[at + 1], head[at + 2], head[at + 3]


@inline
def _dot(row: tuple[float, float, float, float], pixels: Pixels) -> Vec:
    return pixels[0] * row[0] + row[3] + pixels[1] * row[1] + pixels[2] * row[2]


@inline
def _mix_three(head: Memory, planes: Memory, stride: int, count: int) -> None:
    low, high = head[LOW], head[HIGH]
    first, second, third = _matrix_row(head, 0), _matrix_row(head, 1), _matrix_row(head, 2)
    for index in range(0, count, LANES):
        pixels = load_three(planes, stride, index)
        result = _dot(first, pixels), _dot(second, pixels), _dot(third, pixels)
        _store_three(planes, stride, index, result, low, high)


@inline
def _mix(head: Memory, planes: Memory, result: Memory, stride: int, count: int) -> None:
    inputs, low, high = int(head[INPUTS]), head[LOW], head[HIGH]
    for output in range(int(head[OUTPUTS])):
        row = simd.advance(head, HEAD + output * (inputs + 1))
        for index in range(0, count, LANES):
            total = simd.splat(row[inputs], LANES)
            for channel in range(inputs):
                total += simd.load(planes, channel * stride + index, LANES) * row[channel]
            simd.store(result, output * stride + index, clamp(total, low, high))


@routine
def _turn_hues(head: Memory, planes: Memory, stride: int, count: int) -> None:
    low, high = head[LOW], head[HIGH]
    sixths = np.float32((6.0 * head[HEAD] - 1) % 6 + 1)  # from 1 to 7, so that no hue is negative
    for index in range(0, count, LANES):
        pixels = _turn_hue(load_three(planes, stride, index), sixths)
        _store_three(planes, stride, index, pixels, low, high)


@inline
def _turn_hue(pixels: Pixels, sixths: np.float32) -> Pixels:
    """A hue is held as sixths of a turn times the chroma, which needs no division."""
    red, green, blue = pixels
    most = simd.maximum(simd.maximum(red, green), blue)
    least = simd.minimum(simd.minimum(red, green), blue)
    chroma = most - least
    hue = simd.where(
        most == red,
        green - blue,
        simd.where(most == green, blue - red + chroma * 2, red - green + chroma * 4),
    )
    hue += chroma * sixths
    wrapped = hue - chroma * 6
    hue = simd.where(wrapped < 0, hue, wrapped)
    summit = most + chroma
    return (
        clamp(simd.absolute(hue - chroma * 3) + (least - chroma), least, most),
        clamp(summit - simd.absolute(hue - chroma * 2), least, most),
        clamp(summit - simd.absolute(hue - chroma * 4), least, most),
    )
