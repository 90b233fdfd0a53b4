"""What `prepare` costs in quality, disk and time."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import framefeed as ff
import framefeed.transforms as T
from benchmarks.harness import Bench, Figure, row

VIDEOS = (
    *("ucf101_xvid_a.avi", "kinetics_340x256_a.mp4", "kinetics_568x320_yoga.mp4"),
    *("cockatoo_720p_h264.mp4", "ntu_1080p_h264.mp4"),
)
FRAME_STEP = 5  # which meets every place in the copies' groups of 8 and 24 frames


@row("prepare")
def prepare(bench: Bench) -> Iterator[Figure]:
    for name in VIDEOS:
        source = bench.media / "videos" / name
        start = time.process_time()
        (copy,) = ff.prepare(source, bench.scratch / "costs", threads=1).written
        seconds = time.process_time() - start
        with ff.Video(source) as video:
            minutes = video.duration / 60
        size, original_size = copy.stat().st_size, source.stat().st_size
        yield Figure(f"{name}: PSNR", _psnr(source, copy), "dB")
        yield Figure(f"{name}: disk", size / 1e6 / minutes, "MB a minute")
        yield Figure(f"{name}: size over the original's", size / original_size, "times")
        yield Figure(f"{name}: time on one core", seconds / minutes, "s a minute")


def _psnr(source: Path, copy: Path) -> float:
    """In RGB, against the original resized to the copy's size."""
    with ff.Video(source) as original, ff.Video(copy) as prepared:
        frames = range(0, len(original), FRAME_STEP)
        expected = original.read(frames, T.Resize((prepared.height, prepared.width), "bicubic"))
        difference = prepared.read(frames).astype(np.float32) - expected
    return 10 * math.log10(255**2 / np.square(difference).mean(dtype=np.float64))
