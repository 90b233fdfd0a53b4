"""Random chains of everything that fuses, against the same steps taken one by one in float64."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framefeed.dtypes import Dtype
from framefeed.execute import evaluate
from framefeed.plan.axis import Filter
from framefeed.plan.color import Affine
from framefeed.plan.plan import Plan
from tests import reference
from tests.core.sources import rgb_video
from tests.reference import assert_close

LAYOUTS = ["".join(order) for order in itertools.permutations("thwc")]


def random_step(rng, plan, pixels):
    """One more step of the plan, and of the (T, H, W, C) pixels that it should give."""
    frames, height, width, channels = pixels.shape

    def clamped(values):
        return values.clip(0, 255) if plan.dtype is Dtype.UINT8 else values

    match rng.choice(["crop", "flip", "turn", "resize", "resize", "pad", "select", "mix", "float"]):
        case "crop":
            top, left = int(rng.integers(height)), int(rng.integers(width))
            rows, columns = int(rng.integers(height - top)) + 1, int(rng.integers(width - left)) + 1
            part = pixels[:, top : top + rows, left : left + columns]
            return plan.crop(top, left, rows, columns), part
        case "flip":
            vertical = bool(rng.integers(2))
            return plan.flip(vertical=vertical), np.flip(pixels, 1 if vertical else 2)
        case "turn":
            return plan.transpose(), pixels.swapaxes(1, 2)
        case "resize":
            size = int(rng.choice([1, height, rng.integers(1, 60)])), int(rng.integers(1, 200))
            name, antialias = rng.choice(["bilinear", "bicubic", "lanczos"]), bool(rng.integers(2))
            expected = clamped(reference.resize(pixels, *size, name, antialias))
            return plan.resize(*size, Filter.parse(name), antialias), expected
        case "pad":
            top, bottom, left, right = rng.integers(0, 9, 4).tolist()
            fill = rng.integers(0, 256, channels).tolist()
            padded = np.full((frames, top + height + bottom, left + width + right, channels), 0.0)
            padded[:] = fill
            padded[:, top : top + height, left : left + width] = pixels
            return plan.pad(top, bottom, left, right, fill), padded
        case "select":
            chosen = rng.integers(frames, size=rng.integers(1, 4)).tolist()
            return plan.select(chosen), pixels[chosen]
        case "mix":
            shape = int(rng.choice([channels, channels, 1, 3, 4])), channels
            matrix = rng.uniform(0, rng.choice([1 / channels, 0.8]), shape)
            if shape[0] == channels and rng.integers(2):
                matrix = np.diag(rng.uniform(0.5, 1.3, channels))
            offset = rng.choice([0, -20])
            return plan.recolor(Affine.of(matrix, offset)), clamped(pixels @ matrix.T + offset)
    return plan.as_float(Dtype.FLOAT32), pixels


def random_clip(rng):
    shape = rng.integers(1, 4), rng.integers(1, 50), rng.choice([1, 15, 16, 17, 64, 150, 300])
    return rng.integers(0, 256, (*shape, rng.choice([1, 2, 3, 3, 4])), dtype=np.uint8)


def assert_rounded(result, layout, expected):
    result = result.transpose([layout.index(axis) for axis in "thwc"])
    tolerance = 0.51 if result.dtype == np.uint8 else 0.01
    assert_close(result, expected, mean=tolerance, largest=tolerance)


@settings(max_examples=500)
@given(st.integers(0, 2**32), st.sampled_from(LAYOUTS), st.sampled_from(LAYOUTS))
def test_any_chain_between_any_layouts(seed, stored_as, layout):
    rng = np.random.default_rng(seed)
    clip = random_clip(rng)
    order = ["thwc".index(axis) for axis in stored_as]
    given_clip = np.ascontiguousarray(clip.transpose(order)).transpose(np.argsort(order))
    given_clip.flags.writeable = False
    plan, expected = Plan.of_array(given_clip), clip.astype(float)
    for _ in range(rng.integers(7)):
        plan, expected = random_step(rng, plan, expected)
    assert_rounded(evaluate(plan.arrange(layout)), layout, expected)


@given(st.integers(0, 2**32))
def test_branching_chains_share_one_read_and_use_only_what_they_said_they_need(seed):
    rng = np.random.default_rng(seed)
    clip = random_clip(rng)
    video = rgb_video(clip, channels=clip.shape[-1])
    plans, expected = [Plan.of(video)], [clip.astype(float)]
    for _ in range(8):
        parent = rng.integers(len(plans))
        plan, pixels = random_step(rng, plans[parent], expected[parent])
        plans.append(plan)
        expected.append(pixels)
    evaluate(plans[-3:])
    ((_, need),) = video.reads
    outside = np.ones(clip.shape[1:3], bool)
    outside[need.top : need.bottom, need.left : need.right] = False
    clip[:, outside] ^= 0x80
    for result, pixels in zip(evaluate(plans[-3:]), expected[-3:], strict=True):
        assert_rounded(result, "thwc", pixels)


@pytest.mark.parametrize(
    "view",
    [np.s_[::-1], np.s_[:, ::-1], np.s_[:, :, ::-1], np.s_[..., ::-1], np.s_[:, ::2, ::3, :3]],
)
def test_strided_arrays_give_their_copys_result(view):
    clip = np.random.default_rng(0).integers(0, 256, (3, 40, 90, 4), dtype=np.uint8)[view]
    strided, dense = (evaluate(Plan.of_array(a).resize(17, 33)) for a in (clip, clip.copy()))
    np.testing.assert_array_equal(strided, dense)


def test_each_frame_of_a_moving_crop_has_its_own_box():
    clip = np.random.default_rng(0).integers(0, 256, (3, 40, 60, 3), dtype=np.uint8)
    boxes = [(0, 0, 20, 24), (5, 9, 16, 16), (12, 30, 28, 30)]
    plan = Plan.of_array(clip).flip().resize_moving(boxes, 16, 16, Filter.BICUBIC, True)
    expected = [
        reference.resize(frame[top : top + rows, left : left + columns], 16, 16, "bicubic")
        for frame, (top, left, rows, columns) in zip(clip[:, :, ::-1], boxes, strict=True)
    ]
    result = evaluate(plan.flip(vertical=True).select([2, 0, 1]))
    assert_rounded(result, "thwc", np.array(expected)[[2, 0, 1], ::-1].clip(0, 255))


def test_frames_and_pixels_that_a_later_stage_drops_are_not_asked_of_the_decoder():
    video = rgb_video(np.zeros((8, 400, 400, 3), np.uint8))
    evaluate(Plan.of(video).resize(100, 100).resize(50, 50).crop(0, 0, 10, 10).select([6, 1, 6]))
    ((frames, need),) = video.reads
    assert frames == [1, 6]
    assert (need.top, need.left, need.shrink) == (0, 0, 4.0)
    assert 80 < need.bottom == need.right < 110


@pytest.mark.parametrize("layout", ["thwc", "cthw"])
@pytest.mark.parametrize("width", [224, 230])
def test_a_result_too_large_for_the_cache_equals_its_frames_taken_singly(layout, width):
    clip = np.random.default_rng(0).integers(0, 256, (16, 40, 60, 3), dtype=np.uint8)
    scaling = Affine.scaling([0.5, 0.25, 2.0], [1.0, -2.0, 3.0])
    plan = Plan.of_array(clip).resize(224, width).recolor(scaling, dtype=Dtype.FLOAT32)
    frames = [evaluate(plan.select([frame]).arrange(layout)) for frame in range(len(clip))]
    expected = np.concatenate(frames, axis=layout.index("t"))
    np.testing.assert_array_equal(evaluate(plan.arrange(layout)), expected)
