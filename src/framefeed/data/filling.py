"""What a rank has to load in an epoch, and a batch of it in the making."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from framefeed.arrays import Output
from framefeed.data.failures import Failure, FailureRate
from framefeed.data.separate import Plain, Separate
from framefeed.draws import Draws
from framefeed.execute import evaluate
from framefeed.execute.batch import Batch
from framefeed.plan.job import Backend
from framefeed.readers.samples import Sample, Samples

if TYPE_CHECKING:
    from framefeed.kernels.cuda.backend import CudaBackend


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
    # All threads queue their work on it, so that a batch takes one launch. None on the CPU.
    gpu: "CudaBackend | None" = None

    @property
    def output(self) -> Output | None:
        return None if isinstance(self.samples, Plain) else self.samples.output

    def run_at(self, start: int, separate_samples: int) -> range:
        """The positions from `start` on that one thread loads together.

        They hold consecutive samples of one file, or up to so many separate samples of one batch.
        """
        if isinstance(self.samples, Separate):
            batch_end = start - start % self.batch_size + self.batch_size
            return range(start, min(start + separate_samples, batch_end, len(self.order)))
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
        self.loaded = self._sound = 0  # samples, with and without those that stand in for others
        self._batch = Batch(self.missing, job.gpu) if job.stacks else None
        self._samples: dict[int, Any] = {}
        self._errors: dict[int, Exception] = {}
        self._finished: Any = None
        self._finish_error: Exception | None = None

    def evaluate(self, planned: list[Sample], part: range, backend: Backend) -> None:
        """Decode these samples, in one read of each file."""
        if not isinstance(self._job.samples, Plain):
            places = range(part.start - self._start, part.stop - self._start)
            planned = evaluate(planned, self._batch.slot(places) if self._batch else None, backend)
        self._samples.update(zip(part, planned, strict=True))

    def fail(self, position: int, error: Exception) -> None:
        self._errors[position] = error

    def finish(self) -> None:
        """Collate what has been loaded, and send it on its way if it is for a GPU."""
        job, loaded, self._samples = self._job, self._samples, {}  # to be freed on this thread
        self.loaded, self._sound = len(loaded), len(loaded.keys() - self._errors.keys())
        if not (samples := [loaded[position] for position in sorted(loaded)]):
            return
        try:
            if job.gpu:
                job.gpu.flush()
            batch = self._batch.stack(samples, job.output) if self._batch else samples
            self._finished = job.gpu.ship(batch) if job.gpu else batch
        except Exception as error:  # It is for the loop to raise, when it gets here.
            self._finish_error = error

    def result(self) -> Any:
        """The stacked batch, or else the list of its samples. For the thread of the loop."""
        if self._finish_error:
            raise self._finish_error
        return self._finished.receive() if self._job.gpu else self._finished

    def report(self, rate: FailureRate, failures: dict[int, Failure]) -> None:
        """Raise the batch's first error, or else log each and add it to `failures`."""
        rate.succeeded(self._sound)
        for position, error in sorted(self._errors.items()):
            index = self._job.order.item(position)
            if not self._job.skips:
                error.add_note(f"while loading sample {index}")
                raise error
            failures[index] = Failure.of(index, error)
            failures[index].log()
            rate.failed(self._job.samples.file_of(index), error)
