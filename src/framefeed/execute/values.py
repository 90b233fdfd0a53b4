"""Evaluating the plans inside samples and other nests of dicts, lists and tuples."""

from collections.abc import Callable, Sequence
from typing import Any

from framefeed import arrays
from framefeed.arrays import Array
from framefeed.execute.graph import Graph
from framefeed.plan.job import Backend
from framefeed.plan.nodes import Deferred
from framefeed.plan.plan import Plan

Path = tuple[Any, ...]  # the keys and indices that lead to a value

# Offers memory for the plan at a path: the array to fill, and what to put in the plan's place.
Slot = Callable[[Path, Plan], tuple[Array, Any] | None]


def evaluate(value: Any, slot: Slot | None = None, backend: Backend | None = None) -> Any:
    """`value` with an array in place of each plan. Plans with one source share one read."""
    return _Evaluation(backend or new_backend()).of(value, slot, ())


def evaluate_each(
    values: Sequence[Any], slots: Sequence[Slot | None], backend: Backend | None = None
) -> list[Any]:
    """`evaluate` for several samples at once, each with a slot of its own."""

    def slot(path: Path, plan: Plan) -> tuple[Array, Any] | None:
        own = slots[path[0]]
        return own(path[1:], plan) if own else None

    return evaluate(list(values), slot, backend)


def new_backend() -> Backend:
    from framefeed.kernels.cpu.backend import CpuBackend

    return CpuBackend()


class _Pending:
    """Holds the place of a value that cannot be had until the graph has run."""

    __slots__ = ("finish",)

    def __init__(self, finish: Callable[[], Any]) -> None:
        self.finish = finish


class _Evaluation:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._graph = Graph(backend)
        self._unfinished = False

    def of(self, value: Any, slot: Slot | None, path: Path) -> Any:
        started = self._start(value, slot, path)
        self._graph.run()
        return _finish(started) if self._unfinished else started

    def _start(self, value: Any, slot: Slot | None, path: Path) -> Any:
        kind = type(value)
        if kind is Plan:
            return self._start_plan(value, slot, path)
        if kind is dict:
            return {key: self._start(item, slot, (*path, key)) for key, item in value.items()}
        if kind is list or kind is tuple:
            return kind([self._start(item, slot, (*path, at)) for at, item in enumerate(value)])
        if kind is Deferred:
            inputs = self._start(value.inputs, None, path)
            rest = _Evaluation(self._backend)
            return self._later(lambda: rest.of(value.resume(_finish(inputs)), slot, path))
        return value

    def _start_plan(self, plan: Plan, slot: Slot | None, path: Path) -> Any:
        if slot and (offer := slot(path, plan)):
            storage, result = offer
        else:
            storage = self._backend.empty(plan.shape, plan.dtype)
            result = self._later(lambda: arrays.export(storage, plan.dtype, plan.output))
        self._graph.write(plan.stage, arrays.as_tchw(storage, plan.layout))
        return result

    def _later(self, finish: Callable[[], Any]) -> _Pending:
        self._unfinished = True
        return _Pending(finish)


def _finish(value: Any) -> Any:
    kind = type(value)
    if kind is _Pending:
        return value.finish()
    if kind is dict:
        return {key: _finish(item) for key, item in value.items()}
    if kind is list or kind is tuple:
        return kind([_finish(item) for item in value])
    return value
