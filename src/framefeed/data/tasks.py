"""Long jobs over many files: in parallel, with progress, and quick to stop."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Protocol, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from framefeed.data.ray import map_on_ray
from framefeed.errors import MediaError
from framefeed.threads import Item, Result, parallel_map

_SECONDS_BETWEEN_LOG_LINES = 30
_RAY_TASKS = 10_000  # Beyond this many, files go to Ray in groups: each task has a cost.

_log = logging.getLogger("framefeed")


class Advance(Protocol):
    """Work calls this often, with the share of its task just done. It raises to stop the work."""

    def __call__(self, share: float = 0.0, /) -> None: ...


def run_tasks(
    work: Callable[[Item, Advance], Result],
    tasks: Sequence[Item],
    title: str,
    *,
    threads: int | None = None,
    ray: bool = False,
    report: Callable[[Item, Result | MediaError], None] = lambda task, outcome: None,
) -> list[Result | MediaError]:
    """Each task's result, or the `MediaError` that it raised. Any other error stops them all.

    `report` is called as each task ends, in this process, and by one thread at a time.
    """
    outcomes: dict[int, Result | MediaError] = {}
    stopping, reporting = threading.Event(), threading.Lock()

    def finish(position: int, outcome: Result | MediaError, share_left: float) -> None:
        with reporting:
            outcomes[position] = outcome
            report(tasks[position], outcome)
            bar.advance(share_left, finished=len(outcomes))

    def run_here(position: int) -> None:
        share_left = 1.0

        def advance(share: float = 0.0) -> None:
            nonlocal share_left
            if stopping.is_set():
                raise CancelledError
            share_left -= share
            bar.advance(share, finished=len(outcomes))

        try:
            outcome = _attempt(work, tasks[position], advance)
            finish(position, outcome, share_left)
        except CancelledError:
            pass  # What stopped the work is raised instead.
        except BaseException:
            stopping.set()
            raise

    with _Bar(title, len(tasks)) as bar:
        if ray:
            numbered, size = list(enumerate(tasks)), len(tasks) // _RAY_TASKS + 1
            groups = (numbered[start : start + size] for start in range(0, len(tasks), size))
            for group in map_on_ray(partial(_attempt_group, work), groups):
                for position, outcome in group:
                    finish(position, outcome, 1.0)
        else:
            try:
                parallel_map(run_here, range(len(tasks)), threads)
            finally:
                stopping.set()
    return [outcomes[position] for position in range(len(tasks))]


def _attempt(
    work: Callable[[Item, Advance], Result], task: Item, advance: Advance
) -> Result | MediaError:
    try:
        return work(task, advance)
    except MediaError as error:
        return MediaError(*error.args)  # with no traceback, which would hold frames


def _attempt_group(
    work: Callable[[Item, Advance], Result], group: list[tuple[int, Item]]
) -> list[tuple[int, Result | MediaError]]:
    return [(position, _attempt(work, task, lambda share=0.0: None)) for position, task in group]


class _Bar:
    """A bar on stderr if somebody is watching, or else a log line now and then."""

    def __init__(self, title: str, total: int) -> None:
        console = Console(stderr=True, soft_wrap=True)  # Paths printed above it stay whole.
        self._progress = Progress(
            TextColumn(title, markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn(f"{{task.fields[finished]:,}} of {total:,}"),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # Results that are piped must stay on stdout.
            disable=not (console.is_terminal or console.is_jupyter),
        )
        self._task = self._progress.add_task(title, total=total, finished=0)
        self._logged = time.monotonic()

    def advance(self, share: float, finished: int) -> None:
        self._progress.update(self._task, advance=share, finished=finished)
        if self._progress.disable and time.monotonic() > self._logged + _SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.monotonic()
            (task,) = self._progress.tasks
            _log.info("%s: %.0f%%", task.description, task.percentage)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._progress.disable:
            self._progress.stop()
