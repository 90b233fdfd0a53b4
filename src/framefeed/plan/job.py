"""What a back end is asked to do: one pass from a picture's planes to a block of memory."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from framefeed.arrays import Array
from framefeed.dtypes import Dtype
from framefeed.picture import Need, Picture, Receiver, Source
from framefeed.plan.axis import Axis
from framefeed.plan.color import ColorStep
from framefeed.plan.nodes import Operation, Stage


class Target(NamedTuple):
    """Where a job writes. Strides are in bytes, and a transpose is a swap of the last two."""

    address: int
    dtype: Dtype
    channels: int
    frame_stride: int
    channel_stride: int
    row_stride: int  # along the job's `rows`
    column_stride: int

    def moved(self, rows: int, columns: int) -> "Target":
        offset = rows * self.row_stride + columns * self.column_stride
        return self._replace(address=self.address + offset)


class Job(NamedTuple):
    picture: Picture
    rows: Axis
    columns: Axis
    color: tuple[ColorStep, ...]  # from the picture's own channels onwards
    target: Target
    frames: Sequence[tuple[int, int]]  # (frame of the picture, frame of the target)
    pixels: Array  # the array that the target lies in


class Backend(Protocol):
    """Executes jobs and operations. Their effects must follow the order of the calls."""

    # The input to take from an array at a time, so that what lies between stages stays in cache.
    chunk_bytes: int

    @property
    def seconds(self) -> float:
        """Spent in kernels so far."""

    def empty(self, shape: tuple[int, ...], dtype: Dtype) -> Array: ...

    def dense(self, pixels: Array, dtype: Dtype) -> Array:
        """A contiguous copy."""

    def locate(self, array: Array) -> tuple[int, tuple[int, ...]]:
        """The address of an array, and its strides in bytes."""

    def read(self, source: Source, frames: Sequence[int], need: Need, receive: Receiver) -> None:
        """`source.read`, or the same from a decoder of the back end's own."""

    def write_directly(
        self, stage: Stage, source: Array, target: Array, origin: tuple[int, int]
    ) -> bool:
        """Do a stage from one (T, C, H, W) array to another, if there is a way that beats jobs.

        `origin` is the first row and column of the stage's input that `source` holds.
        """

    def run_all(self, jobs: Sequence[Job]) -> None:
        """Run jobs that do not depend on each other."""

    def apply(self, operation: Operation, source: Array, target: Array) -> None: ...
