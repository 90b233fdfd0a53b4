"""Lists of videos, each with what is known of it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from framefeed import arguments
from framefeed.data.folders import SUFFIXES, is_folder, join, list_folder
from framefeed.data.listing import NO_LABEL
from framefeed.data.sources import Location
from framefeed.decode.files import File
from framefeed.dialects.names import translate
from framefeed.errors import MediaError

# The mark that HMDB51's split files put after the name of each video.
_HMDB51_MARKS = {"train": "1", "test": "2", "unused": "0"}


class LabeledVideoPaths:
    """A sequence of `(path, {"label": label})`, with `path_prefix` before each relative path."""

    def __init__(
        self, paths_and_labels: Sequence[tuple[str, Any]], path_prefix: Location = ""
    ) -> None:
        self._paths_and_labels = paths_and_labels
        self.path_prefix = path_prefix

    @classmethod
    def from_path(cls, data_path: Location) -> Self:
        """From a folder of classes, or from a list file."""
        is_classes = is_folder(os.fspath(data_path))
        return cls.from_directory(data_path) if is_classes else cls.from_csv(data_path)

    @classmethod
    def from_csv(cls, file_path: Location) -> Self:
        """From lines of `path label`, split at the last whitespace. A lone path is labelled -1."""
        rows = []
        for number, (path, *label) in _split_lines(file_path):
            try:
                rows.append((path, int(label[0]) if label else NO_LABEL))
            except ValueError:
                raise ValueError(
                    f"{file_path}, line {number}: the label {label[0]!r} is not a whole number"
                ) from None
        return cls(_not_empty(rows, file_path))

    @classmethod
    def from_directory(cls, dir_path: Location) -> Self:
        """From a folder for each class, numbered in sorted order."""
        files, classes = list_folder(dir_path, SUFFIXES["video"])
        label_of = {name: label for label, name in enumerate(classes)}
        rows = [
            (join(os.fspath(dir_path), name), label_of[name.partition("/")[0]])
            for name in files
            if "/" in name
        ]
        return cls(_not_empty(rows, dir_path))

    def __getitem__(self, index: int) -> tuple[str, dict[str, Any]]:
        path, label = self._paths_and_labels[index]
        prefix, path = os.fspath(self.path_prefix), os.fspath(path)
        return join(prefix, path) if prefix else path, {"label": label}

    def __len__(self) -> int:
        return len(self._paths_and_labels)


def hmdb51_paths(
    splits: Location, split_id: int, split_type: str, prefix: Location
) -> list[tuple[str, dict[str, Any]]]:
    """One side of one split, from a folder of HMDB51's `<action>_test_split<n>.txt` files."""
    mark = translate(split_type, "split_type", _HMDB51_MARKS)
    ending = f"_test_split{arguments.one_of(int(split_id), 'split_id', (1, 2, 3))}.txt"
    rows = []
    for file in sorted(Path(splits).glob(f"*{ending}")):
        action = file.name.removesuffix(ending)
        rows += [
            # A video's name ends in five tags and a number.
            (
                os.path.join(prefix, action, name),
                {"label": action, "meta_tags": name.split("_")[-6:-1]},
            )
            for _, (name, *marks) in _split_lines(file)
            if marks == [mark]
        ]
    return _not_empty(rows, splits)


def _split_lines(file: Location) -> list[tuple[int, list[str]]]:
    try:
        lines = File.of(file).read().decode("utf-8-sig").splitlines()
    except MediaError as error:
        raise FileNotFoundError(f"cannot list videos from {error}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    return [(at, line.rsplit(None, 1)) for at, line in enumerate(lines, 1) if line.strip()]


def _not_empty(rows: list[Any], source: Location) -> list[Any]:
    if not rows:
        raise ValueError(f"{source} holds no labelled videos")
    return rows
