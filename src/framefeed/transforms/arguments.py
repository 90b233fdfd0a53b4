"""Checks of constructor arguments, so that a mistake is refused before any data is read."""

import math
import numbers
from typing import Any


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def real_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    if not (
        isinstance(value, numbers.Real) and math.isfinite(value) and low <= float(value) <= high
    ):
        span = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number{span}, not {value!r}")
    return float(value)


def probability(value: Any, name: str = "p") -> float:
    return real_number(value, name, 0, 1)


def as_tuple(value: Any) -> tuple[Any, ...]:
    """The items of a list, tuple, array or tensor; anything else as the only item."""
    value = value.reshape(-1).tolist() if hasattr(value, "reshape") else value
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def real_numbers(value: Any, name: str) -> tuple[float, ...]:
    if not as_tuple(value):
        raise ValueError(f"{name} must have at least one number")
    return tuple(real_number(item, name) for item in as_tuple(value))


def size_pair(value: Any, name: str = "size") -> tuple[int, int]:
    """(height, width), from those two or from one number for both."""
    sides = as_tuple(value)
    if len(sides) not in (1, 2):
        raise ValueError(f"{name} must be one number or (height, width), not {value!r}")
    return whole_number(sides[0], name), whole_number(sides[-1], name)


def interval(
    value: Any, name: str, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    ends = tuple(real_number(end, name, low, high) for end in as_tuple(value))
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(f"{name} must be (least, most), not {value!r}")
    return ends[0], ends[1]
