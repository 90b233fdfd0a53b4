"""Transforms made of other transforms, and those that work on a sample's keys."""

import bisect
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from framefeed import arguments
from framefeed.draws import Draws
from framefeed.transforms.base import AnyTransform, Lambda, Transform, as_transform
from framefeed.transforms.values import Normalize, Standardize


class Identity(Transform):
    """Change nothing."""

    structural = True

    def extend(self, plan: Any, draws: Draws) -> Any:
        return plan


class Compose(Transform):
    """Apply transforms, or any callables, in turn. Neighbouring steps fuse where they can."""

    structural = True

    def __init__(self, transforms: Iterable[AnyTransform]) -> None:
        if not isinstance(transforms, Iterable):
            raise ValueError(f"transforms must be a list, not {transforms!r}")
        self.transforms = list(transforms)
        for transform in self.transforms:
            as_transform(transform)
        if self.takes_batch:
            _refuse_steps_on_pixels(self)
        _refuse_colors_after_normalizing(self)

    @property
    def takes_sample(self) -> bool:
        return any(isinstance(step, Transform) and step.takes_sample for step in self.transforms)

    @property
    def takes_batch(self) -> bool:
        return any(isinstance(step, Transform) and step.takes_batch for step in self.transforms)

    def extend(self, plan: Any, draws: Draws) -> Any:
        for number, chosen in enumerate(self.draw_steps(draws)):
            plan = as_transform(self.transforms[chosen]).plan(plan, draws.child(number))
        return plan

    def draw_steps(self, draws: Draws) -> Iterable[int]:
        """The positions of the transforms to apply, in order."""
        return range(len(self.transforms))


def _refuse_steps_on_pixels(chain: Compose) -> None:
    """They would take a batch for a clip, and its labels for a picture."""
    if strays := _steps_on_pixels(chain):
        raise ValueError(
            f"{type(strays[0]).__name__} works on one sample, but MixUp and CutMix on a batch "
            "and its labels: give it to the dataset, and them to the Loader as batch_transform="
        )


def _refuse_colors_after_normalizing(chain: Compose) -> None:
    centring = None  # the step that has put values below zero
    for step in _in_turn(chain):
        if isinstance(step, Normalize | Standardize):
            centring = step if step.centres else None
        elif isinstance(step, Lambda):
            centring = None
        elif centring:
            for late in _steps_on_pixels(step):
                if late.needs_unit_range:
                    raise ValueError(
                        f"{type(late).__name__} takes floats to span 0..1: "
                        f"put it before {type(centring).__name__}"
                    )


def _in_turn(step: AnyTransform) -> list[Transform]:
    """The steps of a chain, with those of the chains in it."""
    if type(step) is Compose or type(step) is RandomApply:
        return [found for inner in step.transforms for found in _in_turn(inner)]
    return [as_transform(step)]


def _steps_on_pixels(step: Any) -> list[Transform]:
    """Those at any depth, but for plain callables."""
    if not isinstance(step, Transform) or isinstance(step, Lambda):
        return []
    if not step.structural:
        return [step]
    return [found for inner in getattr(step, "transforms", ()) for found in _steps_on_pixels(inner)]


class RandomApply(Compose):
    """Apply all the transforms with probability `p`, or else none."""

    def __init__(self, transforms: Iterable[AnyTransform], p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = arguments.probability(p)

    def draw_steps(self, draws: Draws) -> Iterable[int]:
        return super().draw_steps(draws) if draws.chance(self.p) else ()


class OpSampler(Compose):
    """Draw `count` of the transforms by their `weights`, and apply them in the order drawn.

    With `random_count`, the number drawn is anything from 1 to `count`. With `replacement`, a
    transform can be drawn more than once.
    """

    def __init__(
        self,
        transforms: Iterable[AnyTransform],
        weights: Sequence[float] | None = None,
        count: int = 1,
        *,
        random_count: bool = False,
        replacement: bool = False,
    ) -> None:
        super().__init__(transforms)
        self.weights = _weights(weights, "weights", len(self.transforms))
        self.count = arguments.whole_number(count, "count")
        self.random_count = bool(random_count)
        self.replacement = bool(replacement)
        candidates = sum(weight > 0 for weight in self.weights)
        if count > candidates and not replacement:
            raise ValueError(f"cannot draw {count} of {candidates} transforms without replacement")

    def draw_steps(self, draws: Draws) -> Iterable[int]:
        weights = list(self.weights)
        for _ in range(draws.integer(1, self.count) if self.random_count else self.count):
            chosen = _choose(weights, draws)
            if not self.replacement:
                weights[chosen] = 0.0
            yield chosen


class RandomChoice(Compose):
    """Apply one of the transforms. `p` holds their weights, which need not sum to 1."""

    def __init__(
        self, transforms: Iterable[AnyTransform], p: Sequence[float] | None = None
    ) -> None:
        super().__init__(transforms)
        self.p = _weights(p, "p", len(self.transforms))

    def draw_steps(self, draws: Draws) -> Iterable[int]:
        return [_choose(self.p, draws)]


class RandomOrder(Compose):
    """Apply all the transforms, in a random order."""

    def draw_steps(self, draws: Draws) -> Iterable[int]:
        return sorted(super().draw_steps(draws), key=lambda _: draws.bits())


def _weights(given: Sequence[float] | None, name: str, count: int) -> tuple[float, ...]:
    if not count:
        raise ValueError("transforms must hold at least one to choose from")
    weights = (1.0,) * count if given is None else arguments.real_numbers(given, name)
    if len(weights) != count or min(weights) < 0 or not any(weights):
        raise ValueError(
            f"{name} must have a weight for each of the {count} transforms, none negative and "
            f"not all zero, but is {given!r}"
        )
    return weights


def _choose(weights: Sequence[float], draws: Draws) -> int:
    bounds = list(accumulate(weights))
    return bisect.bisect_right(bounds, draws.uniform(0, bounds[-1]))


class Branch(Transform):
    """Several views of one sample, from one decode, each with its own draws.

    A list of transforms gives a list of views, and a dict of them gives a dict.
    """

    structural = True

    def __init__(self, transforms: Iterable[AnyTransform] | Mapping[str, AnyTransform]) -> None:
        named = isinstance(transforms, Mapping)
        steps = Compose(transforms.values() if isinstance(transforms, Mapping) else transforms)
        if not steps.transforms:
            raise ValueError("transforms must hold at least one branch")
        self._branches = steps
        self.transforms = (
            dict(zip(transforms, steps.transforms, strict=True)) if named else steps.transforms
        )

    @property
    def takes_sample(self) -> bool:
        return self._branches.takes_sample

    def extend(self, plan: Any, draws: Draws) -> Any:
        views = [
            as_transform(transform).plan(plan, draws.child(number))
            for number, transform in enumerate(self._branches.transforms)
        ]
        if isinstance(self.transforms, dict):
            return dict(zip(self.transforms, views, strict=True))
        return views


class _OnKey(Transform):
    structural = True

    def __init__(self, key: Hashable) -> None:
        if not isinstance(key, Hashable):
            raise ValueError(f"key must be a key of a dict, not {key!r}")
        self.key = key

    @property
    def takes_sample(self) -> bool:
        return True

    def _entries(self, sample: Any) -> dict[Any, Any]:
        if not isinstance(sample, Mapping):
            raise TypeError(f"{type(self).__name__} takes a sample, a dict, rather than pixels")
        return dict(sample)


class ApplyTransformToKey(_OnKey):
    """Apply a transform to one entry of a sample. A dataset gives this the whole sample."""

    def __init__(self, key: Hashable, transform: AnyTransform) -> None:
        super().__init__(key)
        as_transform(transform)
        self.transform = transform

    def extend(self, plan: Any, draws: Draws) -> Any:
        sample = self._entries(plan)
        if self.key not in sample:
            raise KeyError(f"{self.key!r} is not among the sample's keys, {list(sample)}")
        sample[self.key] = as_transform(self.transform).plan(sample[self.key], draws)
        return sample


class RemoveKey(_OnKey):
    """Leave an entry out of a sample, if it has one. Pixels that are removed are never decoded."""

    def extend(self, plan: Any, draws: Draws) -> Any:
        sample = self._entries(plan)
        sample.pop(self.key, None)
        return sample
