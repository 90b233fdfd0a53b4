"""Collating samples whose pixels were written straight into the batch."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from framefeed import arrays
from framefeed.arrays import Array, Output
from framefeed.dtypes import Dtype
from framefeed.execute.devices import new_backend
from framefeed.execute.values import Path, Slot
from framefeed.plan.job import Backend
from framefeed.plan.plan import Plan


class _Buffer(NamedTuple):
    storage: Array
    shape: tuple[int, ...]  # of one sample
    dtype: Dtype
    output: Output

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

    def slot(self, position: int) -> Slot:
        """What `evaluate` takes to write a sample here. Its result is only good for `stack`."""
        return partial(self._offer, position)

    def stack(self, samples: Sequence[Any], output: Output | None = None) -> Any:
        """One value in the samples' own structure, with a first axis for the samples.

        Numbers become arrays, which are tensors if `output`, or else the samples, say "torch".
        Text, and arrays other than pixels that differ in shape, become lists. A GPU's back end
        must have been flushed.
        """
        if output is None:
            output = "torch" if "torch" in _libraries_in(samples[0]) else "numpy"
        return _stack(samples, output, ())

    def _offer(self, position: int, path: Path, plan: Plan) -> tuple[Array, _InBatch] | None:
        kind = plan.shape, plan.stage.dtype, plan.output
        buffer = self._buffers.get(path) or self._add_buffer(path, *kind)
        return (
            (buffer.storage[position], _InBatch(buffer, position)) if buffer[1:] == kind else None
        )

    def _add_buffer(
        self, path: Path, shape: tuple[int, ...], dtype: Dtype, output: Output
    ) -> _Buffer:
        with self._lock:
            if path not in self._buffers:
                storage = self._backend.empty((self._size, *shape), dtype)
                self._buffers[path] = _Buffer(storage, shape, dtype, output)
        return self._buffers[path]


def _stack(values: Sequence[Any], output: Output, path: Path) -> Any:
    first = values[0]
    if isinstance(first, _InBatch) and all(
        isinstance(value, _InBatch) and value.buffer is first.buffer and value.position == position
        for position, value in enumerate(values)
    ):
        return first.buffer.export(slice(len(values)))
    if any(isinstance(value, _InBatch) for value in values):
        values = [value.pixels() if isinstance(value, _InBatch) else value for value in values]
        return _stack_arrays(values, path)
    if all(isinstance(value, Mapping) for value in values):
        keys = dict.fromkeys(key for value in values for key in value)
        return {
            key: _stack([value.get(key) for value in values], output, (*path, key)) for key in keys
        }
    if all(arrays.library_of(value) for value in values):
        are_pixels = first.ndim > 2
        if not are_pixels and any(value.shape != first.shape for value in values):
            return list(values)
        stacked = _stack_arrays(values, path)
        return stacked if are_pixels else _for_output(stacked, output)
    if all(isinstance(value, int | float | np.number | np.bool) for value in values):
        return _for_output(np.array(values), output)
    if _are_parallel(values):
        columns = enumerate(zip(*values, strict=True))
        stacks = [_stack(column, output, (*path, at)) for at, column in columns]
        return tuple(stacks) if isinstance(first, tuple) else stacks
    return list(values)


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
        f"{getattr(value, 'dtype', type(value).__name__)} {tuple(getattr(value, 'shape', ()))}"
        for value in values
    )
    if len(kinds) > 1:
        name = "".join(f"[{key!r}]" for key in path)
        raise ValueError(
            f"cannot stack samples{name} that are {' and '.join(list(kinds)[:2])}: "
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
