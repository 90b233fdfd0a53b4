"""The DALI pipelines that PaddleClas builds from its configurations, on the CPU."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from nvidia import dali
from nvidia.dali import fn

from benchmarks.harness import Run
from benchmarks.work import MEAN, SHORT_SIDE, SIZE, STD

_STATISTICS = {"mean": [255 * value for value in MEAN], "std": [255 * value for value in STD]}


def training(data: Any, encoded: bool) -> Any:
    if encoded:
        images = fn.resize(fn.decoders.image_random_crop(data, num_attempts=100), size=[SIZE] * 2)
    else:
        images = fn.random_resized_crop(data, size=SIZE)
    return fn.crop_mirror_normalize(images, mirror=fn.random.coin_flip(), **_STATISTICS)


def evaluation(data: Any, encoded: bool) -> Any:
    images = fn.resize(fn.decoders.image(data) if encoded else data, resize_shorter=SHORT_SIDE)
    return fn.crop_mirror_normalize(images, crop=[SIZE] * 2, **_STATISTICS)


def retrieval(data: Any, encoded: bool) -> Any:
    images = fn.resize(fn.decoders.image(data) if encoded else data, size=[SIZE] * 2)
    images = fn.flip(images, horizontal=fn.random.coin_flip())
    images = fn.crop(images, crop=[SIZE + 20] * 2, out_of_bounds_policy="pad")
    x, y = (fn.random.uniform(range=(0, 1)) for _ in "xy")
    images = fn.crop(images, crop=[SIZE] * 2, crop_pos_x=x, crop_pos_y=y)
    angle = fn.random.coin_flip() * fn.random.uniform(values=list(range(-90, 91)))
    images = fn.rotate(images, angle=angle, keep_size=True, fill_value=0)
    return fn.crop_mirror_normalize(images, **_STATISTICS)


def run(recipe: Callable[[Any, bool], Any], items: Sequence[Any], batch: int, threads: int) -> Run:
    """All the paths or arrays, in batches. The source ends, so DALI cannot work between runs."""
    encoded = isinstance(items[0], str)

    def batches() -> Iterator[list[np.ndarray]]:
        for start in range(0, len(items), batch):
            chosen = items[start : start + batch]
            yield [np.fromfile(item, np.uint8) if encoded else item for item in chosen]

    @dali.pipeline_def(batch_size=batch, num_threads=threads, device_id=None, seed=0)
    def graph() -> Any:
        options = {} if encoded else {"layout": "HWC", "no_copy": True}
        return recipe(fn.external_source(batches, cycle="raise", **options), encoded)

    pipeline = cache(graph)

    def epoch() -> np.ndarray:
        for _ in range(len(items) // batch):
            (results,) = pipeline().run()
        pixels = results.as_array()
        try:
            pipeline().run()
        except StopIteration:
            pipeline().reset()
        return pixels

    return epoch
