"""matxscript's batch transforms: a list of HWC images of any sizes in, a list out."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from framefeed import arguments, arrays, transforms
from framefeed.arrays import Array
from framefeed.dialects.names import translate
from framefeed.draws import Draws, resolve_seed
from framefeed.execute.devices import resolve_device
from framefeed.plan.axis import Filter
from framefeed.plan.plan import Plan
from framefeed.readers.apply import apply
from framefeed.transforms import structure
from framefeed.transforms.base import AnyTransform, Transform

__all__ = [
    "ASYNC",
    "SYNC",
    "SYNC_CPU",
    "Compose",
    "RandomResizedCrop",
    "RandomResizedCropImpl",
    "Resize",
    "ResizeImpl",
]

# When a call on a GPU returns: once queued, once done, or with the results copied to the host.
ASYNC, SYNC, SYNC_CPU = 0, 1, 2

_INHERIT, _CPU = -2, -1

_FILTERS = {
    **dict.fromkeys(["nearest", "INTER_NEAREST"], Filter.NEAREST),
    **dict.fromkeys(["bilinear", "INTER_LINEAR"], Filter.BILINEAR),
    **dict.fromkeys(["bicubic", "INTER_CUBIC"], Filter.BICUBIC),
    **dict.fromkeys(["lanczos", "INTER_LANCZOS4"], Filter.LANCZOS4),
}
_MODES: dict[str, Any] = {
    "default": "stretch",
    "not_smaller": "not_smaller",
    "not_larger": "not_larger",
}


class _Impl:
    """A transform bound to "cpu" or to a GPU such as "gpu:0"."""

    def __init__(self, transform: Transform, device_str: str, sync: int) -> None:
        self.transform = transform
        self.device_str = device_str
        self.sync = _check_sync(sync)
        self._gpu = _gpu_of(device_str)

    def __call__(
        self, images: list[Array], apply_index: Sequence[int] = (), *, seed: int | None = None
    ) -> list[Array]:
        """Replace the entries at `apply_index`, or else all, in `images`, and return that list."""
        chosen = list(apply_index) or range(len(images))
        results = self.run([images[at] for at in chosen], seed)
        for at, result in zip(chosen, results, strict=True):
            images[at] = result
        return images

    def run(self, images: Sequence[Array], seed: int | None) -> list[Array]:
        if not isinstance(images, list | tuple):
            raise TypeError(f"expected a list of images, not {type(images).__name__}")
        # Tensors are HWC too. A grey image may have no axis for its channel.
        tensors = self._gpu is not None or "torch" in map(arrays.library_of, images)
        layout = "hwc" if tensors else None
        if self._gpu is None:
            images = [image.cpu() if getattr(image, "is_cuda", 0) else image for image in images]
        results = apply(
            self.transform, images, seed=seed, device=self._gpu, layout=layout, collate="list"
        )
        if self._gpu is None or self.sync == ASYNC:
            return results
        import torch

        torch.cuda.current_stream(self._gpu).synchronize()
        return [result.cpu().numpy() for result in results] if self.sync == SYNC_CPU else results

    def __repr__(self) -> str:
        return f"<{self.transform!r} on {self.device_str}, sync={self.sync}>"


class _Operator(Transform):
    """Options that a call, or `Compose`, binds to a device."""

    _native: Transform

    def __init__(self, size: Sequence[int], interpolation: str, device_id: int, sync: int) -> None:
        self.size = list(arguments.as_tuple(size))
        self.interpolation = interpolation
        self._filter = translate(interpolation, "interpolation", _FILTERS)
        self._device_id = arguments.whole_number(device_id, "device_id", least=_INHERIT)
        self._sync = _check_sync(sync)
        _gpu_of(_device_name(device_id))

    def device_id(self) -> int:
        return self._device_id

    def sync(self) -> int:
        return self._sync

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return self._native.extend(plan, draws)


class Resize(_Operator):
    """Resize as OpenCV does, without antialiasing.

    Args:
        size: [height, width], or [side].
        resize_mode: "default" gives exactly that size. "not_smaller" and "not_larger" keep the
            aspect ratio, and cover it or fit within it. Left empty, it is "not_smaller" for one
            side and "default" for two.
        max_size: With "not_smaller", a cap on the longer side; 0 for none.
        device_id: A GPU's number, -1 for the CPU, or -2 for the device of the `Compose`.
    """

    def __init__(
        self,
        size: Sequence[int],
        interpolation: str = "bilinear",
        resize_mode: str = "",
        max_size: int = 0,
        device_id: int = _INHERIT,
        sync: int = ASYNC,
    ) -> None:
        super().__init__(size, interpolation, device_id, sync)
        implied = "not_smaller" if len(self.size) == 1 else "default"
        self.resize_mode = resize_mode or implied
        self.max_size = arguments.whole_number(max_size, "max_size", least=0)
        cap = self.max_size if self.resize_mode == "not_smaller" else 0
        self._native = transforms.Resize(
            arguments.size_pair(size),
            self._filter,
            cap or None,
            antialias=False,
            mode=translate(self.resize_mode, "resize_mode", _MODES),
        )

    def __call__(self, device: Any, device_str: str, sync: int) -> "ResizeImpl":  # type: ignore[override]
        options = self.size, self.max_size, self.resize_mode, self.interpolation
        return ResizeImpl(device, device_str, *options, sync)


class ResizeImpl(_Impl):
    """`Resize`, bound to the device that `device_str` names. `device` is not used."""

    def __init__(
        self,
        device: Any,
        device_str: str,
        size: Sequence[int],
        max_size: int,
        resize_mode: str,
        interpolation_mode: str,
        sync: int = ASYNC,
    ) -> None:
        super().__init__(Resize(size, interpolation_mode, resize_mode, max_size), device_str, sync)


class RandomResizedCrop(_Operator):
    """Crop each image to a random box, and resize it without antialiasing.

    `scale` bounds the box's share of the area, and `ratio` its width over its height.
    """

    def __init__(
        self,
        size: Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        device_id: int = _INHERIT,
        sync: int = ASYNC,
    ) -> None:
        super().__init__(size, interpolation, device_id, sync)
        self.scale = arguments.interval(scale, "scale")
        self.ratio = arguments.interval(ratio, "ratio")
        self._native = _HalvesUp(size, self.scale, self.ratio, self._filter, False)

    def __call__(self, device: Any, device_str: str, sync: int) -> "RandomResizedCropImpl":  # type: ignore[override]
        options = self.size, self.scale, self.ratio, self.interpolation
        return RandomResizedCropImpl(device, device_str, *options, sync)


class RandomResizedCropImpl(_Impl):
    """`RandomResizedCrop`, bound to the device that `device_str` names. `device` is not used."""

    def __init__(
        self,
        device: Any,
        device_str: str,
        size: Sequence[int],
        scale: Sequence[float],
        ratio: Sequence[float],
        interpolation_mode: str,
        sync: int = ASYNC,
    ) -> None:
        super().__init__(
            RandomResizedCrop(size, scale, ratio, interpolation_mode), device_str, sync
        )


class _HalvesUp(transforms.RandomResizedCrop):
    def round_side(self, side: float) -> int:
        return math.floor(side + 0.5)


class Compose(Transform):
    """Transforms in turn, on GPU `device_id`, or on the CPU for -1. Those on one device fuse.

    A call returns a new list once the work is done, in host arrays if the last transform has
    `sync=SYNC_CPU`. framefeed's own transforms may stand among these.
    """

    structural = True

    def __init__(self, device_id: int, transforms: Iterable[AnyTransform]) -> None:
        self.device_id = arguments.whole_number(device_id, "device_id", least=_CPU)
        self._chain = structure.Compose(transforms)
        self.transforms = self._chain.transforms
        runs = [(device, list(steps)) for device, steps in groupby(self.transforms, self._device)]
        self._runs = [
            _bind(steps, device, least_sync=SYNC if number == len(runs) else ASYNC)
            for number, (device, steps) in enumerate(runs, 1)
        ]

    def __call__(self, imgs: Sequence[Array], *, seed: int | None = None) -> list[Array]:  # type: ignore[override]
        draws = Draws(resolve_seed(seed))
        for run in self._runs:
            imgs = run.run(imgs, draws.bits())
        return list(imgs)

    def extend(self, plan: Any, draws: Draws) -> Any:
        return self._chain.extend(plan, draws)

    def _device(self, step: AnyTransform) -> int:
        own = step.device_id() if isinstance(step, _Operator) else _INHERIT
        return self.device_id if own == _INHERIT else own


def _bind(steps: list[AnyTransform], device_id: int, least_sync: int) -> _Impl:
    """Fused steps have no results between them, so only the last one's sync counts."""
    sync = steps[-1].sync() if isinstance(steps[-1], _Operator) else ASYNC
    return _Impl(transforms.Compose(steps), _device_name(device_id), max(sync, least_sync))


def _device_name(device_id: int) -> str:
    return "cpu" if device_id < 0 else f"gpu:{device_id}"


def _gpu_of(device_str: str) -> int | None:
    """The number of a GPU that is there, or None for the CPU."""
    if device_str == "cpu":
        return None
    kind, _, number = str(device_str).partition(":")
    if kind not in ("gpu", "cuda") or not number.isdecimal():
        raise ValueError(f'device_str must be "cpu" or such as "gpu:0", not {device_str!r}')
    resolve_device(int(number))
    return int(number)


def _check_sync(sync: int) -> int:
    if sync not in (ASYNC, SYNC, SYNC_CPU):
        raise ValueError(f"sync must be ASYNC, SYNC or SYNC_CPU, not {sync!r}")
    return sync
