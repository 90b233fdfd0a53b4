"""NVIDIA DALI's `fn.optical_flow`, with its parameters, defaults, direction and shapes."""

import numbers
from typing import Any

from framefeed import arguments, arrays, flow
from framefeed.arrays import Array
from framefeed.dialects.names import dali_name, translate
from framefeed.flow.operation import GRID_LEVELS, Color
from framefeed.flow.presets import PresetName

__all__ = ["optical_flow"]

_COLORS: dict[str, Color] = {"RGB": "rgb", "BGR": "bgr", "GRAY": "gray"}


def optical_flow(
    frames: Array | list[Array],
    hints: Array | list[Array] | None = None,
    *,
    preset: float = 0.0,
    output_grid: int = 4,
    hint_grid: int = 4,
    enable_temporal_hints: bool = False,
    enable_external_hints: bool = False,
    image_type: Any = "RGB",
) -> Any:
    """Backward flow, as DALI's is: `frames[t + 1]` at p matches `frames[t]` at p + flow[t].

    Args:
        frames: A uint8 (F, H, W, C) sequence, even for torch; or a batch of them, as a list or
            with a leading axis.
        hints: With `enable_external_hints`, a first guess for each sequence, of shape
            (F - 1, ceil(H / hint_grid), ceil(W / hint_grid), 2).
        preset: From 0 for the best quality to 1 for the most speed.
        output_grid: 1, 2 or 4. The result has one vector for each block of this many pixels a side.
        hint_grid: 1, 2, 4 or 8.
        enable_temporal_hints: Try each pair's flow as a guess for the next pair of its sequence.
        enable_external_hints: Whether `hints` are given.
        image_type: "RGB", "BGR" or "GRAY", or the member of `DALIImageType` with that name.

    Returns:
        Float32 (x, y) vectors in pixels of `frames`, of shape
        (F - 1, ceil(H / output_grid), ceil(W / output_grid), 2); for a batch, a list of those.
    """
    color = translate(dali_name(image_type).upper(), "image_type", _COLORS)
    arguments.one_of(output_grid, "output_grid", tuple(GRID_LEVELS))
    if bool(enable_external_hints) != (hints is not None):
        raise ValueError("pass both hints and enable_external_hints=True, or neither")
    return flow.optical_flow(
        _unbatched(frames),
        preset=_preset_name(preset),
        grid=output_grid,
        direction="backward",
        hints=_unbatched(hints),
        hint_grid=hint_grid,
        temporal_hints=enable_temporal_hints,
        color=color,
        layout="thwc",
    )


def _preset_name(preset: Any) -> PresetName:
    if not (isinstance(preset, numbers.Real) and 0 <= float(preset) <= 1):
        raise ValueError(f"preset must be a number from 0 (best) to 1 (fastest), not {preset!r}")
    return "accurate" if preset < 0.375 else "balanced" if preset < 0.75 else "fast"


def _unbatched(value: Any) -> Any:
    return list(value) if arrays.library_of(value) and value.ndim == 5 else value
