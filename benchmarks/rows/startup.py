"""What a whole process pays before its first batch."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks import clips, photos, work
from benchmarks.harness import Bench, Figure, row

VIDEO = "kinetics_340x256_a.mp4"

_FIRST_BATCH = f"""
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
next(iter(ff.Loader(data, batch_size)))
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
