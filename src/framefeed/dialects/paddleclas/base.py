"""How an operator is called: on an image, an encoded file, or a batch of either."""

from collections.abc import Iterable, Mapping
from typing import Any

from framefeed import arrays
from framefeed.dialects.names import translate
from framefeed.draws import Draws
from framefeed.readers.apply import apply
from framefeed.transforms import structure
from framefeed.transforms.base import AnyTransform, Transform

# DALI's "mixed" decodes on the host and ends on the GPU.
_DEVICES = {"cpu": None, "gpu": "cuda", "mixed": "cuda"}


class Operator(Transform):
    """A PaddleClas operator. In a reader or a dataset, it runs on their device, not its own."""

    def __init__(self, device: str) -> None:
        self.gpu = translate(device, "device", _DEVICES)
        self.device = device

    def __call__(self, data: Any, *, seed: int | None = None, layout: str | None = None) -> Any:  # type: ignore[override]
        """Transform an image, an encoded file, or a dict with an "image".

        A list, or an array with four axes, is a batch: each image gets a draw of its own.
        """
        if isinstance(data, Mapping):
            return {**data, "image": self(data["image"], seed=seed, layout=layout)}
        stacked = getattr(data, "ndim", None) == 4
        batch = stacked or isinstance(data, list | tuple)
        items = [_file_or_pixels(item) for item in (data if batch else [data])]
        results = self.run(items, seed, layout or _layout_of(items), stacked)
        return results if batch else results[0]

    def run(self, items: list[Any], seed: int | None, layout: str | None, stacked: bool) -> Any:
        collate: Any = "stack" if stacked else "list"
        return apply(self, items, seed=seed, device=self.gpu, layout=layout, collate=collate)


class Compose(Operator):
    """Operators, or any other transforms, in turn and fused. It runs on the GPU if any does."""

    structural = True

    def __init__(self, transforms: Iterable[AnyTransform]) -> None:
        self._chain = structure.Compose(transforms)
        self.transforms = self._chain.transforms
        devices = {step.device for step in self.transforms if isinstance(step, Operator)}
        super().__init__("gpu" if devices - {"cpu"} else "cpu")

    @property
    def takes_sample(self) -> bool:
        return self._chain.takes_sample

    def extend(self, plan: Any, draws: Draws) -> Any:
        return self._chain.extend(plan, draws)


def _file_or_pixels(item: Any) -> Any:
    """DALI passes an encoded file as an array of its bytes."""
    encoded = arrays.library_of(item) == "numpy" and item.ndim == 1 and item.dtype == "uint8"
    return item.tobytes() if encoded else item


def _layout_of(items: list[Any]) -> str | None:
    """Images are HWC, even as tensors, unless they can only have been through `ToCHWImage`."""
    shapes = [item.shape for item in items if arrays.library_of(item)]
    if any(len(shape) == 2 for shape in shapes):
        return None
    return "chw" if any(shape[0] <= 4 < shape[-1] for shape in shapes) else "hwc"
