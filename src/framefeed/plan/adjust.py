"""Adjustments of colour and detail by fixed amounts. Each takes a plan and returns one.

Floats are taken to span 0..1. Those that torchvision has give its pixels.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from framefeed.dtypes import Dtype
from framefeed.plan.color import Affine, Clamp, Floor, Hue, Solarize
from framefeed.plan.operations import LUMA, ROUND_DOWN, Autocontrast, Contrast, Convolve, Equalize
from framefeed.plan.plan import Flow, Plan

_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
_FROM_YIQ = np.linalg.inv(_TO_YIQ)
_THREE_ONES = np.ones(3, np.float32)
_STEEP = 2.0**16

# The tail of a Gaussian beyond so many sigmas is lost in the rounding of uint8, and of float32.
_REACH_IN_BYTES, _REACH_IN_FLOATS = 4.2, 5.7


def convert(plan: Plan, dtype: Dtype, scale: bool) -> Plan:
    """Change the dtype. With `scale`, 0..255 in uint8 corresponds to 0..1 in floats."""
    from_bytes, to_bytes = plan.dtype is Dtype.UINT8, dtype is Dtype.UINT8
    if from_bytes and to_bytes:
        return plan
    if to_bytes:
        if isinstance(plan.content, Flow):
            raise ValueError("uint8 cannot hold flow vectors: Normalize them into 0..255 first")
        if scale:  # Just under 256, so that each level takes an equal share of 0..1.
            plan = plan.recolor(linear(255.999, 0.0, plan.channels))
        return plan.recolor(Floor(), dtype=Dtype.UINT8)
    if from_bytes and scale:
        return plan.recolor(linear(1 / 255, 0.0, plan.channels), dtype=dtype)
    return plan.as_float(dtype)


@lru_cache(64)
def linear(scale: float, offset: float, channels: int) -> Affine:
    """The same scale and offset for every channel."""
    return Affine.scaling([scale] * channels, [offset] * channels)


def brightness(plan: Plan, factor: float) -> Plan:
    if factor == 1:
        return plan
    return plan.recolor(linear(factor, _bias(plan), plan.channels), clamp=True)


def contrast(plan: Plan, factor: float) -> Plan:
    """Stretch the values of each frame about its mean grey."""
    _is_rgb(plan, "contrast")
    return plan if factor == 1 else _clamped(plan.then(Contrast(factor, plan.dtype)))


def saturation(plan: Plan, factor: float) -> Plan:
    if not _is_rgb(plan, "saturation") or factor == 1:
        return plan
    if factor == 0:
        return grayscale(plan, 3)
    red, green, blue = (share * (1 - factor) for share in LUMA)
    bias = _bias(plan) * (2 - factor)  # Both the grey and the blend with it are rounded down.
    rows = (
        (red + factor, green, blue, bias),
        (red, green + factor, blue, bias),
        (red, green, blue + factor, bias),
    )
    return plan.recolor(Affine(rows), clamp=True)


def hue(plan: Plan, turns: float) -> Plan:
    """Turn the hue of HSV."""
    return plan.recolor(Hue(turns)) if _is_rgb(plan, "hue") and turns else plan


def grayscale(plan: Plan, channels: int = 1) -> Plan:
    row = (*LUMA, _bias(plan)) if _is_rgb(plan, "greyscale") else (1.0, 0.0)
    return plan.recolor(_repeating(row, channels))


@lru_cache(64)
def _repeating(row: tuple[float, ...], channels: int) -> Affine:
    return Affine((row,) * channels)


def twist(plan: Plan, brightness: float, contrast: float, saturation: float, hue: float) -> Plan:
    """DALI's colour twist, one matrix: `hue` degrees in YIQ, and contrast about middle grey."""
    matrix = np.eye(1)
    if _is_rgb(plan, "a colour twist"):
        angle = math.radians(hue)
        cos, sin = saturation * math.cos(angle), saturation * math.sin(angle)
        matrix = _FROM_YIQ @ [[1, 0, 0], [0, cos, sin], [0, -sin, cos]] @ _TO_YIQ
    grey = 128 if plan.dtype is Dtype.UINT8 else 0.5
    offset = brightness * grey * (1 - contrast)
    return plan.recolor(Affine.of(matrix * (brightness * contrast), offset))


def pick_channels(plan: Plan, sources: Sequence[int | None]) -> Plan:
    """A channel for each of `sources`: that channel of the input, or zeros for None."""
    return plan.recolor(_picking(tuple(sources), plan.channels))


@lru_cache(64)
def _picking(sources: tuple[int | None, ...], channels: int) -> Affine:
    return Affine(tuple(tuple(float(at == own) for at in range(channels + 1)) for own in sources))


def invert(plan: Plan) -> Plan:
    return plan.recolor(linear(-1.0, plan.dtype.white, plan.channels))


def solarize(plan: Plan, threshold: float) -> Plan:
    """Invert the values at or above `threshold`, which is in the pixels' own units."""
    white = plan.dtype.white
    if threshold > white:
        raise ValueError(f"threshold={threshold:g} is above white, {white:g} in {plan.dtype}")
    if plan.dtype is Dtype.UINT8:  # Inside a fused stage, levels are not yet rounded.
        threshold = math.ceil(threshold) - 0.5
    return plan.recolor(Solarize(threshold, white))


def lift_shadows(plan: Plan, amount: float) -> Plan:
    """Add `amount`, in the pixels' own units, to the values in the darker half."""
    white, same = plan.dtype.white, np.eye(plan.channels)
    # Once clamped, a steep ramp gives each channel a twin that is white where it is dark.
    twins = Affine.of([*same, *same * -_STEEP], np.repeat([0, _STEEP * white / 2], plan.channels))
    lifted = Affine.of(np.hstack([same, same * amount / white]))
    return plan.recolor(twins, clamp=True).recolor(lifted, clamp=True)._replace(layout=plan.layout)


def posterize(plan: Plan, bits: int) -> Plan:
    """Keep the highest `bits` of each value."""
    if plan.dtype is not Dtype.UINT8:
        unit = 0.5**bits
        return plan.recolor(Floor(unit)).recolor(Clamp(0.0, 1 - unit))
    if bits == 8:
        return plan
    return plan.recolor(linear(1.0, -ROUND_DOWN, plan.channels)).recolor(Floor(256.0 / 2**bits))


def autocontrast(plan: Plan) -> Plan:
    return _clamped(plan.then(Autocontrast(plan.dtype)))


def equalize(plan: Plan) -> Plan:
    """Equalise the histogram of each channel. Floats are brought to 256 levels for it."""
    return convert(convert(plan, Dtype.UINT8, scale=True).then(Equalize()), plan.dtype, scale=True)


def sharpness(plan: Plan, factor: float) -> Plan:
    """Blend with a smoothed copy: 0 gives that copy, and more than 1 sharpens."""
    if factor == 1 or min(plan.size) <= 2:
        return plan
    # Smoothing weighs a pixel by 5 and its eight neighbours by 1.
    share = (1 - factor) / 13
    blend = Convolve(_THREE_ONES, _THREE_ONES * share, own=factor + 4 * share, keep_rim=True)
    return _clamped(plan.then(blend))


def blur(plan: Plan, height: int, width: int, sigma: float) -> Plan:
    """A Gaussian blur over a window of odd sides."""
    reach = round(sigma * (_REACH_IN_BYTES if plan.dtype is Dtype.UINT8 else _REACH_IN_FLOATS))
    down, across = (_gaussian(min(side // 2, reach), sigma) for side in (height, width))
    return plan.then(Convolve(down, across))


def _gaussian(radius: int, sigma: float) -> np.ndarray:
    weights = [math.exp(-0.5 * (offset / sigma) ** 2) for offset in range(-radius, radius + 1)]
    return np.array(weights, np.float32) / sum(weights)


def _bias(plan: Plan) -> float:
    return ROUND_DOWN if plan.dtype is Dtype.UINT8 else 0.0


def _clamped(plan: Plan) -> Plan:
    """The result of an operation within 0..white, where uint8 already is."""
    return plan if plan.dtype is Dtype.UINT8 else plan.recolor(Clamp(0.0, 1.0))


def _is_rgb(plan: Plan, step: str) -> bool:
    """Whether there are three channels rather than one."""
    if plan.channels not in (1, 3):
        raise ValueError(
            f"{step} needs 1 or 3 channels, but pixels of shape {plan.shape} with "
            f"layout={plan.layout!r} have {plan.channels}"
        )
    return plan.channels == 3
