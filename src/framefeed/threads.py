"""Spreading one call over the cores, unless its thread is already one of many."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowance: ContextVar[int | None] = ContextVar("framefeed_threads", default=None)


def core_count() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(threads: int | None = None) -> int:
    """How many threads a call may use: `threads` if given, else this thread's allowance."""
    if threads is not None:
        if not isinstance(threads, int) or threads < 1:
            raise ValueError(f"threads must be a whole number of at least 1, not {threads!r}")
        return threads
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
    failed = threading.Event()

    def work() -> None:
        with allow_threads(allowed // workers):
            try:
                for position in positions:
                    if failed.is_set():
                        return
                    results[position] = function(items[position])
            except BaseException:
                failed.set()
                raise

    helpers = [_pool().submit(work) for _ in range(workers - 1)]
    try:
        work()
    finally:
        # The caller works too, so a busy pool delays nobody: helpers yet to start are cancelled.
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in errors:
        if error is not None:
            raise error
    return results


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(64, core_count()), thread_name_prefix="framefeed-pool")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
