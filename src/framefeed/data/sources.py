"""Telling what kind of source a dataset was given, and listing it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from framefeed.data.columns import Column, Texts, pack
from framefeed.data.folders import SUFFIXES, Kind, absolute, is_folder, join, list_folder
from framefeed.data.listing import (
    NO_LABEL,
    Listing,
    Paths,
    class_numbers,
    composed,
    labelled,
    read_times,
)
from framefeed.data.shards import expand, is_shard, read_shards
from framefeed.data.tables import read_table
from framefeed.decode.files import File
from framefeed.errors import MediaError

Location: TypeAlias = str | os.PathLike[str]
DataSource: TypeAlias = Location | Iterable[Any]

_NOTHING: Mapping[str, Any] = {}


def read_listing(
    source: DataSource,
    kind: Kind,
    root: Location | None = None,
    classes: Sequence[Any] | None = None,
) -> Listing:
    """The rows of a folder, a list or CSV file, tar shards, or a list of paths or dicts."""
    classes = None if classes is None else _class_names(classes)
    base = None if root is None else absolute(root)
    if isinstance(source, (str, os.PathLike)):
        name = os.fspath(source)
        listing = _read_location(absolute(source), kind, base, classes)
    elif hasattr(source, "columns"):  # Iterating over a DataFrame gives the names of its columns.
        raise TypeError("source must hold rows: for a DataFrame, pass frame.to_dict('records')")
    elif isinstance(source, Iterable) and not isinstance(source, (Mapping, bytes, set, frozenset)):
        name = "the list"
        listing = _read_items(list(source), kind, base or os.getcwd(), classes)
    else:
        raise TypeError(
            "source must be a folder, a list or CSV file, tar shards, or a list of paths or of "
            f"dicts, not {type(source).__name__}"
        )
    if not listing:
        raise ValueError(f"{name} holds no {kind}s ({', '.join(SUFFIXES[kind])})")
    return listing


def _class_names(classes: Any) -> list[Any]:
    """A set's order differs from process to process, and a dict's need not be its numbers'."""
    is_ordered = isinstance(classes, Iterable) and not isinstance(classes, str | set | frozenset)
    if isinstance(classes, Mapping):
        is_ordered = list(classes.values()) == list(range(len(classes)))
    names = list(classes) if is_ordered else []
    if not is_ordered or len(class_numbers(names)) < len(names):
        raise ValueError(
            "classes must be a list of distinct names, in the order of their numbers, not "
            f"{classes!r:.200}"
        )
    return names


def _read_location(
    location: str, kind: Kind, root: str | None, classes: Sequence[Any] | None
) -> Listing:
    if is_shard(location):
        return read_shards(expand(location), kind, classes)
    if is_folder(location):
        return _read_folder(location, kind, classes)
    if location.lower().endswith(SUFFIXES[kind]):
        return _read_items([location], kind, "", classes)
    try:
        return read_table(location, kind, root or location.rpartition("/")[0] + "/", classes)
    except MediaError as error:
        raise FileNotFoundError(f"cannot list {kind}s from {error}") from None


def _read_folder(folder: str, kind: Kind, classes: Sequence[Any] | None) -> Listing:
    files, folders = list_folder(folder, (*SUFFIXES[kind], ".tar"))
    shards = [join(folder, name) for name in files if is_shard(name)]
    if shards and len(shards) == len(files):
        return read_shards(shards, kind, classes)
    if 2 * len(shards) > len(files):
        loose = next(name for name in files if not is_shard(name))
        raise ValueError(
            f"{folder} holds mostly tar shards, but also {loose}; name the shards with a pattern "
            "such as '*.tar', or list the files that you want"
        )
    if shards:  # such as the archives that the files came in
        files = [name for name in files if not is_shard(name)]
    paths = Paths(folder, Texts(files))
    if not any("/" in name for name in files):
        return Listing(paths, {}, None if classes is None else list(classes))

    # A class with no files still takes a number, so that training and validation agree.
    names = sorted(set(map(composed, folders))) if classes is None else list(classes)
    number_of = class_numbers(names) | {"": NO_LABEL}
    try:
        labels = [number_of[composed(name[: max(name.find("/"), 0)])] for name in files]
    except KeyError as error:
        raise ValueError(
            f"{join(folder, error.args[0])} is not among the {len(names)} classes; add it to "
            "classes=, or list the files that you want"
        ) from None
    return Listing(paths, {"label": np.array(labels, np.int64)}, names)


def _read_items(items: list[Any], kind: Kind, root: str, classes: Sequence[Any] | None) -> Listing:
    def place(row: int) -> str:
        return f"item {row} of the list"

    names, extras = [], []
    for row, item in enumerate(items):
        name, extra = _split_item(item, kind)
        if isinstance(name, os.PathLike):
            name = os.fspath(name)
        elif not isinstance(name, (str, bytes, File)) and not hasattr(name, "read"):
            raise ValueError(
                f"{place(row)}: expected a path, a (path, label) pair, or a dict with a path under "
                f"{kind!r}, not {item!r:.200}"
            )
        names.append(name)
        extras.append(extra)
    if names and all(isinstance(name, str) and is_shard(name) for name in names):
        shards = [shard for name in names for shard in expand(join(root, name))]
        return read_shards(shards, kind, classes)

    keys = dict.fromkeys(key for extra in extras for key in extra if key not in (kind, "path"))
    columns: dict[str, Column] = {key: pack([extra.get(key) for extra in extras]) for key in keys}
    if kind == "video":
        read_times(columns, place)
    return labelled(Paths(root, pack(names)), columns, classes, place)


def _split_item(item: Any, kind: Kind) -> tuple[Any, Mapping[str, Any]]:
    """An item's file, and its other values."""
    if isinstance(item, (str, os.PathLike)):
        return item, _NOTHING
    if isinstance(item, Mapping):
        return item.get(kind, item.get("path")), item
    if isinstance(item, (tuple, list)) and len(item) == 2:
        return item[0], item[1] if isinstance(item[1], Mapping) else {"label": item[1]}
    return item, _NOTHING
