"""The same lines of code, run with pytorchvideo's imports and with the dialect's."""

import inspect
from fractions import Fraction

import numpy as np
import pytest
import torch
from torch.utils.data import SequentialSampler
from torchvision import transforms as classic
from torchvision.transforms import _transforms_video as classic_video

from benchmarks.peers import pytorchvideo as real
from framefeed.dialects import pytorchvideo as dialect
from parity.compare import (
    DRAWS,
    assert_draw_alike,
    assert_same_distribution,
    clip,
    features,
    ramps,
)
from tests.reference import assert_close
from tests.videos import numbers_of, write_video

SIDES = dialect.transforms, real.transforms
MEAN, STD = (0.45, 0.4, 0.5), (0.225, 0.2, 0.25)


def assert_same(ours, theirs, largest=1e-4):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, largest)
    elif isinstance(theirs, torch.Tensor | np.ndarray):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs, largest, largest)
    else:
        assert ours == theirs


def public(module):
    names = (name for name, value in vars(module).items() if callable(value) and name[0] != "_")
    return [name for name in names if getattr(module, name).__module__.startswith("pytorchvideo")]


@pytest.mark.parametrize("name", public(real.transforms))
def test_every_transform_has_the_same_parameters_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(side, name)).parameters.values() for side in SIDES)
    expected = [(one.name, one.default) for one in theirs if one.name not in ("args", "kwargs")]
    assert [(one.name, one.default) for one in ours][: len(expected)] == expected


def test_every_function_is_there():
    assert set(public(real.transforms.functional)) <= set(vars(dialect.transforms.functional))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        *(("UniformTemporalSubsample", (count,)) for count in (1, 3, 5, 8)),
        *(("UniformTemporalSubsample", (4, axis)) for axis in (0, 1, 2, -1)),
        ("UniformTemporalSubsampleRepeated", ((4, 2, 1),)),
        *(
            ("ShortSideScale", (size, mode))
            for size in (48, 90)
            for mode in ("bilinear", "bicubic")
        ),
        *(
            ("ShortSideScale", (size, mode, "opencv"))
            for size in (48, 90)
            for mode in ("nearest", "linear", "bilinear", "bicubic")
        ),
        ("RandomShortSideScale", (40, 40)),
        *(
            ("RandomResizedCrop", (32, 40, (2, 3), (0.5, 1), shift, True, mode))
            for shift in (False, True)
            for mode in ("nearest", "area", "bilinear", "bicubic")
        ),
        ("Normalize", (MEAN, STD)),
        ("Div255", ()),
        ("ConvertFloatToUint8", ()),
        ("Permute", ((2, 0, 3, 1),)),
    ],
    ids=str,
)
def test_pixels(name, args):
    assert_same(*(getattr(side, name)(*args)(clip() / 255) for side in SIDES))


@pytest.mark.parametrize("shape", [(75, 110), (110, 75), (64, 64)])
@pytest.mark.parametrize("index", range(3))
def test_uniform_crops(shape, index):
    sample = {"video": clip(2, *shape), "aug_index": index}
    assert_same(*(side.UniformCropVideo(50)(dict(sample)) for side in SIDES))


@pytest.mark.parametrize("kind", [torch.tensor, np.array])
@pytest.mark.parametrize(
    "call",
    [
        lambda F, video, boxes: F.short_side_scale_with_boxes(video, boxes, 48),
        lambda F, video, boxes: F.random_short_side_scale_with_boxes(video, boxes, 90, 90),
        lambda F, video, boxes: F.uniform_crop_with_boxes(video, 40, 1, boxes),
        lambda F, video, boxes: F.horizontal_flip_with_boxes(1.0, video, boxes),
        lambda F, video, boxes: F.clip_boxes_to_image(boxes, 30, 50),
        lambda F, video, boxes: F.crop_boxes(boxes, 3, 5),
        lambda F, video, boxes: F.convert_to_one_hot(torch.tensor([2, 0]), 4),
        lambda F, video, boxes: F.convert_to_one_hot(torch.tensor([2, 0]), 4, 0.1),
    ],
)
def test_functions(call, kind):
    boxes = [[1.0, 2.0, 60.5, 40.0], [50.0, 30.0, 109.0, 74.0]]
    assert_same(*(call(side.functional, clip() / 255, kind(boxes)) for side in SIDES))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("level", [2.5, 9])
@pytest.mark.parametrize("name", dialect.transforms.augmentations.RANGES)
def test_each_augmentation(name, level, dtype):
    """The sign of a change is drawn, so each of our results must be one of theirs."""
    frames, unit = clip(2).transpose(0, 1), 1
    if dtype == "float32":
        frames, unit = frames / 255, 1 / 255
    options = {
        "transform_hparas": {"fill": (100 * unit,) * 3},
        "sampling_hparas": {"sampling_std": 0},
    }
    ours, theirs = (
        side.augmentations.AugmentTransform(name, level, 1, **options) for side in SIDES
    )
    expected = [theirs(frames).float() for _ in range(16)]
    for _ in range(6):
        actual = ours(frames)
        nearest = min(expected, key=lambda one: (one - actual).abs().mean())
        assert_close(actual, nearest, *((0.6, 2) if dtype == "uint8" else (1e-5, 1e-4)))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("RandomShortSideScale", (20, 24)),
        ("RandomResizedCrop", (16, 16, (0.08, 1), (3 / 4, 4 / 3))),
        ("RandomResizedCrop", (16, 16, (0.6, 0.1), (4, 0.25), False, False)),
        ("RandomResizedCrop", (16, 16, (0.5, 1), (0.5, 2), False, True, "bilinear", 1)),
        ("RandomResizedCrop", (16, 16, (0.08, 1), (3 / 4, 4 / 3), True)),
    ],
    ids=str,
)
def test_random_geometry(name, args):
    video = torch.from_numpy(ramps(40, 56)).permute(2, 0, 1)[:, None].expand(3, 3, -1, -1).float()
    assert_draw_alike(*(getattr(side, name)(*args) for side in SIDES), video, 0.01)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RandAugment", {}),
        ("RandAugment", {"magnitude": 6, "num_layers": 1, "prob": 1, "sampling_type": "uniform"}),
        ("AugMix", {}),
        ("AugMix", {"magnitude": 8, "alpha": 0.5, "width": 2, "depth": 1}),
    ],
    ids=str,
)
def test_policies(name, options):
    frames = clip(1, 24, 32).transpose(0, 1) / 255
    assert_draw_alike(*(getattr(side, name)(**options) for side in SIDES), frames, 1 / 255)


@pytest.mark.parametrize("options", [(2, False, False), (3, True, False), (3, True, True)])
def test_op_sampler(options):
    steps = [lambda x, digit=digit: x * 10 + digit for digit in (1, 2, 3)]
    samplers = (side.OpSampler(steps, [1, 2, 5], *options) for side in SIDES)
    assert_draw_alike(*samplers, torch.zeros(1), 0, measure=np.asarray)


@pytest.mark.parametrize("name", ["MixUp", "CutMix", "MixVideo"])
@pytest.mark.parametrize("shape", [(3, 12, 20), (3, 2, 12, 20), (6, 3, 12, 20)])
def test_mixing(name, shape):
    batch = torch.stack([torch.full(shape, float(value)) for value in range(3)])

    def outcomes(side):
        mix = getattr(side, name)(label_smoothing=0.1, num_classes=4)
        for _ in range(DRAWS):
            pixels, labels = mix(batch.clone(), torch.arange(3))
            yield np.concatenate([labels.ravel(), pixels.flatten(1).mean(1), pixels.ravel()[:20:5]])

    assert_same_distribution(*(list(outcomes(side)) for side in SIDES), 1e-4)


def test_the_evaluation_recipe():
    recipes = (side.create_video_transform("val", "video", ["audio"]) for side in SIDES)
    assert_same(
        *(recipe({"video": clip(12), "audio": None, "label": 3}) for recipe in recipes), 1e-3
    )


def test_the_training_recipe():
    options = {"num_samples": 2, "min_size": 24, "max_size": 32, "crop_size": (16, 20)}
    recipes = (side.create_video_transform("train", **options) for side in SIDES)
    video = torch.from_numpy(ramps(40, 56)).permute(2, 0, 1)[:, None]
    assert_draw_alike(*recipes, video, 1e-3)


def test_recipes_that_mix_in_torchvision():
    def recipe(side):
        steps = [
            side.UniformTemporalSubsample(2),
            classic.Lambda(lambda video: video / 255),
            side.Normalize(MEAN, STD),
            side.RandomShortSideScale(24, 32),
            classic.RandomCrop(22, padding=1),
            classic.RandomHorizontalFlip(0.3),
            torch.nn.Sequential(classic.RandomVerticalFlip(0.2), classic.CenterCrop(21)),
            classic_video.RandomCropVideo(18),
            classic_video.RandomHorizontalFlipVideo(0.1),
            classic_video.CenterCropVideo(15),
            classic_video.NormalizeVideo(MEAN, STD),
        ]
        on_key = side.ApplyTransformToKey("video", classic.Compose(steps))
        return lambda video: on_key({"video": video})["video"]

    video = torch.from_numpy(ramps(40, 56)).permute(2, 0, 1)[:, None].float()
    assert_draw_alike(*map(recipe, SIDES), video, 1e-3, features)


def spans(data, duration, *args):
    sampler, end, is_last = data.make_clip_sampler(*args), Fraction(0), False
    while not is_last:
        info = sampler(end, duration, {})
        yield tuple(info)
        end, is_last = info.clip_end_sec, info.is_last_clip


@pytest.mark.parametrize("duration", [Fraction(1), Fraction(6), Fraction(73, 10)])
@pytest.mark.parametrize(
    "args", [(2,), (2, Fraction(1, 2)), (2, None, True), (2, Fraction(3, 2), True)]
)
def test_uniform_clips(duration, args):
    ours, theirs = (list(spans(side.data, duration, "uniform", *args)) for side in (dialect, real))
    assert ours == theirs


def test_random_clips():
    def starts(side):
        return [[float(next(spans(side.data, 7, "random", 2))[0])] for _ in range(DRAWS)]

    assert_same_distribution(starts(dialect), starts(real), 0)


def test_the_dataset(tmp_path):
    for name in ("run/a.mp4", "run/b.mp4", "walk/c.mp4"):
        write_video(tmp_path / name, 45)

    def samples(side):
        sampler = side.data.make_clip_sampler("uniform", Fraction(2, 3), Fraction(1, 2))
        return list(side.data.Kinetics(str(tmp_path), sampler, SequentialSampler, None, "", False))

    ours, theirs = samples(dialect), samples(real)
    assert len(ours) == 6
    for one, other in zip(ours, theirs, strict=True):
        videos = [sample.pop("video").permute(1, 2, 3, 0) for sample in (one, other)]
        assert numbers_of(videos[0]) == numbers_of(videos[1])
        assert_close(*videos, 4, 80)  # PyAV's quick conversion rounds down and repeats chroma.
        assert one == other
