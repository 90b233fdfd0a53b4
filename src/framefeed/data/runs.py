"""Evaluating the samples of a run into their places in batches."""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import islice
from time import perf_counter, thread_time
from typing import Any

from framefeed.data.failures import too_many
from framefeed.data.filling import Filling, Job
from framefeed.data.separate import Plain, Separate
from framefeed.plan.job import Backend
from framefeed.plan.nodes import Deferred, origin_of
from framefeed.plan.plan import Plan
from framefeed.readers.samples import Sample

_MOST_STAND_INS = 100


@dataclass(slots=True)
class Times:
    opens: int = 0  # how many files were opened or read on
    reading: float = 0.0
    stalled: float = 0.0  # the part of reading in which the thread did not run
    decoding: float = 0.0
    kernels: float = 0.0
    running: float = 0.0  # the thread's time on a core, in all of these
    pixels: float = math.inf  # that one of the samples reads and writes, if that is all it does


class RunReader:
    """Keeps a run's file open, so that a video goes on decoding where the last batch left it.

    Before it decodes a run that spans batches, it tells `announce` the run and a sample's bytes.
    """

    __slots__ = ("_announce", "_backend", "_job", "_lot_size", "_planned", "_run")

    def __init__(
        self, job: Job, run: range, backend: Backend, announce: Callable[[range, int], None]
    ) -> None:
        self._announce = announce
        self._backend = backend
        self._lot_size = 0  # how many samples the latest `_evaluate` was given by its plan
        self._job = job
        self._run = run
        self._planned: Generator[Sample, None, None] | None = None

    def fill(self, filling: Filling, part: range) -> Times:
        """Load the run's positions that lie in one batch. Errors are left in `filling`."""
        times, in_kernels, ran = Times(), self._backend.seconds, thread_time()
        error = self._attempt(filling, part, times)
        if error and len(part) == 1:
            self._give_up(filling, part.start, error, times)
        elif error:
            self._fill_singly(filling, part, error, times)
        times.running = thread_time() - ran
        times.kernels = self._backend.seconds - in_kernels
        times.decoding = max(times.decoding - times.kernels, 0.0)
        return times

    def close(self) -> None:
        if self._planned:
            self._planned.close()
            self._planned = None

    def _fill_singly(self, filling: Filling, part: range, error: Exception, times: Times) -> None:
        """Load again what failed together, so that only the samples that are spoiled fail."""
        has_recurred = False
        for position in part:
            if own := self._attempt(filling, range(position, position + 1), times):
                self._give_up(filling, position, own, times)
                has_recurred = True
        if not (has_recurred or self._job.skips):
            filling.fail(part.start, error)

    def _attempt(self, filling: Filling, part: range, times: Times) -> Exception | None:
        job = self._job
        if not isinstance(job.samples, Separate):
            times.opens += 1
            self._planned = self._planned or self._plan(part.start, self._run.stop)
            return self._evaluate(filling, part, times)
        times.opens += len(part)
        while part:  # A plan of separate samples ends early if they are too much to hold.
            self._planned = self._plan(part.start, part.stop)
            if error := self._evaluate(filling, part, times):
                return error
            part = part[self._lot_size :]
        return None

    def _plan(self, start: int, stop: int) -> Generator[Sample, None, None]:
        job = self._job
        return job.samples.plan(job.order[start:stop].tolist(), job.draws)

    def _evaluate(self, filling: Filling, part: range, times: Times) -> Exception | None:
        assert self._planned
        start, ran = perf_counter(), thread_time()
        try:
            planned = list(islice(self._planned, len(part)))
            opened, ran = perf_counter(), thread_time() - ran
            if part.start == self._run.start and part.stop < self._run.stop:
                self._announce(self._run, _bytes_of(planned[0]))
            times.pixels = _pixels_of(planned[0])
            self._lot_size = len(planned)
            filling.evaluate(planned, part[: len(planned)], self._backend)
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


def _pixels_of(sample: Any) -> float:
    plan = sample.get("image") if type(sample) is dict else None
    if type(plan) is not Plan:
        return math.inf
    header = origin_of(plan.stage.input).header
    return math.prod(plan.size) + header.height * header.width


def _bytes_of(value: Any) -> int:
    if isinstance(value, Plan):
        return math.prod(value.shape) * value.dtype.storage.itemsize
    if isinstance(value, Deferred):
        return _bytes_of(value.inputs)
    if isinstance(value, dict | list | tuple):
        return sum(map(_bytes_of, value.values() if isinstance(value, dict) else value))
    return 0
