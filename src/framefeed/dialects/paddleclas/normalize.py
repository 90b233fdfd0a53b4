"""Operators that normalise, in the pixels' own units."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from framefeed import arguments, arrays, transforms
from framefeed.arrays import Array
from framefeed.dialects.names import dali_name, translate
from framefeed.dialects.paddleclas.base import Operator
from framefeed.dialects.paddleclas.geometry import CropImage, arranged
from framefeed.draws import Draws
from framefeed.dtypes import Dtype
from framefeed.plan import adjust
from framefeed.plan.nodes import Deferred
from framefeed.plan.plan import Plan
from framefeed.readers.apply import apply

_LAYOUTS = {"CHW": "chw", "HWC": "hwc", "": ""}


class NormalizeImage(Operator):
    """DALI's `Normalize`: scale * (x - mean) / sqrt(stddev² + epsilon) + shift.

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
        if axis_names is not None and not set() < set(str(axis_names).lower()) <= set("hwc"):
            raise ValueError(f'axis_names must be letters of "HWC", not {axis_names!r}')
        self.mean = None if mean is None else arguments.real_numbers(mean, "mean")
        self.stddev = None if stddev is None else arguments.real_numbers(stddev, "stddev")
        self.scale, self.shift, self.epsilon, self.ddof = scale, shift, epsilon, ddof
        self.axes = axes and [arguments.whole_number(axis, "axes", -3, 2) for axis in axes]
        self.axis_names = axis_names
        self._measures = mean is None or stddev is None
        self.batch = bool(batch) and self._measures
        self.dtype = _dtype_of(dtype)
        self._standardize = {
            names: transforms.Standardize(
                names,
                mean=self.mean,
                std=self.stddev,
                scale=scale,
                shift=shift,
                epsilon=epsilon,
                ddof=ddof,
            )
            for names in ("hw", "hwc")
        }

    def extend(self, plan: Plan, draws: Draws) -> Plan | Deferred:
        if self.batch:
            raise ValueError(
                "NormalizeImage(batch=True) needs the whole batch: call it by itself on a list "
                "or a stack of images"
            )
        names = self._pooled_axes(plan.layout.replace("t", ""))
        if self._measures and not set("hw") <= set(names):
            return Deferred([plan], partial(self._first_in_rows, plan.layout), "NormalizeImage")
        return _stored_as(self._over(names).extend(plan, draws), self.dtype)

    def run(self, items: list[Any], seed: int | None, layout: str | None, stacked: bool) -> Any:
        if not self.batch or not items:
            return super().run(items, seed, layout, stacked)
        if not all(map(arrays.library_of, items)):  # Some are files.
            items = apply(transforms.Identity(), items, layout=layout, collate="list")
        results = self._in_rows(items, layout or "hw", self.gpu)
        return arrays.namespace_of(results[0]).stack(results) if stacked else results

    def _pooled_axes(self, layout: str) -> str:
        if self.axes:
            return "".join(layout.ljust(3, "c")[axis] for axis in self.axes)
        per_channel = max(len(self.mean or ()), len(self.stddev or ())) > 1
        return (self.axis_names or ("hw" if per_channel else "hwc")).lower()

    def _over(self, names: str) -> transforms.Standardize:
        return self._standardize["hwc" if "c" in names else "hw"]

    def _first_in_rows(self, layout: str, images: list[Array]) -> Plan:
        if "t" in layout:
            raise ValueError("on a clip, NormalizeImage's axes must include height and width")
        return Plan.of_array(self._in_rows(images, layout, None)[0], layout)

    def _in_rows(self, images: list[Array], layout: str, device: str | None) -> list[Array]:
        """Lay all pixels that share statistics in one row, and treat each row as a frame."""
        names = self._pooled_axes(layout)
        kept = [axis for axis in "hw" if axis not in names]
        order = [*kept, *(axis for axis in "hwc" if axis in layout and axis not in kept)]
        places, first = [layout.index(axis) for axis in order], list(range(len(layout)))
        xp = arrays.namespace_of(images[0])
        turned = [xp.moveaxis(image, places, first) for image in images]
        shapes = {tuple(image.shape[: len(kept)]) for image in turned}
        if len(shapes) > 1:
            raise ValueError(f"with batch=True, images must agree on the axes {''.join(kept)!r}")
        count = (*shapes.pop(), 1, 1)
        channels = turned[0].shape[-1] if "c" in layout else 1
        rows = [image.reshape(count[0] * count[1], 1, -1, channels) for image in turned]
        chain = transforms.Compose([self._over(names), _StoredAs(self.dtype)])
        (whole,) = apply(chain, [xp.concat(rows, axis=2)], device=device, layout="thwc")
        spans = pairwise(accumulate((row.shape[2] for row in rows), initial=0))
        xp = arrays.namespace_of(whole)
        return [
            xp.moveaxis(whole[:, :, start:end].reshape(image.shape), first, places)
            for (start, end), image in zip(spans, turned, strict=True)
        ]


class CropMirrorNormalize(Operator):
    """Crop, mirror with probability `prob`, and compute scale * (x - mean) / std + shift.

    Args:
        output_layout: "CHW", "HWC", or "" to keep the order of the axes.
        pad_output: Append channels of zeros, up to a power of two.
        window: `CropImage`'s arguments, if there is to be a crop. As in DALI, `fill_values` are
            values of the result.
    """

    def __init__(
        self,
        *,
        prob: float = 0.5,
        mean: Any = 0.0,
        std: Any = 1.0,
        scale: float = 1.0,
        shift: float = 0.0,
        output_layout: str = "CHW",
        dtype: Any = "float32",
        pad_output: bool = False,
        device: str = "cpu",
        **window: Any,
    ) -> None:
        super().__init__(device)
        window = {name: value for name, value in window.items() if value is not None}
        self._crop = CropImage(**window) if window else None
        if self._crop:
            self.window = self._crop
        self.prob = arguments.probability(prob, "prob")
        self._standardize = transforms.Standardize(mean=mean, std=std, scale=scale, shift=shift)
        self.mean, self.std = self._standardize.mean, self._standardize.std
        self.scale, self.shift = scale, shift
        self.output_layout = output_layout
        self._layout = translate(output_layout, "output_layout", _LAYOUTS)
        self.dtype = _dtype_of(dtype)
        self.pad_output = bool(pad_output)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        plan = _stored_as(self._standardize.extend(plan, draws), self.dtype)
        plan = self._crop.extend(plan, draws) if self._crop else plan
        plan = plan.flip() if self.prob and draws.chance(self.prob) else plan
        plan = transforms.PadChannels().extend(plan, draws) if self.pad_output else plan
        return arranged(plan, self._layout) if self._layout else plan


class _StoredAs(transforms.Transform):
    def __init__(self, dtype: Dtype) -> None:
        self.dtype = dtype

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return _stored_as(plan, self.dtype)


def _stored_as(plan: Plan, dtype: Dtype) -> Plan:
    """DALI rounds to the nearest integer, where `ToDtype` rounds down."""
    if dtype is Dtype.UINT8:
        return plan.recolor(adjust.linear(1.0, 0.0, plan.channels), dtype=dtype)
    return plan if plan.dtype is dtype else plan.as_float(dtype)


def _dtype_of(dtype: Any) -> Dtype:
    name = dtype if isinstance(dtype, type) else dali_name(dtype)
    return Dtype.parse("float32" if name == "float" else name)
