"""Collating samples whose pixels were written straight into the batch."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from framefeed import arrays
from framefeed.arrays import Array, Output
from framefeed.dtypes import Dtype
from framefeed.execute.devices import new_backend
from framefeed.execute.values import Path, Slot
from framefeed.plan.job import Backend
from framefeed.plan.plan import Plan

_NUMBERS = int, float, np.number, np.bool


class _Buffer(NamedTuple):
    storage: Array
    frames: Array  # the same as (N, T, C, H, W)
    dtype: Dtype
    output: Output
    form: tuple[Any, ...]  # of the plans that fit

    def export(self, part: int | slice) -> Array:
        return arrays.export(self.storage[part], self.dtype, self.output)


class _InBatch:
    """Stands in a sample for pixels that lie in a buffer of its batch."""

    __slots__ = ("buffer", "position")

    def __init__(self, buffer: _Buffer, position: int) -> None:
        self.buffer = buffer
        self.position = position

    def pixels(self) -> Array:
        return self.buffer.export(self.position)


class Batch:
    """Room for `size` samples, on the CPU or a `backend`'s GPU. The first decides the shapes."""

    def __init__(self, size: int, backend: Backend | None = None) -> None:
        self._size = size
        self._backend = backend or new_backend()
        self._buffers: dict[Path, _Buffer] = {}
        self._lock = threading.Lock()

    def slot(self, positions: Sequence[int]) -> Slot:
        """What `evaluate` takes to write a list of samples here. Its result is only for `stack`."""
        return partial(self._offer, positions)

    def stack(self, samples: Sequence[Any], output: Output | None = None) -> Any:
        """One value in the samples' own structure, with a first axis for the samples.

        Numbers become arrays, which are tensors if `output`, or else the samples, say "torch".
        Text, and arrays other than pixels that differ in shape, become lists. A GPU's back end
        must have been flushed.
        """
        if output is None:
            output = "torch" if "torch" in _libraries_in(samples[0]) else "numpy"
        return _stack(samples, output, ())

    def _offer(
        self, positions: Sequence[int], path: Path, plan: Plan
    ) -> tuple[Array, _InBatch] | None:
        stage, position, within = plan.stage, positions[path[0]], path[1:]
        form = stage.size, len(stage.frames), stage.channels, stage.dtype, plan.layout, plan.output
        buffer = self._buffers.get(within) or self._add_buffer(within, plan, form)
        if buffer.form != form:
            return None
        return buffer.frames[position], _InBatch(buffer, position)

    def _add_buffer(self, path: Path, plan: Plan, form: tuple[Any, ...]) -> _Buffer:
        with self._lock:
            if path not in self._buffers:
                storage = self._backend.empty((self._size, *plan.shape), plan.dtype)
                frames = arrays.as_tchw(storage, "n" + plan.layout)
                self._buffers[path] = _Buffer(storage, frames, plan.dtype, plan.output, form)
        return self._buffers[path]


def _stack(values: Sequence[Any], output: Output, path: Path) -> Any:
    first, kinds = values[0], set(map(type, values))
    if _InBatch in kinds:
        if len(kinds) == 1 and _fill_one_buffer(values):
            return first.buffer.export(slice(len(values)))
        values = [value.pixels() if isinstance(value, _InBatch) else value for value in values]
        return _stack_arrays(values, path)
    if all(issubclass(kind, Mapping) for kind in kinds):
        keys = dict.fromkeys(chain.from_iterable(values))
        return {
            key: _stack([value.get(key) for value in values], output, (*path, key)) for key in keys
        }
    if all(issubclass(kind, _NUMBERS) for kind in kinds):
        return _for_output(np.array(values), output)
    if all(map(arrays.library_of, values)):
        are_pixels = first.ndim > 2
        if not are_pixels and any(value.shape != first.shape for value in values):
            return list(values)
        stacked = _stack_arrays(values, path)
        return stacked if are_pixels else _for_output(stacked, output)
    if _are_parallel(values):
        columns = enumerate(zip(*values, strict=True))
        stacks = [_stack(column, output, (*path, at)) for at, column in columns]
        return tuple(stacks) if isinstance(first, tuple) else stacks
    return list(values)


def _fill_one_buffer(places: Sequence[_InBatch]) -> bool:
    buffer = places[0].buffer
    return [place.position for place in places if place.buffer is buffer] == [*range(len(places))]


def _are_parallel(values: Sequence[Any]) -> bool:
    """Whether these are records or lists of views, rather than data such as lists of labels."""
    first = values[0]
    if not all(isinstance(value, list | tuple) and len(value) == len(first) for value in values):
        return False
    return isinstance(first, tuple) or any(_libraries_in(first))


def _libraries_in(value: Any) -> Iterator[Output]:
    """The library of each array in a sample."""
    if isinstance(value, _InBatch):
        yield value.buffer.output
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _libraries_in(item)
    elif library := arrays.library_of(value):
        yield library


def _stack_arrays(values: Sequence[Array], path: Path) -> Array:
    kinds = dict.fromkeys(
        (getattr(value, "dtype", type(value).__name__), tuple(getattr(value, "shape", ())))
        for value in values
    )
    if len(kinds) > 1:
        first, second, *_ = (f"{dtype} {shape}" for dtype, shape in kinds)
        name = "".join(f"[{key!r}]" for key in path)
        raise ValueError(
            f"cannot stack samples{name} that are {first} and {second}: "
            'resize or crop them to one size, or pass collate="list"'
        )
    if arrays.library_of(values[0]) == "torch":
        import torch

        return torch.stack(list(values))
    return values[0].__array_namespace__().stack(values)


def _for_output(numbers: Array, output: Output) -> Array:
    """JAX is left NumPy's arrays, since it would narrow indices and timestamps to 32 bits."""
    if output == "torch" and isinstance(numbers, np.ndarray) and numbers.dtype.kind in "biuf":
        import torch

        return torch.from_numpy(numbers)
    return numbers
