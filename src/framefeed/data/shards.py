"""WebDataset shards: tar files whose members are read in place, by offset."""

import glob
import io
import json
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import IO, Any, NamedTuple

from framefeed.data.columns import Column, Texts
from framefeed.data.folders import SUFFIXES, Kind, is_hidden
from framefeed.data.listing import Listing, labelled
from framefeed.data.tars import regular_members
from framefeed.decode.files import File
from framefeed.decode.stores import filesystem, is_url
from framefeed.errors import MediaError
from framefeed.threads import parallel_map

_COMPRESSED = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")
_BRACES = re.compile(r"\{([0-9]+)\.\.([0-9]+)\}|\{([^{}]*,[^{}]*)\}")
_MOST_SHARDS = 1_000_000
_LABEL = "cls"
_LONGEST_LABEL = 1024


class _Member(NamedTuple):
    key: str  # its name up to the first dot of the last part; a sample's members share it
    extension: str  # the rest
    start: int
    size: int
    label: str | None  # the text of a member that holds one


def is_shard(location: str) -> bool:
    name = location.partition("?")[0] if location.startswith("http") else location
    return name.lower().endswith((".tar", *_COMPRESSED))


def expand(pattern: str) -> list[str]:
    """The shards that `train-{000..127}.tar`, `{a,b}.tar` or `train-*.tar` stands for."""
    if braces := _BRACES.search(pattern):
        first, last, choices = braces.groups()
        if choices is None and not 0 <= int(last) - int(first) < _MOST_SHARDS:
            raise ValueError(f"{pattern}: {braces[0]} must span 1 to {_MOST_SHARDS:,} shards")
        parts = (
            choices.split(",")
            if choices is not None
            else [str(number).zfill(len(first)) for number in range(int(first), int(last) + 1)]
        )
        before, after = pattern[: braces.start()], pattern[braces.end() :]
        return [shard for part in parts for shard in expand(before + part + after)]
    if "*" not in pattern:
        return [pattern]
    if is_url(pattern):
        system, path = filesystem(pattern)
        shards = [system.unstrip_protocol(name) for name in system.glob(path)]
    else:
        shards = glob.glob(glob.escape(pattern).replace("[*]", "*"), recursive=True)
    if not shards:
        raise FileNotFoundError(f"no shard matches {pattern}")
    return sorted(shards)


def read_shards(locations: Sequence[str], kind: Kind, classes: Sequence[Any] | None) -> Listing:
    """List the samples of tar files from their members' headers."""
    files = _Members(parallel_map(partial(_Shard, kind=kind), locations))
    columns: dict[str, Column] = {
        "label": Texts(chain.from_iterable(shard.labels for shard in files.shards))
    }
    return labelled(files, columns, classes, lambda row: files[row].name)


class _Shard:
    """Where each sample's members lie in one tar file."""

    def __init__(self, location: str, kind: Kind) -> None:
        if location.lower().endswith(_COMPRESSED):
            raise ValueError(
                f"{location} is compressed, so it cannot be read by offset; decompress it to a "
                "plain .tar, which is hardly larger since media is compressed already"
            )
        self.file = File.of(location)
        # The members of all samples in turn, each sample's media first.
        self._starts, self._sizes = array("q"), array("q")
        self._firsts = array("q", [0])
        labels, names = [], []
        with self.file.open() as reader:
            members = _read_members(io.BufferedReader(reader), reader.size, location)
            for group in _by_sample(members):
                label, sample = _arrange(group, kind)
                for key, extension, start, size, _ in sample:
                    names.append(f"{key}.{extension}")
                    self._starts.append(start)
                    self._sizes.append(size)
                if sample:
                    labels.append(label)
                    self._firsts.append(len(names))
        self.labels, self._names = Texts(labels), Texts(names)

    def media(self, row: int) -> File:
        return self._member(self._firsts[row])

    def attachments(self, row: int) -> dict[str, Any]:
        return {
            (extension := _split(self._names[number])[1]): _decode(self._member(number), extension)
            for number in range(self._firsts[row] + 1, self._firsts[row + 1])
        }

    def _member(self, number: int) -> File:
        return self.file.part(self._starts[number], self._sizes[number], self._names[number])


class _Members:
    """The samples of several shards, as one run of rows."""

    def __init__(self, shards: list[_Shard]) -> None:
        self.shards = shards
        self._firsts = list(accumulate((len(shard.labels) for shard in shards), initial=0))

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, row: int) -> File:
        shard, place = self._find(row)
        return shard.media(place)

    def attachments(self, row: int) -> dict[str, Any]:
        shard, place = self._find(row)
        return shard.attachments(place)

    def _find(self, row: int) -> tuple[_Shard, int]:
        number = bisect_right(self._firsts, row) - 1
        return self.shards[number], row - self._firsts[number]


def _read_members(stream: IO[bytes], shard_size: int, location: str) -> Iterator[_Member]:
    """The visible files of a shard."""
    for name, start, size in regular_members(stream, location):
        name = name.removeprefix("./")
        if is_hidden(name):
            continue
        key, extension = _split(name)
        label = None
        if extension == _LABEL:
            stream.seek(start)
            label = stream.read(min(size, _LONGEST_LABEL)).decode(errors="replace").strip()
        yield _Member(key, extension, start, min(size, shard_size), label)


def _by_sample(members: Iterable[_Member]) -> list[Iterable[_Member]]:
    """`tar` stores files in any order. A name that comes again starts another sample."""
    samples: list[Iterable[_Member]] = []
    latest: dict[str, dict[str, _Member]] = {}
    for member in members:
        sample = latest.get(member.key)
        if sample is None or member.extension in sample:
            sample = latest[member.key] = {}
            samples.append(sample.values())
        sample[member.extension] = member
    return samples


def _arrange(members: Iterable[_Member], kind: Kind) -> tuple[str, list[_Member]]:
    """A sample's label, and its other members, media first. Without media there are none."""
    label, media, others = "", [], []
    for member in members:
        if member.label is not None:
            label = member.label
        elif f".{member.extension}".lower().endswith(SUFFIXES[kind]):
            media.append(member)
        else:
            others.append(member)
    if len(media) > 1:
        media.sort(key=lambda member: member.extension.count("."))  # a.png before a.mask.png
    return label, media + others if media else []


def _split(name: str) -> tuple[str, str]:
    folder, slash, base = name.rpartition("/")
    stem, _, extension = base.partition(".")
    return folder + slash + stem, extension


def _decode(file: File, extension: str) -> Any:
    """Text and JSON are parsed. All else stays bytes; a pickle, above all, is never loaded."""
    data = file.read()
    try:
        match extension.rpartition(".")[2].lower():
            case "txt" | "text":
                return data.decode("utf-8-sig")
            case "json":
                return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise MediaError(file.name, str(error)) from None
    return data
