"""Telling when images are so tiny that two threads load them fastest.

Most of their time is Python's. One thread plans while the other decodes, and more would only add
the cost of passing the GIL.
"""

from framefeed.data.runs import Times

FEW_THREADS = 2

_TINY_PIXELS = 10_000  # in a sample's source and result together
_PATIENCE_SECONDS = 0.05


class Crowding:
    """`few_are_faster` says so, going by the times of the runs so far."""

    def __init__(self) -> None:
        self.few_are_faster = False
        self._pixels = 0.0
        self._runs = 0
        # Runs out if a thread waits for its files more than it works, so that more should overlap.
        self._patience = _PATIENCE_SECONDS

    def note(self, times: Times) -> None:
        if self.few_are_faster:
            self._patience = min(self._patience + times.running - times.stalled, _PATIENCE_SECONDS)
        self._pixels += times.pixels
        self._runs += 1
        self.few_are_faster = self._patience > 0 and self._pixels < _TINY_PIXELS * self._runs
