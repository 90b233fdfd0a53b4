"""The CPU back end."""

from collections.abc import Iterable, Sequence
from time import perf_counter

import numpy as np

from framefeed import memory
from framefeed.dtypes import Dtype
from framefeed.kernels.cpu.fused import run_orders
from framefeed.kernels.cpu.operations import run_operation
from framefeed.kernels.cpu.orders import Reviser, reviser, write_order
from framefeed.kernels.cpu.shortcuts import direct, plain_video
from framefeed.picture import Need, Receiver, Source, sink_into
from framefeed.plan.job import Job
from framefeed.plan.nodes import Operation, Stage
from framefeed.threads import parallel_map, row_bands

_PIXELS_WORTH_SPLITTING = 1 << 20
_MOST_CACHED_BYTES = 1 << 23  # of the whole array that a result is part of, such as a batch


class CpuBackend:
    chunk_bytes = 1 << 21
    seconds = 0.0

    def empty(self, shape: tuple[int, ...], dtype: Dtype) -> np.ndarray:
        return memory.empty(shape, dtype.storage)

    def dense(self, pixels: np.ndarray, dtype: Dtype) -> np.ndarray:
        copy = self.empty(pixels.shape, dtype)
        copy[...] = pixels
        return copy

    def locate(self, array: np.ndarray) -> tuple[int, tuple[int, ...]]:
        return memory.address_of(array), array.strides

    def read(self, source: Source, frames: Sequence[int], need: Need, receive: Receiver) -> None:
        if hasattr(source, "read_bursts"):  # A video's class would bring FFmpeg in for photos too.
            source.read_bursts(frames, receive)
        else:
            source.read(frames, need, sink_into(receive))

    def write_directly(
        self, stage: Stage, source: np.ndarray, target: np.ndarray, origin: tuple[int, int]
    ) -> bool:
        started = perf_counter()
        done = direct.write(stage, source, target, origin)
        self._count_time(started)
        return done

    def run_all(self, jobs: Iterable[Job]) -> None:
        """Most of them share one call that holds no GIL."""
        started, orders = perf_counter(), []
        for job in jobs:
            uncached = _is_uncached(job)
            if plain_video.convert(job, uncached):
                continue
            if _is_large(job):
                parallel_map(run_orders, [write_order(band, uncached) for band in _bands(job)])
            else:
                orders.append(write_order(job, uncached))
        if orders:
            run_orders(b"".join(orders))
        self._count_time(started)

    def reviser(self, job: Job) -> Reviser:
        """What writes orders like that of this job, for `run_orders`."""
        return reviser(write_order(job, _is_uncached(job)))

    def run_orders(self, orders: Iterable[bytes]) -> None:
        """Run orders and native calls in turn, in one call that holds no GIL."""
        started = perf_counter()
        run_orders(b"".join(orders))
        self._count_time(started)

    def apply(self, operation: Operation, source: np.ndarray, target: np.ndarray) -> None:
        started = perf_counter()
        run_operation(operation, source, target)
        self._count_time(started)

    def _count_time(self, started: float) -> None:
        elapsed = perf_counter() - started
        self.seconds += elapsed


def _bands(job: Job) -> list[Job]:
    return [
        job._replace(rows=job.rows.crop(top, bottom - top), target=job.target.moved(top, 0))
        for top, bottom in row_bands(job.rows.count)
    ]


def _is_uncached(job: Job) -> bool:
    return getattr(job.pixels.base, "nbytes", 0) > _MOST_CACHED_BYTES


def _is_large(job: Job) -> bool:
    rows, columns = job.rows, job.columns
    return rows.length * columns.length + rows.count * columns.count > _PIXELS_WORTH_SPLITTING
