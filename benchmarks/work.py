"""The recipes that the file rows time, and what their pixels should be.

Peers are handed the very crops and frames that framefeed draws, so all do the same work and one
reference checks them all.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

import framefeed as ff
import framefeed.transforms as T
from benchmarks.harness import Run

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SIZE, SHORT_SIDE = 224, 256

Item = TypeVar("Item")
Box = tuple[int, int, int, int]


class View(NamedTuple):
    """What one sample shows of a picture."""

    height: int  # of the whole picture
    width: int
    box: Box | None = None  # (top, left, height, width); None for short side and centre crop
    flip: bool = False
    size: int = SIZE

    @property
    def scaled(self) -> tuple[int, int]:
        """The picture's size with its short side at SHORT_SIDE."""
        short = min(self.height, self.width)
        return SHORT_SIDE * self.height // short, SHORT_SIDE * self.width // short

    @property
    def corner(self) -> tuple[int, int]:
        """Where the centre crop of that starts."""
        return round((self.scaled[0] - self.size) / 2), round((self.scaled[1] - self.size) / 2)

    def reference(self, image: Image.Image) -> np.ndarray:
        """Pillow's pixels, channels first."""
        if self.box:
            top, left, height, width = self.box
            image = image.crop((left, top, left + width, top + height))
            image = image.resize((self.size, self.size), Image.Resampling.BILINEAR)
        else:
            top, left = self.corner
            image = image.resize(self.scaled[::-1], Image.Resampling.BILINEAR)
            image = image.crop((left, top, left + self.size, top + self.size))
        return np.asarray(image)[:, :: -1 if self.flip else 1].transpose(2, 0, 1)


def training(size: int = SIZE) -> T.Compose:
    return T.Compose([T.RandomResizedCrop(size), T.RandomHorizontalFlip(), T.Normalize(MEAN, STD)])


def evaluation() -> T.Compose:
    return T.Compose([T.Resize(SHORT_SIDE), T.CenterCrop(SIZE), T.Normalize(MEAN, STD)])


def recording(views: list[View], size: int = SIZE) -> T.Compose:
    """`training`, which also appends each of its draws to `views`. For one thread only."""

    class Crop(T.RandomResizedCrop):
        def draw_box(self, height: int, width: int, draws: Any) -> Box:
            box = super().draw_box(height, width, draws)
            views.append(View(height, width, box, size=size))
            return box

    class Flip(T.RandomHorizontalFlip):
        def extend(self, plan: Any, draws: Any) -> Any:
            flipped = super().extend(plan, draws)
            views[-1] = views[-1]._replace(flip=flipped is not plan)
            return flipped

    return T.Compose([Crop(size), Flip(), T.Normalize(MEAN, STD)])


def levels(normalised: Any) -> np.ndarray:
    """Pixels of shape (..., C, H, W), back on the scale of 0 to 255."""
    mean, std = np.reshape([MEAN, STD], (2, 3, 1, 1)).astype(np.float32)
    return (np.asarray(normalised) * std + mean) * 255


def last(items: Iterable[Item]) -> Item:
    for item in items:  # noqa: B007
        pass
    return item


def through_loader(dataset: Any, key: str, batch_size: int, threads: int) -> Run:
    """A run of the first epoch, which returns its last batch."""
    return lambda: last(ff.Loader(dataset, batch_size, seed=0, threads=threads))[key]


def in_threads(function: Callable[[Item], Any], items: Sequence[Item], threads: int) -> Run:
    """A run of `function` on each item, which returns the last result."""

    def run() -> Any:
        results = [None]
        pending = iter(enumerate(items, 1))

        def work() -> None:
            for number, item in pending:
                result = function(item)
                if number == len(items):
                    results[0] = result

        with ThreadPoolExecutor(threads) as pool:
            for worker in [pool.submit(work) for _ in range(threads)]:
                worker.result()
        return results[0]

    return run


def into_batches(
    load: Callable[[Item], Any], samples: Sequence[Item], shape: Sequence[int], threads: int
) -> Run:
    """A peer's leanest loader: threads that copy each sample into batches made beforehand.

    It returns the last batch, which must be full.
    """
    import torch

    batch_size = shape[0]
    assert len(samples) % batch_size == 0
    batches = torch.zeros(2, *shape)

    def place(number: int) -> Any:
        batch = batches[number // batch_size % 2]
        batch[number % batch_size] = torch.as_tensor(load(samples[number]))
        return batch

    return in_threads(place, range(len(samples)), threads)
