"""From a command's arguments to a listing or a dataset."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from framefeed.cli.kinds import KINDS, MEDIA_SUFFIXES, is_kind, kind_of
from framefeed.cli.terminal import counted, note
from framefeed.data import folders
from framefeed.data.datasets import ImageDataset, VideoDataset
from framefeed.data.folders import Kind
from framefeed.data.listing import Listing
from framefeed.data.shards import is_shard
from framefeed.data.sources import read_listing
from framefeed.readers.samplers import Sampler
from framefeed.transforms.base import AnyTransform


@dataclass(frozen=True)
class Inputs:
    """One folder, listing or set of shards, or else any number of media files."""

    sources: Sequence[str]
    root: str | None
    kind: Kind

    @classmethod
    def of(cls, sources: Sequence[str], root: str | None, kind: Kind | None) -> "Inputs":
        if len(sources) > 1:
            for source in sources:
                if not kind_of(source) and not is_shard(source):
                    raise ValueError(
                        f"{source} is not an image or a video; give one folder or listing at a time"
                    )
        kind = kind or _guess_kind(sources, root)
        # As in a folder, files of the other kind are left out.
        wanted = [name for name in sources if not kind_of(name) or is_kind(name, kind)]
        if not wanted:
            raise ValueError(f"expected {kind}s, which {sources[0]} is not")
        return cls(wanted, root, kind)

    def listing(self) -> Listing:
        return read_listing(self._source, self.kind, self.root)

    def dataset(
        self, clips: Sampler, transform: AnyTransform, **options: Any
    ) -> ImageDataset | VideoDataset:
        if self.kind == "image":
            return ImageDataset(self._source, transform, root=self.root, **options)
        return VideoDataset(self._source, clips, transform, root=self.root, **options)

    def base(self) -> str:
        """The folder that the files' names start from."""
        first, *others = map(folders.absolute, self.sources)
        if not others and folders.is_folder(first):
            return first
        if self.root is not None and not kind_of(first) and not is_shard(first):
            return folders.absolute(self.root)
        parent = first.rpartition("/")[0]
        while parent and not all(other.startswith(f"{parent}/") for other in others):
            parent = parent.rpartition("/")[0]
        return parent

    def require_outside(self, output: Path) -> None:
        """In a source folder, a new file could become a sample, and a new folder a class."""
        source = self.sources[0]
        if os.path.isdir(source) and output.resolve().is_relative_to(Path(source).resolve()):
            raise ValueError(
                f"{output} is inside {source} and would join that dataset; write beside it"
            )

    @property
    def _source(self) -> str | Sequence[str]:
        return self.sources[0] if len(self.sources) == 1 else self.sources


def names_in(listing: Listing) -> Iterator[str]:
    return (listing.files[row].name for row in range(len(listing)))


def protect(inputs: Iterable[str], target: Path) -> None:
    """Refuse a target that is one of the inputs, under any name."""
    if target.exists():
        for name in inputs:
            if os.path.exists(name) and target.samefile(name):
                raise ValueError(f"{target} is one of the inputs; choose another name")


def _guess_kind(sources: Sequence[str], root: str | None) -> Kind:
    source = folders.absolute(sources[0])
    if folders.is_folder(source):
        names = folders.list_folder(source, (*MEDIA_SUFFIXES, ".tar")).files
        if not names:
            raise ValueError(f"{sources[0]} holds no images or videos")
        return _commonest_kind(names) or _kind_listed(source, root)
    return _commonest_kind(sources) or _kind_listed(source, root)


def _commonest_kind(names: Sequence[str]) -> Kind | None:
    kinds = list(map(kind_of, names))
    if not any(kinds):
        return None
    commonest, other = sorted(KINDS, key=kinds.count, reverse=True)
    if left_out := sum(
        kind == other and not is_kind(name, commonest)
        for name, kind in zip(names, kinds, strict=True)
    ):
        note(f"Reading the {commonest}s; --kind {other} reads the {counted(left_out, other)}.")
    return commonest


def _kind_listed(source: str, root: str | None) -> Kind:
    """The kind of a listing's or shard's first file. How one is read depends on its kind."""
    problems = {}
    for kind in KINDS:
        try:
            if kind_of(read_listing(source, kind, root).files[0].name) == kind:
                return kind
        except ValueError as error:
            problems[kind] = str(error)
    if len(set(problems.values())) > 1:
        raise ValueError("; ".join(f"as {kind}s: {text}" for kind, text in problems.items()))
    if problems:
        raise ValueError(problems.popitem()[1])
    raise ValueError(f"cannot tell whether {source} lists images or videos; say which with --kind")
