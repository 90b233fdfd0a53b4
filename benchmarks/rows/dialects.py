"""Each dialect's usual recipes, against the system that it stands in for.

Both sides draw for themselves, so only fixed recipes have their pixels checked here. The
distributions of the others are compared by `make parity`.
"""

import multiprocessing
import random
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

import framefeed as ff
from benchmarks import clips, photos, work
from benchmarks.harness import Bench, Case, Run, mean_error, row
from benchmarks.work import MEAN, SHORT_SIDE, SIZE, STD
from framefeed.dialects import matx, paddleclas
from framefeed.threads import allow_threads

_KINETICS = ["kinetics_340x256_a.mp4", "kinetics_568x320_yoga.mp4", "kinetics_portrait_cake.mp4"]

_NORMALIZE = [{"NormalizeImage": {"scale": "1.0/255.0", "mean": MEAN, "std": STD}}, "ToCHWImage"]
_TRANSFORM_OPS = {
    "training": [{"RandCropImage": {"size": SIZE}}, "RandFlipImage"],
    "evaluation": [{"ResizeImage": {"resize_short": SHORT_SIDE}}, {"CropImage": {"size": SIZE}}],
    "retrieval": [
        {"ResizeImage": {"size": SIZE}},
        "RandFlipImage",
        {"Pad": {"padding": 10}},
        {"RandCropImageV2": {"size": SIZE}},
        "RandomRotation",
    ],
}


@row("dialect-pytorchvideo")
def pytorchvideo(bench: Bench) -> Iterator[Case]:
    """The same code with either import, and a sample to each thread."""
    from benchmarks.peers import pytorchvideo as real
    from benchmarks.peers.steps import keep_to_one_thread
    from framefeed.dialects import pytorchvideo as dialect

    keep_to_one_thread()

    def case(name: str, load: Callable[[Any], Any], items: list[Any], error: float | None) -> Case:
        def run_of(side: Any) -> Run:
            run = work.in_threads(partial(_on_one_thread, load(side)), items, bench.threads)
            return partial(_seeded, run)

        ours, theirs = run_of(dialect), {"pytorchvideo": run_of(real)}
        return Case(name, len(items), "clip", ours, theirs, _like(ours, error))

    with ff.Video(bench.media / "videos" / _KINETICS[0], output="torch", layout="thwc") as video:
        frames = video[:32].permute(3, 0, 1, 2)  # as pytorchvideo's decoders give
    for name, count, error in [("val", 16, 1e-3), ("train", 16, None)]:
        yield case(f"{name} recipe", partial(_recipe, name, "default"), [frames] * count, error)
    for policy, count in [("randaug", 24), ("augmix", 6)]:
        yield case(f"{policy} recipe", partial(_recipe, "train", policy), [frames] * count, None)
    paths = clips.copies(bench, _KINETICS * 2)
    for name, error in [("val", 0.06), ("train", None)]:
        yield case(f"Kinetics files, {name}", partial(_from_file, name), paths, error)


def _recipe(mode: str, policy: str, side: Any) -> Any:
    return side.transforms.create_video_transform(mode, aug_type=policy)


def _from_file(mode: str, side: Any) -> Callable[[str], Any]:
    """The dataset and transforms of pytorchvideo's tutorial, for a clip of two seconds."""
    from torchvision import transforms as classic

    steps, data = side.transforms, side.data
    view = [steps.ShortSideScale(256), classic.CenterCrop(SIZE)]
    sampler = "constant_clips_per_video", 2, 1
    if mode == "train":
        view = [steps.RandomShortSideScale(256, 320), classic.RandomCrop(SIZE)]
        view, sampler = [*view, classic.RandomHorizontalFlip()], ("random", 2)
    normalize = steps.Normalize((0.45,) * 3, (0.225,) * 3)
    chain = [steps.UniformTemporalSubsample(8), classic.Lambda(lambda x: x / 255), normalize, *view]
    transform = classic.Compose([steps.ApplyTransformToKey("video", classic.Compose(chain))])

    def load(path: str) -> Any:
        clip_sampler = data.make_clip_sampler(*sampler)
        options = {"transform": transform, "decode_audio": False}
        (sample,) = data.LabeledVideoDataset([(path, {})], clip_sampler, **options)
        return sample["video"]

    return lambda path: clips.unindexed(partial(load, path), [path])()


@row("dialect-paddleclas")
def paddleclas_recipes(bench: Bench) -> Iterator[Case]:
    from benchmarks.peers import paddleclas as peers

    files = photos.small(bench)[:128]
    paths = [str(file) for file in files]
    arrays = _decoded(paths)
    for name, operators in _TRANSFORM_OPS.items():
        transform = paddleclas.from_config(["DecodeImage", *operators, *_NORMALIZE])
        for kind, items in {"files": paths * 2, "arrays": arrays * 2}.items():
            floor = None
            if kind == "files" and name != "retrieval":
                floor = photos.Workload(bench, files * 2, name == "training").case(name).floor
            if kind == "files":
                dataset = ff.ImageDataset(items, transform)
                ours = work.through_loader(dataset, "image", photos.BATCH, bench.threads)
            else:
                ours = partial(_in_batches, transform, items, bench.threads)
            theirs = {"DALI": peers.run(getattr(peers, name), items, photos.BATCH, bench.threads)}
            check = _like(ours, 0.03 if name == "evaluation" else None)
            yield Case(f"{name}, {kind}", len(items), "photo", ours, theirs, check, floor)


def _in_batches(transform: Any, arrays: list[np.ndarray], threads: int) -> Any:
    return work.last(
        ff.apply(transform, arrays[start : start + photos.BATCH], seed=start, threads=threads)
        for start in range(0, len(arrays), photos.BATCH)
    )


@row("dialect-matx")
def matx_recipes(bench: Bench) -> Iterator[Case]:
    from benchmarks.peers import matxscript

    images, repeats = _decoded(photos.small(bench)[:64]), 8

    def run(chain: Any) -> np.ndarray:
        with allow_threads(bench.threads):
            return work.last(chain(images) for _ in range(repeats))[-1]

    spawn, start = multiprocessing.get_context("spawn"), (bench.scratch, images, bench.threads)
    with ProcessPoolExecutor(1, spawn, matxscript.start, start) as process:
        for name, recipe in {"Resize": _resize, "RandomResizedCrop": _random_crop}.items():
            ours = partial(run, recipe(matx))
            theirs = {"matxscript": partial(_in_process, process, matxscript.run, recipe, repeats)}
            check = _like(ours, 0.3 if recipe is _resize else None)
            yield Case(name, len(images) * repeats, "photo", ours, theirs, check)


def _resize(module: Any) -> Any:
    return module.Compose(-1, [module.Resize([SHORT_SIDE])])


def _random_crop(module: Any) -> Any:
    return module.Compose(-1, [module.RandomResizedCrop([SIZE, SIZE])])


def _in_process(process: ProcessPoolExecutor, *call: Any) -> Any:
    return process.submit(*call).result()


def _on_one_thread(function: Callable[[Any], Any], item: Any) -> Any:
    with allow_threads(1):
        return function(item)


def _seeded(run: Run) -> Any:
    """Both sides then read the same spans, and the untimed run meets every change that is drawn."""
    import torch

    random.seed(0)
    torch.manual_seed(0)
    return run()


def _decoded(paths: list[Any]) -> list[np.ndarray]:
    return [np.array(Image.open(path).convert("RGB")) for path in paths]


def _like(ours: Run, error: float | None) -> Callable[[str, Any], float | None]:
    """A check against our result: of its shape and type, and of its pixels to within `error`."""

    def check(_: str, result: Any) -> None:
        actual, expected = np.asarray(result), np.asarray(ours())
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), actual.shape
        assert np.isfinite(actual).all()
        if error is not None:
            mean_error(actual, expected, error)

    return check
