"""What every transform is, and how plain callables join them."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, ClassVar

import numpy as np

from framefeed import arguments, arrays
from framefeed.arrays import Output
from framefeed.draws import Draws, resolve_seed
from framefeed.execute import evaluate
from framefeed.plan.explain import describe
from framefeed.plan.nodes import Deferred
from framefeed.plan.plan import Plan

AnyTransform = Callable[[Any], Any]

PIXEL_KEYS = ("image", "video")


class Transform:
    """A step that draws its parameters from sizes alone, and extends a plan with them.

    A subclass defines `extend`, and keeps each argument of `__init__` under the same name.
    """

    # Whether `extend` takes dicts and lists whole, rather than each plan in them.
    structural: ClassVar[bool] = False
    # Whether this takes floats to span 0..1, and would ruin normalised ones.
    needs_unit_range: ClassVar[bool] = False

    @property
    def takes_sample(self) -> bool:
        """Whether a dataset gives this its whole sample, rather than the pixels."""
        return False

    @property
    def takes_batch(self) -> bool:
        """Whether this works on a stacked batch with its labels, rather than on one sample."""
        return False

    def extend(self, plan: Any, draws: Draws) -> Any:
        """A plan that also does this step, or a list or dict of such plans."""
        raise NotImplementedError

    def __call__(
        self, pixels: Any, *more: Any, seed: int | None = None, layout: str | None = None
    ) -> Any:
        """Transform an image or clip, a sample that holds one, or several of them with one draw.

        Without a `seed`, draws follow the global seed of NumPy or torch.
        """
        given = (pixels, *more) if more else pixels
        if not self.takes_batch:
            given = lift(given, layout)
        elif layout is not None:
            raise ValueError("for a batch, give layout= to CutMix when you create it")
        return evaluate(self.plan(given, _Unseeded(given) if seed is None else Draws(seed)))

    def plan(self, value: Any, draws: Draws) -> Any:
        """`extend` for anything that an earlier step may have returned."""
        if type(value) is Plan:
            return self.extend(value, draws)
        if type(value) is Deferred:
            return value.then(lambda result: self.plan(_like(result, value.inputs), draws))
        if self.structural:
            return self.extend(value, draws)
        # The views of a sample each get a copy of the draws, so that they stay aligned.
        if isinstance(value, Mapping):
            keys = [key for key, item in value.items() if key in PIXEL_KEYS or holds_plans(item)]
            if not keys:
                raise ValueError(f'expected "image" or "video" among the keys {list(value)}')
            return {**value, **{key: self.plan(value[key], draws.child()) for key in keys}}
        if isinstance(value, list | tuple):
            views = [self.plan(item, draws.child()) for item in value]
            return tuple(views) if isinstance(value, tuple) else views
        return self.extend(plan_of(value, None), draws)

    def explain(
        self,
        shape: tuple[int, ...],
        *,
        dtype: Any = "uint8",
        layout: str | None = None,
        seed: int = 0,
    ) -> str:
        """Say which steps share a pass over an array of this shape, for one draw.

        Plain callables are run on zeros, to learn the shape that they return.
        """
        zeros = np.broadcast_to(np.zeros((), dtype), shape)
        return _Report("\n".join(_explain(self.plan(lift(zeros, layout), Draws(seed)))))

    def __repr__(self) -> str:
        parameters = inspect.signature(type(self)).parameters
        shown = [name for name in parameters if hasattr(self, name)]
        settings = ", ".join(f"{name}={_show(getattr(self, name))}" for name in shown)
        return f"{type(self).__name__}({settings})"


class _Unseeded(Draws):
    """Takes a seed from the global generator only once a step needs it."""

    __slots__ = ("_pixels",)

    def __init__(self, pixels: Any) -> None:
        self._pixels = pixels
        self._key, self._count = None, 0

    def key(self) -> int:
        if self._key is None:
            self._key = resolve_seed(None, _output_of(self._pixels))
        return self._key


class Sometimes(Transform):
    """A step on pixels that is taken with probability `p`. A subclass defines `change`."""

    def __init__(self, p: float = 0.5) -> None:
        self.p = arguments.probability(p)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        plan.require_pixels(type(self).__name__)
        return self.change(plan, draws) if draws.chance(self.p) else plan

    def change(self, plan: Plan, draws: Draws) -> Plan:
        raise NotImplementedError


class Lambda(Transform):
    """A plain callable as a transform. It gets real arrays, so it ends a fused stage."""

    def __init__(self, function: AnyTransform) -> None:
        if not callable(function):
            raise ValueError(f"a transform must be callable, but {function!r} is not")
        if isinstance(function, type) and issubclass(function, Transform):
            raise ValueError(f"{function.__name__} is a class: create one, {function.__name__}()")
        self.function: AnyTransform = function

    def extend(self, plan: Any, draws: Draws) -> Any:
        if type(plan) is Deferred:
            return plan.then(lambda result: self.extend(result, draws))
        if not holds_plans(plan):
            return self.function(plan)
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return Deferred(plan, self.function, name)

    def plan(self, value: Any, draws: Draws) -> Any:
        return self.extend(value, draws)  # What one callable returns goes to the next as it is.


def as_transform(transform: AnyTransform) -> Transform:
    return transform if isinstance(transform, Transform) else Lambda(transform)


def plan_pixels(transform: AnyTransform | None, plan: Plan, draws: Draws) -> Any:
    """Extend a plan with a reader's `transform` argument."""
    return plan if transform is None else as_transform(transform).plan(plan, draws)


def sample_planner(
    transform: AnyTransform | None, key: str
) -> Callable[[dict[str, Any], Draws], Any]:
    """What extends the plan at `sample[key]` in place, or the whole sample if that is wanted."""
    if transform is None:
        return lambda sample, draws: sample
    step = as_transform(transform)
    if step.takes_sample:
        return step.plan

    def plan_entry(sample: dict[str, Any], draws: Draws) -> dict[str, Any]:
        sample[key] = step.plan(sample[key], draws)
        return sample

    return plan_entry


def lift(value: Any, layout: str | None = None) -> Any:
    """A caller's image, clip, sample or list with plans in place of its pixels."""
    if hasattr(value, "ndim"):
        return Plan.of_array(value, layout)
    if isinstance(value, Mapping):
        return {
            key: lift(item, layout) if key in PIXEL_KEYS else item for key, item in value.items()
        }
    if type(value) in (list, tuple):
        return type(value)([lift(item, layout) for item in value])
    return plan_of(value, layout)


def holds_plans(value: Any) -> bool:
    kind = type(value)
    if kind in (dict, list, tuple):
        return any(map(holds_plans, value.values() if kind is dict else value))
    return kind in (Plan, Deferred)


def plan_of(pixels: Any, layout: str | None) -> Plan:
    if hasattr(pixels, "getbands"):  # a Pillow image
        if pixels.mode[0] in "IF":
            raise ValueError(
                f"Pillow would clip an image of mode {pixels.mode!r} to 0..255: pass its file to "
                "read_image, or its values as a float32 array"
            )
        pixels = np.asarray(pixels.convert("RGB"))
    return Plan.of_array(pixels, layout)


def _like(result: Any, given: Any) -> Any:
    """What a callable returned, with the layout of what it was given wherever that still fits."""
    if type(given) is Deferred:
        return _like(result, given.inputs)
    if type(result) is dict and type(given) is dict:
        return {key: _like(item, given.get(key)) for key, item in result.items()}
    if type(result) in (list, tuple) and type(given) in (Plan, list, tuple) and given:
        model = given if type(given) is Plan else given[0]
        return type(result)([_like(item, model) for item in result])
    if (
        type(given) is Plan
        and arrays.library_of(result) == given.output
        and result.ndim == len(given.layout)
        and ("c" not in given.layout or result.shape[given.layout.index("c")] == given.channels)
    ):
        with suppress(ValueError):  # Not pixels, which matters only if a transform needs them.
            return Plan.of_array(result, given.layout)._replace(content=given.content)
    return result


def _output_of(value: Any) -> Output:
    if type(value) is Plan:
        return value.output
    if not isinstance(value, Mapping | list | tuple):
        return arrays.library_of(value) or "numpy"
    items = value.values() if isinstance(value, Mapping) else value
    return "torch" if "torch" in map(_output_of, items) else "numpy"


def _show(value: Any) -> str:
    return repr(str(value)) if isinstance(value, Enum) else repr(value)


class _Report(str):
    """Text that an interactive prompt shows as lines."""

    __repr__ = str.__str__


def _explain(value: Any) -> list[str]:
    if type(value) is Plan:
        return describe(value)
    if type(value) is Deferred:
        rest = _explain(value.resume(evaluate(value.inputs)))
        return [*_explain(value.inputs), f"call: {value.label}", *rest]
    if not holds_plans(value):
        return []
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [
        line
        for key, item in items
        if holds_plans(item)
        for line in (f"{key}:", *(f"  {inner}" for inner in _explain(item)))
    ]
