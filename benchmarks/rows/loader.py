"""The loader itself: scaling over threads, time under the GIL, and a slow store."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import framefeed as ff
from benchmarks import clips, photos, work
from benchmarks.harness import Bench, Figure, Run, interleave, row
from tests.data.slow_store import LATENCY
from tests.videos import write_video

VIDEO = "kinetics_340x256_a.mp4"

# One thread, so that it never waits for the GIL.
_PROFILED = """
import sys, time
import framefeed as ff
from benchmarks import work

kind, *paths = sys.argv[1:]
if kind == "photos":
    data, batch_size = ff.ImageDataset(paths * 100, work.training()), 32
else:
    data, batch_size = ff.VideoDataset(paths, ff.RandomClip(16, step=4), work.training()), 4
data[0]
end = time.monotonic() + 3
for batch in ff.Loader(data, batch_size, threads=1):
    if time.monotonic() > end:
        break
"""


@row("scaling")
def scaling(bench: Bench) -> Iterator[Figure]:
    videos = clips.copies(bench, [VIDEO] * 24)
    windows = ff.Windows(32, stride=16)
    for name, data, size in (
        ("photos", ff.ImageDataset(photos.small(bench) * 6, work.training()), 32),
        ("clips", ff.VideoDataset(videos, ff.RandomClip(16, step=4), work.training()), 4),
        ("windows", ff.VideoDataset(videos[:4], windows, work.evaluation()), 4),
    ):
        one, two = (clips.unindexed(partial(_epoch, data, size, n), videos) for n in (1, 2))
        yield Figure(f"{name}, two threads over one", _ratio(bench, one, two), "x", at_least=1.85)


@row("gil")
def gil(bench: Bench) -> Iterator[Figure]:
    """py-spy's looks at the loading thread that find it holding the GIL, against all its looks."""

    def looks(option: str, *arguments: Any) -> int:
        profile = bench.scratch / "profile.txt"
        profile.unlink(missing_ok=True)
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--nonblocking", option]
        spy += ["--format", "raw", "--rate", "997", "--output", profile, "--"]
        loading = [sys.executable, "-c", _PROFILED, *arguments]
        subprocess.run([*spy, *loading], capture_output=True)  # Its status races with the child's.
        stacks = (line.rpartition(" ") for line in profile.read_text().splitlines())
        return sum(int(count) for stack, _, count in stacks if stack.startswith("_bootstrap "))

    inputs = {"photos": photos.small(bench), "clips": clips.copies(bench, [VIDEO] * 160)}
    for kind, paths in inputs.items():
        share = looks("--gil", kind, *paths) / looks("--idle", kind, *paths)
        yield Figure(f"{kind}, the GIL's share of a sample", 100 * share, "%", at_most=5)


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


def _epoch(data: Any, batch_size: int, threads: int) -> None:
    for _ in ff.Loader(data, batch_size, seed=0, threads=threads):
        pass


def _ratio(bench: Bench, first: Run, second: Run) -> float:
    """The time of `first` over that of `second`."""
    second()
    seconds = interleave({"first": first, "second": second}, bench.rounds)
    return statistics.median(seconds["first"]) / statistics.median(seconds["second"])
