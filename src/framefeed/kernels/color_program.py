"""Colour steps as a flat table of numbers, for any back end's kernel to interpret.

Each instruction is a head of `HEAD` numbers, and then its parameters. Its result is clamped to
the bounds in its head, which may be infinite.
"""

import math
from enum import IntEnum
from functools import lru_cache

import numpy as np

from framefeed.plan.color import (
    Affine,
    Clamp,
    ColorStep,
    Floor,
    Hue,
    Linearize,
    Solarize,
    ToneMap,
    simplify,
)

# The places in a head.
CODE, LENGTH, INPUTS, OUTPUTS, LOW, HIGH = range(6)
HEAD = 6


class Code(IntEnum):
    SCALE = 0  # a scale and an offset for each channel
    MIX = 1  # the rows of an `Affine`
    FLOOR = 2  # the unit
    HUE = 3  # the turns
    PQ = 4
    HLG = 5
    TONE_MAP = 6  # the knee, the peak and the gamma
    SOLARIZE = 7  # the threshold and white


@lru_cache(256)
def assemble(steps: tuple[ColorStep, ...], channels: int) -> np.ndarray:
    """The float32 program for these steps, on pixels that start with so many channels."""
    program: list[list[float]] = []
    for step in simplify(steps):
        if isinstance(step, Clamp) and program and program[-1][HIGH] == math.inf:
            program[-1][LOW], program[-1][HIGH] = step.low, step.high
            continue
        code, parameters = _instruction(step, channels)
        outputs = len(step.rows) if isinstance(step, Affine) else channels
        bounds = (step.low, step.high) if isinstance(step, Clamp) else (-math.inf, math.inf)
        program.append([code, HEAD + len(parameters), channels, outputs, *bounds, *parameters])
        channels = outputs
    return np.array([number for instruction in program for number in instruction], np.float32)


def _instruction(step: ColorStep, channels: int) -> tuple[Code, list[float]]:
    match step:
        case Affine(rows):
            separate = len(rows) == channels and not any(
                any(row[:at]) or any(row[at + 1 : -1]) for at, row in enumerate(rows)
            )
            if separate:
                return Code.SCALE, [row[at] for own, row in enumerate(rows) for at in (own, -1)]
            return Code.MIX, [number for row in rows for number in row]
        case Clamp():
            return Code.SCALE, [1.0, 0.0] * channels
        case Floor(unit):
            return Code.FLOOR, [unit]
        case Solarize(threshold, white):
            return Code.SOLARIZE, [threshold, white]
        case ToneMap(knee, peak, gamma):
            return Code.TONE_MAP, [knee, peak, gamma]
        case Linearize(transfer):
            return Code.PQ if transfer == "pq" else Code.HLG, []
        case Hue(turns):
            if channels != 3:
                raise ValueError(f"hue needs 3 channels, not {channels}")
            return Code.HUE, [turns]
