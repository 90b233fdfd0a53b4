"""The CUDA back end. Pixels go up as they are decoded; kernels wait for a batch of work."""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from time import perf_counter
from typing import Any

import numpy as np
import torch

from framefeed.arrays import Array
from framefeed.ceilings import limits
from framefeed.dtypes import Dtype
from framefeed.kernels.cuda import fused
from framefeed.kernels.cuda.card import Card, torch_dtype
from framefeed.kernels.cuda.operations.call import Call
from framefeed.kernels.cuda.parcel import Parcel
from framefeed.kernels.cuda.queue import Queue
from framefeed.kernels.cuda.sampling import samplers_of
from framefeed.kernels.cuda.staging import Region, Staged, regions_of, stage
from framefeed.memory import address_of
from framefeed.picture import Need, Picture, Receiver, Source, sink_into
from framefeed.plan.gpu import GpuBackend, HardwareReader, OnCard
from framefeed.plan.job import Job
from framefeed.plan.nodes import Operation, Stage
from framefeed.threads import Item, Result

# Queued work starts early once its inputs take this much, so that a long video needs no more.
MOST_QUEUED_BYTES = 1 << 29

_ON_CARD = torch.Tensor, OnCard


class _OfThread(threading.local):
    seconds = 0.0
    # The last upload. Overlapping windows ask for the same part of a frame, one after the other.
    picture: Picture | None = None
    part: tuple[list[Region], list[int]]
    staged: Staged


class CudaBackend(GpuBackend):
    """Any number of threads may share one, and so share its launches."""

    chunk_bytes = 1 << 27

    def __init__(self, card: Card, reader: HardwareReader | None = None) -> None:
        self._card = card
        self._reader = reader
        self._own = _OfThread()
        self._lock = threading.Lock()  # guards the next two, and keeps launches in their order
        self._queue = Queue()
        self._failure: BaseException | None = None

    @property
    def seconds(self) -> float:
        """What the calling thread has spent on uploads and launches."""
        return self._own.seconds

    @property
    def fallbacks(self) -> int:
        """The files that a hardware decoder has left to the CPU."""
        return self._reader.fallbacks if self._reader else 0

    def current(self) -> AbstractContextManager[None]:
        return self._card.current()

    def on_stream(self, function: Callable[[Item], Result]) -> Callable[[Item], Result]:
        """`function` within `current`, for other threads to call."""

        def call(item: Item) -> Result:
            with self.current():
                return function(item)

        return call

    def empty(self, shape: tuple[int, ...], dtype: Dtype) -> torch.Tensor:
        limits.check_output(shape, math.prod(shape) * dtype.storage.itemsize)
        return self._card.empty(shape, torch_dtype(dtype))

    def dense(self, pixels: Array, dtype: Dtype) -> Array:
        if isinstance(pixels, np.ndarray):
            return pixels.copy()
        with self.current():
            return pixels.clone(memory_format=torch.contiguous_format)

    def locate(self, array: Array) -> tuple[int, tuple[int, ...]]:
        if isinstance(array, np.ndarray):
            return address_of(array), array.strides
        if array.device != self._card.device:
            raise ValueError(
                f"a tensor is on {array.device}, but the work is on {self._card.device}: "
                "move it there first"
            )
        item = array.itemsize
        return array.data_ptr(), tuple([stride * item for stride in array.stride()])

    def read(self, source: Source, frames: Sequence[int], need: Need, receive: Receiver) -> None:
        sink = sink_into(receive)
        if self._reader is None:
            source.read(frames, need, sink)
        else:
            with self.current():
                self._reader.read(source, frames, need, sink)

    def write_directly(
        self, stage: Stage, source: Array, target: Array, origin: tuple[int, int]
    ) -> bool:
        return False

    def _run(self, job: Job) -> None:
        started = perf_counter()
        picture, frames = job.picture, job.frames
        variant, program = fused.recipe_of(job)
        samplers = samplers_of(picture, job.rows, job.columns)
        planes, source = picture.planes, picture.owner
        if not isinstance(source, _ON_CARD):
            places = {frame: at for at, frame in enumerate(dict(frames))}
            planes, source = self._stage(picture, regions_of(planes, samplers), list(places))
            frames = [(places[frame], target) for frame, target in frames]
        with self._lock:
            table = self._queue.level_for(source, job.pixels).jobs[variant]
            fused.add_job(table, job, program, planes, samplers, frames)
        self._own.seconds += perf_counter() - started
        self._make_room()

    def run_all(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            self._run(job)

    def apply(self, operation: Operation, source: Array, target: torch.Tensor) -> None:
        if isinstance(source, np.ndarray):
            source = self._card.copy_of(source)
        with self._lock:
            self._queue.level_for(source, target).calls.append(Call(operation, source, target))
        self._make_room()

    def flush(self) -> None:
        started = perf_counter()
        with self._lock:
            queue, self._queue = self._queue, Queue()
            if self._failure:  # It took other threads' work with it, and they must hear of that.
                raise RuntimeError(f"work on the GPU failed: {self._failure}") from self._failure
            try:
                queue.launch(self._card)
            except BaseException as error:
                self._failure = error
                raise
        if queue.lent:  # A decoder overwrites a frame once it is dropped, knowing of no stream.
            self._card.mark().synchronize()
        self._own.seconds += perf_counter() - started

    def ship(self, value: Any) -> Parcel:
        """Pack a value, whose work has been flushed, for another stream."""
        return Parcel(self._card, value)

    def _make_room(self) -> None:
        if self._queue.input_bytes > MOST_QUEUED_BYTES:
            self.flush()

    def _stage(self, picture: Picture, regions: list[Region], frames: list[int]) -> Staged:
        own = self._own
        if own.picture is not picture or own.part != (regions, frames):
            own.staged = stage(self._card, picture.planes, regions, frames)
            own.picture, own.part = picture, (regions, frames)
        return own.staged
