"""Optical flow as an operation on one clip: its options, and its way through the pairs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, Literal

import numpy as np

from framefeed import arrays
from framefeed.arrays import Array
from framefeed.dtypes import Dtype
from framefeed.flow.presets import PRESETS, PresetName, level_size, schedule
from framefeed.flow.solver import Field, Solver
from framefeed.picture import BT601, Header
from framefeed.plan.nodes import Operation
from framefeed.threads import parallel_map

Direction = Literal["forward", "backward"]
Color = Literal["rgb", "bgr", "gray"]

GRID_LEVELS = {1: 0, 2: 1, 4: 2}
HINT_GRID_LEVELS = {**GRID_LEVELS, 8: 3}

_RED, _BLUE = BT601
_LUMA = (_RED, 1 - _RED - _BLUE, _BLUE)


def check_choice(value: Any, name: str, choices: Collection[Any]) -> None:
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


@dataclass(frozen=True, slots=True)
class DenseFlow(Operation):
    preset: PresetName
    grid: int
    direction: Direction
    temporal_hints: bool
    color: Color

    framewise: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_choice(self.preset, "preset", PRESETS)
        check_choice(self.grid, "grid", GRID_LEVELS)
        check_choice(self.direction, "direction", ("forward", "backward"))
        check_choice(self.temporal_hints, "temporal_hints", (False, True))
        check_choice(self.color, "color", ("rgb", "bgr", "gray"))

    def check_frames(self, shape: tuple[int, ...], dtype: str, layout: str) -> None:
        """Refuse all but a clip of two or more uint8 frames, whose axes should be `layout`."""
        channels = (1,) if self.color == "gray" else (3, 1)
        sizes = {"c": 1, **dict(zip(layout, shape, strict=False))}
        if len(shape) != len(layout) or sizes["c"] not in channels:
            fault = "to order the axes differently, pass layout="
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

    def run(self, source: Array, target: Array, hints: Field | None = None) -> None:
        """Fill `target` with the flow of `source`. All arrays have the axes (T, C, H, W)."""
        with kernels_for(source).working_on(source):
            self._solve(source, target, hints, clips=1)

    def run_each(self, sources: Sequence[Array], targets: Sequence[Array]) -> None:
        """`run` for many clips on a GPU, where those of one shape share their launches."""
        alike: dict[Any, list[tuple[Array, Array]]] = {}
        for source, target in zip(sources, targets, strict=True):
            alike.setdefault((source.shape, source.device), []).append((source, target))
        for clips in alike.values():
            like = clips[0][0]
            count, _, height, width = like.shape
            size = kernels_for(like).batch_size(len(clips), count * height * width)
            for start in range(0, len(clips), size):
                self._run_together(*zip(*clips[start : start + size], strict=True))

    def _run_together(self, sources: Sequence[Array], targets: Sequence[Array]) -> None:
        like, clips = sources[0], len(sources)
        if clips == 1:
            self.run(like, targets[0])
            return
        kernels = kernels_for(like)
        frames = arrays.namespace_of(like).stack(sources, 1).reshape(-1, *like.shape[1:])
        flow = kernels.empty((len(frames) - clips, *targets[0].shape[1:]), like)
        with kernels.working_on(like):
            self._solve(frames, flow, None, clips)
        for number, target in enumerate(targets):
            target[...] = flow[number::clips]

    def _solve(self, source: Array, target: Array, hints: Field | None, clips: int) -> None:
        """The arrays hold the first frame or field of each clip, then each second, and so on."""
        _, _, height, width = source.shape
        grid_level = GRID_LEVELS[self.grid]
        levels = schedule(self.preset, height, width, grid_level)
        solver = Solver(kernels_for(source), levels, height, width)
        pyramid = solver.pyramid(source, _LUMA[::-1] if self.color == "bgr" else _LUMA)

        def solve(pairs: slice, *carried: Field) -> Field:
            first, second = pairs, slice(pairs.start + clips, pairs.stop + clips)
            if self.direction == "backward":
                first, second = second, first
            given = [hints._replace(vectors=hints.vectors[pairs])] if hints else []
            solved = solver.solve(pyramid, first, second, [*given, *carried])
            solver.write(solved, grid_level, target[pairs])
            return solved

        def solve_alone(pairs: slice) -> None:
            solve(pairs)  # Returning each field would keep them all in memory.

        if self.temporal_hints:
            previous = solve(slice(0, clips))
            for start in range(clips, len(target), clips):
                previous = solve(slice(start, start + clips), previous)
        else:
            parallel_map(solve_alone, solver.batches(len(target)))


def kernels_for(array: Array) -> ModuleType:
    """The steps of optical flow for the device that holds `array`, imported when first needed."""
    if isinstance(array, np.ndarray):
        from framefeed.kernels.cpu import flow as on_cpu

        return on_cpu
    from framefeed.kernels.cuda import flow as on_gpu

    return on_gpu
