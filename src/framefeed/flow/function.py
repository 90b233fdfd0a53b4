"""`optical_flow`: callers' arrays in, and arrays of the same kind out."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from framefeed import arrays
from framefeed.arguments import one_of
from framefeed.arrays import Array, Output
from framefeed.dtypes import Dtype
from framefeed.flow.fields import host_float32
from framefeed.flow.operation import (
    GRID_LEVELS,
    HINT_GRID_LEVELS,
    Color,
    DenseFlow,
    Direction,
    kernels_for,
)
from framefeed.flow.presets import PresetName
from framefeed.kernels.flow_model import Field, level_size
from framefeed.threads import parallel_map


def optical_flow(
    frames: Array | list[Array],
    *,
    preset: PresetName = "balanced",
    grid: int = 1,
    direction: Direction = "forward",
    hints: Array | list[Array | None] | None = None,
    hint_grid: int | None = None,
    temporal_hints: bool = False,
    color: Color = "rgb",
    threads: int | None = None,
    layout: str | None = None,
) -> Any:
    """The motion of every pixel from each frame to the next.

    Args:
        frames: A uint8 clip of two or more frames, (T, H, W, C) or for torch (C, T, H, W), or a
            list of such clips of any lengths and sizes.
        preset: "fast", "balanced" or "accurate".
        grid: 1, 2 or 4. The result has one vector for each block of this many pixels a side.
        direction: With "forward", `frames[t]` at p matches `frames[t + 1]` at p + flow[t].
            With "backward", `frames[t + 1]` at p matches `frames[t]` at p + flow[t].
        hints: A first guess at the flow, laid out like the result but on `hint_grid`; for a list
            of clips, a list of guesses or Nones. A hint is followed only where it matches the
            frames, and NaN means no hint.
        hint_grid: 1, 2, 4 or 8. By default, `grid`.
        temporal_hints: Also try each pair's flow as a guess for the next pair of its clip. The
            pairs of one clip then no longer run side by side.
        color: "rgb", "bgr" or "gray". With "gray", frames may be (T, H, W).
        threads: By default, one for each core.
        layout: The order of the axes of frames, hints and result, such as "tchw".

    Returns:
        Float32 (x, y) vectors in pixels of `frames`, whatever the grid, with x to the right and y
        down: (T - 1, ceil(H / grid), ceil(W / grid), 2), or for torch (2, T - 1, ...). It is of
        the library and on the device of `frames`. A list of clips gives a list, in their order.
    """
    operation = DenseFlow(preset, grid, direction, temporal_hints, color)
    hint_grid = grid if hint_grid is None else hint_grid
    one_of(hint_grid, "hint_grid", HINT_GRID_LEVELS)
    if not isinstance(frames, list | tuple):
        task = _prepare(operation, frames, hints, hint_grid, layout)
        operation.run(task.source, task.target, task.hints, threads)
        return arrays.export(task.flow, Dtype.FLOAT32, task.library)

    tasks = []  # Every clip is checked before any is computed.
    for number, (clip, clip_hints) in enumerate(zip(frames, _one_each(hints, frames), strict=True)):
        try:
            tasks.append(_prepare(operation, clip, clip_hints, hint_grid, layout))
        except (TypeError, ValueError) as error:
            is_frame = getattr(clip, "ndim", 4) < 4
            advice = ". A list holds clips: to make one of frames, stack them" if is_frame else ""
            raise type(error)(f"clip {number} of the list: {error}{advice}") from None
    _run(operation, tasks, threads)
    return [arrays.export(task.flow, Dtype.FLOAT32, task.library) for task in tasks]


class _Task(NamedTuple):
    source: Array
    target: Array  # `flow`, with the axes (T, C, H, W)
    hints: Field | None
    flow: Array
    library: Output


def _run(operation: DenseFlow, tasks: list[_Task], threads: int | None) -> None:
    def run(task: _Task) -> None:
        operation.run(task.source, task.target, task.hints)

    on_cpu, together = [], []
    for task in tasks:
        if isinstance(task.source, np.ndarray):
            on_cpu.append(task)
        elif task.hints:
            run(task)
        else:
            together.append(task)
    operation.run_each([task.source for task in together], [task.target for task in together])
    parallel_map(run, on_cpu, threads)


def _one_each(hints: Any, clips: Any) -> list[Array | None]:
    if hints is None:
        return [None] * len(clips)
    if not isinstance(hints, list | tuple) or len(hints) != len(clips):
        given = f"a list of {len(hints)}" if isinstance(hints, list | tuple) else _describe(hints)
        raise ValueError(
            f"a list of {len(clips)} clips takes a list of {len(clips)} hints, each of the shape "
            f"of its flow on hint_grid, not {given}"
        )
    return list(hints)


def _prepare(
    operation: DenseFlow, clip: Array, hints: Array | None, hint_grid: int, layout: str | None
) -> _Task:
    """Check one clip, and make room for its flow."""
    library = arrays.library_of(clip)
    if library is None:
        raise TypeError(f"expected an array or tensor of frames, not {type(clip).__name__}")
    frame_layout, flow_layout, flow_shape = _arrange(
        operation, clip.shape, clip.dtype, library, layout
    )
    source = arrays.as_tchw(arrays.stored_pixels(clip, library)[0], frame_layout)
    kernels = kernels_for(source)

    guide = None
    if hints is not None:
        level = HINT_GRID_LEVELS[hint_grid]
        _check_hints(hints, _flow_shape(source.shape, "tchw", level, flow_layout), hint_grid)
        if isinstance(source, np.ndarray) or arrays.library_of(hints) != "torch":
            hints = host_float32(hints)
        guide = Field(kernels.adopt(arrays.as_tchw(hints, flow_layout), source), level, unit=0)

    flow = kernels.empty(flow_shape, source)
    return _Task(source, arrays.as_tchw(flow, flow_layout), guide, flow, library)


@lru_cache
def _arrange(
    operation: DenseFlow, shape: tuple[int, ...], dtype: Any, library: Output, layout: str | None
) -> tuple[str, str, tuple[int, ...]]:
    """The layout of such frames, if they are valid, and the layout and shape of their flow."""
    without_channels = operation.color == "gray" and len(shape) == 3
    if without_channels and layout and sorted(layout) == sorted("thw"):
        layout = "c" + layout if library == "torch" else layout + "c"
    flow_layout = arrays.resolve_layout(layout, library, clip=True)
    frame_layout = flow_layout.replace("c", "") if without_channels else flow_layout
    operation.check_frames(tuple(shape), _dtype_name(dtype), frame_layout)
    flow_shape = _flow_shape(shape, frame_layout, GRID_LEVELS[operation.grid], flow_layout)
    return frame_layout, flow_layout, flow_shape


def _flow_shape(
    frame_shape: tuple[int, ...], frame_layout: str, level: int, layout: str
) -> tuple[int, ...]:
    count, height, width = (frame_shape[frame_layout.index(axis)] for axis in "thw")
    sizes = dict(zip("tchw", (count - 1, 2, *level_size(height, width, level)), strict=True))
    return tuple(sizes[axis] for axis in layout)


def _check_hints(hints: Any, shape: tuple[int, ...], hint_grid: int) -> None:
    is_array = arrays.library_of(hints) is not None
    if not (is_array and tuple(hints.shape) == shape and "float" in _dtype_name(hints.dtype)):
        raise ValueError(
            f"with hint_grid={hint_grid}, hints for these frames are floats of shape {shape}, "
            f"not {_describe(hints)}"
        )


def _dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _describe(value: Any) -> str:
    if arrays.library_of(value) is None:
        return f"a {type(value).__name__}"
    return f"{_dtype_name(value.dtype)} of shape {tuple(value.shape)}"
