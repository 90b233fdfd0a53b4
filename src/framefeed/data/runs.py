"""Evaluating the samples of one file into their places in a batch."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import islice
from time import perf_counter, thread_time
from typing import Any

import numpy as np

from framefeed.arrays import Output
from framefeed.batch import Batch
from framefeed.data.failures import too_many
from framefeed.draws import Draws, seeds_from
from framefeed.execute import Slot, evaluate, evaluate_each
from framefeed.plan.job import Backend
from framefeed.plan.nodes import Deferred
from framefeed.plan.plan import Plan
from framefeed.readers.samples import Sample, Samples

_MOST_STAND_INS = 100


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


@dataclass(frozen=True, slots=True)
class Job:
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

    def errors(self) -> list[tuple[int, Exception]]:
        """The indices of the samples that failed, in order, and why."""
        return [(self._job.order.item(at), self._errors[at]) for at in sorted(self._errors)]

    @property
    def succeeded(self) -> int:
        """The number of samples that loaded, not counting stand-ins."""
        return len(self._samples.keys() - self._errors.keys())

    def _slot(self, position: int) -> Slot | None:
        return self._batch.slot(position - self._start) if self._batch else None


@dataclass(slots=True)
class Times:
    reading: float = 0.0
    stalled: float = 0.0  # the part of reading in which the thread did not run
    decoding: float = 0.0
    kernels: float = 0.0


class RunReader:
    """Keeps a run's file open, so that a video goes on decoding where the last batch left it."""

    __slots__ = ("_backend", "_job", "_planned", "_run", "sample_bytes")

    def __init__(self, job: Job, run: range, backend: Backend) -> None:
        self._backend = backend
        self._job = job
        self._run = run
        self._planned: Generator[Sample, None, None] | None = None
        self.sample_bytes = 0  # known after the first fill, for runs that go on

    def fill(self, filling: Filling, part: range) -> Times:
        """Load the run's positions that lie in one batch. Errors are left in `filling`."""
        times, in_kernels = Times(), self._backend.seconds
        error = self._attempt(filling, part, times)
        if error and len(part) == 1:
            self._give_up(filling, part.start, error, times)
        elif error:  # Alone, only the samples that the fault spoils fail.
            for position in part:
                if error := self._attempt(filling, range(position, position + 1), times):
                    self._give_up(filling, position, error, times)
        times.kernels = self._backend.seconds - in_kernels
        times.decoding = max(times.decoding - times.kernels, 0.0)
        return times

    def close(self) -> None:
        if self._planned:
            self._planned.close()
            self._planned = None

    def _attempt(self, filling: Filling, part: range, times: Times) -> Exception | None:
        job = self._job
        if not self._planned:
            first = job.order.item(part.start)
            indices = range(first, first + self._run.stop - part.start)
            self._planned = job.samples.plan(indices, job.draws)
        return self._evaluate(filling, part, times)

    def _evaluate(self, filling: Filling, part: range, times: Times) -> Exception | None:
        assert self._planned
        start, ran = perf_counter(), thread_time()
        try:
            planned = list(islice(self._planned, len(part)))
            opened, ran = perf_counter(), thread_time() - ran
            if part.stop < self._run.stop and not self.sample_bytes:
                self.sample_bytes = _bytes_of(planned[0])
            filling.evaluate(planned, part, self._backend)
        except Exception as error:
            self.close()
            times.reading += perf_counter() - start
            if self._job.skips:  # Tracebacks would keep the batch alive in a reference cycle.
                error.__traceback__ = error.__cause__ = error.__context__ = None
            return error
        if not isinstance(self._job.samples, Plain):
            times.reading += opened - start
            times.stalled += opened - start - ran
            start = opened
        times.decoding += perf_counter() - start
        return None

    def _give_up(self, filling: Filling, position: int, error: Exception, times: Times) -> None:
        filling.fail(position, error)
        job = self._job
        if job.stand_ins is None:
            return
        draws = job.stand_ins.child(position)
        for _ in range(_MOST_STAND_INS):
            self._planned = job.samples.plan([draws.integer(0, len(job.samples) - 1)], draws)
            if not (failure := self._evaluate(filling, range(position, position + 1), times)):
                self.close()
                return
            error = failure
        raise too_many(_MOST_STAND_INS, _MOST_STAND_INS, error)


def _bytes_of(value: Any) -> int:
    if isinstance(value, Plan):
        return math.prod(value.shape) * value.dtype.storage.itemsize
    if isinstance(value, Deferred):
        return _bytes_of(value.inputs)
    if isinstance(value, dict | list | tuple):
        return sum(map(_bytes_of, value.values() if isinstance(value, dict) else value))
    return 0
