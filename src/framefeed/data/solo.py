"""Telling when images are so tiny that one thread loads them fastest.

Their time is nearly all Python's, so more threads would only add the cost of passing the GIL.
"""

from framefeed.data.runs import Times

_TINY_PIXELS = 10_000  # in a sample's source and result together
_PATIENCE_SECONDS = 0.05


class Solo:
    """`is_faster` says so, going by the times of the runs so far."""

    def __init__(self) -> None:
        self.is_faster = False
        self._pixels = 0.0
        self._runs = 0
        # Runs out if a thread waits for its files more than it works, so that more should overlap.
        self._patience = _PATIENCE_SECONDS

    def note(self, times: Times) -> None:
        if self.is_faster:
            self._patience = min(self._patience + times.running - times.stalled, _PATIENCE_SECONDS)
        self._pixels += times.pixels
        self._runs += 1
        self.is_faster = self._patience > 0 and self._pixels < _TINY_PIXELS * self._runs
