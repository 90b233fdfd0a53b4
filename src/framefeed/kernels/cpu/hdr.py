"""HDR transfer functions and tone mapping, in place on three planes of float32 scratch.

A power is a long chain of dependent instructions. Each therefore has short loops of its own, whose
rounds the processor overlaps: that beats one loop for the whole formula.
"""

import math

import numpy as np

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

_LN2 = math.log(2)
_SQRT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))
_LUMINANCE = BT2020[0], 1 - BT2020[0] - BT2020[1], BT2020[1]


@routine
def pq_to_light(planes: Memory, stride: int, count: int) -> None:
    for channel in range(3):
        plane = simd.advance(planes, channel * stride)
        _power(plane, count, 1 / PQ_M2, 1.0)
        for index in range(0, count, LANES):
            root = simd.load(plane, index, LANES)
            simd.store(plane, index, (root - PQ_C1) / (PQ_C2 - root * PQ_C3))
        _power(plane, count, 1 / PQ_M1, PQ_PEAK_NITS / WHITE_NITS)


@routine
def hlg_to_light(planes: Memory, gains: Memory, stride: int, count: int) -> None:
    for channel in range(3):
        for index in range(0, count, LANES):
            signal = simd.load(planes, channel * stride + index, LANES)
            upper = (_exp2((signal - HLG_C) * (1 / HLG_A / _LN2)) + HLG_B) * (1 / 12)
            scene = simd.where(signal <= 0.5, signal * signal * (1 / 3), upper)
            simd.store(planes, channel * stride + index, scene)
            share = scene * _LUMINANCE[channel]
            simd.store(gains, index, share + simd.load(gains, index, LANES) if channel else share)
    _power(gains, count, HLG_GAMMA - 1, PEAK_NITS / WHITE_NITS)
    for index in range(0, count, LANES):
        _amplify(planes, stride, index, simd.load(gains, index, LANES))


@routine
def tone_map(
    planes: Memory, stride: int, count: int, knee: float, peak: float, gamma: float
) -> None:
    bend = 1 / (1 - knee) - 1 / (peak - knee)
    for index in range(0, count, LANES):
        brightest = simd.splat(knee, LANES)
        for channel in range(3):
            brightest = simd.maximum(simd.load(planes, channel * stride + index, LANES), brightest)
        excess = simd.minimum(brightest, peak) - knee
        _amplify(planes, stride, index, (excess / (excess * bend + 1) + knee) / brightest)
    for channel in range(3):
        _power(simd.advance(planes, channel * stride), count, 1 / gamma, 1.0)


@inline
def _amplify(planes: Memory, stride: int, index: int, gain: Vec) -> None:
    for channel in range(3):
        at = channel * stride + index
        simd.store(planes, at, simd.load(planes, at, LANES) * gain)


@routine
def _power(plane: Memory, count: int, exponent: float, scale: float) -> None:
    """`scale * x ** exponent`, taking an x of zero or less as vanishingly small."""
    for index in range(0, count, LANES):
        simd.store(plane, index, _log2(simd.maximum(simd.load(plane, index, LANES), 1e-30)))
    for index in range(0, count, LANES):
        simd.store(plane, index, _exp2(simd.load(plane, index, LANES) * exponent) * scale)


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
