"""Columns of a listing, held without a Python object for each cell.

That keeps a million rows small, and keeps forked workers from copying them by counting references.
"""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice, pairwise
from typing import Any, TypeAlias

import numpy as np

Column: TypeAlias = "Texts | np.ndarray | list[Any]"

# Spellings that a number would not give back, such as 007, are identifiers and stay text.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})?(\.[0-9]+)?(?<=[0-9])([eE][+-][0-9]{1,2})?")


class Texts:
    """Strings, packed end to end."""

    __slots__ = ("_bounds", "_packed")

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._packed = bytearray()
        self._bounds = array("q", [0])
        self.extend(texts)

    def extend(self, texts: Iterable[str]) -> None:
        texts = iter(texts)
        # File names that are not UTF-8 reach Python as surrogates.
        while chunk := [text.encode("utf-8", "surrogatepass") for text in islice(texts, 4096)]:
            self._bounds.extend(accumulate(map(len, chunk), initial=self._bounds.pop()))
            self._packed += b"".join(chunk)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, row: int) -> str:
        packed = self._packed[self._bounds[row] : self._bounds[row + 1]]
        return packed.decode("utf-8", "surrogatepass")

    def __iter__(self) -> Iterator[str]:
        packed = self._packed
        for start, stop in pairwise(self._bounds):
            yield packed[start:stop].decode("utf-8", "surrogatepass")

    def holds(self, character: str) -> bool:
        """Whether any of the strings does."""
        return character.encode() in self._packed

    @property
    def is_blank(self) -> bool:
        return not self._packed


def cell(column: Column, row: int) -> Any:
    """A cell as a plain Python value."""
    return column.item(row) if isinstance(column, np.ndarray) else column[row]


def pack(values: Sequence[Any]) -> Column:
    """The smallest column that gives `values` back."""
    types = set(map(type, values))
    if types == {str}:
        return Texts(values)
    if types == {float} or types == {int, float}:
        return np.array(values, np.float64)
    if types == {int} and max(map(abs, values)) < 1 << 63:
        return np.array(values, np.int64)
    return list(values)


def numbers_if_possible(texts: Texts, decimal_comma: bool) -> Column:
    """Integers if every cell is one, else floats with NaN for blanks, else the text itself."""

    def integer(text: str) -> int:
        return int(_matching(_INTEGER, text))

    def decimal(text: str) -> float:
        text = text.replace(",", ".") if decimal_comma else text
        return float(_matching(_DECIMAL, text)) if text else math.nan

    if texts.is_blank:
        return texts
    for parse, dtype in ((integer, np.int64), (decimal, np.float64)):
        try:
            return parse_all(texts, parse, dtype)
        except ValueError:
            continue
    return texts


def parse_all(texts: Texts, parse: Callable[[str], float], dtype: type) -> np.ndarray:
    """`parse` of each cell. Cells repeat a lot, so recent results are remembered."""
    return np.fromiter(map(lru_cache(1 << 15)(parse), texts), dtype, len(texts))


def _matching(pattern: re.Pattern[str], text: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError(text)
    return text
