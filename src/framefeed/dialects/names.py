"""Another system's names for options, as framefeed's."""

from collections.abc import Mapping
from typing import Any, TypeVar

from framefeed import arguments

Meaning = TypeVar("Meaning")


def translate(value: Any, name: str, meanings: Mapping[Any, Meaning]) -> Meaning:
    """What the argument `name` means by `value`. Unknown values get an error with the choices."""
    return meanings[arguments.one_of(value, name, tuple(meanings))]


def dali_name(value: Any) -> str:
    """Text, or the name of a member of one of DALI's enums, in lower case."""
    return str(getattr(value, "name", value)).lower()
