"""Transforms on pixels that are already in memory: the usual recipes, and then each by itself."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image

import framefeed as ff
import framefeed.transforms as T
from benchmarks import photos, work
from benchmarks.harness import FRAMEFEED, Bench, Case, Run, mean_error, row
from benchmarks.work import MEAN, SIZE, STD, View
from framefeed.threads import allow_threads

Check = Callable[[str, Any], float | None]


@row("memory")
def recipes(bench: Bench) -> Iterator[Case]:
    """On one thread, as in a loader's worker."""
    from benchmarks.peers import memory as peers

    images, clips = _photos(bench)[:64], [_clip(bench, 16)] * 8
    thumbnails = [_resized(image, 32, 32) for image in images] * 8
    for kind, convert in {"arrays": np.asarray, "tensors": peers.as_tensor}.items():
        for unit, arrays in {"photo": images, "clip": clips}.items():
            for recipe in ("training", "evaluation"):
                yield _same_views(f"{recipe}, {unit} {kind}", unit, arrays, convert, recipe)
        for recipe, unit, arrays in [
            ("CIFAR", "thumbnail", thumbnails),
            ("SimCLR", "photo", images[:32]),
            ("RandAugment", "photo", images),
            ("RandAugment", "clip", clips),
        ]:
            items = [convert(array) for array in arrays]
            yield _own_draws(f"{recipe}, {unit} {kind}", unit, items, recipe)


@row("memory-ragged")
def ragged(bench: Bench) -> Iterator[Case]:
    """Photos of many sizes into one CHW batch, on all the threads."""
    from benchmarks.peers import memory as peers

    arrays, views = _photos(bench), list[View]()
    ff.apply(work.recording(views), arrays, seed=0, threads=1)
    check = _check_view(views[-1], arrays[-1])
    shape = len(arrays), 3, SIZE, SIZE
    for kind, convert in {"arrays": np.asarray, "tensors": peers.as_tensor}.items():
        items = [convert(array) for array in arrays]
        ours = partial(
            ff.apply, work.training(), items, seed=0, threads=bench.threads, output="torch"
        )
        theirs = {
            peer: work.into_batches(
                lambda pair, peer=peer, view=view: peers.as_frames(view(*pair), peer)[0],
                [*zip(peers.given(peer, items), views, strict=True)],
                shape,
                bench.threads,
            )
            for peer, view in peers.viewers(items[0]).items()
        }
        yield Case(f"training, {kind}", len(items), "photo", ours, theirs, check)


@row("memory-each")
def each_transform(bench: Bench) -> Iterator[Case]:
    """Against torchvision alone, on one thread. The target is a tie."""
    from torchvision.transforms import v2

    from benchmarks.peers import memory as peers
    from benchmarks.singles import batch_of, singles

    photo, clip = _resized(_photos(bench)[0], 375, 500), _clip(bench, 4)
    for kind, pixels, count in [
        ("32x32 tensor", peers.as_tensor(_resized(photo, 32, 32)), 64),
        ("375x500 tensor", peers.as_tensor(photo), 6),
        ("375x500 array", photo, 6),
        ("4x360x640 tensor", peers.as_tensor(clip), 2),
        ("4x360x640 array", clip, 2),
    ]:
        for single in singles(pixels):
            calls = max(count, 8) if single.random else count
            ours = _each(single.ours, [single.pixels] * calls)
            theirs = _each(single.run_theirs, [peers.for_torchvision(single.pixels)] * calls)
            check = _check_like(theirs, "torchvision", pixels_too=not single.random)
            name = f"{single.name}, {kind}"
            yield Case(name, calls, "call", ours, {"torchvision": theirs}, check, target=1)
    pixels, labels = batch_of(peers.as_tensor(_resized(photo, SIZE, SIZE)))
    for name in ("MixUp", "CutMix"):
        ours, theirs = (
            _each(getattr(module, name)(num_classes=1000), [(pixels, labels)] * 2)
            for module in (T, v2)
        )

        def check(_: str, mixed: Any) -> float:  # The samples are all alike, whatever the draw.
            return mean_error(mixed[0], pixels, 1e-6)

        yield Case(
            f"{name}, 32x224x224", 2, "batch", ours, {"torchvision": theirs}, check, target=1
        )


def _same_views(
    name: str, unit: str, arrays: list[np.ndarray], convert: Callable[..., Any], recipe: str
) -> Case:
    """Peers are handed the crops that framefeed draws, so they spend no time on drawing."""
    from benchmarks.peers import memory as peers

    items, views = [convert(array) for array in arrays], list[View]()
    if recipe == "training":
        _each(work.recording(views), items)()
    else:
        views += [View(*array.shape[-3:-1]) for array in arrays]
    ours = _each(work.training() if recipe == "training" else work.evaluation(), items)
    theirs = {
        peer: _each(
            lambda pair, view=view: view(*pair),
            [*zip(peers.given(peer, items), views, strict=True)],
        )
        for peer, view in peers.viewers(items[0]).items()
    }
    check_frames = _check_view(views[-1], arrays[-1])

    def check(contender: str, result: Any) -> float | None:
        return check_frames(contender, peers.as_frames(result, contender))

    return Case(name, len(items), unit, ours, theirs, check)


def _own_draws(name: str, unit: str, items: list[Any], recipe: str) -> Case:
    """Each library draws for itself, so only the results' shapes can be compared."""
    from torchvision.transforms import v2

    from benchmarks.peers import memory as peers

    before, after = _steps(recipe, T)
    ours = _each(T.Compose([*before, T.Normalize(MEAN, STD), *after]), items)
    runs = {"torchvision": peers.in_torchvision(*_steps(recipe, v2))}
    if isinstance(items[0], np.ndarray) and recipe != "RandAugment":
        runs["Albumentations"] = peers.in_albumentations(recipe)
    theirs = {peer: _each(run, peers.given(peer, items)) for peer, run in runs.items()}
    return Case(name, len(items), unit, ours, theirs, _check_like(ours, FRAMEFEED, False))


def _steps(recipe: str, library: Any) -> tuple[list[Any], list[Any]]:
    """The steps before normalising and those after, from framefeed or from torchvision."""
    crop, flip = library.RandomResizedCrop(SIZE), library.RandomHorizontalFlip()
    if recipe == "CIFAR":
        return [library.RandomCrop(32, padding=4), flip], []
    if recipe == "RandAugment":
        return [crop, flip, library.RandAugment()], [library.RandomErasing(0.25)]
    jitter = library.RandomApply([library.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8)
    blur = library.RandomApply([library.GaussianBlur(23)], 0.5)
    return [crop, flip, jitter, library.RandomGrayscale(0.2), blur], []


def _check_view(view: View, pixels: np.ndarray) -> Check:
    """Compares the last of some (N, C, H, W) frames with Pillow's view of the last of these."""
    expected = view.reference(Image.fromarray(pixels.reshape(-1, *pixels.shape[-3:])[-1]))

    def check(contender: str, frames: Any) -> float:
        allowed = photos.OUR_ERROR if contender == FRAMEFEED else photos.PEER_ERROR
        return mean_error(work.levels(frames[-1]), expected, allowed)

    return check


def _check_like(model: Run, modeller: str, pixels_too: bool) -> Check:
    from benchmarks.peers.memory import as_frames

    def frames(result: Any, contender: str) -> np.ndarray:
        return as_frames(result[-1] if isinstance(result, tuple | list) else result, contender)

    modelled = cache(model)

    def check(contender: str, result: Any) -> float | None:
        actual, expected = frames(result, contender), frames(modelled(), modeller)
        if pixels_too:
            return mean_error(actual, expected, 0.5 if expected.max() > 3 else 0.002)
        assert actual.shape == expected.shape, f"shape {actual.shape}, not {expected.shape}"
        return None

    return check


def _each(transform: Callable[..., Any], items: Sequence[Any]) -> Run:
    """A run on one thread, with the same draws every time, which returns the last result."""
    import torch

    def run() -> Any:
        torch.default_generator.manual_seed(0)
        np.random.seed(0)
        with allow_threads(1):
            return work.last(map(transform, items))

    return run


def _photos(bench: Bench) -> list[np.ndarray]:
    from benchmarks.peers.steps import keep_to_one_thread

    keep_to_one_thread()
    return [ff.read_image(path) for path in photos.small(bench)[:128]]


def _clip(bench: Bench, frames: int) -> np.ndarray:
    with ff.Video(bench.media / "videos/bottles_640x360_40s.mp4") as video:
        return video[: 4 * frames : 4]


def _resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.array(Image.fromarray(image).resize((width, height)))
