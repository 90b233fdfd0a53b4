"""How much work each preset spends, and on which levels of the pyramid."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

PresetName = Literal["fast", "balanced", "accurate"]

# Both limits are on the short side.
_SMALLEST_LEVEL = 8
_SMALL_FRAME = 96  # Under this, and under half of it, the last level is one finer.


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


def level_size(height: int, width: int, level: int) -> tuple[int, int]:
    """Level n has one cell for each 2^n x 2^n block of the frame, whole or not."""
    return -(-height >> level), -(-width >> level)


@lru_cache
def schedule(name: PresetName, height: int, width: int, grid_level: int) -> dict[int, Effort]:
    """The levels to solve, coarsest first. None is finer than the result's grid."""
    preset, short_side = PRESETS[name], min(height, width)
    finer = (short_side < _SMALL_FRAME) + (short_side < _SMALL_FRAME // 2)
    last = max(grid_level, preset.last_level - finer)
    first = max(last, (short_side // _SMALLEST_LEVEL).bit_length() - 1)
    return dict.fromkeys(range(first, last, -1), preset.coarser) | {last: preset.last}
