"""How much work each preset spends, and on which levels of the pyramid."""

from typing import Literal, NamedTuple

from framefeed.kernels.flow_model import Effort

PresetName = Literal["fast", "balanced", "accurate"]

_SMALLEST_LEVEL = 8  # its short side
_SMALL_SIDE = 96


class Preset(NamedTuple):
    last_level: int
    last: Effort
    coarser: Effort  # These levels are cheap, and their mistakes are hard to undo.


PRESETS: dict[str, Preset] = {
    "fast": Preset(
        last_level=2,
        last=Effort(reaches=(0,), steps=1, passes=1, sweeps=3, smoothness=1.2),
        coarser=Effort(reaches=(2,), steps=3, passes=1, sweeps=3, smoothness=0.6),
    ),
    "balanced": Preset(
        last_level=2,
        last=Effort(reaches=(2,), steps=2, passes=4, sweeps=4, smoothness=1.4),
        coarser=Effort(reaches=(2, 1), steps=5, passes=2, sweeps=4, smoothness=0.8),
    ),
    "accurate": Preset(
        last_level=1,
        last=Effort(reaches=(2,), steps=1, passes=6, sweeps=3, smoothness=1.3),
        coarser=Effort(reaches=(3, 1), steps=6, passes=3, sweeps=5, smoothness=0.8),
    ),
}


def schedule(
    name: PresetName, height: int, width: int, grid_level: int
) -> tuple[tuple[int, Effort], ...]:
    """The levels to solve, coarsest first. None is finer than the result's grid."""
    preset, (short_side, long_side) = PRESETS[name], sorted((height, width))
    # Small frames would leave too few patches, and are cheap to solve more finely.
    tiny = long_side < _SMALL_SIDE or short_side < _SMALL_SIDE // 2
    last = max(grid_level, 0 if tiny else preset.last_level - (short_side < _SMALL_SIDE))
    first = max(last, (short_side // _SMALLEST_LEVEL).bit_length() - 1)
    return *((level, preset.coarser) for level in range(first, last, -1)), (last, preset.last)
