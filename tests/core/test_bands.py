"""The fused kernel's quick way with integer planes, at the sizes where it changes gear."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framefeed.dtypes import Dtype
from framefeed.execute import evaluate
from framefeed.picture import BT709, Encoding
from framefeed.plan.axis import Filter
from framefeed.plan.color import Affine
from framefeed.plan.plan import Plan
from framefeed.threads import allow_threads
from tests import reference
from tests.core.sources import yuv_video
from tests.reference import assert_close

SCALES, OFFSETS = (0.5, -1.0, 0.0), (3.0, 2.0, 1.0)


def in_every_layout(plan):
    """The one result that they all give, channels last."""
    first, *others = (
        np.einsum(f"{layout}->hwc", evaluate(plan.arrange(layout)))
        for layout in ["chw", "hwc", "cwh", "whc"]
    )
    for other in others:
        np.testing.assert_array_equal(other, first)
    return first


@settings(max_examples=150)
@given(
    size=st.tuples(st.integers(1, 24), st.sampled_from([3, 31, 33, 129, 384, 385, 400, 800])),
    shrinks=st.tuples(st.floats(0.3, 9), st.just(1.0) | st.floats(0.3, 5.5)),
    name=st.sampled_from(["bilinear", "bilinear", "bicubic", "lanczos"]),
    depth=st.sampled_from([None, 8, 10]),
    switches=st.tuples(*[st.booleans()] * 3),
)
def test_any_scale_gives_the_float64_result_in_any_layout(size, shrinks, name, depth, switches):
    antialias, flipped, upside_down = switches
    before = [max(round(side * shrink), 1) for side, shrink in zip(size, shrinks, strict=True)]
    if depth:
        encoding = Encoding("yuv", depth, 0, False, BT709, (2, 2), (0.5, 0.0))
        video, signal = yuv_video(before, encoding)
        plan, pixels = Plan.of(video, 0), 255 * signal
    else:
        pixels = np.random.default_rng(0).integers(0, 256, (*before, 3), dtype=np.uint8)
        plan = Plan.of_array(pixels)
    plan = plan.resize(*size, Filter.parse(name), antialias)
    expected = reference.resize(pixels, *size, name, antialias).clip(0, 255)
    if flipped:
        plan, expected = plan.flip(), expected[:, ::-1]
    if upside_down:
        plan, expected = plan.flip(vertical=True), expected[::-1]
    plan = plan.recolor(Affine.scaling(SCALES, OFFSETS), dtype=Dtype.FLOAT32)
    assert_close(in_every_layout(plan), expected * SCALES + OFFSETS, mean=2e-3, largest=2e-3)


@pytest.mark.parametrize(("left", "width"), [(0, 150), (1, 149), (3, 96), (20, 67)])
def test_the_short_cut_to_planar_floats_equals_the_fused_kernel(left, width):
    video, _ = yuv_video((21, 150), Encoding("yuv", 8, 0, False, BT709, (2, 2), (0.5, 0.0)))
    plan = Plan.of(video, 0).crop(left % 2, left, 20, width)
    in_every_layout(plan.as_float(Dtype.FLOAT32))
    in_every_layout(plan.recolor(Affine.scaling((0.1, 0.2, 0.3), OFFSETS), dtype=Dtype.FLOAT32))


def test_a_large_picture_of_floats_is_the_same_on_any_number_of_threads():
    video, _ = yuv_video((1100, 1000), Encoding("yuv", 8, 0, False, BT709, (2, 2), (0.5, 0.0)))
    plan = Plan.of(video, 0).resize(301, 420).flip(vertical=True).as_float(Dtype.FLOAT32)
    with allow_threads(1):
        alone = evaluate(plan)
    with allow_threads(3):
        np.testing.assert_array_equal(evaluate(plan), alone)


@pytest.mark.parametrize("interleaved", [False, True])
def test_packed_floats_round_alike_however_few_pixels_a_block_has(interleaved):
    encoding = Encoding("yuv", 8, 0, False, BT709, (2, 2), (0.5, 0.0))
    video, _ = yuv_video((30, 50), encoding, interleaved)
    plan = Plan.of(video, 0).resize(23, 39)
    in_every_layout(plan.recolor(Affine.scaling((0.1, 0.2, 0.3), OFFSETS), dtype=Dtype.FLOAT32))


@pytest.mark.parametrize("height", [7, 8, 17, 40])
@pytest.mark.parametrize("width", [7, 8, 31, 45])
def test_bytes_are_the_same_in_any_layout(height, width):
    pixels = reference.natural_picture(50, 60)
    result = in_every_layout(Plan.of_array(pixels).resize(height, width))
    assert_close(result, reference.resize(pixels, height, width), mean=0.3, largest=0.501)
