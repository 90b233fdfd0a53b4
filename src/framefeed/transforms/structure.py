"""Transforms made of other transforms."""

from collections.abc import Iterable
from typing import Any

from framefeed.draws import Draws
from framefeed.transforms.base import AnyTransform, Transform, as_transform


class Compose(Transform):
    """Apply transforms, or any callables, in turn. Neighbouring steps fuse where they can."""

    structural = True

    def __init__(self, transforms: Iterable[AnyTransform]) -> None:
        if not isinstance(transforms, Iterable):
            raise ValueError(f"transforms must be a list, not {transforms!r}")
        self.transforms = list(transforms)
        for transform in self.transforms:
            as_transform(transform)

    @property
    def takes_sample(self) -> bool:
        return any(isinstance(step, Transform) and step.takes_sample for step in self.transforms)

    def extend(self, plan: Any, draws: Draws) -> Any:
        for step, transform in enumerate(self.transforms):
            plan = as_transform(transform).plan(plan, draws.child(step))
        return plan
