"""A long run with bad files mixed in: `python -m tests.data.soak`. The tests run a slice of it."""

import logging
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import framefeed as ff
from tests.data.files import AUGMENT, numbered_jpeg, open_resources
from tests.videos import write_video

SAMPLES = 100_000
MOST_GROWTH_MB = 10


def spoiled_loader(folder, kind, files):
    """A training loader of so many files, of which one in five is missing, empty or cut short."""
    if kind == "images":
        whole = numbered_jpeg(1)
    else:
        options = {"movflags": "faststart"}
        whole = write_video(folder / "whole.mp4", 8, container_options=options).read_bytes()
    sizes = [0, len(whole) // 8, len(whole) * 7 // 8]
    paths = [folder / f"{kind}-{number}" for number in range(files)]
    for number, path in enumerate(paths[1:], 1):
        path.write_bytes(whole if number % 5 else whole[: sizes[number % 3]])
    if kind == "images":
        data = ff.ImageDataset(paths, AUGMENT)
    else:
        data = ff.VideoDataset(paths, ff.RandomClip(4, count=2), AUGMENT)
    return ff.Loader(data, 20, shuffle=True, drop_last=True, on_error="skip", threads=2, seed=0)


def is_flat(folder, kind):
    """Print and judge the most that is held in the first fifth of the epochs, and in the last."""
    loader = spoiled_loader(folder, kind, 1000)
    held = []
    for _ in range(SAMPLES // len(loader.dataset)):
        assert sum(len(batch["index"]) for batch in loader) == len(loader.dataset)
        resident = re.search(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())
        held.append((int(resident[1]) / 1000, *open_resources()))
    fifth = len(held) // 5
    early, late = np.max(held[:fifth], axis=0), np.max(held[-fifth:], axis=0)
    print(f"{SAMPLES:,} samples of {kind}, {len(loader.failures)} of them bad in an epoch")
    for name, before, after in zip(("MB", "threads", "descriptors"), early, late, strict=True):
        print(f"  {name}: {before:g}, then {after:g}", flush=True)
    return all(late - early <= (MOST_GROWTH_MB, 0, 0))


if __name__ == "__main__":
    os.environ["FRAMEFEED_INDEX_CACHE"] = ""
    logging.getLogger("framefeed").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        verdicts = [is_flat(Path(scratch), kind) for kind in ("images", "videos")]
    sys.exit(0 if all(verdicts) else "something grew")
