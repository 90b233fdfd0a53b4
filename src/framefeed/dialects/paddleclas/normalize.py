"""Operators that normalise, in the pixels' own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from framefeed import transforms
from framefeed.dialects.paddleclas.base import Operator
from framefeed.draws import Draws
from framefeed.plan.plan import Plan
from framefeed.transforms import arguments


class NormalizeImage(Operator):
    """DALI's `Normalize`: scale * (x - mean) / sqrt(stddev^2 + epsilon) + shift.

    Args:
        mean: One number or one for each channel; `stddev` likewise. Either is computed if left out.
        axes: The positions of the axes to compute over, or else `axis_names`, such as "HW". By
            default all; but not the channels if the other statistic is given for each of them.
        batch: Compute over all the images of a call, rather than for each.
        ddof: What to take off the number of values when computing `stddev`.
    """

    def __init__(
        self,
        *,
        mean: Any = None,
        stddev: Any = None,
        scale: float = 1.0,
        shift: float = 0.0,
        epsilon: float = 0.0,
        axes: Sequence[int] | None = None,
        axis_names: str | None = None,
        batch: bool = False,
        ddof: int = 0,
        dtype: Any = "float32",
        device: str = "cpu",
    ) -> None:
        super().__init__(device)
        if axes is not None and axis_names is not None:
            raise ValueError("give either axes or axis_names")
        self.mean = None if mean is None else arguments.real_numbers(mean, "mean")
        self.stddev = None if stddev is None else arguments.real_numbers(stddev, "stddev")
        self.scale, self.shift, self.epsilon, self.ddof = scale, shift, epsilon, ddof
        self.axes = None if axes is None else _positions(axes)
        self.axis_names = axis_names
        self.batch = bool(batch) and (mean is None or stddev is None)
        self.dtype = _dtype_of(dtype)
        self._standardize("hwc")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        if self.batch:
            raise ValueError(
                "NormalizeImage(batch=True) needs the whole batch: call it on a list of images, "
                "or give it to a Loader as batch_transform"
            )
        return self._normalize(plan, draws)

    def run(self, items: list[Any], seed: int | None, layout: str | None, stacked: bool) -> Any:
        if not self.batch or not items:
            return super().run(items, seed, layout, stacked)
        # Laid end to end in one row, images of any sizes share their statistics.
        layout = layout or "hw"
        sizes = dict(zip(layout, items[0].shape, strict=True)) | {"h": 1, "w": -1}
        rows = [item.reshape([sizes[axis] for axis in layout]) for item in items]
        along, library = layout.index("w"), _library(items[0])
        row = _OneImage(self)(library.concatenate(rows, along), layout=layout)
        ends = np.cumsum([0] + [part.shape[along] for part in rows]).tolist()
        results = [
            row[(slice(None),) * along + (slice(*ends[at : at + 2]),)].reshape(item.shape)
            for at, item in enumerate(items)
        ]
        return _library(row).stack(results) if stacked else results

    def _normalize(self, plan: Plan, draws: Draws) -> Plan:
        image_layout = plan.layout.replace("t", "")
        return _stored_as(self._standardize(image_layout).extend(plan, draws), self.dtype)

    def _standardize(self, layout: str) -> transforms.Standardize:
        per_channel = max(len(self.mean or ()), len(self.stddev or ())) > 1
        names = (self.axis_names or ("hw" if per_channel else "hwc")).lower()
        if self.axes is not None:
            names = "".join(layout[axis] for axis in self.axes)
            names = names if set(names) >= set("hw") or layout != "hwc" else "hw"
        return transforms.Standardize(
            names,
            mean=self.mean,
            std=self.stddev,
            scale=self.scale,
            shift=self.shift,
            epsilon=self.epsilon,
            ddof=self.ddof,
        )
