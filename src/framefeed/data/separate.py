"""Samples that have nothing in common, such as images and the items of a plain dataset."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from framefeed.draws import Draws, resolve_seed, seeds_from
from framefeed.execute import evaluate
from framefeed.readers.samples import Sample, Samples

_PLANNED_AT_ONCE = 16


class Separate(Samples):
    """No two samples share a file and none stays open, so `plan` takes any indices at all.

    Planning several in a row takes half the time, as a decoder would drive the interpreter out of
    the processor's caches between them. `plan` ends early if the rest would be too much to hold.
    """

    def file_of(self, index: int) -> int:
        return index

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def _load(self, indices: Iterable[int]) -> Iterator[Sample]:
        indices = iter(indices)
        while group := list(islice(indices, _PLANNED_AT_ONCE)):
            # A sample that is asked for twice must not get the same draws twice.
            for part in [group] if len(set(group)) == len(group) else [[at] for at in group]:
                draws = Draws(resolve_seed(None, self.output))
                while part:
                    samples = evaluate(list(self.plan(part, draws)))
                    part = part[len(samples) :]
                    yield from samples


class Plain(Separate):
    """Any sequence or map-style dataset, whose items are loaded as they are asked for."""

    output = "numpy"

    def __init__(self, items: Sequence[Any]) -> None:
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def plan(self, indices: Sequence[int], draws: Draws) -> Generator[Sample, None, None]:
        for index in indices:
            with seeds_from(draws.child(index)):
                item = self._items[index]
            yield item


def as_samples(data: Any) -> Samples:
    if isinstance(data, Samples):
        return data
    if isinstance(data, str | bytes) or not (
        hasattr(data, "__len__") and hasattr(data, "__getitem__")
    ):
        raise ValueError(
            f"data must be a dataset or a sequence, not {type(data).__name__}; for files, pass an "
            "ImageDataset or a VideoDataset"
        )
    return Plain(data)
