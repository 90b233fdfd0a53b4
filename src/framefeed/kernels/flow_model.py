"""What defines optical flow, for the CPU and CUDA kernels alike.

The method is coarse-to-fine dense inverse search (after Kroeger et al., 2016). On each level of a
pyramid, patches pick among candidate vectors and descend, their vectors are blended into a dense
field, and that field is refined. No step depends on the order in which patches or pixels are
visited, so vectors, threads and GPUs all give one result.

Lengths are in pixels of the level at hand, and brightness is in levels of 255.
"""

from typing import Any, NamedTuple

# Patch (i, j) is centred on the cell of SPACING x SPACING pixels at (i, j), so the patches of one
# level lie on the pixel grid of the level PATCH_LEVELS above it, and each pixel is in four patches.
PATCH_LEVELS = 2
SPACING = 1 << PATCH_LEVELS
PATCH = 2 * SPACING
AREA = PATCH * PATCH
OVERHANG = (PATCH - SPACING) // 2

# Patch search
SAME_VECTOR = 0.3  # A candidate this near the best vector so far is not worth trying.
SWITCH_COST = 0.05  # What a candidate must gain per pixel, so that rounding never decides.
UNSEEN_COST = 3.0  # A pixel that leaves the frame costs this,
UNSEEN_SHARE = 1.0  # and this share of its patch's contrast.
DAMPING = 15.0  # Keeps a flat patch, or one on a straight edge, from sliding away.
SETTLED_STEP = 0.03  # A descent ends at a step this short,
LONGEST_DESCENT = 4.0  # and is undone if it ends this far from its start.

# Blending patches into a dense field
ERROR_FLOOR = 0.15  # Errors below this are noise.
PATCH_ERROR_SHARE = 0.6  # How much a patch's mean error counts beside that of the pixel.

# Variational refinement
BRIGHTNESS_WEIGHT = 0.1
GRADIENT_WEIGHT = 1.0
SLOPE_FLOOR = 2.0  # Squared slopes below this are noise.
DATA_FLOOR = 0.003  # Squared errors below these two are penalised quadratically,
SMOOTHNESS_FLOOR = 0.001  # and larger ones linearly.
EDGE_SLACK = 0.05  # How fast a step in brightness frees neighbours to move apart.
INERTIA = 0.01  # Ties each vector to its last value, so that every system has one solution.
OVERRELAXATION = 1.85


class Effort(NamedTuple):
    """The work done on one level."""

    reaches: tuple[int, ...]  # for each round of search, how many patches away its candidates lie
    steps: int  # of descent, in each round
    passes: int  # of variational refinement
    sweeps: int  # over the field, in each pass
    smoothness: float


class Method(NamedTuple):
    """How to find the flow of frames of one size."""

    schedule: tuple[tuple[int, Effort], ...]  # the levels to solve, coarsest first
    grid_level: int
    weights: tuple[float, float, float]  # of the channels, in brightness
    backward: bool
    temporal_hints: bool


class Field(NamedTuple):
    """Vectors on the grid of one level, in pixels of the level `unit`."""

    vectors: Any
    level: int
    unit: int


def level_size(height: int, width: int, level: int) -> tuple[int, int]:
    """Level n has one cell for each 2^n x 2^n block of the frame, whole or not."""
    return -(-height >> level), -(-width >> level)
