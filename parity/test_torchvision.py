"""framefeed.transforms against the transforms of the same names in torchvision."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import InterpolationMode, v2

import framefeed.transforms as T
from parity.compare import (
    DRAWS,
    assert_draw_alike,
    assert_same_distribution,
    clip,
    picture,
    ramps,
)
from tests.reference import assert_close

BILINEAR, BICUBIC = InterpolationMode.BILINEAR, InterpolationMode.BICUBIC
NEAREST, NEAREST_EXACT = InterpolationMode.NEAREST, InterpolationMode.NEAREST_EXACT


def step(name, *args, mean=0.0, largest=0.0, **options):
    """A transform's name and arguments, and the errors allowed on uint8, in levels."""
    shown = ",".join([*map(str, args), *(f"{key}={value}" for key, value in options.items())])
    return pytest.param(name, args, options, mean, largest, id=f"{name}({shown})")


ROUNDED = {"mean": 0.3, "largest": 1}
# A position within rounding of halfway between two pixels may go to either.
TIES = {"mean": 0.1, "largest": 255}

FIXED = [
    *(
        step("Resize", size, interpolation, antialias=antialias, mean=0.3, largest=largest)
        for size in (48, (40, 131), 150)
        # torch clamps bicubic's overshoot between its two passes too.
        for interpolation, largest in [(BILINEAR, 2), (BICUBIC, 10)]
        for antialias in (True, False)
    ),
    step("Resize", 48, NEAREST, antialias=False),
    step("Resize", (97, 64), NEAREST_EXACT),
    step("Resize", 64, max_size=80, **ROUNDED),
    step("Resize", None, max_size=80, **ROUNDED),
    step("RandomResize", 50, 51, **ROUNDED),
    *(step("CenterCrop", size) for size in (74, 72, 70, (80, 115))),
    step("FiveCrop", (30, 41)),
    step("TenCrop", 32),
    step("TenCrop", 32, vertical_flip=True),
    *(
        step("Pad", padding, padding_mode=mode)
        for padding in (3, (2, 5), (1, 2, 3, 4))
        for mode in ("constant", "edge", "reflect", "symmetric")
    ),
    step("Pad", (-3, 4), fill=1),
    step("RandomHorizontalFlip", 1.0),
    step("RandomVerticalFlip", 1.0),
    step("RandomRotation", (17, 17), **TIES),
    step("RandomRotation", (-33, -33), BILINEAR, expand=True, **ROUNDED),
    step("RandomRotation", (90, 90), expand=True),
    step("RandomRotation", (25, 25), BILINEAR, center=(20, 30), fill=1, **ROUNDED),
    step("RandomAffine", (12, 12), scale=(1.3, 1.3), shear=(9, 9, -5, -5), **TIES),
    step("RandomAffine", (-40, -40), shear=(9, 9), interpolation=BILINEAR, **ROUNDED),
    *(step("ColorJitter", brightness=(factor,) * 2, **ROUNDED) for factor in (0.6, 1.7)),
    *(step("ColorJitter", contrast=(factor,) * 2, **ROUNDED) for factor in (0.6, 1.7)),
    *(step("ColorJitter", saturation=(factor,) * 2, **ROUNDED) for factor in (0.6, 1.7)),
    *(step("ColorJitter", hue=(turn,) * 2, mean=0.5, largest=1) for turn in (-0.3, 0.07)),
    step("Grayscale", **ROUNDED),
    step("Grayscale", 3, **ROUNDED),
    step("RandomGrayscale", 1.0, **ROUNDED),
    step("RandomInvert", 1.0),
    step("RandomPosterize", 3, 1.0),
    step("RandomSolarize", 0.6, 1.0),
    step("RandomAutocontrast", 1.0, **ROUNDED),
    step("RandomEqualize", 1.0),
    *(step("RandomAdjustSharpness", factor, 1.0, mean=0.6, largest=2) for factor in (0.3, 1.9)),
    step("GaussianBlur", 5, 1.3, **ROUNDED),
    step("GaussianBlur", (3, 11), 2.0, **ROUNDED),
    step("ToDtype", torch.float32, scale=True, mean=1e-6, largest=1e-6),
    step("ToDtype", torch.uint8, scale=True),
]


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(("name", "args", "options", "mean", "largest"), FIXED)
def test_pixels(name, args, options, mean, largest, dtype):
    frames = clip(2).transpose(0, 1)
    if dtype == "float32":
        frames = frames / 255
        mean, largest = (1e-3, 1) if largest == 255 else (1e-5, 1e-4)
    ours = getattr(T, name)(*args, **options)(frames, layout="tchw")
    theirs = getattr(v2, name)(*args, **options)(frames)
    if isinstance(theirs, tuple):
        ours, theirs = torch.stack(ours), torch.stack(theirs)
    assert ours.dtype == theirs.dtype
    assert_close(ours, theirs, mean, largest)


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "box", "hamming", "lanczos"])
def test_antialiased_resizing_gives_the_pixels_of_a_pillow_image(interpolation):
    mode = InterpolationMode(interpolation)
    expected = np.asarray(v2.Resize(48, mode)(Image.fromarray(picture())))
    assert_close(T.Resize(48, mode)(picture()), expected, 0.3, 10 if mode.value == "lanczos" else 1)


def test_the_evaluation_recipe():
    def recipe(library):
        to_float = library.ToDtype(torch.float32, scale=True)
        normalize = library.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        return library.Compose([library.Resize(64), library.CenterCrop(56), to_float, normalize])

    image = clip(1)[:, 0]
    level = 1 / 255 / 0.224
    assert_close(recipe(T)(image), recipe(v2)(image), 0.5 * level, 1.1 * level)


def test_temporal_subsampling():
    frames = clip(10, 8, 8).transpose(0, 1)
    for count in range(1, 14):
        ours = T.UniformTemporalSubsample(count)(frames, layout="tchw")
        assert torch.equal(ours, v2.UniformTemporalSubsample(count)(frames))


def drawn(name, *args, **options):
    return pytest.param(name, args, options, id=name)


GEOMETRY = [
    drawn("RandomResizedCrop", 16),
    drawn("RandomResizedCrop", 16, (0.9, 1), (0.5, 1)),
    drawn("RandomResize", 20, 30),
    drawn("RandomCrop", (20, 30)),
    drawn("RandomCrop", 40, padding=4, padding_mode="reflect"),
    drawn("RandomCrop", (50, 60), pad_if_needed=True),
    drawn("RandomHorizontalFlip", 0.3),
    drawn("RandomVerticalFlip"),
    drawn("RandomRotation", 40, BILINEAR),
    drawn("RandomAffine", 15, (0.1, 0.3), (0.7, 1.2), 10, BILINEAR),
    drawn("RandomErasing"),
]
COLORS = [
    drawn("ColorJitter", 0.4, 0.4, 0.4, 0.1),
    drawn("RandomGrayscale"),
    drawn("GaussianBlur", 7),
    drawn("RandAugment"),
    drawn("RandAugment", 1, 25, interpolation=BILINEAR, fill=128),
    drawn("TrivialAugmentWide"),
    drawn("AugMix"),
]


@pytest.mark.parametrize(("name", "args", "options"), GEOMETRY)
def test_random_geometry(name, args, options):
    ours, theirs = (getattr(library, name)(*args, **options) for library in (T, v2))
    assert_draw_alike(ours, theirs, torch.from_numpy(ramps(40, 56)).permute(2, 0, 1), 1)


@pytest.mark.parametrize(("name", "args", "options"), COLORS)
def test_random_colors(name, args, options):
    ours, theirs = (getattr(library, name)(*args, **options) for library in (T, v2))
    assert_draw_alike(ours, theirs, torch.from_numpy(picture(24, 32)).permute(2, 0, 1), 1.5)


@pytest.mark.parametrize(
    ("name", "options"),
    [("RandomApply", {"p": 0.3}), ("RandomChoice", {"p": [1, 3]}), ("RandomOrder", {})],
)
def test_random_choices(name, options):
    def chain(library):
        steps = [library.RandomInvert(1.0), library.ColorJitter((0.5, 0.5))]
        return getattr(library, name)(steps, **options)

    assert_draw_alike(chain(T), chain(v2), clip(1, 8, 8)[:, 0], 1.5)


@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
def test_mixing(name):
    images = torch.arange(3.0).view(3, 1, 1, 1).expand(3, 1, 20, 30).contiguous()

    def outcomes(library):
        mix = getattr(library, name)(alpha=0.7, num_classes=3)
        for _ in range(DRAWS):
            pixels, labels = mix(images, torch.arange(3))
            yield np.concatenate([labels.ravel(), pixels.mean((1, 2, 3)), pixels[0, 0, 0, ::10]])

    assert_same_distribution(list(outcomes(T)), list(outcomes(v2)), 1e-4)
