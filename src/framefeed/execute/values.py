"""Evaluating the plans inside samples and other nests of dicts, lists and tuples."""

from collections.abc import Callable
from typing import Any

import numpy as np

from framefeed import arrays
from framefeed.arrays import Array
from framefeed.execute.devices import Gpu, new_backend
from framefeed.execute.graph import Graph
from framefeed.execute.stages import evaluate_at_once
from framefeed.plan.gpu import GpuBackend
from framefeed.plan.job import Backend
from framefeed.plan.nodes import Deferred, Stored, origin_of
from framefeed.plan.plan import Plan

Path = tuple[Any, ...]  # the keys and indices that lead to a value

# Offers memory for the plan at a path: a (T, C, H, W) array, and what to put in the plan's place.
Slot = Callable[[Path, Plan], tuple[Array, Any] | None]

_MAY_HOLD_PLANS = frozenset([Plan, Deferred, dict, list, tuple])


def evaluate(value: Any, slot: Slot | None = None, backend: Backend | None = None) -> Any:
    """`value` with an array in place of each plan. Plans with one source share one read.

    With a GPU's `backend`, the arrays are not to be used until it has been flushed. Otherwise, a
    plan that starts from a tensor on a GPU runs there, and any other on the CPU.
    """
    if isinstance(backend, GpuBackend):
        return _GpuEvaluation(backend).of(value, slot, ())
    backend = backend or new_backend()
    if type(value) is Plan and not slot and (done := evaluate_at_once(backend, value)) is not None:
        return done
    return _Evaluation(backend).of(value, slot, ())


def evaluate_on(gpu: Gpu | None, value: Any) -> Any:
    """`evaluate` on the CPU, or on a GPU in turn with the calling thread's other work there."""
    if gpu is None:
        return evaluate(value)
    backend = gpu.backend()
    with backend.current():
        result = evaluate(value, None, backend)
        backend.flush()
    return result


class _Pending:
    """Holds the place of a value that cannot be had until the graph has run."""

    __slots__ = ("finish",)

    def __init__(self, finish: Callable[[], Any]) -> None:
        self.finish = finish


class _Evaluation:
    _unfinished = False
    _calls_back = False  # whether plain Python will be given some of the results
    _visits: "dict[int, _GpuEvaluation] | None" = None  # for tensors, by the number of their GPU

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._graph = Graph(backend)

    def of(self, value: Any, slot: Slot | None, path: Path) -> Any:
        started = self._start(value, slot, path)
        self._graph.run()
        if self._visits:
            for visit in self._visits.values():
                visit.run(launch=True)
        return _finish(started) if self._unfinished else started

    def _start(self, value: Any, slot: Slot | None, path: Path) -> Any:
        kind = type(value)
        if kind is Plan:
            if value.output == "torch" and (visit := self._visit_for(value)):
                self._unfinished = True
                return visit._start_plan(value, None, path)
            return self._start_plan(value, slot, path)
        if kind is dict:
            started = value.copy()
            for key, item in value.items():
                if type(item) in _MAY_HOLD_PLANS:
                    started[key] = self._start(item, slot, (*path, key))
            return started
        if kind is list or kind is tuple:
            return kind([self._start(item, slot, (*path, at)) for at, item in enumerate(value)])
        if kind is Deferred:
            self._calls_back = True
            inputs = self._start(value.inputs, None, path)
            rest = type(self)(self._backend)
            return self._later(lambda: rest.of(value.resume(_finish(inputs)), slot, path))
        return value

    def _start_plan(self, plan: Plan, slot: Slot | None, path: Path) -> Any:
        if slot and (offer := slot(path, plan)):
            pixels, result = offer
        else:
            storage = self._backend.empty(plan.shape, plan.dtype)
            result = self._later(lambda: arrays.export(storage, plan.dtype, plan.output))
            pixels = arrays.as_tchw(storage, plan.layout)
        self._graph.write(plan.stage, pixels)
        return result

    def _visit_for(self, plan: Plan) -> "_GpuEvaluation | None":
        """Where a plan runs instead, if it starts from a tensor on a GPU."""
        node = origin_of(plan.stage.input)
        if type(node) is not Stored or type(node.pixels) is np.ndarray:
            return None
        number = node.pixels.device.index
        visits = self._visits = self._visits or {}
        if number not in visits:
            visits[number] = _GpuEvaluation(Gpu(number).backend())
        return visits[number]

    def _later(self, finish: Callable[[], Any]) -> _Pending:
        self._unfinished = True
        return _Pending(finish)


class _GpuEvaluation(_Evaluation):
    """Leaves its work queued for as long as nothing looks at the results."""

    _backend: Any  # both a `Backend` and a `GpuBackend`

    def of(self, value: Any, slot: Slot | None, path: Path) -> Any:
        try:
            started = self._start(value, slot, path)
            self.run(launch=self._calls_back)
            return _finish(started) if self._unfinished else started
        except Exception:
            self._backend.flush()  # A second try at the same slot must not race with the first.
            raise

    def run(self, launch: bool) -> None:
        self._graph.run()
        if launch:
            self._backend.flush()

    def _visit_for(self, plan: Plan) -> None:
        return None


def _finish(value: Any) -> Any:
    kind = type(value)
    if kind is _Pending:
        return value.finish()
    if kind is dict:
        return {key: _finish(item) for key, item in value.items()}
    if kind is list or kind is tuple:
        return kind([_finish(item) for item in value])
    return value
