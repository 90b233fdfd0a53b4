"""The interpreter of colour programs. Pixels are a tuple of tiles, which stay in registers.

All threads of a program take the same branch, so interpreting costs only a few scalar loads.
"""

import triton
import triton.language as tl

from framefeed.kernels import color_program
from framefeed.kernels.color_program import Code
from framefeed.picture import BT2020
from framefeed.plan import color

# A kernel can read only the globals that are marked as constant.
_CODE, _LENGTH = tl.constexpr(color_program.CODE), tl.constexpr(color_program.LENGTH)
_INPUTS, _OUTPUTS = tl.constexpr(color_program.INPUTS), tl.constexpr(color_program.OUTPUTS)
_LOW, _HIGH = tl.constexpr(color_program.LOW), tl.constexpr(color_program.HIGH)
_HEAD = tl.constexpr(color_program.HEAD)
_SCALE, _MIX = tl.constexpr(Code.SCALE.value), tl.constexpr(Code.MIX.value)
_FLOOR, _SOLARIZE = tl.constexpr(Code.FLOOR.value), tl.constexpr(Code.SOLARIZE.value)
_HUE, _PQ, _HLG = (tl.constexpr(code.value) for code in (Code.HUE, Code.PQ, Code.HLG))

_PQ_M1, _PQ_M2 = tl.constexpr(color.PQ_M1), tl.constexpr(color.PQ_M2)
_PQ_C1, _PQ_C2, _PQ_C3 = map(tl.constexpr, (color.PQ_C1, color.PQ_C2, color.PQ_C3))
_PQ_PEAK = tl.constexpr(color.PQ_PEAK_NITS / color.WHITE_NITS)
_HLG_A, _HLG_B, _HLG_C = map(tl.constexpr, (color.HLG_A, color.HLG_B, color.HLG_C))
_HLG_GAMMA = tl.constexpr(color.HLG_GAMMA)
_HLG_PEAK = tl.constexpr(color.PEAK_NITS / color.WHITE_NITS)
_RED_SHARE, _BLUE_SHARE = map(tl.constexpr, BT2020)


@triton.jit
def recolor(pixels, program, length, CHANNELS: tl.constexpr, MIXES: tl.constexpr):
    """Run a program. Of the `CHANNELS` tiles, those that the pixels lack are ignored."""
    at = 0
    while at < length:
        head = program + at
        code = tl.load(head + _CODE)
        if code == _SCALE:
            pixels = _scale(pixels, head, CHANNELS)
        elif code == _MIX:
            if MIXES:
                pixels = _mix(pixels, head, CHANNELS)
        elif (code == _FLOOR) | (code == _SOLARIZE):
            pixels = _each_channel(pixels, code, head + _HEAD, CHANNELS)
        elif CHANNELS >= 3:
            pixels = _curves(pixels, code, head + _HEAD, CHANNELS)
        pixels = _clamp(pixels, tl.load(head + _LOW), tl.load(head + _HIGH), CHANNELS)
        at += tl.load(head + _LENGTH).to(tl.int32)
    return pixels


@triton.jit
def _clamp(pixels, low, high, CHANNELS: tl.constexpr):
    result = ()
    for channel in tl.static_range(CHANNELS):
        result = result + (tl.clamp(pixels[channel], low, high, tl.PropagateNan.ALL),)
    return result


@triton.jit
def _scale(pixels, head, CHANNELS: tl.constexpr):
    inputs = tl.load(head + _INPUTS).to(tl.int32)
    result = ()
    for channel in tl.static_range(CHANNELS):
        pair, present = head + _HEAD + 2 * channel, channel < inputs
        scale, offset = tl.load(pair, present, 0.0), tl.load(pair + 1, present, 0.0)
        result = result + (pixels[channel] * scale + offset,)
    return result


@triton.jit
def _mix(pixels, head, CHANNELS: tl.constexpr):
    inputs, outputs = tl.load(head + _INPUTS).to(tl.int32), tl.load(head + _OUTPUTS).to(tl.int32)
    result = ()
    for output in tl.static_range(CHANNELS):
        row, present = head + _HEAD + output * (inputs + 1), output < outputs
        total = tl.broadcast_to(tl.load(row + inputs, present, 0.0), pixels[0].shape)
        for channel in tl.static_range(CHANNELS):
            total += pixels[channel] * tl.load(row + channel, present & (channel < inputs), 0.0)
        result = result + (tl.where(present, total, 0.0),)
    return result


@triton.jit
def _each_channel(pixels, code, parameters, CHANNELS: tl.constexpr):
    result = ()
    for channel in tl.static_range(CHANNELS):
        values = pixels[channel]
        if code == _FLOOR:
            unit = tl.load(parameters)
            values = tl.floor(tl.div_rn(values, unit)) * unit
        else:
            threshold, white = tl.load(parameters), tl.load(parameters + 1)
            values = tl.where(values >= threshold, white - values, values)
        result = result + (values,)
    return result


@triton.jit
def _curves(pixels, code, parameters, CHANNELS: tl.constexpr):
    red, green, blue = pixels[0], pixels[1], pixels[2]
    if code == _HUE:
        red, green, blue = _turn_hue(red, green, blue, tl.load(parameters))
    elif code == _PQ:
        red, green, blue = _pq_light(red), _pq_light(green), _pq_light(blue)
    elif code == _HLG:
        red, green, blue = _hlg_light(red, green, blue)
    else:
        knee, peak, gamma = tl.load(parameters), tl.load(parameters + 1), tl.load(parameters + 2)
        red, green, blue = _tone_map(red, green, blue, knee, peak, gamma)
    result = (red, green, blue)
    for channel in tl.static_range(3, CHANNELS):
        result = result + (pixels[channel],)
    return result


@triton.jit
def _turn_hue(red, green, blue, turns):
    value = tl.maximum(tl.maximum(red, green), blue)
    chroma = value - tl.minimum(tl.minimum(red, green), blue)
    sector = tl.where(value == green, blue - red + chroma * 2, red - green + chroma * 4)
    sector = tl.where(value == red, green - blue, sector)
    sixths = sector / tl.maximum(chroma, 1e-20) + turns * 6
    return (
        value - chroma * _hue_ramp(sixths + 5),
        value - chroma * _hue_ramp(sixths + 3),
        value - chroma * _hue_ramp(sixths + 1),
    )


@triton.jit
def _hue_ramp(sixths):
    wrapped = sixths - tl.floor(sixths * (1 / 6)) * 6
    return tl.clamp(tl.minimum(wrapped, 4 - wrapped), 0.0, 1.0)


@triton.jit
def _pq_light(signal):
    """The EOTF of SMPTE ST 2084."""
    root = _power(signal, 1 / _PQ_M2)
    return _power((root - _PQ_C1) / (-root * _PQ_C3 + _PQ_C2), 1 / _PQ_M1) * _PQ_PEAK


@triton.jit
def _hlg_scene(signal):
    upper = (tl.exp((signal - _HLG_C) * (1 / _HLG_A)) + _HLG_B) * (1 / 12)
    return tl.where(signal <= 0.5, signal * signal * (1 / 3), upper)


@triton.jit
def _hlg_light(red, green, blue):
    """The EOTF of BT.2100 HLG."""
    red, green, blue = _hlg_scene(red), _hlg_scene(green), _hlg_scene(blue)
    luminance = red * _RED_SHARE + green * (1 - _RED_SHARE - _BLUE_SHARE) + blue * _BLUE_SHARE
    gain = _power(luminance, _HLG_GAMMA - 1) * _HLG_PEAK
    return red * gain, green * gain, blue * gain


@triton.jit
def _tone_map(red, green, blue, knee, peak, gamma):
    brightest = tl.maximum(tl.maximum(tl.maximum(red, green), blue), knee)
    excess = tl.minimum(brightest, peak) - knee
    bend = 1 / (1 - knee) - 1 / (peak - knee)
    gain = (excess / (excess * bend + 1) + knee) / brightest
    exponent = 1 / gamma
    return (
        _power(red * gain, exponent),
        _power(green * gain, exponent),
        _power(blue * gain, exponent),
    )


@triton.jit
def _power(base, exponent):
    """`base ** exponent`, taking a base of zero or less as vanishingly small."""
    return tl.exp2(tl.log2(tl.maximum(base, 1e-30)) * exponent)
