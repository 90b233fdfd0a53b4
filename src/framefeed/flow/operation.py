"""Optical flow as an operation on one clip: its options, and the back end that it runs on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar, Literal

import numpy as np

from framefeed.arguments import one_of
from framefeed.arrays import Array
from framefeed.dtypes import Dtype
from framefeed.flow.presets import PRESETS, PresetName, schedule
from framefeed.kernels.flow_model import Field, Method, level_size
from framefeed.picture import BT601, Header
from framefeed.plan.nodes import Operation

Direction = Literal["forward", "backward"]
Color = Literal["rgb", "bgr", "gray"]

GRID_LEVELS = {1: 0, 2: 1, 4: 2}
HINT_GRID_LEVELS = {**GRID_LEVELS, 8: 3}

_RED, _BLUE = BT601
_LUMA = (_RED, 1 - _RED - _BLUE, _BLUE)


@dataclass(frozen=True, slots=True)
class DenseFlow(Operation):
    preset: PresetName
    grid: int
    direction: Direction
    temporal_hints: bool
    color: Color

    framewise: ClassVar[bool] = False

    def __post_init__(self) -> None:
        one_of(self.preset, "preset", PRESETS)
        one_of(self.grid, "grid", GRID_LEVELS)
        one_of(self.direction, "direction", ("forward", "backward"))
        one_of(self.temporal_hints, "temporal_hints", (False, True))
        one_of(self.color, "color", ("rgb", "bgr", "gray"))

    def check_frames(self, shape: tuple[int, ...], dtype: str, layout: str) -> None:
        """Refuse all but a clip of two or more uint8 frames, whose axes should be `layout`."""
        channels = (1,) if self.color == "gray" else (3, 1)
        sizes = {"c": 1, **dict(zip(layout, shape, strict=False))}
        if len(shape) == 3 and len(layout) == 4:
            fault = 'that is one frame, unless it is a grey clip and you pass color="gray"'
        elif len(shape) != len(layout):
            fault = "expected one clip, or a list of them"
        elif sizes["c"] not in channels:
            fault = "check the channels, or to order the axes differently, pass layout="
        elif sizes.get("t", 1) < 2:
            fault = "flow lies between one frame and the next"
        elif 0 in shape:
            fault = "these frames have no pixels"
        elif dtype != "uint8":
            fault = "compute flow before pixels become floats"
        else:
            return
        order = layout if "t" in layout else "t" + layout
        axes = ", ".join(order.upper()).replace("C", " or ".join(map(str, channels)))
        raise ValueError(
            f"optical flow takes uint8 frames of shape ({axes}) with T >= 2, "
            f"not {dtype} of shape {shape}: {fault}"
        )

    def result(self, given: Header) -> Header:
        assert given.frames is not None
        size = level_size(given.height, given.width, GRID_LEVELS[self.grid])
        return Header(given.frames - 1, *size, 2, Dtype.FLOAT32)

    def run(
        self, source: Array, target: Array, hints: Field | None = None, threads: int | None = None
    ) -> None:
        """Fill `target` with the flow of `source`. All arrays have the axes (T, C, H, W)."""
        kernels_for(source).solve(source, _method(self, *source.shape[2:]), hints, target, threads)

    def run_each(self, sources: Sequence[Array], targets: Sequence[Array]) -> None:
        """`run` for many clips on a GPU, where those of one shape share their launches."""
        alike: dict[Any, list[tuple[Array, Array]]] = {}
        for source, target in zip(sources, targets, strict=True):
            alike.setdefault((source.shape, source.device), []).append((source, target))
        for (shape, _), clips in alike.items():
            kernels_for(clips[0][0]).solve_each(clips, _method(self, *shape[2:]))


@lru_cache
def _method(operation: DenseFlow, height: int, width: int) -> Method:
    grid_level = GRID_LEVELS[operation.grid]
    return Method(
        schedule(operation.preset, height, width, grid_level),
        grid_level,
        _LUMA[::-1] if operation.color == "bgr" else _LUMA,
        operation.direction == "backward",
        bool(operation.temporal_hints),
    )


def kernels_for(array: Array) -> ModuleType:
    """Optical flow for the device that holds `array`, imported when first needed."""
    return _kernels("cpu" if isinstance(array, np.ndarray) else "cuda")


@cache
def _kernels(device: str) -> ModuleType:
    return import_module(f"framefeed.kernels.{device}.flow")
