"""Beyond one machine. Ray does the scheduling and the retries."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np

from framefeed import arrays
from framefeed.arguments import whole_number
from framefeed.data.failures import FailureRate, OnError, skips
from framefeed.data.filling import Job
from framefeed.data.loader import sample_draws
from framefeed.data.prefetch import Prefetcher
from framefeed.data.separate import as_samples
from framefeed.data.stats import LoaderStats
from framefeed.draws import resolve_seed
from framefeed.readers.samples import Samples
from framefeed.threads import Item, Result, allow_threads

_SAMPLES_PER_TASK = 1024  # at most, unless one file has more
_TASKS_PER_CORE = 4  # at least, so that the last ones end together
_MOST_PENDING_TASKS = 4096


def to_ray(
    data: Any, *, seed: int | None = None, epoch: int = 0, on_error: OnError = "raise"
) -> Any:
    """A dataset as a lazy `ray.data.Dataset`, with a row of NumPy arrays for each sample.

    The samples are those of a `Loader` with the same seed in that epoch. All samples of a file
    go to one task, where they share a decode. Every node must see the files at the same paths.
    """
    samples = as_samples(data)
    draws = sample_draws(resolve_seed(seed, samples.output), whole_number(epoch, "epoch", least=0))
    job = Job(samples, np.arange(0), 1, draws, stacks=False, skips=skips(on_error), stand_ins=None)
    ray = _started_ray()
    tasks = max(
        _TASKS_PER_CORE * int(ray.cluster_resources().get("CPU", 1)),
        len(samples) // _SAMPLES_PER_TASK,
    )
    shares = [{"start": start, "stop": stop} for start, stop in _split_by_file(samples, tasks)]
    load = partial(_load_share, ray.put(job))
    return ray.data.from_items(shares, override_num_blocks=len(shares) or None).flat_map(load)


def map_on_ray(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`function` of each item, such as a file, as a task with one core. Results come as they end.

    An exception in a task is raised here, and the tasks that remain are cancelled.
    """
    ray = _started_ray()
    task, shared = ray.remote(_on_one_core), ray.put(function)
    items = iter(items)
    pending: list[Any] = []
    try:
        while True:
            more = islice(items, _MOST_PENDING_TASKS - len(pending))
            pending += [task.remote(shared, item) for item in more]
            if not pending:
                return
            (done,), pending = ray.wait(pending)
            yield ray.get(done)
    finally:
        for reference in pending:
            ray.cancel(reference)


def _started_ray() -> Any:
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise ImportError("this needs Ray: install framefeed's `ray` extra") from error
    if not ray.is_initialized():
        ray.init()
    return ray


def _split_by_file(samples: Samples, shares: int) -> Iterator[tuple[int, int]]:
    """About equal ranges of indices, none of which starts inside a file."""
    indices = range(len(samples))
    wanted = indices[:: max(len(indices) // shares, 1)]
    starts = {bisect_left(indices, samples.file_of(at), key=samples.file_of) for at in wanted}
    return pairwise([*sorted(starts), len(indices)])


def _load_share(shared_job: Any, share: dict[str, int]) -> Iterator[dict[str, Any]]:
    import ray

    job = ray.get(shared_job)._replace(order=np.arange(share["start"], share["stop"]))
    rate = FailureRate()
    with closing(Prefetcher(job, 0, 1, LoaderStats())) as prefetcher:
        for _ in job.order:
            filling = prefetcher.take()
            filling.report(rate, {})
            if filling.loaded:
                (sample,) = filling.result()
                yield _as_numpy(dict(sample) if isinstance(sample, Mapping) else {"item": sample})
    rate.ended(saw_everything=len(job.order) == len(job.samples))


def _as_numpy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_numpy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_numpy(item) for item in value]
    return np.asarray(value) if arrays.library_of(value) else value


def _on_one_core(function: Callable[[Item], Result], item: Item) -> Result:
    with allow_threads(1):
        return function(item)
