"""What a whole process pays: start-up, scaling over threads, and time under the GIL."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import framefeed as ff
from benchmarks import clips, photos, work
from benchmarks.harness import Bench, Figure, interleave, row

VIDEO = "kinetics_340x256_a.mp4"

_LOADER = f"""
import sys
import framefeed as ff
import framefeed.transforms as T

kind, *paths = sys.argv[1:]
train = T.Compose(
    [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.Normalize({work.MEAN}, {work.STD})]
)
if kind == "photos":
    data, batch_size = ff.ImageDataset(paths * 100, train), 32
else:
    data, batch_size = ff.VideoDataset(paths * 100, ff.RandomClip(16, step=4), train), 2
"""
_FIRST_BATCH = _LOADER + "next(iter(ff.Loader(data, batch_size)))"

_SAMPLES_PER_SECOND, _SECONDS = 500, 3
_ONE_THREAD_FOR_A_WHILE = f"""{_LOADER}
import time

data[0]
end = time.monotonic() + {_SECONDS}
for batch in ff.Loader(data, batch_size, threads=1):
    if time.monotonic() > end:
        break
"""


@row("start-up")
def start_up(bench: Bench) -> Iterator[Figure]:
    def median_seconds(*arguments: str) -> float:
        _seconds(*arguments)
        return statistics.median(_seconds(*arguments) for _ in range(bench.rounds))

    yield Figure("import framefeed", median_seconds("import framefeed"), "s", at_most=0.3)
    inputs = _inputs(bench)
    for kind, paths in inputs.items():
        seconds = median_seconds(_FIRST_BATCH, kind, *paths)
        yield Figure(f"first batch of {kind}, kernels cached", seconds, "s", at_most=1.5)
    empty = tempfile.mkdtemp(dir=bench.scratch)
    seconds = _seconds(_FIRST_BATCH, "clips", *inputs["clips"], NUMBA_CACHE_DIR=empty)
    yield Figure("first batch of clips, compiling (one run)", seconds, "s", at_most=20)


@row("scaling")
def scaling(bench: Bench) -> Iterator[Figure]:
    videos = clips.copies(bench, [VIDEO] * 24)
    datasets = {
        "photos": (ff.ImageDataset(photos.small(bench) * 4, work.training()), "image", 32),
        "clips": (ff.VideoDataset(videos, ff.RandomClip(16, step=4), work.training()), "video", 4),
    }
    for kind, loading in datasets.items():
        runs = {
            str(threads): clips.unindexed(work.through_loader(*loading, threads), videos)
            for threads in (1, 2)
        }
        runs["2"]()
        one, two = map(statistics.median, interleave(runs, bench.rounds).values())
        yield Figure(f"{kind}, two threads over one", one / two, "times", at_least=1.85)
    for kind, paths in _inputs(bench).items():
        yield Figure(f"{kind}, GIL held", 100 * _gil_share(bench, kind, paths), "%", at_most=5)


def _inputs(bench: Bench) -> dict[str, list[str]]:
    return {
        "photos": [str(path) for path in photos.small(bench)],
        "clips": clips.copies(bench, [VIDEO] * 8),
    }


def _seconds(code: str, *arguments: str, **environment: str) -> float:
    """From starting a new interpreter until it has run `code`. No index is cached."""
    environment = {**os.environ, "FRAMEFEED_INDEX_CACHE": "", **environment}
    command = [sys.executable, "-c", f"{code}\nimport time; print(time.time())", *arguments]
    start = time.time()
    return float(subprocess.check_output(command, env=environment)) - start


def _gil_share(bench: Bench, kind: str, paths: list[str]) -> float:
    """The share of py-spy's looks at a loader's thread that find it holding the GIL."""
    profile = bench.scratch / "gil.txt"
    spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
    spy += ["--rate", str(_SAMPLES_PER_SECOND), "--format", "raw", "--output", profile, "--"]
    child = [sys.executable, "-c", _ONE_THREAD_FOR_A_WHILE, kind, *paths]
    profile.unlink(missing_ok=True)
    subprocess.run([*spy, *child], capture_output=True)  # its status races with the child's exit
    stacks = [line.rpartition(" ") for line in profile.read_text().splitlines()]
    held = sum(int(count) for stack, _, count in stacks if stack.startswith("_bootstrap "))
    return held / (_SAMPLES_PER_SECOND * _SECONDS)
