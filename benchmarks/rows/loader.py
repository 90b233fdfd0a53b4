"""The loader itself: scaling, the GIL, a slow store, and a soak with bad files."""

import logging
import os
import re
import statistics
import subprocess
import sys
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import framefeed as ff
from benchmarks import photos, work
from benchmarks.harness import Bench, Figure, interleave, row
from framefeed.decode.video.cache import forget
from tests.data.slow_store import LATENCY
from tests.videos import write_video

SOAK_SAMPLES = 100_000

_PROFILED = """
import sys, framefeed as ff
from benchmarks import work
for _ in ff.Loader(ff.ImageDataset(sys.argv[1:] * 20, work.training()), 32, threads=1):
    pass
"""


def _epoch(data: Any, batch_size: int, threads: int) -> None:
    for _ in ff.Loader(data, batch_size, seed=0, threads=threads):
        pass


def _ratio(bench: Bench, slower: Any, faster: Any) -> float:
    slower(), faster()
    seconds = interleave({"slower": slower, "faster": faster}, bench.rounds)
    return statistics.median(seconds["slower"]) / statistics.median(seconds["faster"])


@row("scaling")
def scaling(bench: Bench) -> Iterator[Figure]:
    videos = sorted((bench.media / "videos").glob("kinetics_*"))
    for name, data, size in (
        ("photos", ff.ImageDataset(photos.small(bench) * 8, work.training()), 32),
        ("clips", ff.VideoDataset(videos * 16, ff.RandomClip(16, step=4), work.training()), 4),
        ("windows", ff.VideoDataset(videos * 4, ff.Windows(32, stride=16), work.evaluation()), 4),
    ):
        ratio = _ratio(bench, partial(_epoch, data, size, 1), partial(_epoch, data, size, 2))
        yield Figure(f"{name}: two threads against one", ratio, "x", at_least=1.85)


@row("gil")
def gil(bench: Bench) -> Iterator[Figure]:
    """py-spy's samples of the loading thread while it holds the GIL, against all of them."""

    def samples(*options: str) -> int:
        profile = bench.scratch / "profile.txt"
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--nonblocking", *options]
        spy += ["--format", "raw", "--rate", "997", "--output", profile, "--"]
        loading = [sys.executable, "-c", _PROFILED, *photos.small(bench)]
        subprocess.run([*spy, *loading], stdout=subprocess.DEVNULL, check=False)
        stacks = (line.rpartition(" ") for line in profile.read_text().splitlines())
        return sum(int(n) for stack, _, n in stacks if "_work" in stack and "<" not in stack)

    share = 100 * samples("--gil") / samples("--idle")
    yield Figure("photos: the GIL's share of a sample", share, "%", at_most=5)


@row("slow-store")
def slow_store(bench: Bench) -> Iterator[Figure]:
    """The same files from disk, and with a delay on each request. No index is cached."""
    clips = [bench.scratch / f"short-{number}.mp4" for number in range(400)]
    with ff.Video(bench.media / "videos/kinetics_340x256_a.mp4") as video:
        write_video(clips[0], list(video[:48]), height=256, width=340, gop=48)
    for path in clips[1:]:
        path.hardlink_to(clips[0])

    def run(kind: str, paths: list[str]) -> None:
        forget()
        if kind == "photos":
            _epoch(ff.ImageDataset(paths, work.training()), 32, bench.threads)
        else:
            _epoch(ff.VideoDataset(paths, ff.RandomClip(16), work.training()), 8, bench.threads)

    for kind, files in (("photos", photos.small(bench) * 16), ("short clips", clips)):
        local, slow = (partial(run, kind, [f"{at}{f}" for f in files]) for at in ("", "slow://"))
        name = f"{kind}, {LATENCY * 1000:.0f} ms a request: speed against the disk's"
        yield Figure(name, 100 * _ratio(bench, local, slow), "%", at_least=80)


@row("soak")
def soak(bench: Bench) -> Iterator[Figure]:
    """Growth from the first fifth of a run to the last, with one file in ten cut short."""
    video = write_video(bench.scratch / "soak.mp4", 24, container_options={"movflags": "faststart"})
    thumbnail = photos.converted(bench, ".jpg", 1, side=96)[0]
    logging.getLogger("framefeed").setLevel(logging.ERROR)
    for name, good in (("photos", thumbnail), ("clips", video)):
        paths = [bench.scratch / f"soak-{number}{good.suffix}" for number in range(1000)]
        content = good.read_bytes()
        for number, path in enumerate(paths):
            path.write_bytes(content if number % 10 else content[: len(content) * number // 1500])
        transform = work.training(32)
        data = (
            ff.ImageDataset(paths, transform)
            if name == "photos"
            else ff.VideoDataset(paths, ff.RandomClip(4), transform)
        )
        loader = ff.Loader(data, 50, shuffle=True, drop_last=True, on_error="skip")
        usage = []
        for _ in range(SOAK_SAMPLES // len(data)):
            assert sum(len(batch["index"]) for batch in loader) == len(data)
            usage.append(_resources())
        assert loader.failures
        fifth = len(usage) // 5
        megabytes, threads, files = np.max(usage[-fifth:], 0) - np.max(usage[:fifth], 0)
        label = f"{SOAK_SAMPLES:,} {name}: growth in"
        yield Figure(f"{label} memory", float(megabytes), "MB", at_most=10)
        yield Figure(f"{label} threads and descriptors", float(threads + files), "", at_most=0)


def _resources() -> tuple[float, int, int]:
    resident = re.search(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())
    assert resident
    return int(resident[1]) / 1000, threading.active_count(), len(os.listdir("/proc/self/fd"))
