"""matxscript on the CPU, in a process of its own.

It loads an old OpenCV into the process, and compiles into the current folder.
"""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

_images: list[Any] = []
_chains: dict[Any, Any] = {}


def start(folder: Path, images: list[np.ndarray], threads: int) -> None:
    os.chdir(folder)
    logging.disable(logging.WARNING)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    import matx

    _images.extend(map(matx.array.from_numpy, images))


def run(recipe: Callable[[Any], Any], repeats: int) -> np.ndarray:
    """The last result of a recipe, which is given the module of transforms."""
    from matx.vision import tv_transforms

    if recipe not in _chains:
        _chains[recipe] = recipe(tv_transforms)
    for _ in range(repeats):
        results = _chains[recipe](list(_images))
    return results[-1].asnumpy()
