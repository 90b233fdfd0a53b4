"""Transforms that mix the samples of a stacked batch, and their labels."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from framefeed import arguments, arrays, memory
from framefeed.arrays import Array
from framefeed.draws import Draws
from framefeed.dtypes import Dtype
from framefeed.transforms.base import PIXEL_KEYS, Transform, holds_plans


class _Mix(Transform):
    structural = True

    def __init__(
        self, *, alpha: float = 1.0, num_classes: int | None = None, label_smoothing: float = 0.0
    ) -> None:
        self.alpha = arguments.positive_number(alpha, "alpha")
        self.num_classes = (
            None if num_classes is None else arguments.whole_number(num_classes, "num_classes")
        )
        self.label_smoothing = arguments.probability(label_smoothing, "label_smoothing")

    @property
    def takes_batch(self) -> bool:
        return True

    def extend(self, plan: Any, draws: Draws) -> Any:
        if not holds_plans(plan):
            if isinstance(plan, list | tuple) and len(plan) == 2:
                mixed = self._mix_batch(plan[0], plan[1], draws)
                return list(mixed) if isinstance(plan, list) else mixed
            keys = [key for key in PIXEL_KEYS if isinstance(plan, Mapping) and key in plan]
            if len(keys) == 1 and "label" in plan:
                pixels, labels = self._mix_batch(plan[keys[0]], plan["label"], draws)
                return {**plan, keys[0]: pixels, "label": labels}
        raise ValueError(
            f"{type(self).__name__} takes a stacked batch: (pixels, labels), or a dict with "
            '"label" and "image" or "video". Give it to a Loader as batch_transform='
        )

    def partners(self, count: int) -> Sequence[int]:
        """The sample that each one in a batch is mixed with."""
        return [count - 1, *range(count - 1)]

    def _mix_batch(self, pixels: Any, labels: Any, draws: Draws) -> tuple[Any, Array]:
        targets = self._targets(labels)
        partners = list(self.partners(len(targets)))
        own = float(draws.generator().beta(self.alpha, self.alpha))
        views = list(pixels) if isinstance(pixels, list | tuple) else [pixels]
        for view in views:
            if not arrays.library_of(view) or view.ndim < 3 or len(view) != len(targets):
                shape = tuple(getattr(view, "shape", ()))
                raise ValueError(f"pixels of shape {shape} are not a batch of {len(targets)}")
        # Each view gets a copy of the draws, so that one label suits them all.
        results, shares = zip(
            *(self._mix_view(view, partners, own, draws.child()) for view in views), strict=True
        )
        share = sum(shares) / len(shares)
        mixed = type(pixels)(results) if isinstance(pixels, list | tuple) else results[0]
        return mixed, targets * share + targets[np.array(partners)] * (1 - share)

    def _mix_view(
        self, batch: Array, partners: list[int], own: float, draws: Draws
    ) -> tuple[Array, float]:
        if arrays.library_of(batch) != "jax":
            return self._mix_pixels(batch, partners, own, draws)
        mixed, share = self._mix_pixels(np.asarray(batch), partners, own, draws)
        return arrays.namespace_of(batch).asarray(mixed), share

    def _mix_pixels(
        self, batch: Array, partners: list[int], own: float, draws: Draws
    ) -> tuple[Array, float]:
        """The batch with about the share `own` of each sample left, and the exact share."""
        raise NotImplementedError

    def _targets(self, labels: Any) -> Array:
        """A row of float32 probabilities for each sample."""
        labels = labels if arrays.library_of(labels) else np.asarray(labels)
        xp, classes = arrays.namespace_of(labels), self.num_classes
        if labels.ndim == 1 and len(labels):
            if classes is None:
                raise ValueError(f"{type(self).__name__} needs num_classes= for class numbers")
            given, labels = labels, labels[:, None] == xp.arange(classes, device=labels.device)
            if labels.sum() != len(labels):
                raise ValueError(f"labels must be class numbers from 0 to {classes - 1}: {given}")
        elif labels.ndim != 2 or not len(labels) or classes not in (None, labels.shape[1]):
            raise ValueError(
                f"labels must have the shape (batch,) or (batch, {classes or 'classes'}), "
                f"not {tuple(labels.shape)}"
            )
        elif "int" in str(labels.dtype) and labels.max() > 1:
            raise ValueError(
                f"labels of shape {tuple(labels.shape)} must be rows of probabilities; class "
                "numbers must have the shape (batch,)"
            )
        smoothing = self.label_smoothing
        return xp.asarray(labels, dtype=xp.float32) * (1 - smoothing) + smoothing / labels.shape[1]


class MixUp(_Mix):
    """Blend each sample of a batch with the one before it, and their labels likewise.

    Call it on `(pixels, labels)` or on a batch as a `Loader` gives it, or pass it to the loader as
    `batch_transform`. One weight serves the whole batch, drawn from Beta(`alpha`, `alpha`). Labels
    are class numbers, which need `num_classes`, or rows of probabilities. They come back as
    float32 rows, with the share `label_smoothing` spread over all classes.
    """

    def _mix_pixels(
        self, batch: Array, partners: list[int], own: float, draws: Draws
    ) -> tuple[Array, float]:
        xp, mixed = arrays.namespace_of(batch), _empty_like(batch)
        if xp is not np and batch.is_floating_point() and not batch.is_cpu:
            return xp.lerp(batch[partners], batch, own, out=mixed), own
        for sample, partner, result in zip(batch, partners, mixed, strict=True):
            if xp is not np and batch.is_floating_point():
                xp.lerp(batch[partner], sample, own, out=result)
                continue
            blend = xp.asarray(sample, dtype=xp.float32) - batch[partner]
            blend *= own
            blend += batch[partner]
            result[...] = blend.round() if batch.dtype == xp.uint8 else blend
        return mixed, own


class CutMix(_Mix):
    """Paste a random box into each sample of a batch from the one before it.

    Labels are mixed by area. `layout` is that of one sample, if it is not the library's usual one.
    The rest is as in `MixUp`.
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        num_classes: int | None = None,
        label_smoothing: float = 0.0,
        layout: str | None = None,
    ) -> None:
        super().__init__(alpha=alpha, num_classes=num_classes, label_smoothing=label_smoothing)
        if layout is not None:
            arrays.resolve_layout(layout, "numpy", clip="t" in layout)
        self.layout = layout

    def _mix_pixels(
        self, batch: Array, partners: list[int], own: float, draws: Draws
    ) -> tuple[Array, float]:
        shape = tuple(batch.shape[1:])
        layout = arrays.layout_of(shape, arrays.library_of(batch) or "numpy", self.layout)
        box, pasted = [slice(None)] * batch.ndim, 1.0
        for axis in map(layout.index, "hw"):
            side = shape[axis]
            centre, reach = draws.integer(0, side - 1), int(side * math.sqrt(1 - own) / 2)
            start, end = max(centre - reach, 0), min(centre + reach, side)
            box[axis + 1] = slice(start, end)
            pasted *= (end - start) / side
        mixed = _empty_like(batch)
        mixed[...] = batch
        mixed[tuple(box)] = batch[tuple(box)][partners]
        return mixed, 1 - pasted


def _empty_like(batch: Array) -> Array:
    if isinstance(batch, np.ndarray):
        return memory.empty(batch.shape, batch.dtype)
    if batch.requires_grad:
        raise ValueError("framefeed's transforms have no gradients: pass tensor.detach()")
    if not batch.is_cpu:
        return batch.new_empty(batch.shape)
    size = batch.numel() * batch.element_size()
    storage = arrays.export(memory.empty((size,), np.uint8), Dtype.UINT8, "torch")
    return storage.view(batch.dtype).view(batch.shape)
