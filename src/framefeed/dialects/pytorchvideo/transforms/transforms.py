"""The transforms of one clip, a CTHW tensor."""

from collections.abc import Sequence
from typing import Any

import torch

from framefeed import arguments
from framefeed import transforms as T
from framefeed.dialects.names import translate
from framefeed.dialects.pytorchvideo.transforms.base import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    PIXEL_TYPES,
    TIME_FIRST,
    ClipTransform,
    Elementwise,
)
from framefeed.dialects.pytorchvideo.transforms.structure import (
    ApplyTransformToKey,
    OnSample,
    OpSampler,
    RemoveKey,
)
from framefeed.draws import Draws
from framefeed.dtypes import Dtype
from framefeed.execute import evaluate
from framefeed.plan.axis import Filter
from framefeed.plan.plan import Plan

__all__ = [
    "ApplyTransformToKey",
    "ConvertFloatToUint8",
    "ConvertUint8ToFloat",
    "Div255",
    "MoveChannelFront",
    "MoveChannelRear",
    "Normalize",
    "OpSampler",
    "Permute",
    "RandomResizedCrop",
    "RandomShortSideScale",
    "RemoveKey",
    "ShortSideScale",
    "UniformCropVideo",
    "UniformTemporalSubsample",
    "UniformTemporalSubsampleRepeated",
]

_FLOATS = (Dtype.FLOAT32, Dtype.FLOAT16, Dtype.BFLOAT16)
_TO_FLOAT = "put Div255 or ConvertUint8ToFloat first"

_FILTERS = {
    "pytorch": {
        "nearest": Filter.NEAREST,
        "nearest-exact": Filter.NEAREST_EXACT,
        "area": Filter.AREA,
        "bilinear": Filter.BILINEAR,
        "bicubic": Filter.BICUBIC,
    },
    "opencv": {
        "nearest": Filter.NEAREST,
        "linear": Filter.BILINEAR,
        "bilinear": Filter.COVERAGE,  # pytorchvideo's name for INTER_AREA
        "bicubic": Filter.BICUBIC,
    },
}


class _Temporal(ClipTransform):
    def __init__(self, temporal_dim: int, native: T.Transform) -> None:
        super().__init__()
        self.temporal_dim = arguments.whole_number(temporal_dim, "temporal_dim", -8)
        self.native = native
        self.layouts = [
            layout
            for layout in (CHANNELS_FIRST, TIME_FIRST, CHANNELS_LAST)
            if temporal_dim in (layout.index("t"), layout.index("t") - 4)
        ]

    def plan_tensor(self, tensor: torch.Tensor, draws: Draws) -> Any:
        if self.is_clip(tensor):
            return super().plan_tensor(tensor, draws)
        # Recipes also subsample audio, features and batches: choose from a clip of frame numbers.
        numbers = torch.arange(tensor.shape[self.temporal_dim], dtype=torch.float32, device="cpu")
        chosen = evaluate(self.extend(Plan.of_array(numbers[:, None, None], "thw"), draws))

        def select(indices: torch.Tensor) -> torch.Tensor:
            return tensor.index_select(
                self.temporal_dim, indices.flatten().to(tensor.device, torch.int64)
            )

        return list(map(select, chosen)) if isinstance(chosen, list) else select(chosen)


class UniformTemporalSubsample(_Temporal):
    """Keep `num_samples` frames, spread evenly from the first to the last."""

    def __init__(self, num_samples: int, temporal_dim: int = -3) -> None:
        super().__init__(temporal_dim, T.UniformTemporalSubsample(num_samples))
        self.num_samples = num_samples


class UniformTemporalSubsampleRepeated(_Temporal):
    """A list of pathways, one for each of `frame_ratios`: the clip with 1/ratio of its frames."""

    def __init__(self, frame_ratios: Sequence[int], temporal_dim: int = -3) -> None:
        super().__init__(temporal_dim, T.SlowFast(frame_ratios))
        self.frame_ratios = frame_ratios


class _Scale(ClipTransform):
    def __init__(self, interpolation: str, backend: str) -> None:
        super().__init__()
        self.interpolation, self.backend = interpolation, backend
        filters = translate(backend, "backend", _FILTERS)
        self._filter = translate(interpolation, "interpolation", filters)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        self.require(plan, [Dtype.FLOAT32], _TO_FLOAT)
        return super().extend(plan, draws)


class ShortSideScale(_Scale):
    """Scale the short side of a float32 clip to `size`, without antialiasing."""

    def __init__(
        self, size: int, interpolation: str = "bilinear", backend: str = "pytorch"
    ) -> None:
        super().__init__(interpolation, backend)
        self.size = arguments.whole_number(size, "size")
        self.native = T.Resize(size, self._filter, antialias=False)


class RandomShortSideScale(_Scale):
    """`ShortSideScale` to a random size from `min_size` to `max_size`, both included."""

    def __init__(
        self,
        min_size: int,
        max_size: int,
        interpolation: str = "bilinear",
        backend: str = "pytorch",
    ) -> None:
        super().__init__(interpolation, backend)
        self.min_size = arguments.whole_number(min_size, "min_size")
        self.max_size = arguments.whole_number(max_size, "max_size", min_size)
        self.native = T.RandomResize(min_size, max_size + 1, self._filter, antialias=False)


class UniformCrop(ClipTransform):
    """The square at the start (0), middle (1) or end (2) of the longer side."""

    def __init__(self, size: int, spatial_idx: int) -> None:
        super().__init__()
        self.size, self.spatial_idx = size, spatial_idx
        self._crops = T.ThreeCrop(size)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return self._crops.view(plan, self.spatial_idx)


class UniformCropVideo(OnSample):
    """Crop a sample's video at the start, middle or end of its longer side, by its `aug_index`."""

    def __init__(
        self, size: int, video_key: str = "video", aug_index_key: str = "aug_index"
    ) -> None:
        super().__init__()
        self.size = arguments.whole_number(size, "size")
        self.video_key, self.aug_index_key = video_key, aug_index_key
        self._views = [T.ApplyTransformToKey(video_key, UniformCrop(size, at)) for at in range(3)]
        self.native = self._views[1]

    def extend(self, plan: Any, draws: Draws) -> Any:
        index = arguments.whole_number(int(plan[self.aug_index_key]), self.aug_index_key, 0, 2)
        return self._views[index].extend(plan, draws)


class RandomResizedCrop(ClipTransform):
    """Crop a random box and resize it, without antialiasing.

    `scale` bounds the box's share of the area, and `aspect_ratio` its width over its height. With
    `shift`, the box moves steadily from one draw to another.
    """

    def __init__(
        self,
        target_height: int,
        target_width: int,
        scale: tuple[float, float],
        aspect_ratio: tuple[float, float],
        shift: bool = False,
        log_uniform_ratio: bool = True,
        interpolation: str = "bilinear",
        num_tries: int = 10,
    ) -> None:
        super().__init__()
        self.target_height, self.target_width = target_height, target_width
        self.scale = _positive_range(scale, "scale")
        self.aspect_ratio = _positive_range(aspect_ratio, "aspect_ratio")
        self.shift, self.log_uniform_ratio = shift, log_uniform_ratio
        self.interpolation, self.num_tries = interpolation, num_tries
        crop = (T.RandomResizedCrop if log_uniform_ratio else _UniformRatios)(
            (target_height, target_width),
            self.scale,
            self.aspect_ratio,
            translate(interpolation, "interpolation", _FILTERS["pytorch"]),
            antialias=False,
            shift=shift,
        )
        crop.attempts = arguments.whole_number(num_tries, "num_tries")
        self.native = crop


class _UniformRatios(T.RandomResizedCrop):
    def draw_ratio(self, draws: Draws) -> float:
        return draws.uniform(*self.ratio)


def _positive_range(ends: Any, name: str) -> tuple[float, float]:
    least, most = sorted(arguments.pair(ends, name))
    return arguments.positive_number(least, name), most


class Normalize(ClipTransform):
    """(x - mean) / std for each channel of a clip of floats."""

    layouts = (CHANNELS_FIRST,)

    def __init__(self, mean: Sequence[float], std: Sequence[float], inplace: bool = False) -> None:
        super().__init__()
        self.mean, self.std, self.inplace = mean, std, inplace
        self.native = T.Normalize(mean, std)

    def __call__(self, x: Any, *, seed: int | None = None, layout: str | None = None) -> Any:  # type: ignore[override]
        result = super().__call__(x, seed=seed, layout=layout)
        return x.copy_(result) if self.inplace and isinstance(x, torch.Tensor) else result

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        self.require(plan, _FLOATS, _TO_FLOAT)
        return super().extend(plan, draws)


class ConvertUint8ToFloat(Elementwise):
    """From uint8 to float32 in 0..1."""

    native = T.Div255()

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        self.require(plan, [Dtype.UINT8], "for floats in 0..255, as datasets give, use Div255")
        return super().extend(plan, draws)


class ConvertFloatToUint8(Elementwise):
    """From floats in 0..1 to uint8. Values outside that range saturate."""

    native = T.ToDtype("uint8", scale=True)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        self.require(plan, _FLOATS, "leave this step out")
        return super().extend(plan, draws)


class Div255(Elementwise):
    """Divide by 255. Whole numbers give float32."""

    native = T.Div255()

    def plan_tensor(self, tensor: torch.Tensor, draws: Draws) -> Any:
        return super().plan_tensor(tensor if tensor.dtype in PIXEL_TYPES else tensor.float(), draws)


class Permute(ClipTransform):
    """Reorder the axes of a tensor."""

    layouts = ()

    def __init__(self, dims: Sequence[int]) -> None:
        super().__init__()
        self.dims = arguments.as_tuple(dims)
        count = len(self.dims)
        self._order = [arguments.whole_number(at, "dims", -count) for at in self.dims]
        if sorted(at + count * (at < 0) for at in self._order) != list(range(count)):
            raise ValueError(f"dims must name each axis once, as (1, 0, 2, 3) does, not {dims!r}")

    def plan_tensor(self, tensor: torch.Tensor, draws: Draws) -> torch.Tensor:
        return tensor.permute(self._order)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return T.Permute([at % len(self.dims) for at in self._order]).extend(plan, draws)


class MoveChannelRear(Permute):
    """From CTHW to THWC."""

    def __init__(self) -> None:
        super().__init__((1, 2, 3, 0))


class MoveChannelFront(Permute):
    """From THWC to CTHW."""

    def __init__(self) -> None:
        super().__init__((3, 0, 1, 2))
