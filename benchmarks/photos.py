"""Cases that go from photos' files to batches."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import framefeed as ff
from benchmarks import work
from benchmarks.harness import FRAMEFEED, Bench, Case, Run, mean_error
from benchmarks.work import SIZE, View
from framefeed.decode.image import exif, libjpeg, open_image
from framefeed.decode.image.jpeg import Jpeg, Part
from framefeed.memory import address_of
from framefeed.plan.plan import Plan

BATCH = 32

# In levels of 255. Some peers do not antialias, and some crop or scale half a pixel off.
OUR_ERROR, PEER_ERROR = 1.0, 12.0


def small(bench: Bench) -> list[Path]:
    """Whole batches of the photos, without the few that EXIF turns: not every peer turns them."""
    paths = [path for path in sorted((bench.media / "photos").iterdir()) if _is_upright(path)]
    return paths[: len(paths) // BATCH * BATCH]


def large(bench: Bench) -> list[Path]:
    """The camera photos, and a 12 MP mosaic of the small ones."""
    mosaic = bench.scratch / "mosaic.jpg"
    if not mosaic.exists():
        canvas = Image.new("RGB", (4000, 3000))
        for number, path in enumerate(small(bench)[:25]):
            tile = Image.open(path).convert("RGB").resize((800, 600), Image.Resampling.LANCZOS)
            canvas.paste(tile, (number % 5 * 800, number // 5 * 600))
        canvas.save(mosaic, quality=92)
    cameras = sorted((bench.media / "image-formats/large").iterdir())
    return [*filter(_is_upright, cameras), mosaic]


def converted(bench: Bench, suffix: str, count: int, side: int | None = None) -> list[Path]:
    """Some of the photos in another format, or as square thumbnails."""
    paths = [bench.scratch / f"{side}-{number}{suffix}" for number in range(count)]
    for original, path in zip(small(bench), paths, strict=False):
        image = Image.open(original).convert("RGB")
        (image.resize((side, side)) if side else image).save(path, icc_profile=None)
    return paths


class Workload:
    """Photos, each with the view that framefeed draws for it in a loader's first epoch."""

    def __init__(
        self, bench: Bench, files: Sequence[Path], train: bool, batch: int = BATCH, size: int = SIZE
    ) -> None:
        from benchmarks.peers.steps import keep_to_one_thread

        keep_to_one_thread()
        self.threads, self.batch, self.size = bench.threads, batch, size
        self.paths = [str(file) for file in files]
        self.transform = work.training(size) if train else work.evaluation()
        self.dataset = ff.ImageDataset(self.paths, self.transform, output="torch")
        views: list[View] = []
        if train:
            recorded = ff.ImageDataset(self.paths, work.recording(views, size))
            work.through_loader(recorded, "image", batch, threads=1)()
        else:
            views = [View(*Image.open(path).size[::-1]) for path in self.paths]
        self.photos = list(zip(self.paths, views, strict=True))
        self._expected = np.stack(
            [view.reference(Image.open(path).convert("RGB")) for path, view in self.photos[-batch:]]
        )

    def case(self, name: str, **changes: Any) -> Case:
        """`Loader` against every peer, unless `changes` to the case say otherwise."""
        from benchmarks.peers import images

        peers = {peer: self.batched(load) for peer, load in images.LOADS.items()}
        peers["DALI"] = images.dali_run(self.photos, self.batch, self.threads)
        ours = work.through_loader(self.dataset, "image", self.batch, self.threads)
        case = Case(name, len(self.paths), "photo", ours, peers, self.check, self._floor())
        return replace(case, **changes)

    def batched(self, load: Callable[[Any], Any]) -> Run:
        shape = self.batch, 3, self.size, self.size
        return work.into_batches(load, self.photos, shape, self.threads)

    def check(self, contender: str, batch: Any) -> float:
        allowed = OUR_ERROR if contender == FRAMEFEED else PEER_ERROR
        return mean_error(work.levels(batch), self._expected, allowed)

    def _floor(self) -> Run | None:
        parts = [_least_part(*photo) for photo in self.photos]
        return decoding_alone(parts, self.threads) if all(parts) else None


def decoding_alone(parts: Sequence[Part], threads: int) -> Run:
    """libjpeg-turbo on bytes in memory, into memory that each thread keeps in its cache."""
    size = max(channels * height * width for _, _, channels, (_, _, height, width, _) in parts)
    write = libjpeg.request_writer()

    class Room(threading.local):
        def __init__(self) -> None:
            self.arrays = np.empty(size, np.uint8), np.zeros((), libjpeg.OUTCOME)
            self.addresses = [*map(address_of, self.arrays)]

    room = Room()
    return work.in_threads(lambda part: libjpeg.serve(write(part, *room.addresses)), parts, threads)


def _least_part(path: str, view: View) -> Part | None:
    """The rows, columns and size that a view needs, if the file is a JPEG."""
    source = open_image(path)
    if not isinstance(source, Jpeg):
        return None
    plan = Plan.of(source)
    if view.box:
        plan = plan.crop(*view.box).resize(view.size, view.size)
    else:
        plan = plan.resize(*view.scaled).crop(*view.corner, view.size, view.size)
    return source.part(plan.stage.need())


def _is_upright(path: Path) -> bool:
    with Image.open(path) as image:
        return image.getexif().get(exif.ORIENTATION_TAG, 1) <= 1
