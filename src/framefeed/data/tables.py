"""Listings in text files: `path label` lists, and CSV with a header."""

import codecs
import csv
import io
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from framefeed.data.columns import Column, Texts, numbers_if_possible
from framefeed.data.folders import SUFFIXES, Kind, list_folder
from framefeed.data.listing import Listing, Paths, labelled, read_times
from framefeed.decode.files import File

_KINETICS_ID = "youtube_id"
# What headers call the columns that have a meaning here, best first. {} is the kind of media.
_PATH_NAMES = (
    *("path", "file", "filename", "file_name", "filepath", "file_path"),
    *("{}_path", "{}_file", "{}", "url", "{}_url", _KINETICS_ID),
)
_ALIASES = {
    "label": ("label", "class"),
    "start": ("start", "start_time", "time_start", "start_sec", "start_seconds"),
    "end": ("end", "end_time", "time_end", "end_sec", "end_seconds", "stop", "stop_time"),
}
_IN_SECONDS = re.compile(r"_?[(\[]s(ec|econds)?[)\]]$")  # as in "Start time (s)"

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20  # lines
_MEDIA_SUFFIX = rf"\.(?i:{'|'.join(suffix[1:] for suffix in chain(*SUFFIXES.values()))})"
_MEDIA_NAME = re.compile(rf"{_MEDIA_SUFFIX}\b|://")
# A path may hold spaces and commas, so it ends at its quote, at its suffix, or before a number.
_ENTRY = re.compile(
    rf"""(?: "([^"]*)" | (.*{_MEDIA_SUFFIX}) | (.*[^\s,;])(?=[\s,;]+-?[0-9.]+$) | (.*) )
    (?: [\s,;]+ (.*) )?""",
    re.VERBOSE,
)
_JSON = re.compile(r'[\[{]\s*(["{]|$)')
_SEVERAL_VALUES = re.compile(r"[,;\t]|^[-0-9.]+ [-0-9. ]+$")

Row = tuple[int, Sequence[str]]  # a line's number, and its cells


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    cells: Sequence[str] = ()  # the names as they are written


def read_table(location: str, kind: Kind, root: str, classes: Sequence[Any] | None) -> Listing:
    """The listing in a list or CSV file, which is told by its content."""
    try:
        with File.of(location).open() as stream:
            text = io.TextIOWrapper(io.BufferedReader(stream, 1 << 20), "utf-8-sig")
            opening = list(islice(text, _HEADER_WITHIN))
            header = _find_header(opening, kind, location)
            lines = islice(chain(opening, text), header.line, None)
            parse = _csv_rows if header.delimiter.strip(" ") else _list_rows
            line_numbers, cells = _transpose(parse(lines, header, location), header.names)
    except UnicodeDecodeError as error:
        is_utf16 = error.object.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if b"\0" in error.object and not is_utf16:
            raise ValueError(
                f"{location} is not a list or CSV file, and {kind}s are told by their suffix "
                f"({', '.join(SUFFIXES[kind])})"
            ) from None
        raise ValueError(f"{location} is not UTF-8 text; save it as UTF-8") from None

    def place(row: int) -> str:
        return f"{location}, line {line_numbers[row]}"

    path_name = _path_column(header.names, kind)
    paths = cells[path_name]
    if (row := _row_without_path(paths)) is not None:
        raise ValueError(f"{place(row)}: expected the path of a file, not {paths[row]!r}")

    columns: dict[str, Column] = {}
    decimal_comma = header.delimiter == ";"
    meanings = _meanings(header.names, kind)
    for name in filter(None, header.names):
        if name in meanings:
            columns[meanings[name]] = cells.pop(name)
        elif name != path_name:
            columns[name] = numbers_if_possible(cells.pop(name), decimal_comma)
    if decimal_comma and isinstance(labels := columns.get("label"), Texts):
        columns["label"] = Texts(re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", label) for label in labels)
    if kind == "video":
        read_times(columns, place, decimal_comma)
    if path_name == _KINETICS_ID:
        columns[path_name] = paths
        paths = _find_kinetics_files(paths, columns, root)
    elif paths.holds("\\"):  # as Windows writes them
        paths = Texts(path.replace("\\", "/") for path in paths)
    return labelled(Paths(root, paths), columns, classes, place)


def _find_header(opening: list[str], kind: Kind, location: str) -> _Header:
    """The first line that names a column of paths. Titles may stand above it, but no media."""
    for number, line in enumerate(opening, 1):
        if _MEDIA_NAME.search(line):
            break
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
            if _path_column(names, kind):
                if repeated := {name for name in names if name and names.count(name) > 1}:
                    raise ValueError(
                        f"{location}, line {number}: two columns are {min(repeated)!r}"
                    )
                return _Header(number, delimiter, names, cells)
        words = line.lower().split()
        if len(words) == 2 and _path_column(words[:1], kind) and words[1] in _ALIASES["label"]:
            return _Header(number, " ", ["path", "label"])
    for number, line in enumerate(opening, 1):
        if entry := _strip_entry(line):
            if _JSON.match(entry):
                raise ValueError(
                    f"{location} is JSON, not a list or CSV file; load it, and pass a list of "
                    f"dicts with the file under {kind!r}"
                )
            if re.search("[,;\t]", entry) and not (
                _MEDIA_NAME.search(entry) or entry[-1].isdigit()
            ):
                raise ValueError(
                    f"{location}, line {number}: no column of {entry[:200]!r} holds the files; "
                    f"name that column 'path' or {kind!r}"
                )
            break
    return _Header(0, " ", ["path", "label"])


def _path_column(names: list[str], kind: Kind) -> str:
    """The name of the column that tells the files, or nothing."""
    candidates = (name.format(kind) for name in _PATH_NAMES)
    return next((name for name in candidates if name in names), "")


def _row_without_path(paths: Texts) -> int | None:
    if paths.has_blanks or paths.holds("\0") or paths.holds("\n"):
        return next(row for row, path in enumerate(paths) if re.search(r"^$|[\0\n]", path))
    # A row of totals would add a class, and so renumber the others.
    last = len(paths) - 1
    return last if paths and re.fullmatch(r"(?i)(grand )?totals?:?", paths[last]) else None


def _meanings(names: list[str], kind: Kind) -> dict[str, str]:
    """Which columns are the label, the start and the end."""
    meanings = {}
    by_alias = {_IN_SECONDS.sub("", name): name for name in names}
    for meaning in _ALIASES if kind == "video" else ["label"]:
        if name := next(filter(None, map(by_alias.get, _ALIASES[meaning])), None):
            meanings[name] = meaning
    return meanings


def _strip_entry(line: str) -> str:
    """A line without its padding; nothing for a comment or a row of empty cells."""
    return "" if line.startswith("# ") else line.strip(" \t\n\xa0,;")


def _list_rows(lines: Iterable[str], header: _Header, location: str) -> Iterator[Row]:
    for number, line in enumerate(lines, header.line + 1):
        if not (entry := _strip_entry(line)):
            continue
        match = _ENTRY.fullmatch(entry)
        assert match is not None  # the last form of a path matches anything
        quoted, to_suffix, to_number, whole, label = match.groups("")
        if not label.isdigit():
            if len(label) > 1 and label[0] == label[-1] == '"' and label.count('"') == 2:
                label = label[1:-1]
            elif _SEVERAL_VALUES.search(label):
                raise ValueError(
                    f"{location}, line {number}: expected one label after the path, not "
                    f"{label!r}; for more columns, use a CSV file with a header"
                )
        yield number, (quoted or to_suffix or to_number or whole, label)


def _csv_rows(lines: Iterable[str], header: _Header, location: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width = len(header.names)
    named = max(place for place, name in enumerate(header.names, 1) if name)
    last, last_name = named - 1, header.cells[named - 1]
    number = header.line + 1
    try:
        for cells in reader:
            if len(cells) == width and cells[0].strip() and cells[last] != last_name:
                yield number, cells  # the usual row, told quickly
            elif "".join(cells).strip() and not _repeats(header, cells):
                if len(cells) < named or "".join(cells[width:]).strip():
                    raise csv.Error(f"expected {named} cells, as in the header, not {len(cells)}")
                yield number, cells
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{location}, line {number}: {error}; a cell that holds {header.delimiter!r} or a "
            "quote must be in quotes, with its own quotes doubled"
        ) from None


def _repeats(header: _Header, cells: list[str]) -> bool:
    """Files that were joined have a header each, perhaps behind a byte-order mark."""
    return cells[1:] == header.cells[1:] and cells[0].strip('\ufeff"') == header.cells[0]


def _transpose(rows: Iterator[Row], names: list[str]) -> tuple[Sequence[int], dict[str, Texts]]:
    """The line of each row, and the columns that have a name."""
    line_numbers = array("I")
    columns = {name: Texts() for name in names if name}
    # Chunks are small, so that their lists die before the garbage collector looks at them.
    while chunk := list(islice(rows, 256)):
        numbers, cells = zip(*chunk, strict=True)
        line_numbers.extend(numbers)
        for name, texts in zip(names, zip(*cells, strict=False), strict=False):
            if name:
                columns[name].extend(map(str.strip, texts))
    return line_numbers, columns


def _find_kinetics_files(ids: Texts, columns: dict[str, Column], root: str) -> Texts:
    """Kinetics lists no paths. Its files are `<id>.mp4`, or cut to `<id>_<start>_<end>.mp4`.

    The times of a file that is cut already are cleared.
    """
    files = list_folder(root, SUFFIXES["video"]).files
    by_stem = {name.rpartition("/")[2].rpartition(".")[0]: name for name in files}
    starts, ends = columns.get("start"), columns.get("end")
    paths = []
    for row, video_id in enumerate(ids):
        path = by_stem.get(video_id, f"{video_id}.mp4")
        if isinstance(starts, np.ndarray) and isinstance(ends, np.ndarray):
            cut = by_stem.get(f"{video_id}_{starts[row]:06.0f}_{ends[row]:06.0f}")
            if cut is not None:
                path, starts[row], ends[row] = cut, np.nan, np.nan
        paths.append(path)
    return Texts(paths)
