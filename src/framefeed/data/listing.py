"""The rows of a dataset: a file each, with its label, time range and other columns."""

import math
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from framefeed.data.columns import Column, Texts, cell, parse_all
from framefeed.data.folders import join
from framefeed.decode.files import File

Place = Callable[[int], str]  # where a row came from, such as "train.csv, line 7"

NO_LABEL = -1
TIMES = ("start", "end")

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u2060\ufeff]")
_CLOCK_TIME = re.compile(r"(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:\.[0-9]+)?)")


class Files(Protocol):
    """The media file of each row."""

    def __len__(self) -> int: ...

    def __getitem__(self, row: int) -> File: ...

    def attachments(self, row: int) -> dict[str, Any]:
        """Values that are stored beside the file, and read only with it."""


@dataclass(frozen=True, slots=True)
class Paths:
    """Files named relative to a root, or given as bytes or file objects."""

    root: str
    names: Column

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, row: int) -> File:
        name = self.names[row]
        return File.of(join(self.root, name) if isinstance(name, str) else name)

    def attachments(self, row: int) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, slots=True)
class Listing:
    """`classes` holds the name of each label number, if labels have names."""

    files: Files
    columns: dict[str, Column] = field(default_factory=dict)
    classes: list[Any] | None = None

    def __len__(self) -> int:
        return len(self.files)

    def values(self, row: int) -> dict[str, Any]:
        """All that a row holds besides its file."""
        values = self.files.attachments(row)
        for name, column in self.columns.items():
            values[name] = cell(column, row)
        return values

    def span(self, row: int) -> tuple[float | None, float | None]:
        """The start and end of a row's part of its video, in seconds."""
        times = (cell(self.columns[k], row) if k in self.columns else math.nan for k in TIMES)
        start, end = (None if math.isnan(time) else time for time in times)
        return start, end


def number_labels(
    labels: Column, classes: Sequence[Any] | None, place: Place
) -> tuple[Column, list[Any] | None]:
    """Labels as numbers, and the names of the classes if they have any."""
    if isinstance(labels, Texts):
        return _number_texts(labels, classes, place)
    if (row := _first_missing(labels)) is not None:
        raise ValueError(f"{place(row)}: there is no label, though other rows have one")
    if isinstance(labels, list):
        if all(isinstance(label, str) for label in labels):
            return _number_texts(Texts(labels), classes, place)
        for row, label in enumerate(labels):
            if isinstance(label, str):
                raise ValueError(f"{place(row)}: the label {label!r} is text, unlike others")
    if classes is None:
        return labels, None
    if all(isinstance(label, numbers.Integral) for label in labels):
        return _number_texts(Texts(map(str, labels)), classes, place)
    return labels, list(classes)


def _first_missing(labels: np.ndarray | list[Any]) -> int | None:
    """The first row whose label is None, or NaN as pandas writes it."""
    if isinstance(labels, np.ndarray):
        return next(map(int, np.flatnonzero(np.isnan(labels))), None)
    for row, label in enumerate(labels):
        if label is None or (isinstance(label, (float, np.floating)) and math.isnan(label)):
            return row
    return None


def _number_texts(
    labels: Texts, classes: Sequence[Any] | None, place: Place
) -> tuple[Column, list[Any] | None]:
    def refuse(bad: set[str], problem: str) -> None:
        if bad:
            row, label = next((row, label) for row, label in enumerate(labels) if label in bad)
            raise ValueError(f"{place(row)}: {problem.format(label)}")

    distinct = set(labels)
    if any(label != composed(label) for label in distinct):
        return _number_texts(Texts(map(composed, labels)), classes, place)
    refuse(distinct & {""}, "there is no label, though other rows have one")
    numeric = set(filter(_NUMBER.fullmatch, distinct))
    if classes is None and numeric == distinct:
        whole = all(float(label).is_integer() and len(label) < 16 for label in distinct)
        values = parse_all(labels, float, np.float64)
        return values.astype(np.int64) if whole else values, None
    if classes is None:
        # One slip among numbers must not turn them all into names, which sort differently.
        if numeric and 2 * sum(label in numeric for label in labels) >= len(labels):
            refuse(
                distinct - numeric,
                "the label {!r} is not a number like the others; mend it, or pass classes= "
                "if they all are names",
            )
        refuse(set(filter(_CONTROL.search, distinct)), "the label {!r} holds a control character")
        refuse(distinct & _SPREADSHEET_ERRORS, "the label {!r} is a spreadsheet's error")
        refuse(
            _look_alikes(distinct),
            "the label {!r} is spelled almost like another; mend it, or pass classes= if they "
            "differ on purpose",
        )
        classes = sorted(distinct)
    number_of = class_numbers(classes)
    if numeric == distinct and not distinct & number_of.keys():
        number_of = {str(number): number for number in range(NO_LABEL, len(classes))}
    refuse(distinct - number_of.keys(), f"the label {{!r}} is not among the {len(classes)} classes")
    return parse_all(labels, number_of.__getitem__, np.int64), list(classes)


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter, where other systems store them as one."""
    return unicodedata.normalize("NFC", name)


def class_numbers(classes: Sequence[Any]) -> dict[str, int]:
    """The number of each class, by its `composed` name."""
    return {composed(str(name)): number for number, name in enumerate(classes)}


def _look_alikes(names: set[str]) -> set[str]:
    """The names that differ from another only in case, width, spacing or a full stop."""
    folded = {name: _folded(name) for name in names}
    counts = Counter(folded.values())
    return {name for name in names if counts[folded[name]] > 1}


def _folded(name: str) -> str:
    words = unicodedata.normalize("NFKC", _INVISIBLE.sub("", name)).split()
    return " ".join(words).casefold().rstrip(".")


def read_times(columns: dict[str, Column], place: Place, decimal_comma: bool = False) -> None:
    """Turn the start and end columns into seconds, with NaN where a row leaves one open."""

    def seconds(value: Any) -> float:
        """Minus infinity for what is no time."""
        if not isinstance(value, str):
            if value is None:
                return math.nan
            return float(value) if isinstance(value, numbers.Real) else -math.inf
        text = value.replace(",", ".") if decimal_comma or ":" in value else value
        if _NUMBER.fullmatch(text):
            return float(text)
        if clock := _CLOCK_TIME.fullmatch(text):
            return 3600 * float(clock[1] or 0) + 60 * float(clock[2]) + float(clock[3])
        return math.nan if text.lower() in ("", "nan") else -math.inf

    for name in TIMES:
        if (column := columns.get(name)) is None:
            continue
        if isinstance(column, Texts):
            times = parse_all(column, seconds, np.float64)
        else:
            times = column if isinstance(column, np.ndarray) else np.array([*map(seconds, column)])
        if len(bad := np.flatnonzero(times < 0)):
            raise ValueError(
                f"{place(bad[0])}: {name} must be seconds from 0 up, such as 75.5 or 1:15.5, "
                f"not {cell(column, bad[0])!r}"
            )
        columns[name] = times.astype(np.float64, copy=False)
    if "end" in columns:
        ends = np.asarray(columns["end"])
        starts = np.broadcast_to(np.nan_to_num(np.asarray(columns.get("start", 0.0))), ends.shape)
        if len(bad := np.flatnonzero(ends <= starts)):
            row = bad[0]
            raise ValueError(f"{place(row)}: end ({ends[row]}) is not after start ({starts[row]})")


def labelled(
    files: Files, columns: dict[str, Column], classes: Sequence[Any] | None, place: Place
) -> Listing:
    """A listing whose label column, if it holds anything, has been numbered."""
    names = None if classes is None else list(classes)
    labels = columns.get("label")
    if isinstance(labels, Texts) and labels.is_blank:
        del columns["label"]
    elif labels is not None:
        columns["label"], names = number_labels(labels, classes, place)
    return Listing(files, columns, names)
