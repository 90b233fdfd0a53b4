"""The CUDA back end. Pixels go up as they are decoded; kernels wait until there is a batch of work.

Work is queued by level: what reads an array lies one level above all that writes it. A level then
takes one launch, unless its frames differ in pixel type.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np
import torch

from framefeed.arrays import Array, OnCard
from framefeed.ceilings import limits
from framefeed.dtypes import Dtype
from framefeed.kernels.cuda import fused, operations
from framefeed.kernels.cuda.card import Card, pinned, torch_dtype
from framefeed.kernels.cuda.sampling import samplers_of
from framefeed.kernels.cuda.staging import Region, Staged, regions_of, stage
from framefeed.kernels.cuda.table import Table, Variant
from framefeed.picture import Picture
from framefeed.plan.job import GpuBackend, Job, Reader
from framefeed.plan.nodes import Operation

# Queued work starts early once its inputs take this much, so that a long video needs no more.
MOST_QUEUED_BYTES = 1 << 29

# Triton would compile a new kernel in each thread that met it. A launch takes microseconds.
_launching = threading.Lock()


@dataclass(slots=True)
class _Level:
    tables: dict[Variant, Table] = field(default_factory=dict)
    calls: list[operations.Call] = field(default_factory=list)

    def table(self, variant: Variant) -> Table:
        if variant not in self.tables:
            self.tables[variant] = Table(variant)
        return self.tables[variant]

    def launch(self, card: Card) -> None:
        for table in self.tables.values():
            table.launch(card)
        operations.run(self.calls, card)


class _Queue:
    """Work that has not been launched. It keeps alive all memory that its tables point to."""

    def __init__(self) -> None:
        self.levels: list[_Level] = []
        self.input_bytes = 0
        self.lent: list[OnCard] = []
        self._held: dict[int, torch.Tensor] = {}  # by the address of their storage
        self._readable_from: dict[int, int] = {}
        self._read: set[int] = set()

    def level_for(self, source: torch.Tensor | OnCard, target: torch.Tensor) -> _Level:
        if isinstance(source, OnCard):
            level = 0
            self.lent.append(source)
            self.input_bytes += source.nbytes
        else:
            read = self._hold(source)
            level = self._readable_from.get(read, 0)
            self.input_bytes += 0 if read in self._read else source.nbytes
            self._read.add(read)
        written = self._hold(target)
        self._readable_from[written] = max(self._readable_from.get(written, 0), level + 1)
        if level == len(self.levels):
            self.levels.append(_Level())
        return self.levels[level]

    def _hold(self, tensor: torch.Tensor) -> int:
        address = tensor.untyped_storage().data_ptr()
        self._held[address] = tensor
        return address


class _LastUpload(threading.local):
    """Overlapping windows ask for the same part of a frame, one after the other."""

    picture: Picture | None = None
    part: tuple[list[Region], list[int]]
    staged: Staged


class CudaBackend(GpuBackend):
    """Any number of threads may share one, and so share its launches."""

    chunk_bytes = 1 << 28
    seconds = 0.0  # what the host has spent on uploads and launches

    def __init__(self, card: Card, reader: Reader | None = None) -> None:
        self.card = card
        self.reader = reader
        self._lock = threading.Lock()  # guards the queue
        self._queue = _Queue()
        self._last_upload = _LastUpload()

    def empty(self, shape: tuple[int, ...], dtype: Dtype) -> torch.Tensor:
        limits.check_output(shape, math.prod(shape) * dtype.storage.itemsize)
        return self.card.empty(shape, torch_dtype(dtype))

    def locate(self, array: Array) -> tuple[int, tuple[int, ...]]:
        if isinstance(array, np.ndarray):
            return array.__array_interface__["data"][0], array.strides
        if array.device != self.card.device:
            raise ValueError(
                f"a tensor is on {array.device}, but the work is on {self.card.device}: "
                "move it there first"
            )
        return array.data_ptr(), tuple([stride * array.itemsize for stride in array.stride()])

    def run(self, job: Job) -> None:
        started = perf_counter()
        picture, frames = job.picture, job.frames
        samplers = samplers_of(picture, job.rows, job.columns)
        planes, source = picture.planes, picture.owner
        if not isinstance(source, torch.Tensor | OnCard):
            places = {frame: at for at, frame in enumerate(dict(frames))}
            planes, source = self._stage(picture, regions_of(planes, samplers), list(places))
            frames = [(places[frame], target) for frame, target in frames]
        with self._lock:
            table = self._queue.level_for(source, job.pixels).table(fused.variant_of(job))
            fused.add_job(table, job, planes, samplers, frames)
            self.seconds += perf_counter() - started
        self._make_room()

    def apply(self, operation: Operation, source: Array, target: torch.Tensor) -> None:
        if isinstance(source, np.ndarray):
            block = pinned(source.nbytes).view(target.new_empty(0).dtype)
            source = self.card.upload(block)
        with self._lock:
            level = self._queue.level_for(source, target)
            level.calls.append(operations.Call(operation, source, target))
        self._make_room()

    def flush(self) -> None:
        """Launch all that is queued."""
        with self._lock:
            started = perf_counter()
            queue, self._queue = self._queue, _Queue()
            if queue.lent:
                self.card.wait_for_decoders()
            with _launching, self.card.current():
                for level in queue.levels:
                    level.launch(self.card)
            self.seconds += perf_counter() - started
        if queue.lent:  # A decoder overwrites a frame once it is dropped, knowing of no stream.
            self.card.mark().synchronize()

    @contextmanager
    def settled(self) -> Iterator[None]:
        self.flush()
        with self.card.current():
            yield

    def _make_room(self) -> None:
        if self._queue.input_bytes > MOST_QUEUED_BYTES:
            self.flush()

    def _stage(self, picture: Picture, regions: list[Region], frames: list[int]) -> Staged:
        last = self._last_upload
        if last.picture is not picture or last.part != (regions, frames):
            last.staged = stage(self.card, picture.planes, regions, frames)
            last.picture, last.part = picture, (regions, frames)
        return last.staged
