"""HDR transfer functions and tone mapping, in place on three planes of float32 scratch.

Powers and exponentials are polynomials, fitted on import to a hundredth of a level or so. Each is a
chain of dependent instructions, so loops take several vectors at once and may pass `count`.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Polynomial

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

_STEP = 4 * LANES
_LUMINANCE = BT2020[0], 1 - BT2020[0] - BT2020[1], BT2020[1]


def _fitted(
    function: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int
) -> Callable[[Vec], Vec]:
    """A routine that is close to `function` from `low` to `high`."""
    middle = (low + high) / 2
    offsets = np.cos(np.linspace(0, np.pi, 64)) * (high - middle)  # denser towards the ends
    fit = Polynomial.fit(offsets, function(middle + offsets), degree).convert()
    polynomial = simd.polynomial([*map(float, fit.coef)])
    return inline(lambda values: polynomial(values - middle))


def _pq_light(signal: np.ndarray) -> np.ndarray:
    root = signal ** (1 / PQ_M2)
    return ((root - PQ_C1) / (PQ_C2 - root * PQ_C3)) ** (1 / PQ_M1) * PQ_PEAK_NITS / WHITE_NITS


# The fourth root of PQ's light is a gentle curve over the square root of its signal.
_pq_root = _fitted(lambda root: _pq_light(root**2) ** 0.25, 0.02, 1.0, 11)
_hlg_upper = _fitted(lambda signal: (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12, 0.5, 1.0, 7)
_log2_of_mantissa = _fitted(np.log2, 1.0, 2.0, 5)
_exp2_of_fraction = _fitted(np.exp2, -0.5, 0.5, 4)


@routine
def pq_to_light(planes: Memory, stride: int, count: int) -> None:
    for channel in range(3):
        plane = simd.advance(planes, channel * stride)
        for index in range(0, count, _STEP):
            root = _pq_root(simd.sqrt(simd.load(plane, index, _STEP)))
            simd.store(plane, index, root * root * (root * root))


@routine
def hlg_to_light(planes: Memory, gains: Memory, stride: int, count: int) -> None:
    for channel in range(3):
        for index in range(0, count, _STEP):
            signal = simd.load(planes, channel * stride + index, _STEP)
            scene = simd.where(signal <= 0.5, signal * signal * (1 / 3), _hlg_upper(signal))
            simd.store(planes, channel * stride + index, scene)
            share = scene * _LUMINANCE[channel]
            simd.store(gains, index, share + simd.load(gains, index, _STEP) if channel else share)
    _power(gains, count, HLG_GAMMA - 1)
    for index in range(0, count, LANES):
        _amplify(planes, stride, index, simd.load(gains, index, LANES) * (PEAK_NITS / WHITE_NITS))


@routine
def tone_map(
    planes: Memory, stride: int, count: int, knee: float, peak: float, gamma: float
) -> None:
    bend = np.float32(1 / (1 - knee) - 1 / (peak - knee))
    for index in range(0, count, LANES):
        brightest = simd.splat(knee, LANES)
        for channel in range(3):
            brightest = simd.maximum(simd.load(planes, channel * stride + index, LANES), brightest)
        excess = simd.minimum(brightest, peak) - knee
        divisor = excess * bend + 1
        _amplify(planes, stride, index, (divisor * knee + excess) / (divisor * brightest))
    for channel in range(3):
        _power(simd.advance(planes, channel * stride), count, 1 / gamma)


@inline
def _amplify(planes: Memory, stride: int, index: int, gain: Vec) -> None:
    for channel in range(3):
        at = channel * stride + index
        simd.store(planes, at, simd.load(planes, at, LANES) * gain)


@routine
def _power(plane: Memory, count: int, exponent: float) -> None:
    """Raise values to an exponent under 1, taking those of zero or less as vanishingly small."""
    for index in range(0, count, _STEP):
        bits = simd.reinterpret(simd.maximum(simd.load(plane, index, _STEP), 1e-30), np.int32)
        mantissa = simd.reinterpret(bits & 0x7FFFFF | 127 << 23, np.float32)
        logarithm = _log2_of_mantissa(mantissa) + simd.cast((bits >> 23) - 127, np.float32)
        simd.store(plane, index, logarithm * exponent)
    for index in range(0, count, _STEP):
        logarithm = simd.load(plane, index, _STEP)
        whole = simd.rint(logarithm)
        bits = simd.reinterpret(_exp2_of_fraction(logarithm - whole), np.int32)
        bits += simd.cast(whole, np.int32) << 23
        simd.store(plane, index, simd.reinterpret(bits, np.float32))
