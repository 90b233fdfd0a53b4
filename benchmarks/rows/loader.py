"""The loader itself: scaling over threads, time under the GIL, and a slow store."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import framefeed as ff
from benchmarks import clips, photos, work
from benchmarks.gil import held_share
from benchmarks.harness import Bench, Figure, Run, interleave, row
from framefeed.decode.image import open_image
from framefeed.picture import Need
from tests.data.slow_store import LATENCY
from tests.videos import write_video

VIDEO = "kinetics_340x256_a.mp4"


@row("scaling")
def scaling(bench: Bench) -> Iterator[Figure]:
    bench = replace(bench, rounds=3 * bench.rounds)  # Which thread ends last moves a round by 10%.
    for name, epoch in _epochs(bench):
        ratio = _ratio(bench, epoch(1), epoch(2))
        yield Figure(f"{name}, two threads over one", ratio, "x", at_least=1.85)
    # What the machine itself allows: its two cores may share caches, or be one core's threads.
    jpegs = [open_image(path) for path in photos.small(bench)] * 2
    parts = [jpeg.part(Need(0, jpeg.header.height, 0, jpeg.header.width)) for jpeg in jpegs]
    one, two = (photos.decoding_alone(parts, threads) for threads in (1, 2))
    yield Figure("libjpeg-turbo alone, two threads over one", _ratio(bench, one, two), "x")


@row("gil")
def gil(bench: Bench) -> Iterator[Figure]:
    for name, epoch in _epochs(bench):
        share = held_share(epoch(1), seconds=5 * bench.rounds)
        yield Figure(f"{name}, the GIL's share of a sample", 100 * share, "%", at_most=5)


@row("slow-store")
def slow_store(bench: Bench) -> Iterator[Figure]:
    """The same files from disk, and with a delay on each request. No index is cached."""
    short = [bench.scratch / f"short-{number}.mp4" for number in range(240)]
    with ff.Video(bench.media / "videos" / VIDEO) as video:
        write_video(short[0], list(video[:48]), height=256, width=340, gop=48)
    for path in short[1:]:
        path.hardlink_to(short[0])

    def run(kind: str, paths: list[str]) -> Run:
        if kind == "photos":
            return partial(_epoch, ff.ImageDataset(paths, work.training()), 32, bench.threads)
        data = ff.VideoDataset(paths, ff.RandomClip(16), work.training())
        return clips.unindexed(partial(_epoch, data, 8, bench.threads), short)

    for kind, files in (("photos", photos.small(bench) * 12), ("short clips", short)):
        local, slow = (run(kind, [f"{at}{file}" for file in files]) for at in ("", "slow://"))
        name = f"{kind} at {LATENCY * 1000:.0f} ms a request, speed against the disk's"
        yield Figure(name, 100 * _ratio(bench, local, slow), "%", at_least=80)
        yield Figure(f"{kind} from that store, how busy the cores are", _busy(bench, slow), "%")


def _epochs(bench: Bench) -> Iterator[tuple[str, Callable[[int], Run]]]:
    """Workloads, each as a function from a number of threads to a run."""
    videos = clips.copies(bench, [VIDEO] * 24)

    def run(data: Any, batch_size: int, threads: int) -> Run:
        return clips.unindexed(partial(_epoch, data, batch_size, threads), videos)

    windows = ff.Windows(32, stride=16)
    for name, data, batch_size in (
        ("photos", ff.ImageDataset(photos.small(bench) * 4, work.training()), 32),
        ("clips", ff.VideoDataset(videos, ff.RandomClip(16, step=4), work.training()), 4),
        ("windows", ff.VideoDataset(videos[:4], windows, work.evaluation()), 4),
    ):
        yield name, partial(run, data, batch_size)


def _epoch(data: Any, batch_size: int, threads: int) -> None:
    for _ in ff.Loader(data, batch_size, seed=0, threads=threads):
        pass


def _busy(bench: Bench, run: Run) -> float:
    """The percentage of its cores' time that one run spends on them."""
    wall, spent = time.perf_counter(), time.process_time()
    run()
    return 100 * (time.process_time() - spent) / (time.perf_counter() - wall) / bench.threads


def _ratio(bench: Bench, first: Run, second: Run) -> float:
    """The time of `first` over that of `second`."""
    second()
    seconds = interleave({"first": first, "second": second}, bench.rounds)
    return statistics.median(seconds["first"]) / statistics.median(seconds["second"])
