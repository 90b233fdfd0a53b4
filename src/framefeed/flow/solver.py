"""Coarse-to-fine dense inverse search (after Kroeger et al., 2016), on either back end.

On each level, patches pick among candidate vectors and descend, their vectors are blended into a
dense field, and that field is refined. No step depends on the order in which patches or pixels
are visited, so vectors, threads and GPUs all give one result.

All arrays have the axes (frame or pair, channel, y, x).
"""

from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

from framefeed.arrays import Array
from framefeed.flow.presets import Effort, level_size
from framefeed.kernels.flow_model import PATCH_LEVELS
from framefeed.threads import parallel_map

Pyramid = dict[int, Array]


class Field(NamedTuple):
    """Vectors on the grid of one level, in pixels of the level `unit`."""

    vectors: Array
    level: int
    unit: int


@dataclass(frozen=True, slots=True)
class Solver:
    kernels: ModuleType  # framefeed.kernels.cpu.flow, or its CUDA twin
    schedule: dict[int, Effort]
    height: int
    width: int

    def batches(self, count: int) -> list[slice]:
        """Runs of frames or pairs, each as long as the back end likes to take at once."""
        size = self.kernels.batch_size(count, self.height * self.width)
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def pyramid(self, frames: Array, weights: tuple[float, float, float]) -> Pyramid:
        """The brightness of the frames on each level of the schedule."""

        def empty(count: int, level: int) -> Array:
            size = level_size(self.height, self.width, level)
            return self.kernels.empty_images(count, *size, frames)

        kept = {level: empty(len(frames), level) for level in self.schedule}
        base = min(1, *kept)

        def build(batch: slice) -> None:
            finer = None
            for level in range(base, max(kept) + 1):
                count = batch.stop - batch.start
                images = kept[level][batch] if level in kept else empty(count, level)
                if finer is None:
                    self.kernels.luma(frames[batch], weights, level, images)
                else:
                    self.kernels.halve(finer, images)
                finer = images

        parallel_map(build, self.batches(len(frames)))
        return kept

    def solve(self, pyramid: Pyramid, first: slice, second: slice, hints: list[Field]) -> Field:
        """The flow from each frame in `first` to its like in `second`, on the last level."""
        coarser: list[Field] = []
        for level, effort in self.schedule.items():
            images = pyramid[level][first], pyramid[level][second]
            vectors = self._guesses(images[0], level, coarser + hints, or_still=not coarser)
            for reach in effort.reaches:
                vectors = self.kernels.search(*images, vectors, reach, effort.steps)
            flow = self.kernels.blend(*images, vectors)
            flow = self.kernels.refine(
                *images, flow, effort.passes, effort.sweeps, effort.smoothness
            )
            coarser = [Field(flow, level, level)]
        return coarser[0]

    def write(self, solved: Field, grid_level: int, target: Array) -> None:
        """Fill `target` with a solved field, in pixels of the frames."""
        self.kernels.enlarge(solved.vectors, solved.level - grid_level, 2.0**solved.unit, target)

    def _guesses(self, images: Array, level: int, fields: list[Field], or_still: bool) -> Array:
        """Each field's vector at each patch, and then perhaps no motion. The first wins a tie."""
        count, _, height, width = images.shape
        shape = (count, 2 * (len(fields) + or_still), *level_size(height, width, PATCH_LEVELS))
        guesses = self.kernels.empty(shape, images)
        for number, field in enumerate(fields):
            step, gain = 2.0 ** (level + PATCH_LEVELS - field.level), 2.0 ** (field.unit - level)
            self.kernels.sample(field.vectors, step, gain, guesses[:, 2 * number : 2 * number + 2])
        if or_still:
            guesses[:, -2:] = 0
        return guesses
