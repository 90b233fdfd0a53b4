"""Named tuples at a third of their usual cost, for those that each sample makes by the dozen."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

Record = TypeVar("Record", bound=tuple[Any, ...])


def maker(kind: type[Record]) -> Callable[[tuple[Any, ...]], Record]:
    """`kind._make` with no Python in it, and so no check: it must be given every field."""
    return partial(tuple.__new__, kind)
