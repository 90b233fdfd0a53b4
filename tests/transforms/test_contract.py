"""What every transform promises."""

import copy
import inspect
import itertools
import pickle

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import framefeed.transforms as T
from tests.reference import assert_close, natural_picture

MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.25, 0.3)
CLIP = np.stack([natural_picture(36, 52, seed) for seed in range(4)])
CLIP.flags.writeable = False


def darken(pixels):
    return pixels // 2


ON_PIXELS = [
    T.AugMix(),
    T.Branch({"small": T.Resize(16), "crop": T.RandomCrop(20)}),
    T.CenterCrop((20, 60)),
    T.ColorJitter(0.4, 0.4, 0.4, 0.1),
    T.ColorTwist(0.3, 0.3, 0.3, 20),
    T.Compose([T.RandomCrop(32, padding=4), T.RandomHorizontalFlip(), T.Normalize(MEAN, STD)]),
    T.Crop((20, 24), (0.2, 1.0)),
    T.Div255(),
    T.FiveCrop(20),
    T.GaussianBlur((5, 3)),
    T.Grayscale(3),
    T.Identity(),
    T.Lambda(darken),
    T.Normalize(MEAN, STD),
    T.OpSampler([T.RandomInvert(1), T.Rotate90(2), T.RandomVerticalFlip(1)], count=2),
    T.Pad((1, 2, 3, 4), fill=(9, 99, 199)),
    T.Pad(5, padding_mode="reflect"),
    T.PadChannels(),
    T.RandAugment(1),
    T.RandomAdjustSharpness(2, p=1),
    T.RandomAffine(20, (0.1, 0.1), (0.8, 1.2), 10, "bilinear"),
    T.RandomApply([T.RandomInvert(1)], p=0.7),
    T.RandomAutocontrast(1),
    T.RandomChoice([T.Rotate90(2), T.RandomInvert(1)]),
    T.RandomCrop(24, padding=2),
    T.RandomEqualize(1),
    T.RandomErasing(1, value="random"),
    T.RandomGrayscale(1),
    T.RandomHorizontalFlip(),
    T.RandomInvert(1),
    T.RandomOrder([T.RandomCrop(30), T.RandomHorizontalFlip()]),
    T.RandomPosterize(3, p=1),
    T.RandomResize(20, 50),
    T.RandomResizedCrop((20, 24)),
    T.RandomResizedCrop(20, shift=True),
    T.RandomRotate90(),
    T.RandomRotation(45, expand=True),
    T.RandomSolarize(100, p=1),
    T.RandomVerticalFlip(),
    T.Resize(24, "bicubic"),
    T.Rotate90(),
    T.SlowFast((2, 1)),
    T.Standardize("thw"),
    T.TenCrop(20),
    T.ThreeCrop(30),
    T.ToBGR(),
    T.ToDtype("float16", scale=True),
    T.TrivialAugmentWide(),
    T.UniformTemporalSubsample(3),
]
# Each with what it is called on.
OTHERS = [
    (T.ApplyTransformToKey("video", T.RandomCrop(20)), {"video": CLIP, "label": 3}),
    (T.RemoveKey("label"), {"video": CLIP, "label": 3}),
    (T.MixUp(num_classes=5), (CLIP, np.arange(4))),
    (T.CutMix(num_classes=5), (CLIP, np.arange(4))),
    (T.OpticalFlow(preset="fast"), CLIP),
    (T.Permute("cthw"), CLIP),
]
EVERY = [(transform, CLIP) for transform in ON_PIXELS] + OTHERS


def name_of(value):
    return type(value).__name__ if isinstance(value, T.Transform) else ""


on_pixels = pytest.mark.parametrize("transform", ON_PIXELS, ids=name_of)
on_anything = pytest.mark.parametrize(("transform", "given"), EVERY, ids=name_of)


def arrays_in(result):
    if isinstance(result, dict | list | tuple):
        items = result.values() if isinstance(result, dict) else result
        return [array for item in items for array in arrays_in(item)]
    return [result] if hasattr(result, "shape") else []


def assert_same(result, expected):
    for actual, wanted in zip(arrays_in(result), arrays_in(expected), strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)


def test_the_contract_covers_every_transform():
    assert {name_of(transform) for transform, _ in EVERY} == set(T.__all__) - {"Transform"}


@on_anything
def test_the_input_is_untouched_and_no_pixels_are_shared_with_it(transform, given):
    mine = copy.deepcopy(given)
    result = transform(mine, seed=1)
    assert_same(mine, given)
    for made, own in itertools.product(arrays_in(result), arrays_in(mine)):
        assert not np.shares_memory(made, own)


@on_anything
def test_a_seed_fixes_the_result_even_through_pickle(transform, given):
    for seed in range(3):
        twin = pickle.loads(pickle.dumps(transform))
        assert_same(twin(given, seed=seed), transform(given, seed=seed))


@on_anything
def test_repr_builds_the_same_transform(transform, given):
    text = repr(transform).replace(repr(darken), "darken")
    twin = eval(text, {**vars(T), "darken": darken})
    assert repr(twin) == repr(transform)
    assert_same(twin(given, seed=5), transform(given, seed=5))


@on_anything
def test_it_has_a_docstring(transform, given):
    assert inspect.getdoc(type(transform)) != inspect.getdoc(type(transform).__base__)


@on_pixels
@pytest.mark.parametrize("layout", ["cthw", "tchw", "wcth"])
def test_every_layout_gives_the_same_pixels(transform, layout):
    order = ["thwc".index(axis) for axis in layout]
    result = transform(np.ascontiguousarray(CLIP.transpose(order)), seed=2, layout=layout)
    expected = arrays_in(transform(CLIP, seed=2))
    assert_same(result, [array.transpose(order) for array in expected])


@on_pixels
def test_tensors_and_jax_arrays_keep_their_kind(transform):
    expected = arrays_in(transform(CLIP, seed=3))
    tensors = arrays_in(transform(torch.tensor(CLIP).permute(3, 0, 1, 2).contiguous(), seed=3))
    assert_same([tensor.permute(1, 2, 3, 0).numpy() for tensor in tensors], expected)
    on_jax = arrays_in(transform(jnp.asarray(CLIP), seed=3))
    assert all(isinstance(array, jnp.ndarray) for array in on_jax)
    assert_same([np.asarray(array) for array in on_jax], expected)


def treats_frames_alike(transform):
    in_time = T.SlowFast, T.Standardize, T.UniformTemporalSubsample
    return not (isinstance(transform, in_time) or getattr(transform, "shift", False))


@pytest.mark.parametrize("transform", [*filter(treats_frames_alike, ON_PIXELS)], ids=name_of)
def test_a_clips_frames_share_one_draw(transform):
    clips = arrays_in(transform(CLIP, seed=4))
    for frame in (0, 3):
        assert_same(transform(CLIP[frame], seed=4), [clip[frame] for clip in clips])


@on_pixels
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (T.RandomHorizontalFlip(1), T.Resize((19, 27))),
        (T.Resize((40, 44)), T.CenterCrop(15)),
        (T.Pad(2, fill=77), T.Rotate90()),
    ],
    ids=["flip and resize", "resize and crop", "pad and turn"],
)
def test_fused_equals_stepwise(transform, before, after):
    """In both chains the transform is second, so it draws alike."""
    middle = T.Compose([T.Identity(), transform])(before(CLIP), seed=6)
    stepwise = [after(array) for array in arrays_in(middle)]
    fused = arrays_in(T.Compose([before, transform, after])(CLIP, seed=6))
    for actual, expected in zip(fused, stepwise, strict=True):
        assert actual.dtype == expected.dtype
        level = 1 if actual.dtype == np.uint8 else np.ptp(expected) / 100
        assert_close(actual, expected, mean=0.5 * level, largest=4 * level)


@pytest.mark.parametrize(
    ("kind", "arguments", "named"),
    [
        (T.ApplyTransformToKey, ([], T.Identity()), "key"),
        (T.ApplyTransformToKey, ("video", 3), "callable"),
        (T.AugMix, (11,), "severity"),
        (T.Branch, ([],), "branch"),
        (T.CenterCrop, (0,), "size"),
        (T.CenterCrop, ((1, 2, 3),), "size"),
        (T.ColorJitter, (-0.1,), "brightness"),
        (T.ColorJitter, (0, 0, 0, 0.6), "hue"),
        (T.ColorTwist, (0, (2, 1)), "contrast"),
        (T.Compose, (T.Identity(),), "list"),
        (T.Compose, ([T.Div255],), "Div255()"),
        (T.Compose, (["flip"],), "callable"),
        (T.Crop, (8, (0.5, 1.5)), "position"),
        (lambda: T.CutMix(layout="xyz"), (), "layout"),
        (T.FiveCrop, (2.5,), "size"),
        (T.GaussianBlur, (4,), "odd"),
        (T.GaussianBlur, (3, 0), "sigma"),
        (T.Grayscale, (2,), "num_output_channels"),
        (T.Lambda, (None,), "callable"),
        (lambda: T.MixUp(alpha=0), (), "alpha"),
        (T.Normalize, (0.5, 0), "std"),
        (T.Normalize, ((0, 0), (1, 1, 1)), "mean"),
        (T.Normalize, (float("nan"), 1), "mean"),
        (T.OpSampler, ([T.Identity()], None, 2), "replacement"),
        (T.Pad, ((1, 2, 3),), "padding"),
        (T.Pad, (1, 0, "wrap"), "padding_mode"),
        (T.PadChannels, (0,), "channels"),
        (T.Permute, ("hwx",), "dims"),
        (T.Permute, ((0, 0, 1),), "dims"),
        (T.RandAugment, (2, 31), "magnitude"),
        (T.RandomAdjustSharpness, (-1,), "sharpness_factor"),
        (T.RandomAffine, (0, (2, 0)), "translate"),
        (T.RandomAffine, (0, None, (0, 1)), "scale"),
        (T.RandomApply, ([], 2), "p must"),
        (T.RandomAutocontrast, (-1,), "p must"),
        (T.RandomChoice, ([T.Identity()], [1, 1]), "weight"),
        (T.RandomCrop, (8, "4"), "padding"),
        (T.RandomEqualize, ("half",), "p must"),
        (T.RandomErasing, (0.5, (0.5, 0.1)), "scale"),
        (lambda: T.RandomErasing(value="noise"), (), "value"),
        (T.RandomGrayscale, (1.1,), "p must"),
        (T.RandomHorizontalFlip, (50,), "p must"),
        (T.RandomInvert, (None,), "p must"),
        (T.RandomOrder, (3,), "list"),
        (T.RandomPosterize, (9,), "bits"),
        (T.RandomResize, (20, 20), "max_size"),
        (T.RandomResizedCrop, (8, (0, 0)), "scale"),
        (T.RandomResizedCrop, (8, (0.1, 1), (2, 1)), "ratio"),
        (T.RandomRotation, (-5,), "degrees"),
        (T.RandomRotation, (5, "bicubic"), "interpolation"),
        (T.RandomSolarize, (300,), "threshold"),
        (T.RandomVerticalFlip, (-0.5,), "p must"),
        (T.RemoveKey, ({},), "key"),
        (T.Resize, (None,), "max_size"),
        (T.Resize, ((8, 8), "bilinear", 16), "max_size"),
        (T.Resize, (8, "cubic"), "interpolation"),
        (T.Rotate90, (0.5,), "turns"),
        (T.SlowFast, ((4, 0),), "frame_ratios"),
        (T.Standardize, ("tc",), "axes"),
        (T.TenCrop, (-1,), "size"),
        (T.ThreeCrop, (True,), "size"),
        (T.ToDtype, ("int32",), "dtype"),
        (T.TrivialAugmentWide, (1,), "num_magnitude_bins"),
        (T.UniformTemporalSubsample, (0,), "num_samples"),
    ],
)
def test_a_bad_argument_is_refused_by_name_at_construction(kind, arguments, named):
    with pytest.raises(ValueError, match=named):
        kind(*arguments)
