"""What a rank has to load in an epoch, and a batch of it in the making."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from framefeed.arrays import Output
from framefeed.batch import Batch
from framefeed.data.failures import Failure, FailureRate
from framefeed.draws import Draws, seeds_from
from framefeed.execute import Slot, evaluate, evaluate_each
from framefeed.plan.job import Backend
from framefeed.readers.samples import Sample, Samples


class Plain(Samples):
    """Any sequence or map-style dataset, whose items are loaded as they are asked for."""

    output = "numpy"

    def __init__(self, items: Sequence[Any]) -> None:
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def file_of(self, index: int) -> int:
        return index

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


class Job(NamedTuple):
    """One rank's epoch. A position is a place in `order`; an index names a sample."""

    samples: Samples
    order: np.ndarray
    batch_size: int
    draws: Draws
    stacks: bool
    skips: bool
    # Chooses the samples that take the place of failed ones. None leaves the gaps.
    stand_ins: Draws | None

    @property
    def output(self) -> Output | None:
        return None if isinstance(self.samples, Plain) else self.samples.output

    def run_at(self, start: int) -> range:
        """The positions from `start` on that hold consecutive samples of one file."""
        order, file_of = self.order, self.samples.file_of
        index, stop = order.item(start), start + 1
        while (
            stop < len(order)
            and order.item(stop) == index + 1
            and file_of(index + 1) == file_of(index)
        ):
            index, stop = index + 1, stop + 1
        return range(start, stop)


class Filling:
    """A batch in the making."""

    def __init__(self, job: Job, step: int) -> None:
        self._job = job
        self._start = step * job.batch_size
        self.missing = min(job.batch_size, len(job.order) - self._start)
        self.is_ready = False
        self._batch = Batch(self.missing) if job.stacks else None
        self._samples: dict[int, Any] = {}
        self._errors: dict[int, Exception] = {}
        self._stacked: Any = None
        self._stack_error: Exception | None = None

    def evaluate(self, planned: list[Sample], part: range, backend: Backend) -> None:
        """Decode these samples in one read of their file."""
        if len(part) == 1:
            self._samples[part.start] = evaluate(planned[0], self._slot(part.start), backend)
        else:
            slots = [self._slot(position) for position in part]
            self._samples.update(zip(part, evaluate_each(planned, slots, backend), strict=True))

    def fail(self, position: int, error: Exception) -> None:
        self._errors[position] = error

    def stack(self) -> None:
        if self._batch and self._samples:
            try:
                self._stacked = self._batch.stack(self.samples(), self._job.output)
            except Exception as error:  # It is for the loop to raise, when it gets here.
                self._stack_error = error

    def stacked(self) -> Any:
        if self._stack_error:
            raise self._stack_error
        return self._stacked

    def samples(self) -> list[Any]:
        return [self._samples[position] for position in sorted(self._samples)]

    def report(self, rate: FailureRate, failures: dict[int, Failure]) -> None:
        """Raise the batch's first error, or else log each and add it to `failures`."""
        rate.succeeded(len(self._samples.keys() - self._errors.keys()))
        for position, error in sorted(self._errors.items()):
            index = self._job.order.item(position)
            if not self._job.skips:
                error.add_note(f"while loading sample {index}")
                raise error
            failures[index] = Failure.of(index, error)
            failures[index].log()
            rate.failed(self._job.samples.file_of(index), error)

    def _slot(self, position: int) -> Slot | None:
        return self._batch.slot(position - self._start) if self._batch else None
