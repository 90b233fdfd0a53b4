"""Keeping count of the samples that a loader skips."""

import logging
from collections import deque
from typing import Literal, NamedTuple

from framefeed.errors import MediaError

_log = logging.getLogger("framefeed")

OnError = Literal["raise", "skip"]


def skips(on_error: OnError) -> bool:
    if on_error not in ("raise", "skip"):
        raise ValueError(f'on_error must be "raise" or "skip", not {on_error!r}')
    return on_error == "skip"


class Failure(NamedTuple):
    """A sample that could not be loaded."""

    sample: int  # its index in the dataset
    path: str | None  # None if the error named no file
    error: str

    @classmethod
    def of(cls, sample: int, error: Exception) -> "Failure":
        """Only text is kept, since an exception holds on to frames and their pixels."""
        path = error.name if isinstance(error, MediaError) else None
        return cls(sample, path, f"{type(error).__name__}: {error}")

    def log(self) -> None:
        _log.warning("skipped sample %d: %s", self.sample, self.error)


class FailureRate:
    """Stops a run in which nearly everything fails: a wrong root, a dead store, a bug."""

    _WINDOW = 200
    _FEWEST = 10
    _TOO_HIGH = 0.9

    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=self._WINDOW)
        self._last_file: int | None = None
        self._last_error: Exception | None = None

    def succeeded(self, samples: int) -> None:
        self._recent.extend([False] * samples)

    def failed(self, file: int, error: Exception) -> None:
        """Consecutive failures of one file count once, so a long bad video stops nothing."""
        if file != self._last_file:
            self._recent.append(True)
        self._last_file, self._last_error = file, error
        self._check(self._WINDOW)

    def ended(self, saw_everything: bool) -> None:
        """Judge a short epoch. A few samples of one rank or of a resumed epoch prove little."""
        self._check(1 if saw_everything else self._FEWEST)

    def _check(self, fewest: int) -> None:
        failed, tried = sum(self._recent), len(self._recent)
        if tried >= fewest and failed >= self._TOO_HIGH * tried:
            raise too_many(failed, tried, self._last_error)


def too_many(failed: int, tried: int, error: Exception | None) -> RuntimeError:
    return RuntimeError(
        f"{failed} of the last {tried} files failed, too many to skip; check root=, the store "
        f'and the transform, or pass on_error="raise" for a traceback. '
        f"The last error was {type(error).__name__}: {error}"
    )
