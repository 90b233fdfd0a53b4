"""How much work each preset spends, and on which levels of the pyramid."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

PresetName = Literal["fast", "balanced", "accurate"]

# Both limits are on a level's short side.
_SMALLEST_LEVEL = 8
_SMALLEST_LAST_LEVEL = 24


@dataclass(frozen=True, slots=True)
class Effort:
    """The work done on one level."""

    reaches: tuple[int, ...]  # for each round of search, how many patches away its candidates lie
    steps: int  # of descent, in each round
    passes: int  # of variational refinement
    sweeps: int  # over the field, in each pass
    smoothness: float


@dataclass(frozen=True, slots=True)
class Preset:
    last_level: int
    last: Effort
    coarser: Effort  # These levels are cheap, and their mistakes are hard to undo.


PRESETS: dict[str, Preset] = {
    "fast": Preset(
        last_level=2,
        last=Effort(reaches=(2,), steps=2, passes=1, sweeps=2, smoothness=1.5),
        coarser=Effort(reaches=(2,), steps=4, passes=1, sweeps=3, smoothness=0.6),
    ),
    "balanced": Preset(
        last_level=2,
        last=Effort(reaches=(2,), steps=3, passes=3, sweeps=3, smoothness=1.5),
        coarser=Effort(reaches=(2, 1), steps=5, passes=2, sweeps=4, smoothness=0.8),
    ),
    "accurate": Preset(
        last_level=1,
        last=Effort(reaches=(2,), steps=3, passes=4, sweeps=4, smoothness=2.0),
        coarser=Effort(reaches=(3, 1), steps=6, passes=3, sweeps=5, smoothness=0.8),
    ),
}


def level_size(height: int, width: int, level: int) -> tuple[int, int]:
    """Level n has one cell for each 2^n x 2^n block of the frame, whole or not."""
    return -(-height >> level), -(-width >> level)


@lru_cache
def schedule(name: PresetName, height: int, width: int, grid_level: int) -> dict[int, Effort]:
    """The levels to solve, coarsest first. None is finer than the result's grid."""
    preset, short_side = PRESETS[name], min(height, width)
    last = max(grid_level, min(preset.last_level, _top_level(short_side, _SMALLEST_LAST_LEVEL)))
    first = max(last, _top_level(short_side, _SMALLEST_LEVEL))
    return dict.fromkeys(range(first, last, -1), preset.coarser) | {last: preset.last}


def _top_level(side: int, smallest: int) -> int:
    """The coarsest level on which `side` is at least `smallest`, or else 0."""
    return max(0, (side // smallest).bit_length() - 1)
