"""Drawing a frame once for all the overlapping clips that treat it alike."""

from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np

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
        on_cpu, moves = type(pixels) is np.ndarray, len(stage.views) > 1
        if outlook is None or outlook.later is None or moves or not on_cpu:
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
                kept |= {n: frame.copy(order="K") for n, frame in drawn.items() if later[n]}
        self._outlook.finished = finished if later.any() else {}
