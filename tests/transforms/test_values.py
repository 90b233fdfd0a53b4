"""Colour, detail and number types against float64, Pillow and torch."""

import colorsys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

import framefeed.transforms as T
from tests.reference import assert_close, natural_picture

IMAGE = natural_picture(37, 54)
FLOATS = (IMAGE / 255).astype(np.float32)
LEVELS = np.arange(256, dtype=np.uint8).repeat(3).reshape(8, 32, 3)
GREY = IMAGE @ [0.2989, 0.587, 0.114]
equal = np.testing.assert_array_equal


def pillow(function, *arguments):
    return np.asarray(function(Image.fromarray(IMAGE), *arguments))


@pytest.mark.parametrize("factor", [0.0, 0.6, 1.7])
@pytest.mark.parametrize(
    ("name", "base"),
    [("brightness", 0), ("contrast", GREY.mean()), ("saturation", GREY[..., None])],
)
def test_jitter_blends_with_black_the_mean_or_grey(name, base, factor):
    jitter = T.ColorJitter(**{name: (factor, factor)})
    expected = (base + (IMAGE - base) * factor).clip(0, 255)
    assert_close(jitter(FLOATS) * 255, expected, mean=1e-3, largest=1e-3)
    # In uint8, torchvision rounds both the grey and the blend down.
    grey = {"brightness": 0, "contrast": np.floor(GREY).mean(), "saturation": np.floor(base)}[name]
    levels = np.floor(grey + (IMAGE.astype(float) - grey) * factor + 1e-6).clip(0, 255)
    assert_close(jitter(IMAGE), levels, mean=0.3, largest=1)


@pytest.mark.parametrize("turns", [-0.5, -0.1, 0.27])
def test_hue_is_that_of_hsv(turns):
    def turned(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((hue + turns) % 1, saturation, value)

    pixels = np.random.default_rng(0).integers(0, 6, (12, 20, 3)).astype(np.float32) / 5
    expected = np.apply_along_axis(turned, -1, pixels.astype(float))
    assert_close(T.ColorJitter(hue=(turns, turns))(pixels), expected, mean=1e-5, largest=1e-5)


def test_jitter_takes_its_steps_in_either_order():
    jitter = T.ColorJitter(brightness=(2, 2), contrast=(0.5, 0.5))
    assert len({jitter(IMAGE, seed=seed).tobytes() for seed in range(12)}) == 2


def test_a_twist_is_dalis_formula():
    yiq = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
    y, i, q = np.moveaxis(IMAGE @ yiq.T, -1, 0)
    chroma = (i + 1j * q) * 0.7 * np.exp(-1j * np.radians(25))
    turned = np.dstack([y, chroma.real, chroma.imag]) @ np.linalg.inv(yiq).T
    twist = T.ColorTwist((1.2, 1.2), (0.8, 0.8), (0.7, 0.7), (25, 25))
    expected = (1.2 * (128 + 0.8 * (turned - 128))).clip(0, 255)
    assert_close(twist(IMAGE), expected, mean=0.3, largest=0.51)


def test_grey_and_the_order_of_channels():
    assert_close(T.Grayscale()(IMAGE)[..., 0], np.floor(GREY), mean=0.01, largest=1)
    assert_close(T.RandomGrayscale(1)(FLOATS) * 255, np.dstack([GREY] * 3), 1e-3, 1e-3)
    equal(T.Grayscale(3)(IMAGE[..., 0]), IMAGE[..., [0, 0, 0]])
    equal(T.ToBGR()(IMAGE), IMAGE[..., ::-1])
    equal(T.PadChannels()(IMAGE), np.pad(IMAGE, ((0, 0), (0, 0), (0, 1))))


def test_tones_are_pillows():
    equal(T.RandomInvert(1)(IMAGE), pillow(ImageOps.invert))
    equal(T.RandomSolarize(100, 1)(IMAGE), pillow(ImageOps.solarize, 100))
    equal(T.RandomEqualize(1)(IMAGE), pillow(ImageOps.equalize))
    assert_close(T.RandomAutocontrast(1)(IMAGE // 2), pillow(halved_and_stretched), 0.02, 1)
    for factor in (0, 2.5):
        expected = pillow(
            lambda image, factor=factor: ImageEnhance.Sharpness(image).enhance(factor)
        )
        assert_close(T.RandomAdjustSharpness(factor, 1)(IMAGE), expected, mean=0.6, largest=2)


def halved_and_stretched(image):
    return ImageOps.autocontrast(image.point(lambda level: level // 2))


@pytest.mark.parametrize("bits", range(9))
def test_posterize_keeps_the_highest_bits(bits):
    expected = LEVELS & (0xFF00 >> bits & 0xFF)
    posterize = T.RandomPosterize(bits, 1)
    equal(posterize(LEVELS), expected)
    equal(T.Compose([posterize, T.Rotate90()])(LEVELS), np.rot90(expected))
    equal(posterize(LEVELS / np.float32(256)) * 256, expected)


def test_flat_pictures_are_not_stretched():
    flat = np.full((20, 20, 3), 77, np.uint8)
    equal(T.RandomAutocontrast(1)(flat), flat)
    equal(T.RandomEqualize(1)(flat), flat)
    equal(T.Standardize(shift=2)(flat), np.full(flat.shape, 2))


@given(
    size=st.tuples(st.integers(1, 12), st.sampled_from([1, 2, 7, 33, 80])),
    window=st.tuples(*[st.sampled_from([1, 3, 9, 23])] * 2),
    sigma=st.floats(0.1, 5),
    dtype=st.sampled_from(["uint8", "float32"]),
)
def test_blur_is_a_reflected_gaussian(size, window, sigma, dtype):
    picture = np.random.default_rng(0).integers(0, 256, (*size, 3)).astype(dtype)
    across, down = (np.exp(-0.5 * ((np.arange(n) - n // 2) / sigma) ** 2) for n in window)
    weights = np.outer(down, across) / down.sum() / across.sum()
    padded = np.pad(picture, [(n // 2, n // 2) for n in (*weights.shape, 0)], "reflect")
    patches = np.lib.stride_tricks.sliding_window_view(padded, weights.shape, (0, 1))
    expected = (patches * weights).sum((-2, -1))
    largest = 0.51 if dtype == "uint8" else 1e-3
    assert_close(T.GaussianBlur(window, sigma)(picture), expected, largest, largest)


def test_erasing_overwrites_one_box_of_the_stated_shape():
    erase = T.RandomErasing(1, scale=(0.1, 0.1), ratio=(2, 2), value=(-1, -2, -3))
    for seed in range(5):
        result = erase(FLOATS, seed=seed)
        rows, columns = np.nonzero(result[..., 0] < 0)
        expected = FLOATS.copy()
        expected[rows[0] : rows[0] + 20, columns[0] : columns[0] + 10] = (-1, -2, -3)
        equal(result, expected)


def test_erasing_comes_before_what_follows_it():
    erase = T.RandomErasing(1, value="random")
    steps = [erase, erase, T.Standardize()]
    clip = np.stack([FLOATS, FLOATS[::-1]])
    erased = T.Compose(steps[:2])(clip, seed=0)
    stepwise = T.Compose([erase, lambda pixels: pixels])(clip, seed=0)
    assert 0 < (erased != stepwise).mean() < (erased != clip).mean()
    expected = (erased - erased.mean()) / erased.std()
    assert_close(T.Compose(steps)(clip, seed=0), expected, mean=1e-5, largest=1e-4)


def test_normalize():
    mean, std = (0.4, 0.5, 0.6), (0.2, 0.25, 0.3)
    for pixels in (IMAGE, FLOATS, IMAGE / 255):
        result = T.Normalize(mean, std)(pixels)
        assert result.dtype == np.float32
        assert_close(result, (IMAGE / 255 - mean) / std, mean=1e-6, largest=1e-6)
    with pytest.raises(ValueError, match="pixel units"):
        T.Normalize(128, 64)(IMAGE)
    with pytest.raises(ValueError, match=r"mean has 3 values.*1 channels"):
        T.Normalize(mean, std)(IMAGE[..., 0])


@pytest.mark.parametrize(
    ("axes", "numbers"), [("hw", (1, 2)), ("thw", (0, 1, 2)), ("chw", (1, 2, 3)), ("tchw", None)]
)
@pytest.mark.parametrize("base", [0, 10_000])
def test_standardize_measures_over_its_axes(axes, numbers, base):
    clip = (
        np.stack([IMAGE, IMAGE // 3]).astype(np.float32) + base if base else np.stack([IMAGE] * 2)
    )
    exact = clip.astype(float)
    spread = np.sqrt(exact.var(numbers, ddof=1, keepdims=True) + 5)
    expected = 2 * (exact - exact.mean(numbers, keepdims=True)) / spread + 1
    result = T.Standardize(axes, scale=2, shift=1, epsilon=5, ddof=1)(clip)
    assert_close(result, expected, mean=1e-4, largest=1e-4)


def test_standardize_uses_the_statistics_that_it_is_given():
    assert_close(T.Standardize(mean=100, std=50)(IMAGE), (IMAGE - 100.0) / 50, 1e-6, 1e-6)
    assert_close(T.Standardize(std=50)(IMAGE), (IMAGE - IMAGE.mean()) / 50, 1e-6, 1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_conversions_are_torchs(dtype):
    levels = torch.tensor(LEVELS).permute(2, 0, 1)
    assert torch.equal(T.ToDtype(dtype)(levels), levels.to(dtype))
    torch.testing.assert_close(T.ToDtype(dtype, scale=True)(levels), (levels / 255).to(dtype))


def test_floats_become_bytes_by_rounding_down_and_saturate():
    equal(T.ToDtype("uint8", scale=True)(T.Div255()(LEVELS)), LEVELS)
    for width in (1, 20):
        values = np.array([-3, 0.9, 1.5, 254.99, 300, np.inf], np.float32)[:, None].repeat(width, 1)
        assert T.ToDtype("uint8")(values)[:, -1].tolist() == [0, 0, 1, 254, 255, 255]


@pytest.mark.parametrize("transform", [T.ColorJitter(saturation=0.5), T.Grayscale(), T.ToBGR()])
def test_colour_steps_name_a_wrong_number_of_channels(transform):
    with pytest.raises(ValueError, match="channels"):
        transform(IMAGE[..., :2], seed=0)


def test_flow_is_not_squeezed_into_bytes():
    with pytest.raises(ValueError, match="cannot hold flow"):
        T.Compose([T.OpticalFlow(), T.ToDtype("uint8")])(np.stack([IMAGE] * 2))


@pytest.mark.parametrize("first", [T.Normalize(0.5, 0.25), T.Compose([T.Standardize()])], ids=repr)
@pytest.mark.parametrize(
    "late", [T.ColorJitter(0.1), T.RandomChoice([T.RandAugment()]), T.RandomInvert(0.01)], ids=repr
)
def test_colours_are_not_changed_once_normalised(first, late):
    with pytest.raises(ValueError, match=r"put it before (Normalize|Standardize)"):
        T.Compose([first, T.CenterCrop(8), late])


@pytest.mark.parametrize("undo", [T.Normalize(-2, 4), lambda pixels: pixels / 4 + 0.5])
def test_colours_can_be_changed_once_normalising_is_undone(undo):
    chain = T.Compose([T.Normalize(0.5, 0.25), undo, T.RandomInvert(1)])
    assert_close(chain(IMAGE), 1 - FLOATS, 1e-6, 1e-5)
