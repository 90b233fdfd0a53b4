"""Columns of a listing, held without a Python object for each cell.

That keeps a million rows small, and keeps forked workers from copying them by counting references.
"""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, chain, islice, pairwise
from typing import Any, TypeAlias

import numpy as np

Column: TypeAlias = "Texts | np.ndarray | list[Any]"

# Spellings that a number would not give back, such as 007, are identifiers and stay text.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})?(\.[0-9]+)?(?<=[0-9])([eE][+-][0-9]{1,2})?")

_BLOCK = 4096  # the cells that exist as Python objects at one time


class Texts:
    """Strings, packed end to end."""

    __slots__ = ("_bounds", "_packed")

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._packed = bytearray()
        self._bounds = array("q", [0])
        self.extend(texts)

    def extend(self, texts: Iterable[str]) -> None:
        texts = iter(texts)
        while block := list(islice(texts, _BLOCK)):
            joined = "".join(block)
            sizes = map(len, block if joined.isascii() else map(_encoded, block))
            self._bounds.extend(accumulate(sizes, initial=self._bounds.pop()))
            self._packed += _encoded(joined)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, row: int) -> str:
        packed = self._packed[self._bounds[row] : self._bounds[row + 1]]
        return packed.decode("utf-8", "surrogatepass")

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.blocks())

    def blocks(self) -> Iterator[list[str]]:
        for first in range(0, len(self), _BLOCK):
            bounds = np.array(self._bounds[first : first + _BLOCK + 1])
            packed = self._packed[bounds[0] : bounds[-1]]
            if packed.isascii():
                text, spans = packed.decode(), pairwise((bounds - bounds[0]).tolist())
                yield [text[start:stop] for start, stop in spans]
            else:
                yield [self[row] for row in range(first, first + len(bounds) - 1)]

    def holds(self, character: str) -> bool:
        """Whether any of the strings does."""
        return character.encode() in self._packed

    @property
    def is_blank(self) -> bool:
        return not self._packed

    @property
    def has_blanks(self) -> bool:
        return not np.diff(self._bounds).all()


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

    def integers(block: list[str]) -> Iterable[int]:
        return map(int, _matching(_INTEGER, block))

    def decimals(block: list[str]) -> Iterable[float]:
        block = [text.replace(",", ".") for text in block] if decimal_comma else block
        return [float(text or "nan") for text in _matching(_DECIMAL, block)]

    if texts.is_blank:
        return texts
    for parse, dtype in ((integers, np.int64), (decimals, np.float64)):
        with suppress(ValueError):
            return np.fromiter(chain.from_iterable(map(parse, texts.blocks())), dtype, len(texts))
    return texts


def parse_all(texts: Texts, parse: Callable[[str], float], dtype: type) -> np.ndarray:
    """`parse` of each cell. Cells repeat a lot, so recent results are remembered."""
    return np.fromiter(map(lru_cache(1 << 15)(parse), texts), dtype, len(texts))


def _matching(pattern: re.Pattern[str], block: list[str]) -> list[str]:
    if not all(map(pattern.fullmatch, filter(None, set(block)))):
        raise ValueError(f"a cell is not like {pattern.pattern}")
    return block


def _encoded(text: str) -> bytes:
    """File names that are not UTF-8 reach Python as surrogates."""
    return text.encode("utf-8", "surrogatepass")
