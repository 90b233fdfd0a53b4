"""Loading tiny images on one thread at a time.

Their time is nearly all Python's, so more threads would only add the cost of passing the GIL.
"""

import threading
from collections.abc import Callable

from framefeed.data.runs import Times

_TINY_PIXELS = 10_000  # in a sample's source and result together
_PATIENCE_SECONDS = 0.05


class Turns:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pixels = 0.0
        self._runs = 0
        # Runs out if threads wait for their files more than they work, and so should overlap.
        self._patience = _PATIENCE_SECONDS

    def take(self, load: Callable[[], Times]) -> Times:
        """Call `load`, and do so alone if the samples so far have been tiny."""
        times = self._alone(load) if self._pixels < _TINY_PIXELS * self._runs else None
        times = times or load()
        self._pixels += times.pixels
        self._runs += 1
        return times

    def _alone(self, load: Callable[[], Times]) -> Times | None:
        with self._lock:
            if self._patience <= 0:
                return None
            times = load()
            self._patience = min(self._patience + times.running - times.stalled, _PATIENCE_SECONDS)
            return times
