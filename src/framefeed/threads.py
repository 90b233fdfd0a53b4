"""Spreading one call over the cores, unless its thread is already one of many."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")

_allowance: ContextVar[int | None] = ContextVar("framefeed_threads", default=None)


def core_count() -> int:
    """How many cores this process can keep busy."""
    return min(permitted_cores(), _container_quota(_QUOTA_FILE))


def permitted_cores() -> int:
    """How many cores this process may be scheduled on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _container_quota(file: Path) -> int:
    """A container sees all its host's cores, but is throttled to the time of these many."""
    try:
        allowed, period = map(int, file.read_text().split())
    except (OSError, ValueError):  # There is no such file, or it says "max".
        return sys.maxsize
    return -(-allowed // period)


def thread_count(threads: int | None = None) -> int:
    """How many threads a call may use: `threads` if given, else this thread's allowance."""
    if threads is not None:
        if not isinstance(threads, (int, Integral)) or threads < 1:
            raise ValueError(f"threads must be a whole number of at least 1, not {threads!r}")
        return int(threads)
    if allowed := _allowance.get():
        return allowed
    torch_data = sys.modules.get("torch.utils.data")
    return 1 if torch_data and torch_data.get_worker_info() else core_count()


@contextmanager
def allow_threads(threads: int) -> Iterator[None]:
    """Set the default thread count of the calls that this thread makes."""
    token = _allowance.set(threads)
    try:
        yield
    finally:
        _allowance.reset(token)


def row_bands(height: int) -> list[tuple[int, int]]:
    """Half-open ranges that share these rows out evenly among this call's threads."""
    count = min(thread_count(), height)
    return list(pairwise(height * band // count for band in range(count + 1)))


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int | None = None
) -> list[Result]:
    """`function` of each item, in order. Nothing is still running when this returns or raises."""
    allowed = thread_count(threads)
    workers = min(allowed, len(items))
    if workers <= 1:
        with allow_threads(allowed):
            return [function(item) for item in items]

    results: list[Any] = [None] * len(items)
    positions = iter(range(len(items)))
    errors: list[BaseException] = []
    finished: SimpleQueue[None] = SimpleQueue()

    def work() -> None:
        try:
            with allow_threads(allowed // workers):
                for position in positions:
                    if errors:
                        return
                    results[position] = function(items[position])
        except BaseException as error:
            errors.append(error)
        finally:
            finished.put(None)

    # Threads start afresh for each call, so none is left idle or lost in a fork.
    helpers = [threading.Thread(target=work, name="framefeed") for _ in range(workers - 1)]
    try:
        for helper in helpers:
            helper.start()
        work()
        for _ in range(workers):  # Not `join`, which if interrupted takes its thread for ended.
            finished.get()
    except BaseException as error:  # Ctrl-C, or the system has no more threads.
        errors.append(error)
    for helper in helpers:
        if helper.is_alive():
            helper.join()
    if errors:
        raise errors[0]
    return results
