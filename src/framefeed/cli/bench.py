"""`framefeed bench`: how fast the user's data loads, where the time goes, and what would help."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, NamedTuple

from framefeed.cli.chains import parse_sampler, parse_transform
from framefeed.cli.inputs import Inputs
from framefeed.cli.probe import describe
from framefeed.cli.sampling import random_samples
from framefeed.cli.terminal import counted, fields, note, result
from framefeed.data.folders import Kind
from framefeed.data.listing import Listing
from framefeed.data.loader import Loader
from framefeed.data.stats import LoaderStats
from framefeed.errors import MediaError
from framefeed.threads import core_count

NOUNS = {"image": "image", "video": "clip"}
BATCH_SIZES = {"image": 32, "video": 4}

_FILES_LOOKED_AT = 16
_LARGE_SHARE = 0.3
# Well beyond what `prepare` writes, so that running it pays.
_LARGE_SHORT_SIDE, _LONG_KEYFRAME_GAP = 400, 24
_LARGE_IMAGE_PIXELS = 1_000_000


class Measurement(NamedTuple):
    rate: float  # samples a second
    samples: int
    threads: int
    shares: dict[str, float]  # of the threads' busy time


def bench(
    inputs: Inputs,
    transform: str,
    clips: str,
    batch_size: int | None,
    seconds: float,
    threads: int | None,
    device: str | None,
) -> None:
    dataset = inputs.dataset(
        parse_sampler(clips), parse_transform(transform), output="torch" if device else "numpy"
    )
    random_samples(dataset, 1, seed=0)  # A mistake in the transform is no file to skip.
    batch_size = batch_size or BATCH_SIZES[inputs.kind]
    loader = Loader(
        dataset, batch_size, shuffle=True, seed=0, threads=threads, device=device, on_error="skip"
    )
    note(f"Loading {counted(len(dataset.listing), inputs.kind)} for {seconds:g} s...")
    measured, noun = measure(loader, seconds), NOUNS[inputs.kind]
    fields(
        {"rate": f"{measured.rate:,.1f} {noun}s/s on {counted(measured.threads, 'thread')}"}
        | {stage: f"{share:.0%}" for stage, share in measured.shares.items()}
    )
    tips = list(advice(measured, inputs.kind, _describe_some(dataset.listing, inputs.kind)))
    if loader.failures:
        tips.append(f"{counted(len(loader.failures), noun)} failed: run `framefeed check`.")
    if measured.samples > len(dataset):
        tips.append("The files were read more than once, so the system's caches flatter the rate.")
    result("")
    for tip in tips or ["Nothing stands out: more cores are what would help."]:
        result(f"- {tip}")


def measure(loader: Loader, seconds: float) -> Measurement:
    """Load for about this long, after a first batch that may have to compile kernels."""
    with closing(_batches(loader)) as warm_up:
        next(warm_up)
    epochs: list[LoaderStats] = []
    start = time.perf_counter()
    while not epochs or time.perf_counter() < start + seconds:
        with closing(_batches(loader)) as batches:
            for _ in batches:
                end, stats = time.perf_counter(), loader.stats()
                if end >= start + seconds:
                    break
        epochs.append(stats)
    busy = {
        "opening": sum(stats.reading for stats in epochs),
        "decoding": sum(stats.decoding for stats in epochs),
        "transforms": sum(stats.kernels for stats in epochs),
    }
    samples = sum(stats.samples for stats in epochs)
    shares = {stage: spent / sum(busy.values()) for stage, spent in busy.items()}
    threads = loader.threads or core_count()
    return Measurement(samples / (end - start), samples, threads, shares)


def advice(measured: Measurement, kind: Kind, files: list[dict[str, Any]]) -> Iterator[str]:
    """What would raise the rate, given what `probe` says of some of the files."""
    if measured.threads < core_count():
        yield f"There are {core_count()} cores: raise --threads."
    if measured.shares["opening"] > _LARGE_SHARE:
        yield "Opening files is slow: move them to a local SSD, or pack small ones in tar shards."
    if measured.shares["transforms"] > _LARGE_SHARE:
        yield (
            "Transforms take much of the time: make the pictures small before any blur, warp or "
            "policy, or run the transforms on a GPU with --device cuda."
        )
    if measured.shares["decoding"] > _LARGE_SHARE and files:
        yield from _video_advice(files) if kind == "video" else _image_advice(files)


def _video_advice(videos: list[dict[str, Any]]) -> Iterator[str]:
    side = statistics.median_low(min(video["height"], video["width"]) for video in videos)
    gap = statistics.median_low(video["mean_keyframe_gap"] for video in videos)
    if side > _LARGE_SHORT_SIDE or gap > _LONG_KEYFRAME_GAP:
        yield (
            f"A typical video has a short side of {side} and a keyframe every {gap:.0f} frames: "
            "`framefeed prepare` writes copies that decode faster."
        )


def _image_advice(images: list[dict[str, Any]]) -> Iterator[str]:
    pixels = statistics.median_low(image["height"] * image["width"] for image in images)
    if pixels > _LARGE_IMAGE_PIXELS:
        yield f"A typical image has {pixels / 1e6:.1f} megapixels: smaller copies decode faster."
    yield (
        f"Decoded, a thousand of these images take about {3 * pixels / 1e3:,.0f} MB: if they fit "
        "in memory, ImageDataset(cache_bytes=...) decodes each only once."
    )


def _batches(loader: Loader) -> Any:
    """An epoch. Closing it stops its threads at once."""
    yield from loader


def _describe_some(listing: Listing, kind: Kind) -> list[dict[str, Any]]:
    described = []
    for row in range(0, len(listing), len(listing) // _FILES_LOOKED_AT + 1):
        with suppress(MediaError):
            described.append(describe(listing.files[row], kind))
    return described
