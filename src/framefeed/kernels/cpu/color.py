"""The interpreter of colour programs, on planes of float32 scratch."""

import math

import numpy as np

from framefeed.kernels.color_program import CODE, HEAD, HIGH, INPUTS, LENGTH, LOW, OUTPUTS, Code
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.jit import inline, routine
from framefeed.picture import BT2020
from framefeed.plan.color import (
    HLG_A,
    HLG_B,
    HLG_C,
    HLG_GAMMA,
    PEAK_NITS,
    PQ_C1,
    PQ_C2,
    PQ_C3,
    PQ_M1,
    PQ_M2,
    PQ_PEAK_NITS,
    WHITE_NITS,
)

Pixels = tuple[Vec, Vec, Vec]


@routine
def most_channels(program: np.ndarray) -> int:
    most = at = 0
    while at < len(program):
        most = max(most, int(program[at + INPUTS]), int(program[at + OUTPUTS]))
        at += int(program[at + LENGTH])
    return most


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
        elif code != Code.MIX:
            _curves(head, planes, stride, count)
        elif head[INPUTS] == 3 and head[OUTPUTS] == 3:
            _mix_three(head, planes, stride, count)
        else:
            _mix(head, planes, spare, stride, count)
            planes, spare = spare, planes
        at += int(head[LENGTH])
    return planes


@inline
def _clamp(values: Vec, low: float, high: float) -> Vec:
    return simd.minimum(high, simd.maximum(low, values))  # In this order, NaN stays NaN.


@inline
def _load_three(planes: Memory, stride: int, index: int) -> Pixels:
    return (
        simd.load(planes, index, LANES),
        simd.load(planes, index + stride, LANES),
        simd.load(planes, index + 2 * stride, LANES),
    )


@inline
def _store_three(
    planes: Memory, stride: int, index: int, pixels: Pixels, low: float, high: float
) -> None:
    simd.store(planes, index, _clamp(pixels[0], low, high))
    simd.store(planes, index + stride, _clamp(pixels[1], low, high))
    simd.store(planes, index + 2 * stride, _clamp(pixels[2], low, high))


@inline
def _each_channel(head: Memory, planes: Memory, stride: int, count: int) -> None:
    low, high = head[LOW], head[HIGH]
    for channel in range(int(head[INPUTS])):
        plane = simd.advance(planes, channel * stride)
        if head[CODE] == Code.SCALE.value:
            scale, offset = head[HEAD + 2 * channel], head[HEAD + 2 * channel + 1]
            for index in range(0, count, LANES):
                scaled = simd.load(plane, index, LANES) * scale + offset
                simd.store(plane, index, _clamp(scaled, low, high))
        elif head[CODE] == Code.SOLARIZE.value:
            threshold, white = head[HEAD], head[HEAD + 1]
            for index in range(0, count, LANES):
                values = simd.load(plane, index, LANES)
                values = simd.where(values >= threshold, white - values, values)
                simd.store(plane, index, _clamp(values, low, high))
        else:
            unit = head[HEAD]
            for index in range(0, count, LANES):
                floored = simd.floor(simd.load(plane, index, LANES) / unit) * unit
                simd.store(plane, index, _clamp(floored, low, high))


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
        pixels = _load_three(planes, stride, index)
        mixed = _dot(first, pixels), _dot(second, pixels), _dot(third, pixels)
        _store_three(planes, stride, index, mixed, low, high)


@inline
def _mix(head: Memory, planes: Memory, result: Memory, stride: int, count: int) -> None:
    inputs, low, high = int(head[INPUTS]), head[LOW], head[HIGH]
    for output in range(int(head[OUTPUTS])):
        row = simd.advance(head, HEAD + output * (inputs + 1))
        for index in range(0, count, LANES):
            total = simd.splat(row[inputs], LANES)
            for channel in range(inputs):
                total += simd.load(planes, channel * stride + index, LANES) * row[channel]
            simd.store(result, output * stride + index, _clamp(total, low, high))


@inline
def _curves(head: Memory, planes: Memory, stride: int, count: int) -> None:
    code, low, high = int(head[CODE]), head[LOW], head[HIGH]
    for index in range(0, count, LANES):
        pixels = _load_three(planes, stride, index)
        if code == Code.HUE:
            pixels = _turn_hue(pixels, head[HEAD])
        elif code == Code.PQ:
            pixels = _pq_light(pixels[0]), _pq_light(pixels[1]), _pq_light(pixels[2])
        elif code == Code.HLG:
            pixels = _hlg_light(pixels)
        else:
            pixels = _tone_map(pixels, head[HEAD], head[HEAD + 1], head[HEAD + 2])
        _store_three(planes, stride, index, pixels, low, high)


@inline
def _turn_hue(pixels: Pixels, turns: float) -> Pixels:
    red, green, blue = pixels
    value = simd.maximum(simd.maximum(red, green), blue)
    chroma = value - simd.minimum(simd.minimum(red, green), blue)
    sector = simd.where(
        value == red,
        green - blue,
        simd.where(value == green, blue - red + chroma * 2, red - green + chroma * 4),
    )
    sixths = sector / simd.maximum(chroma, 1e-20) + turns * 6
    return (
        value - chroma * _hue_ramp(sixths + 5),
        value - chroma * _hue_ramp(sixths + 3),
        value - chroma * _hue_ramp(sixths + 1),
    )


@inline
def _hue_ramp(sixths: Vec) -> Vec:
    wrapped = sixths - simd.floor(sixths * (1 / 6)) * 6
    return _clamp(simd.minimum(wrapped, 4 - wrapped), 0.0, 1.0)


@inline
def _pq_light(signal: Vec) -> Vec:
    root = _power(signal, 1 / PQ_M2)
    ratio = (root - PQ_C1) / (PQ_C2 - root * PQ_C3)
    return _power(ratio, 1 / PQ_M1) * (PQ_PEAK_NITS / WHITE_NITS)


@inline
def _hlg_scene(signal: Vec) -> Vec:
    upper = (_exp2((signal - HLG_C) * (1 / HLG_A / _LN2)) + HLG_B) * (1 / 12)
    return simd.where(signal <= 0.5, signal * signal * (1 / 3), upper)


@inline
def _hlg_light(pixels: Pixels) -> Pixels:
    red, green, blue = _hlg_scene(pixels[0]), _hlg_scene(pixels[1]), _hlg_scene(pixels[2])
    luminance = red * BT2020[0] + green * (1 - BT2020[0] - BT2020[1]) + blue * BT2020[1]
    gain = _power(luminance, HLG_GAMMA - 1) * (PEAK_NITS / WHITE_NITS)
    return red * gain, green * gain, blue * gain


@inline
def _tone_map(pixels: Pixels, knee: float, peak: float, gamma: float) -> Pixels:
    red, green, blue = pixels
    brightest = simd.maximum(simd.maximum(simd.maximum(red, green), blue), knee)
    excess = simd.minimum(brightest, peak) - knee
    bend = 1 / (1 - knee) - 1 / (peak - knee)
    gain = (excess / (excess * bend + 1) + knee) / brightest
    return (
        _power(red * gain, 1 / gamma),
        _power(green * gain, 1 / gamma),
        _power(blue * gain, 1 / gamma),
    )


_LN2 = math.log(2)
_SQRT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


@inline
def _power(base: Vec, exponent: float) -> Vec:
    """`base ** exponent`, taking a base of zero or less as vanishingly small."""
    return _exp2(_log2(simd.maximum(base, 1e-30)) * exponent)


@inline
def _log2(values: Vec) -> Vec:
    bits = simd.reinterpret(values, np.int32)
    exponent = (bits - _SQRT_HALF_BITS) >> 23
    mantissa = simd.reinterpret(bits - (exponent << 23), np.float32)  # within sqrt(2) of 1
    s = (mantissa - 1) / (mantissa + 1)
    square = s * s
    atanh = (((square * (1 / 7) + 1 / 5) * square + 1 / 3) * square + 1) * s
    return atanh * (2 / _LN2) + simd.cast(exponent, np.float32)


@inline
def _exp2(values: Vec) -> Vec:
    values = simd.maximum(values, -100)
    whole = simd.rint(values)
    x = (values - whole) * _LN2
    series = (((((x * (1 / 720) + 1 / 120) * x + 1 / 24) * x + 1 / 6) * x + 1 / 2) * x + 1) * x + 1
    return series * simd.reinterpret((simd.cast(whole, np.int32) + 127) << 23, np.float32)
