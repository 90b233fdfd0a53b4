"""Checks of arguments, so that a mistake is refused before any data is read."""

import inspect
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any


def whole_number(value: Any, name: str, least: float = 1, most: float = math.inf) -> int:
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (whole and least <= int(value) <= most):
        raise ValueError(f"{name} must be a whole number{_span(least, most)}, not {value!r}")
    return int(value)


def real_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    if not (
        isinstance(value, numbers.Real) and math.isfinite(value) and low <= float(value) <= high
    ):
        raise ValueError(f"{name} must be a finite number{_span(low, high)}, not {value!r}")
    return float(value)


def _span(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low:g} to {high:g}"
    return f" of at least {low:g}" if low > -math.inf else ""


def positive_number(value: Any, name: str) -> float:
    if real_number(value, name) <= 0:
        raise ValueError(f"{name} must be above zero, not {value!r}")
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


def spread(
    value: Any, name: str, centre: float = 0.0, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """(least, most), from those two or from how far they lie on either side of `centre`."""
    if value is None:
        return centre, centre
    if len(as_tuple(value)) != 1:
        return interval(value, name, low, high)
    reach = real_number(as_tuple(value)[0], name, 0, high - centre)
    return max(centre - reach, low), centre + reach


def pair(
    value: Any, name: str, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    if len(as_tuple(value)) != 2:
        raise ValueError(f"{name} must be two numbers, not {value!r}")
    first, second = (real_number(item, name, low, high) for item in as_tuple(value))
    return first, second


def color(value: Any, name: str = "fill") -> float | tuple[float, ...]:
    """One number for all channels, or one for each."""
    values = real_numbers(value, name)
    return values[0] if len(values) == 1 else values


def one_of(value: Any, name: str, options: Iterable[Any]) -> Any:
    if value not in tuple(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def check_flags(signature: inspect.Signature, given: Mapping[str, Any]) -> None:
    """Refuse a word for an argument that is on or off, since even "no" would count as on."""
    for name, value in given.items():
        if isinstance(value, str) and isinstance(signature.parameters[name].default, bool):
            raise ValueError(f"{name} must be True or False, not {value!r}")
