import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from framefeed.execute import evaluate
from framefeed.plan.axis import Filter
from framefeed.plan.color import Affine
from framefeed.plan.plan import Plan
from framefeed.threads import allow_threads
from tests import reference
from tests.reference import assert_close, natural_picture

sizes = st.tuples(st.integers(1, 90), st.integers(1, 300))

PILLOW = {
    "nearest": Image.Resampling.NEAREST,
    "area": Image.Resampling.BOX,
    "bilinear": Image.Resampling.BILINEAR,
    "hamming": Image.Resampling.HAMMING,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}


def resize(pixels, size, name, antialias, box=None):
    return evaluate(Plan.of_array(pixels).resize(*size, Filter.parse(name), antialias, box))


def noise(shape):
    return np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)


@pytest.mark.parametrize("name", PILLOW)
@given(sizes, sizes)
def test_antialiased_floats_equal_pillows(name, before, after):
    pixels = noise(before)
    expected = np.asarray(Image.fromarray(pixels).resize(after[::-1], PILLOW[name]))
    assert_close(resize(pixels, after, name, True), expected, mean=1e-3, largest=1e-3)


@pytest.mark.parametrize("name", PILLOW)
@pytest.mark.parametrize("size", [(224, 224), (61, 47), (500, 611), (1, 1)])
def test_antialiased_bytes_are_within_rounding_of_pillows(name, size):
    # Pillow rounds and clamps between its two passes, so leave room for overshoot.
    pixels = natural_picture(333, 450) // 2 + 64
    expected = np.asarray(Image.fromarray(pixels).resize(size[::-1], PILLOW[name]))
    assert_close(resize(pixels, size, name, True), expected, mean=0.4, largest=1)


def test_a_fractional_box_reads_the_pixels_around_it_as_pillow_does():
    pixels = noise((50, 70))
    box = (10.5, 3.25, 60.25, 40.0)
    expected = np.asarray(Image.fromarray(pixels).resize((31, 17), PILLOW["bicubic"], box))
    actual = resize(pixels, (17, 31), "bicubic", True, (3.25, 10.5, 36.75, 49.75))
    assert_close(actual, expected, mean=1e-3, largest=1e-3)


@pytest.mark.parametrize("name", ["nearest", "nearest-exact", "area", "bilinear", "bicubic"])
@given(sizes, sizes)
def test_without_antialiasing_floats_equal_torchs(name, before, after):
    pixels = torch.from_numpy(noise((3, *before)))
    expected = torch.nn.functional.interpolate(pixels[None], after, mode=name)[0]
    # torch finds its coordinates in float32.
    assert_close(resize(pixels, after, name, False), expected, mean=5e-3, largest=0.03)


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "hamming", "lanczos", "lanczos4"])
@settings(max_examples=30)
@given(sizes, sizes, st.booleans(), st.integers(1, 4))
def test_bytes_are_the_rounded_float64_result(name, before, after, antialias, channels):
    pixels = noise((*before, channels)).astype(np.uint8)
    expected = reference.resize(pixels, *after, name, antialias).clip(0, 255)
    limit = 0.53 if name == "bilinear" and not antialias else 0.501  # which works in 16 bits
    assert_close(resize(pixels, after, name, antialias), expected, mean=limit, largest=limit)


@given(st.tuples(st.integers(1, 30), st.integers(1, 30)), st.integers(1, 30), st.integers(1, 30))
def test_coverage_is_the_mean_over_each_output_pixels_area(before, height, width):
    pixels = noise(before)
    fine = pixels.astype(float).repeat(height, 0).repeat(width, 1)
    expected = fine.reshape(height, before[0], width, before[1]).mean(axis=(1, 3))
    actual = resize(pixels, (height, width), "coverage", False)
    assert_close(actual, expected, mean=1e-3, largest=1e-3)


def test_bicubic_overshoot_is_kept_in_floats():
    edge = np.repeat(np.float32([[0, 0, 1, 1]]), 4, axis=0)
    result = resize(edge, (4, 16), "bicubic", True)
    assert result.min() < -0.05
    assert result.max() > 1.05


def test_nan_spreads_no_further_than_the_filter():
    pixels = np.ones((40, 40), np.float32)
    pixels[20, 20] = np.nan
    spoiled = np.isnan(resize(pixels, (20, 20), "bilinear", True))
    assert np.argwhere(spoiled).tolist() == [[9, 9], [9, 10], [10, 9], [10, 10]]


def test_a_large_picture_is_the_same_on_any_number_of_threads():
    pixels = noise((1100, 1000, 3)).astype(np.uint8)
    with allow_threads(1):
        alone = resize(pixels, (301, 200), "bicubic", True)
    with allow_threads(3):
        np.testing.assert_array_equal(resize(pixels, (301, 200), "bicubic", True), alone)


def test_an_unknown_filter_is_refused_with_the_choices():
    with pytest.raises(ValueError, match=r"bilinear.*not 'cubic'"):
        Filter.parse("cubic")


@given(
    st.sampled_from(
        [
            lambda plan: plan,
            lambda plan: plan.flip().crop(1, 2, 12, 12),
            Plan.transpose,
            lambda plan: plan.pad(1, 2, 3, 4),
            lambda plan: plan.resize(20, 30),
            lambda plan: plan.recolor(Affine.scaling([2.0] * 3)),
        ]
    ),
    st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(1, 6), st.integers(1, 6)),
    st.tuples(st.integers(1, 8), st.integers(1, 8)),
    st.sampled_from([Filter.NEAREST, Filter.BILINEAR, Filter.BICUBIC]),
)
def test_resizing_a_crop_in_one_step_gives_the_pixels_of_two(before, box, size, filter):
    plan = before(Plan.of_array(np.random.default_rng(0).integers(0, 256, (14, 17, 3), np.uint8)))
    in_two = plan.crop(*box).resize(*size, filter)
    np.testing.assert_array_equal(
        evaluate(plan.resize_crop(box, size, filter, True)), evaluate(in_two)
    )
    with pytest.raises(ValueError, match="does not fit"):
        plan.resize_crop((*box[:3], 99), size, filter, True)
