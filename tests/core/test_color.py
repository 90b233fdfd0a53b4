import colorsys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from framefeed.dtypes import Dtype
from framefeed.execute import evaluate
from framefeed.kernels.cpu import backend
from framefeed.picture import BT601, BT709, BT2020, Encoding, Orientation
from framefeed.plan.color import Affine, Hue
from framefeed.plan.plan import Plan
from tests import reference
from tests.core.sources import FakeVideo, picture, rgb_video, yuv_video
from tests.core.test_bounds import evaluate_into
from tests.reference import assert_close, natural_picture


def as_floats(plan):
    return evaluate(plan.as_float(Dtype.FLOAT32))


sizes = st.tuples(st.integers(1, 50), st.integers(1, 200))


@settings(max_examples=200)
@given(
    size=sizes,
    resized=st.none() | sizes,
    bits=st.sampled_from([(8, 0), (10, 0), (10, 6), (12, 0)]),
    full_range=st.booleans(),
    shares=st.sampled_from([BT601, BT709, BT2020]),
    chroma=st.sampled_from(
        [
            ((2, 2), (0.5, 0.0)),
            ((2, 2), (0.5, 0.5)),
            ((2, 2), (0.0, 0.0)),
            ((1, 2), (0.0, 0.0)),
            ((1, 1), (0.0, 0.0)),
            ((2, 1), (0.5, 0.0)),
            ((1, 4), (0.0, 0.0)),
        ]
    ),
    interleaved=st.booleans(),
    flipped=st.booleans(),
    skipped=st.integers(0, 3),
)
def test_yuv_planes_give_the_float64_result(
    size, resized, bits, full_range, shares, chroma, interleaved, flipped, skipped
):
    video, signal = yuv_video(
        size, Encoding("yuv", *bits, full_range, shares, *chroma), interleaved
    )
    top, left = min(skipped, size[0] - 1), min(skipped, size[1] - 1)
    plan = Plan.of(video, 0).crop(top, left, size[0] - top, size[1] - left)
    expected = 255 * signal[top:, left:]
    if flipped:
        plan, expected = plan.flip().flip(vertical=True), expected[::-1, ::-1]
    if resized:
        plan, expected = plan.resize(*resized), reference.resize(expected, *resized)
    assert_close(as_floats(plan), expected.clip(0, 255), mean=2e-3, largest=2e-3)


@settings(max_examples=200)
@given(
    height=st.integers(1, 20),
    width=st.sampled_from([1, 7, 8, 16, 17, 33, 64, 80, 1023, 1040]),
    margins=st.tuples(*[st.integers(0, 3)] * 4),
    siting=st.tuples(st.sampled_from([0.0, 0.5, 1.0]), st.sampled_from([0.0, 0.5])),
    switches=st.tuples(*[st.booleans()] * 3),
    layout=st.sampled_from(["hwc", "chw", "whc", "hcw"]),
)
def test_a_crop_of_yuv_is_right_as_bytes_and_as_floats_written_past_the_cache(
    height, width, margins, siting, switches, layout
):
    (top, bottom, left, right), (flipped, turned, normalised) = margins, switches
    size = top + height + bottom, left + width + right
    video, signal = yuv_video(size, Encoding("yuv", 8, 0, False, BT709, (2, 2), siting))
    plan = Plan.of(video, 0, layout=layout).crop(top, left, height, width)
    expected = 255 * signal[top : top + height, left : left + width].clip(0, 1)
    if flipped:
        plan, expected = plan.flip(), expected[:, ::-1]
    if turned:
        plan, expected = plan.transpose(), expected.swapaxes(0, 1)
    if normalised:
        plan = plan.recolor(Affine.scaling((0.5, 1, 2), (3, 2, 1)), dtype=Dtype.FLOAT32)
        expected = expected * (0.5, 1, 2) + (3, 2, 1)
    result = np.asarray(torch.zeros(plan.shape, dtype=getattr(torch, str(plan.dtype))))  # aligned
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "_MOST_CACHED_BYTES", -1)
        evaluate_into(result, plan)
    limit = 4e-3 if normalised else 0.6
    assert_close(np.einsum(f"{layout}->hwc", result), expected, mean=limit, largest=limit)


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
def test_hdr_is_tone_mapped_before_it_is_resized(transfer):
    encoding = Encoding("yuv", 10, 0, False, BT2020, (2, 2), (0.5, 0.0), hdr=transfer)
    video, signal = yuv_video((60, 90), encoding)
    expected = reference.hdr_to_sdr(signal, transfer)
    assert_close(as_floats(Plan.of(video, 0)), expected, mean=0.01, largest=0.5)
    plan = Plan.of(video, 0).crop(7, 11, 40, 60).resize(16, 16)
    small = reference.resize(expected[7:47, 11:71], 16, 16)
    assert_close(as_floats(plan), small, mean=0.01, largest=0.1)


@pytest.mark.parametrize(
    ("components", "order"),
    [("rgb", [0, 1, 2]), ("bgra", [2, 1, 0]), ("argb", [1, 2, 3]), ("y", [0, 0, 0])],
)
def test_packed_channels_are_put_in_rgb_order(components, order):
    pixels = natural_picture(20, 30, channels=len(components))
    video = FakeVideo([picture([pixels], encoding=Encoding(components))], 20, 30)
    np.testing.assert_array_equal(evaluate(Plan.of(video, 0)), pixels[..., order])


@pytest.mark.parametrize("flips", [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize("transpose", [False, True])
def test_orientation_comes_before_any_transform(transpose, flips):
    stored = natural_picture(37, 50)
    shown = stored.swapaxes(0, 1) if transpose else stored
    shown = shown[:: -1 if flips[0] else 1, :: -1 if flips[1] else 1]
    plan = Plan.of(rgb_video(stored[None], orientation=Orientation(transpose, *flips)), 0)
    np.testing.assert_array_equal(evaluate(plan.crop(1, 2, 30, 20)), shown[1:31, 2:22])


def test_a_frame_of_another_size_is_scaled_to_the_headers():
    pixels = natural_picture(48, 64)
    video = FakeVideo([picture([pixels], coded_size=(48, 64))], 30, 80)
    expected = reference.resize(pixels, 30, 80)[5:25, 9:50]
    assert_close(as_floats(Plan.of(video, 0).crop(5, 9, 20, 41)), expected, mean=1e-3, largest=1e-3)


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_a_reduced_picture_keeps_a_crop_in_place(reduction, flipped):
    y, x = np.mgrid[:800, :960]
    ramps = np.dstack([y, x, x + y]).astype(np.float32)
    reduced = ramps.reshape(800 // reduction, reduction, -1, reduction, 3).mean(axis=(1, 3))
    pictures = [picture([ramps])], [picture([reduced[3:]], reduction=reduction, origin=(3, 0))]
    plans = [Plan.of(FakeVideo(one, 800, 960), 0).crop(101, 37, 650, 803) for one in pictures]
    exact, quick = (as_floats((p.flip() if flipped else p).resize(21, 25)) for p in plans)
    assert_close(quick, exact, mean=0.15, largest=1.0)


@pytest.mark.parametrize("turns", [-0.5, -0.13, 0.0, 0.31])
def test_hue_equals_colorsys(turns):
    pixels = np.random.default_rng(0).integers(0, 6, (1, 300, 3)).astype(np.float32) / 5
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in pixels[0].tolist()]
    expected = np.array([[colorsys.hsv_to_rgb((h + turns) % 1, s, v) for h, s, v in hsv]])
    actual = evaluate(Plan.of_array(pixels).recolor(Hue(turns)))
    assert_close(actual, expected, mean=1e-6, largest=1e-5)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_every_half_is_read_exactly_and_floats_are_rounded_as_in_torch(half):
    every = torch.arange(-(2**15), 2**15).to(torch.int16).view(half).reshape(1, 256, 256)
    torch.testing.assert_close(
        as_floats(Plan.of_array(every)), every.float(), rtol=0, atol=0, equal_nan=True
    )
    bits = np.random.default_rng(0).integers(-(2**31), 2**31, (1, 256, 256), dtype=np.int32)
    ties = (every.float() + every.float().roll(1)) / 2
    floats = torch.cat([torch.from_numpy(bits.view(np.float32)), every.float(), ties])
    rounded = evaluate(Plan.of_array(floats).as_float(Dtype.parse(half)))
    torch.testing.assert_close(rounded, floats.to(half), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("layout", ["hwc", "chw"])
@pytest.mark.parametrize("repeats", [1, 2, 10])
def test_any_float_is_rounded_and_saturated_to_a_byte(repeats, layout):
    values = [np.nan, -np.inf, -1e20, -0.6, 1.5, 1e20, np.inf] * repeats
    pixels = np.float32(values)[None, :, None].repeat(3, axis=2)
    video = FakeVideo([picture([pixels])], *pixels.shape[:2])
    result = np.einsum(f"{layout}->hwc", evaluate(Plan.of(video, 0, layout=layout)))
    assert result.dtype == np.uint8
    assert result[0].T.tolist() == [[0, 0, 0, 0, 2, 255, 255] * repeats] * 3
