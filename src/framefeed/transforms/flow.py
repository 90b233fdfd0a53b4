"""Optical flow as a step of a transform."""

from framefeed.draws import Draws
from framefeed.flow.operation import Color, DenseFlow, Direction
from framefeed.flow.presets import PresetName
from framefeed.plan.plan import Flow, Plan
from framefeed.transforms.base import Transform


class OpticalFlow(Transform):
    """Replace a uint8 clip of T frames with its T - 1 fields of float32 (x, y) vectors.

    The arguments are those of `framefeed.optical_flow`. Later flips, quarter turns, crops and
    resizes correct the vectors, and a step that cannot is refused. After a resize they are in
    pixels of its result, whatever the `grid`.
    """

    def __init__(
        self,
        *,
        preset: PresetName = "balanced",
        grid: int = 1,
        direction: Direction = "forward",
        temporal_hints: bool = False,
        color: Color = "rgb",
    ) -> None:
        self.preset = preset
        self.grid = grid
        self.direction = direction
        self.temporal_hints = temporal_hints
        self.color = color
        self._operation = DenseFlow(preset, grid, direction, temporal_hints, color)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        self._operation.check_frames(plan.shape, str(plan.dtype), plan.layout)
        return plan.then(self._operation, content=Flow(self.grid))
