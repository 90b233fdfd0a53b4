"""What datasets and a video's clips have in common, and what a `Loader` asks of them."""

import operator
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import Any

from framefeed.arrays import Output
from framefeed.draws import Draws, resolve_seed
from framefeed.execute import Gpu, evaluate_on

Sample = dict[str, Any]


class Samples(Sequence[Sample]):
    """A lazy sequence of samples that can be planned before they are decoded."""

    output: Output
    gpu: Gpu | None = None  # where samples are evaluated; None for the CPU
    # How many consecutive samples a shuffle keeps together, so that they share a decode.
    kept_together: int = 1

    @abstractmethod
    def file_of(self, index: int) -> int:
        """The number of a sample's file. The samples of one file have consecutive indices."""

    @abstractmethod
    def plan(self, indices: Sequence[int], draws: Draws) -> Generator[Sample, None, None]:
        """Yield these samples of one file, with plans in place of pixels.

        Sample `i` draws from `draws.child(i)`. The file stays open until the generator ends, so
        that samples evaluated in turn share a decode.
        """

    def __getitem__(self, index: int) -> Sample:  # type: ignore[override]
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[int]) -> list[Sample]:
        """Several samples at once, which is how torch's DataLoader asks for a batch."""
        indices = [operator.index(index) for index in indices]
        for index in indices:
            if not -len(self) <= index < len(self):
                raise IndexError(f"sample {index} is out of range for {len(self)} samples")
        return list(self._load(index % len(self) for index in indices))

    def __iter__(self) -> Iterator[Sample]:
        return self._load(range(len(self)))

    def _load(self, indices: Iterable[int]) -> Iterator[Sample]:
        for _, run in groupby(indices, self.file_of):
            draws = Draws(resolve_seed(None, self.output))
            with closing(self.plan(list(run), draws)) as planned:
                yield from map(partial(evaluate_on, self.gpu), planned)
