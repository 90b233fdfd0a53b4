"""The threads that fill an epoch's batches ahead of the loop that takes them.

A run is a stretch of consecutive samples of one file, or a few images of one batch. Threads claim
runs in order, and keep a video open from batch to batch. They wait at the first batch that is too
far ahead.
"""

import math
import os
import threading
from contextlib import closing, nullcontext
from time import perf_counter

from framefeed.data.crowding import FEW_THREADS, Crowding
from framefeed.data.fetching import Fetcher
from framefeed.data.filling import Filling, Job
from framefeed.data.runs import RunReader, Times
from framefeed.data.separate import Separate
from framefeed.data.stats import LoaderStats
from framefeed.decode.stores import range_requests
from framefeed.execute import new_backend
from framefeed.plan.job import Backend
from framefeed.threads import allow_threads

# What may be spent on batches that are started early so that each thread has a file of its own.
_RUN_AHEAD_BYTES = 1 << 30
# Opening a file that stalls for longer than this, on average, means a slow store.
_SLOW_OPEN_SECONDS = 1e-3
_MOST_EXTRA_THREADS = 64
# How long a run of separate samples should take. Each run starts with the interpreter out of the
# caches, which favours long ones, but leaving a loop early waits for them.
_RUN_SECONDS = 0.05
_LONGEST_SEPARATE_RUN = 128


class Prefetcher:
    """Call `take` for each step in turn, and `close` in any case."""

    def __init__(self, job: Job, first_step: int, threads: int, stats: LoaderStats) -> None:
        start = first_step * job.batch_size
        self._fetcher = Fetcher(job, start) if Fetcher.suits(job, start) else None
        self._job = self._fetcher.job if self._fetcher else job
        self._cores = threads
        self._stats = stats
        self._process = os.getpid()

        # Guards `stats` and all below. Reentrant, as the garbage collector may call `close`.
        self._lock = threading.RLock()
        self._has_room = threading.Condition(self._lock)
        self._has_batch = threading.Condition(self._lock)
        self._has_use_for_all = threading.Condition(self._lock)
        self._crowding = Crowding()
        self._workers: list[threading.Thread] = []
        self._retired = 0
        self._ended = 0
        self._awaited: list[int] = []  # the step that each waiting thread needs
        self._closed = False
        self._crash: BaseException | None = None
        self._fillings: dict[int, Filling] = {}
        self._next_step = first_step
        self._unclaimed = start
        self._run_ahead = 0  # the samples in flight that let each thread reach a file of its own
        self._run_length = 1  # of separate samples
        self._opens = 0
        self._stalled = 0.0
        self._running = 1e-6

    def take(self) -> Filling:
        """The next batch, once it is whole."""
        start = perf_counter()
        with self._lock:
            if not self._workers:
                self._hire(self._cores)
            filling = self._filling(self._next_step)
            while not (filling.is_ready or self._crash):
                self._has_batch.wait()
            if self._crash:
                raise self._crash
            del self._fillings[self._next_step]
            self._next_step += 1
            self._has_room.notify_all()
            self._stats.waiting += perf_counter() - start
            if self._job.gpu:
                self._stats.fallbacks = self._job.gpu.fallbacks
        return filling

    def close(self) -> None:
        """Stop the threads, and wait for them to close their files."""
        if os.getpid() != self._process:  # A fork has the lock but not the threads.
            return
        with self._lock:
            self._stop()
        # The garbage collector may close an abandoned loop from any thread, even one of these.
        own = self._workers + (self._fetcher.threads if self._fetcher else [])
        if threading.current_thread() not in own:
            for worker in self._workers:
                if worker.is_alive():
                    worker.join()
        self._fillings.clear()

    def _stop(self) -> None:
        self._closed = True
        if self._fetcher:
            self._fetcher.stop()
        self._has_room.notify_all()
        self._has_use_for_all.notify_all()

    def _hire(self, count: int) -> None:
        while len(self._workers) < count and not self._closed:
            name = f"framefeed-loader-{len(self._workers)}"
            self._workers.append(threading.Thread(target=self._work, name=name, daemon=True))
            self._workers[-1].start()
            self._stats.threads = len(self._workers)

    def _filling(self, step: int) -> Filling:
        if step not in self._fillings:
            self._fillings[step] = Filling(self._job, step)
        return self._fillings[step]

    def _work(self) -> None:
        try:
            gpu = self._job.gpu
            backend = gpu or new_backend()
            with allow_threads(1), gpu.current() if gpu else nullcontext():
                while run := self._claim():
                    with self._fetcher.holding(run) if self._fetcher else nullcontext(0) as waited:
                        if waited:
                            with self._lock:
                                self._stats.reading += waited
                        self._load(run, backend)
        except BaseException as error:
            with self._lock:
                self._crash = self._crash or error
                self._stop()
                self._has_batch.notify_all()
        with self._lock:
            self._ended += 1
            is_last = self._ended == len(self._workers)
        if is_last and self._fetcher:
            self._fetcher.close()

    def _claim(self) -> range | None:
        with self._lock:
            rests = threading.current_thread() not in self._workers[:FEW_THREADS]
            while rests and self._crowding.few_are_faster and self._has_work():
                self._has_use_for_all.wait()
            if not self._has_work():
                self._retired += 1
                self._has_use_for_all.notify_all()
                return None
            # The last runs shrink, so that the threads end together.
            share = 2 * (len(self._job.order) - self._unclaimed) // (3 * len(self._workers) - 1)
            length = min(self._run_length, share)
            run = self._job.run_at(self._unclaimed, max(length, 1))
            self._unclaimed = run.stop
            return run

    def _has_work(self) -> bool:
        return not self._closed and self._unclaimed < len(self._job.order)

    def _load(self, run: range, backend: Backend) -> None:
        size = self._job.batch_size
        with closing(RunReader(self._job, run, backend, self._make_room_for)) as reader:
            for step in range(run.start // size, (run.stop - 1) // size + 1):
                with self._lock:
                    if not self._wait_for_room(step):
                        return
                    filling = self._filling(step)
                    spare = self._cores // self._runs_in_flight()
                part = range(max(run.start, step * size), min(run.stop, (step + 1) * size))
                waited = range_requests.seconds
                with allow_threads(spare) if spare > 1 else nullcontext():
                    times = reader.fill(filling, part)
                # A long remote video makes its decoder wait too, not only its opening.
                times.stalled = max(times.stalled, range_requests.seconds - waited)
                self._finish(filling, part, times)

    def _wait_for_room(self, step: int) -> bool:
        """False if the loop has ended instead."""
        while not self._closed and step >= self._horizon():
            self._awaited.append(step)
            self._has_room.wait()
            self._awaited.remove(step)
        return not self._closed

    def _horizon(self) -> int:
        """The first step that may not be started yet."""
        samples = max(max(self._run_length, 2) * len(self._workers), self._run_ahead)
        return self._next_step + 2 + samples // self._job.batch_size

    def _runs_in_flight(self) -> int:
        blocked = sum(step >= self._horizon() for step in self._awaited) if self._awaited else 0
        return len(self._workers) - self._retired - blocked

    def _finish(self, filling: Filling, part: range, times: Times) -> None:
        with self._lock:
            self._stats.reading += times.reading
            self._stats.decoding += times.decoding
            self._stats.kernels += times.kernels
            seconds = times.reading + times.decoding + times.kernels
            if isinstance(self._job.samples, Separate):
                length = int(len(part) * _RUN_SECONDS / max(seconds, 1e-9))
                self._run_length = min(length, _LONGEST_SEPARATE_RUN, self._job.batch_size)
            self._cover_stalls(times)
            were_few = self._crowding.few_are_faster
            self._crowding.note(times)
            if were_few and not self._crowding.few_are_faster:
                self._has_use_for_all.notify_all()
            filling.missing -= len(part)
            if filling.missing:
                return
        filling.finish()
        with self._lock:
            filling.is_ready = True
            self._has_batch.notify()

    def _make_room_for(self, run: range, sample_bytes: int) -> None:
        """Look far enough ahead for other threads to reach other files, if memory allows."""
        affordable = _RUN_AHEAD_BYTES // sample_bytes if sample_bytes else 0
        if self._cores > 1 and run.stop < len(self._job.order) and len(run) < affordable:
            with self._lock:
                self._run_ahead = max(self._run_ahead, min(self._cores * len(run), affordable))
                self._has_room.notify_all()

    def _cover_stalls(self, times: Times) -> None:
        """Add threads until those that wait for a slow store are made up for."""
        self._opens += times.opens
        self._stalled += times.stalled
        self._running += times.running
        if self._opens >= 4 and self._stalled > _SLOW_OPEN_SECONDS * self._opens:
            # Twice the plain share, since stalls are uneven.
            extra = math.floor(2 * self._cores * self._stalled / self._running)
            self._hire(self._cores + min(extra, _MOST_EXTRA_THREADS))
