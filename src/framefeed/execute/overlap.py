"""Drawing a frame once for all the overlapping clips that treat it alike."""

from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np

from framefeed import memory
from framefeed.arrays import Array
from framefeed.plan.nodes import Stage

# By all that a stage does to a frame, and then by the frame's number.
Finished = dict[Hashable, dict[int, np.ndarray]]


class Outlook(Protocol):
    """What a video remembers from one clip to the next."""

    later: np.ndarray | None  # marks the frames that clips to come will want
    finished: Finished


class Overlaps(dict[int, "_Overlap"]):
    """The videos of one evaluation whose clips overlap, by the identity of their outlook."""

    def frames_to_draw(self, stage: Stage, pixels: Array) -> Sequence[int]:
        """The frames of a (T, C, H, W) result that `finish` will not fill."""
        outlook = getattr(stage.input, "outlook", None)
        if outlook is None or outlook.later is None or not _is_worth_copying(stage, pixels):
            return range(len(stage.frames))
        if id(outlook) not in self:
            self[id(outlook)] = _Overlap(outlook, outlook.later)
        return self[id(outlook)].frames_to_draw(stage, pixels)

    def finish(self) -> None:
        """Once the rest is drawn, copy the shared frames, and keep those that are wanted later."""
        while self:
            self.popitem()[1].finish()


class _Overlap:
    """Results are their caller's to change, so what is kept of them is a copy."""

    def __init__(self, outlook: Outlook, later: np.ndarray) -> None:
        self._outlook, self._later = outlook, later
        self._drawn: Finished = {}
        self._reused: Finished = {}
        self._copies: list[tuple[np.ndarray, np.ndarray]] = []

    def frames_to_draw(self, stage: Stage, pixels: np.ndarray) -> list[int]:
        recipe = stage[2:]
        kept = self._outlook.finished.get(recipe, {})
        drawn, reused = self._drawn.setdefault(recipe, {}), self._reused.setdefault(recipe, {})
        frames = []
        for frame, number in enumerate(stage.frames):
            if number in kept:
                reused[number] = kept[number]
                self._copies.append((pixels[frame], kept[number]))
            elif number in drawn:
                self._copies.append((pixels[frame], drawn[number]))
            else:
                drawn[number] = pixels[frame]
                frames.append(frame)
        return frames

    def finish(self) -> None:
        for target, source in self._copies:
            target[...] = source
        before, later, finished = self._outlook.finished, self._later, {}
        for recipe, drawn in self._drawn.items():
            finished[recipe] = kept = {n: f for n, f in self._reused[recipe].items() if later[n]}
            if recipe in before or not before:  # or else each clip has a random one of its own
                kept |= _copies_of({n: frame for n, frame in drawn.items() if later[n]})
        self._outlook.finished = finished if later.any() else {}


def _is_worth_copying(stage: Stage, pixels: Array) -> bool:
    """Drawing costs about as much for each pixel read as two copies do for two bytes written."""
    if type(pixels) is not np.ndarray or stage.moves or not len(pixels):
        return False
    top, bottom, left, right, _ = stage.need()
    return 2 * (bottom - top) * (right - left) >= pixels[0].nbytes


def _copies_of(frames: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """In one block of reused memory, with their axes in the same order there."""
    if not frames:
        return {}
    model = next(iter(frames.values()))
    order = np.argsort(model.strides)[::-1]
    block = memory.empty((len(frames), *model.transpose(order).shape), model.dtype)
    np.stack([frame.transpose(order) for frame in frames.values()], out=block)
    return dict(zip(frames, block.transpose(0, *order.argsort() + 1), strict=True))
