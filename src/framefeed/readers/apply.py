"""Transforming a list of images or clips of any sizes."""

import math
import os
from collections.abc import Iterable
from typing import Any, Literal

from framefeed import arrays
from framefeed.arrays import Output
from framefeed.decode.image import open_image
from framefeed.draws import Draws, resolve_seed
from framefeed.execute import Decoder, Device, evaluate, output_on, resolve_device
from framefeed.execute.batch import Batch
from framefeed.plan.plan import Plan
from framefeed.threads import parallel_map, thread_count
from framefeed.transforms.base import AnyTransform, plan_of, plan_pixels

_LARGEST_GROUP = 16
_PIXELS_AT_ONCE = 1 << 22  # Items that are evaluated together may all be in memory together.


def apply(
    transform: AnyTransform | None,
    items: Iterable[Any],
    *,
    seed: int | None = None,
    threads: int | None = None,
    device: Device = None,
    decoder: Decoder = "cpu",
    output: Output | None = None,
    layout: str | None = None,
    collate: Literal["stack", "list"] = "stack",
) -> Any:
    """Transform each item with a draw of its own, on several threads, and stack the results.

    Items are images or clips in arrays or tensors, or image files as paths, URLs, bytes or file
    objects. `output` defaults to the library of the first array, or NumPy. `layout` is that of
    the results, and of the arrays given in the `output` library. With `collate="list"`, the
    results may differ in size.

    `device` defaults to that of the first CUDA tensor, or the CPU. On a GPU the results are
    tensors, made by one launch on the current stream, and `decoder="hardware"` decodes JPEGs there.
    """
    if isinstance(items, str | bytes | os.PathLike):
        raise TypeError("items must be a list: put a single file in one, or call read_image")
    shape = tuple(getattr(items, "shape", ()))
    if len(shape) == 3 and shape[0 if arrays.library_of(items) == "torch" else -1] <= 4:
        raise ValueError(
            f"items of shape {shape} look like one image: put it in a list, or pass "
            "list(items) if they are grey images"
        )
    if collate not in ("stack", "list"):
        raise ValueError(f'collate must be "stack" or "list", not {collate!r}')
    items = list(items)
    if not items and collate == "stack":
        raise ValueError("there are no items to stack")
    libraries = [found for item in items if (found := arrays.library_of(item))]
    on_gpu = next(filter(arrays.is_on_gpu, items), None) if "torch" in libraries else None
    if device is None and on_gpu is not None:
        device = on_gpu.device
    gpu = resolve_device(device, decoder)
    if gpu is None and on_gpu is not None:
        items = [item.cpu() if arrays.is_on_gpu(item) else item for item in items]
    given = output or (libraries[0] if libraries else "numpy")
    arrays.check_output(given)
    library = output_on(gpu, output) if gpu else given
    draws = Draws(resolve_seed(seed, library))
    backend = gpu.backend() if gpu else None
    batch = Batch(len(items), backend) if collate == "stack" else None

    def attempt(planned: dict[int, Any]) -> list[Any]:
        try:
            return evaluate([*planned.values()], batch.slot([*planned]) if batch else None, backend)
        except Exception as error:
            if len(planned) == 1:
                _blame(error, *planned)
            raise

    # A closure that called itself would keep the batch's memory until the garbage is collected.
    def finish(planned: dict[int, Any]) -> list[Any]:
        try:
            return attempt(planned)
        except Exception:
            if len(planned) > 1:  # The item that fails again by itself is the one to name.
                for position, value in planned.items():
                    attempt({position: value})
            raise

    def run(positions: range) -> list[Any]:
        results, planned, pixels = [], {}, 0
        for position in positions:
            try:
                start = _plan_item(items[position], library, layout)
                planned[position] = plan_pixels(transform, start, draws.child(position))
            except Exception as error:
                _blame(error, position)
                raise
            pixels += math.prod(start.size)
            if pixels > _PIXELS_AT_ONCE or position == positions[-1]:
                results += finish(planned)
                planned, pixels = {}, 0
        return results

    groups = _groups(items, thread_count(threads))
    if backend is None:
        done = parallel_map(run, groups, threads)
    else:
        # Arrays cost the host only Python's time, which threads cannot share.
        threads = 1 if threads is None and len(libraries) == len(items) else threads
        with backend.current():
            work = run if threads == 1 else backend.on_stream(run)
            done = parallel_map(work, groups, threads)
        backend.flush()
    results = [result for group in done for result in group]
    return batch.stack(results, library) if batch else results


def _groups(items: list[Any], threads: int) -> list[range]:
    """Images go a few at a time, which halves their Python, and singly as the threads run out."""
    most = 1 if any(getattr(item, "ndim", 0) > 3 for item in items) else _LARGEST_GROUP
    groups, start = [], 0
    while start < len(items):
        size = min(max((len(items) - start) // (2 * threads), 1), most)
        groups.append(range(start, start + size))
        start += size
    return groups


def _blame(error: Exception, position: int) -> None:
    error.add_note(f"This is item {position} of those given to apply.")


def _plan_item(item: Any, output: Output, layout: str | None) -> Plan:
    library = arrays.library_of(item)
    if library == output:
        return Plan.of_array(item, layout)
    if library is None and not hasattr(item, "getbands"):
        return Plan.of(open_image(item), None, output, layout)
    plan = plan_of(item, None)
    return plan._replace(
        output=output, layout=arrays.resolve_layout(layout, output, "t" in plan.layout)
    )
