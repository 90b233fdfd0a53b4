"""Crops, borders, resizes and warps against NumPy, Pillow and torch."""

import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import framefeed.transforms as T
from framefeed.draws import Draws
from tests import reference
from tests.reference import assert_close, natural_picture

IMAGE = natural_picture(37, 54)
equal = np.testing.assert_array_equal


def numbered(height, width):
    """Each pixel holds its row and its column."""
    return np.dstack(np.indices((height, width))).astype(np.uint8)


@pytest.mark.parametrize(
    ("resize", "size", "expected"),
    [
        (T.Resize(224), (112, 244), (224, 488)),
        (T.Resize([100]), (500, 333), (150, 100)),
        (T.Resize((7, 9)), (500, 333), (7, 9)),
        (T.Resize(100, max_size=120), (100, 400), (30, 120)),
        (T.Resize(None, max_size=120), (30, 20), (120, 80)),
        (T.Resize((480, 360), mode="not_smaller"), (360, 240), (540, 360)),
        (T.Resize((480, 360), mode="not_larger"), (360, 240), (480, 320)),
        (T.Resize(50, mode="stretch"), (360, 240), (50, 50)),
        (T.Resize(10, mode="not_larger"), (1, 500), (1, 10)),
        (T.Resize(lambda h, w: (h // 28 * 28, w // 28 * 28)), (100, 60), (84, 56)),
    ],
)
def test_resize_sizes(resize, size, expected):
    assert resize(np.zeros(size, np.uint8)).shape == expected


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "lanczos", "hamming", "box"])
def test_resize_is_pillows(name):
    expected = Image.fromarray(IMAGE).resize((31, 20), Image.Resampling[name.upper()])
    # Pillow also rounds and clamps between its two passes.
    assert_close(T.Resize((20, 31), name)(IMAGE), np.asarray(expected), mean=0.4, largest=5)


@pytest.mark.parametrize("name", ["nearest", "nearest-exact", "bilinear", "bicubic", "area"])
def test_resize_without_antialiasing_is_torchs(name):
    tensor = torch.tensor(IMAGE).permute(2, 0, 1).float()
    expected = torch.nn.functional.interpolate(tensor[None], (20, 71), mode=name)[0]
    assert_close(T.Resize((20, 71), name, antialias=False)(tensor), expected, 1e-3, 1e-2)


def test_random_resize_draws_each_short_side_but_the_last():
    heights = {len(T.RandomResize(20, 23)(IMAGE, seed=seed)) for seed in range(40)}
    assert heights == {20, 21, 22}


def test_a_resized_crop_is_its_box_resized():
    crop = T.RandomResizedCrop((20, 24))
    for seed in range(10):
        top, left, height, width = crop.draw_box(37, 54, Draws(seed))
        expected = reference.resize(IMAGE[top : top + height, left : left + width], 20, 24)
        assert_close(crop(IMAGE, seed=seed), expected, mean=0.3, largest=0.51)


def test_boxes_are_uniform_in_area_and_in_log_ratio():
    crop, draws = T.RandomResizedCrop(8, (0.1, 0.4), (0.5, 2)), Draws(0)
    top, left, height, width = np.array([crop.draw_box(900, 1000, draws) for _ in range(4000)]).T
    quartiles = [0.25, 0.5, 0.75]
    for values, low, high in [
        (height * width / 900_000, 0.1, 0.4),
        (np.log2(width / height), -1, 1),
        (top / (900 - height), 0, 1),
        (left / (1000 - width), 0, 1),
    ]:
        shares = (np.quantile(values, quartiles) - low) / (high - low)
        np.testing.assert_allclose(shares, quartiles, atol=0.03)


@pytest.mark.parametrize(
    ("size", "box"), [((10, 100), (0, 43, 10, 13)), ((100, 9), (44, 0, 12, 9))]
)
def test_a_box_that_never_fits_falls_back_to_the_centre(size, box):
    assert T.RandomResizedCrop(8, (0.9, 1)).draw_box(*size, Draws(0)) == box


def test_a_shifting_crop_moves_steadily_between_two_boxes():
    clip = np.stack([numbered(200, 200)] * 5)
    crop = T.RandomResizedCrop(9, (0.1, 0.3), shift=True)
    centres = crop(clip, seed=3)[:, 4, 4].astype(float)
    assert abs(centres[-1] - centres[0]).max() > 20
    assert_close(centres, np.linspace(centres[0], centres[-1], 5), mean=1, largest=2)


@pytest.mark.parametrize(("spare", "offset"), [(1, 0), (3, 2), (5, 2), (6, 3)])
def test_centre_crops_round_half_to_even(spare, offset):
    assert T.CenterCrop(4)(numbered(4 + spare, 4 + spare))[0, 0].tolist() == [offset] * 2


def test_a_centre_crop_pads_a_small_picture():
    equal(T.CenterCrop((40, 20))(IMAGE), np.pad(IMAGE[:, 17:37], ((1, 2), (0, 0), (0, 0))))


def test_positioned_crops():
    equal(T.Crop((10, 20), (0.5, 1))(IMAGE), IMAGE[14:24, 34:])
    equal(T.Crop((10, 20), (0.5, 0), rounding="truncate")(IMAGE), IMAGE[13:23, :20])
    equal(T.Crop((50, 20), out_of_bounds="trim")(IMAGE), IMAGE[:, 17:37])
    padded = np.pad(IMAGE, ((2, 1), (0, 0), (0, 0)), constant_values=7)
    equal(T.Crop((40, 54), out_of_bounds="pad", fill=7)(IMAGE), padded)


def test_crops_in_threes_fives_and_tens():
    equal(T.ThreeCrop(30)(IMAGE), [IMAGE[4:34, left : left + 30] for left in (0, 12, 24)])
    tall = IMAGE.swapaxes(0, 1)
    equal(T.ThreeCrop(30)(tall), [tall[top : top + 30, 4:34] for top in (0, 12, 24)])
    corners = [(0, 0), (0, 34), (17, 0), (17, 34), (8, 17)]
    pictures = IMAGE, IMAGE[:, ::-1]
    ten = [picture[y : y + 20, x : x + 20] for picture in pictures for y, x in corners]
    equal(T.FiveCrop(20)(IMAGE), ten[:5])
    equal(T.TenCrop(20)(IMAGE), ten)


@pytest.mark.parametrize("kind", [T.Crop, T.RandomCrop, T.ThreeCrop, T.FiveCrop])
def test_a_crop_that_does_not_fit_says_both_sizes(kind):
    with pytest.raises(ValueError, match="40x40 does not fit in 37x54"):
        kind(40)(IMAGE)


def test_random_crops_take_each_offset_equally_often():
    crop, picture = T.RandomCrop(4), numbered(6, 5)
    corners = Counter(tuple(crop(picture, seed=seed)[0, 0]) for seed in range(900))
    assert set(corners) == {(y, x) for y in range(3) for x in range(2)}
    assert min(corners.values()) > 115


def test_pad_if_needed_keeps_the_whole_picture():
    crop = T.RandomCrop((40, 54), pad_if_needed=True)
    options = [np.pad(IMAGE, ((top, 3 - top), (0, 0), (0, 0))).tobytes() for top in range(4)]
    assert {crop(IMAGE, seed=seed).tobytes() for seed in range(40)} == set(options)


@given(
    size=st.tuples(st.integers(1, 9), st.sampled_from([1, 2, 9, 40, 90])),
    sides=st.tuples(*[st.integers(0, 12)] * 4),
    mode=st.sampled_from(["constant", "edge", "reflect", "symmetric"]),
    dtype=st.sampled_from(["uint8", "float32", "float16"]),
)
def test_pad_is_numpys(size, sides, mode, dtype):
    picture = np.random.default_rng(0).integers(0, 256, (*size, 3)).astype(dtype)
    left, top, right, bottom = sides
    expected = np.pad(picture, ((top, bottom), (left, right), (0, 0)), mode)
    equal(T.Pad(sides, padding_mode=mode)(picture), expected, strict=True)


def test_negative_padding_crops():
    equal(T.Pad((-3, 1, 0, -2))(IMAGE), np.pad(IMAGE[:-2, 3:], ((1, 0), (0, 0), (0, 0))))
    with pytest.raises(ValueError, match="leaves nothing"):
        T.Pad(-20)(IMAGE)


def test_flips_and_quarter_turns():
    equal(T.RandomHorizontalFlip(1)(IMAGE), IMAGE[:, ::-1])
    equal(T.RandomVerticalFlip(1)(IMAGE), IMAGE[::-1])
    for turns in range(-1, 5):
        equal(T.Rotate90(turns)(IMAGE), np.rot90(IMAGE, turns))
        equal(T.RandomRotation((90 * turns,) * 2, expand=True)(IMAGE), np.rot90(IMAGE, turns))
    drawn = {T.RandomRotate90()(IMAGE, seed=seed).tobytes() for seed in range(30)}
    assert drawn == {np.rot90(IMAGE, turns).tobytes() for turns in range(4)}


def sampled(picture, forward, mode, centre):
    """torch's sampling of a picture whose points move by a 2x2 matrix about a centre."""
    size = np.array(picture.shape[1::-1])
    points = np.dstack(np.indices(picture.shape[:2])[::-1]) + 0.5 - centre
    grid = (points @ np.linalg.inv(forward).T + centre) / size * 2 - 1
    planes = torch.tensor(picture).permute(2, 0, 1)[None].double()
    result = torch.nn.functional.grid_sample(planes, torch.tensor(grid)[None], mode, "zeros", False)
    return result[0].permute(1, 2, 0).numpy()


@given(
    degrees=st.floats(-180, 180),
    scale=st.floats(0.3, 3),
    shear=st.tuples(st.floats(-40, 40), st.floats(-40, 40)),
    centre=st.sampled_from([(27, 18.5), (0, 0), (40, 9)]),
    dtype=st.sampled_from(["uint8", "float32"]),
)
def test_bilinear_warps_are_torchs(degrees, scale, shear, centre, dtype):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    along_x, along_y = np.tan(np.radians(shear))
    forward = (
        np.array([[cos, -sin], [sin, cos]]) @ [[1, 0], [-along_y, 1]] @ [[1, -along_x], [0, 1]]
    )
    shears = np.repeat(shear, 2)
    warp = T.RandomAffine((degrees,) * 2, None, (scale,) * 2, shears, "bilinear", None, centre)
    expected = sampled(IMAGE, forward * scale, "bilinear", centre)
    largest = 0.52 if dtype == "uint8" else 0.02
    assert_close(warp(IMAGE.astype(dtype)), expected, mean=largest, largest=largest)


@pytest.mark.parametrize("degrees", [13, -71, 200])
def test_rotation_is_pillows(degrees):
    color = (1, 2, 3)
    expected = Image.fromarray(IMAGE).rotate(degrees, fillcolor=color)
    result = T.RandomRotation((degrees, degrees), fill=color)(IMAGE)
    assert (result != np.asarray(expected)).any(-1).mean() < 0.003  # Ties may round either way.


def test_an_expanded_rotation_loses_nothing():
    white = np.ones((37, 54), np.float32)
    turned = T.RandomRotation((30, 30), "bilinear", expand=True, fill=None)(white)
    assert turned.shape == (61, 66)
    assert turned.sum() == pytest.approx(white.sum(), rel=0.002)


def test_whole_pixel_moves_fuse_and_are_exact():
    move = T.RandomAffine(0, translate=(0.2, 0))
    assert "operation" not in move.explain(IMAGE.shape)
    padded = np.pad(IMAGE, ((0, 0), (11, 11), (0, 0)))
    options = {padded[:, left : left + 54].tobytes() for left in range(23)}
    results = {move(IMAGE, seed=seed).tobytes() for seed in range(30)}
    assert len(results) > 10
    assert results <= options


def test_frames_are_chosen_evenly():
    def chosen(clip):
        return clip[:, 0, 0, 0].tolist()

    clip = np.arange(10, dtype=np.uint8)[:, None, None, None] + np.zeros((2, 20, 3), np.uint8)
    assert chosen(T.UniformTemporalSubsample(5)(clip)) == [0, 2, 4, 6, 9]
    assert chosen(T.UniformTemporalSubsample(1)(clip)) == [0]
    assert chosen(T.UniformTemporalSubsample(4)(clip[:2])) == [0, 0, 0, 1]
    assert [*map(chosen, T.SlowFast()(clip))] == [[0, 9], list(range(10))]
    with pytest.raises(ValueError, match="expected a clip"):
        T.UniformTemporalSubsample(2)(IMAGE)


def test_steps_after_a_permutation_still_find_their_axes():
    for dims in ("cwh", (2, 1, 0)):
        result = T.Compose([T.Permute(dims), T.Crop((10, 20), (0, 0))])(IMAGE)
        equal(result, IMAGE[:10, :20].T)
        assert result.flags.c_contiguous
