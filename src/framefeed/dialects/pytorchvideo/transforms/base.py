"""How pytorchvideo's transforms read a tensor: by the positions of its axes, not their names."""

from collections.abc import Sequence
from typing import Any

import torch

from framefeed.draws import Draws, resolve_seed
from framefeed.dtypes import Dtype
from framefeed.execute import evaluate
from framefeed.plan.nodes import Deferred
from framefeed.plan.plan import Plan
from framefeed.transforms.base import Transform, lift

CHANNELS_FIRST, TIME_FIRST, CHANNELS_LAST = "cthw", "tchw", "thwc"
ROWS_AND_COLUMNS_LAST = (CHANNELS_FIRST, TIME_FIRST)

PIXEL_TYPES = (torch.uint8, torch.float32, torch.float16, torch.bfloat16)
_MOST_CHANNELS = 4


class Module(Transform, torch.nn.Module):
    """A transform that is also a torch module, and hands tensors to its steps as they are."""

    def __call__(self, x: Any, *, seed: int | None = None, layout: str | None = None) -> Any:  # type: ignore[override]
        given = x if layout is None else lift(x, layout)
        return evaluate(self.plan(given, Draws(resolve_seed(seed, "torch"))))

    def forward(self, *inputs: Any) -> Any:
        return self(*inputs)


class ClipTransform(Module):
    """A step on pixels, which by default is the work of the framefeed transform `native`."""

    # What the axes of a tensor may stand for. The first that suits its shape is taken.
    layouts: Sequence[str] = ROWS_AND_COLUMNS_LAST
    native: Transform

    def plan(self, value: Any, draws: Draws) -> Any:
        if isinstance(value, torch.Tensor):
            return self.plan_tensor(value, draws)
        if type(value) is Deferred:
            return value.then(lambda result: self.plan(result, draws))
        if type(value) is Plan and self._misreads(value):
            return Deferred(value, lambda tensor: self.plan_tensor(tensor, draws), "rename axes")
        return super().plan(value, draws)

    def plan_tensor(self, tensor: torch.Tensor, draws: Draws) -> Any:
        if tensor.ndim != 4:
            raise ValueError(
                f"{type(self).__name__} takes a clip with the axes {self.layouts[0].upper()}, "
                f"not a tensor of shape {tuple(tensor.shape)}"
            )
        layout = self._layout_for(tensor.shape) or self.layouts[0]
        return self.extend(Plan.of_array(tensor, layout), draws)

    def extend(self, plan: Plan, draws: Draws) -> Any:
        return self.native.extend(plan, draws)

    def is_clip(self, value: Any) -> bool:
        """Whether this is a tensor of pixels, rather than of audio, features or a whole batch."""
        return (
            isinstance(value, torch.Tensor)
            and value.ndim == 4
            and value.dtype in PIXEL_TYPES
            and not value.requires_grad
            and self._layout_for(value.shape) is not None
        )

    def require(self, plan: Plan, dtypes: Sequence[Dtype], remedy: str) -> None:
        if plan.dtype not in dtypes:
            names = " or ".join(map(str, dtypes))
            raise TypeError(f"{type(self).__name__} takes {names}, not {plan.dtype}: {remedy}")

    def _layout_for(self, shape: Sequence[int]) -> str | None:
        suited = (name for name in self.layouts if shape[name.index("c")] <= _MOST_CHANNELS)
        return next(suited, None)

    def _misreads(self, plan: Plan) -> bool:
        """Whether an earlier step named a tensor's axes otherwise than this one has to."""
        if plan.output != "torch" or len(plan.layout) != 4 or plan.layout in self.layouts:
            return False
        return self._layout_for(plan.shape) is not None


class Elementwise(ClipTransform):
    """A step that treats all values alike, and so takes tensors of any shape."""

    layouts = (*ROWS_AND_COLUMNS_LAST, CHANNELS_LAST)

    def __init__(self) -> None:  # torch's would show as taking any arguments.
        super().__init__()

    def plan_tensor(self, tensor: torch.Tensor, draws: Draws) -> Any:
        if tensor.ndim == 4 and self._layout_for(tensor.shape):
            return super().plan_tensor(tensor, draws)
        rows = Plan.of_array(tensor.reshape(-1, *tensor.shape[-1:] or [1]), "hw")
        return Deferred(self.extend(rows, draws), lambda done: done.view(tensor.shape), "reshape")

    def _misreads(self, plan: Plan) -> bool:
        return False
