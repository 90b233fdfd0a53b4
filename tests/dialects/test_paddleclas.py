import io
import pickle

import numpy as np
import pytest
import torch
from PIL import Image

from framefeed.dialects import paddleclas as P
from tests.reference import assert_close, natural_picture, resize

IMAGE = natural_picture(30, 45)


def coordinates(height, width):
    rows, columns = np.mgrid[:height, :width]
    return np.stack([rows, columns, rows], -1).astype(np.uint8)


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


def test_decoding_takes_bytes_arrays_of_bytes_and_samples():
    assert np.array_equal(P.DecodeImage()(png(IMAGE)), IMAGE)
    sample = {"image": np.frombuffer(png(IMAGE), np.uint8), "label": 3}
    result = P.DecodeImage(output_type="bgr")(sample)
    assert np.array_equal(result["image"], IMAGE[..., ::-1])
    assert result["label"] == 3


def test_operators_follow_one_another_on_tensors_and_after_a_transpose():
    planar = P.ToCHWImage()(torch.from_numpy(IMAGE))
    assert np.array_equal(planar, IMAGE.transpose(2, 0, 1))
    assert np.array_equal(P.RandFlipImage(prob=1)(planar), planar.flip(2))


def test_resizing_is_antialiased():
    assert_close(P.ResizeImage(size=(12, 20))(IMAGE), resize(IMAGE, 12, 20), 0.3, 0.51)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"resize_shorter": 15}, (15, 23)),
        ({"resize_longer": 15}, (10, 15)),
        ({"resize_x": 9}, (6, 9)),
        ({"resize_x": 9, "mode": "stretch"}, (30, 9)),
        ({"size": 20, "mode": "not_smaller"}, (20, 30)),
        ({"size": 21, "mode": "not_larger"}, (14, 21)),
        ({"resize_shorter": 60, "max_size": 75}, (50, 75)),
    ],
)
def test_sizes(options, expected):
    assert P.ResizeImage(**options)(IMAGE).shape[:2] == expected


def test_a_rounded_side_keeps_the_exact_scale():
    ramp = coordinates(30, 45).astype(np.float32)
    steps = np.diff(P.ResizeImage(resize_shorter=15)(ramp)[0, 2:-2, 1])
    assert np.allclose(steps, 2, atol=1e-4)


@pytest.mark.parametrize(("rounding", "offsets"), [("round", [1, 2, 3]), ("truncate", [0, 1, 2])])
def test_centre_crops_round_as_asked(rounding, offsets):
    crop = P.CropImage(crop=4, rounding=rounding)
    assert [crop(coordinates(4 + margin, 4))[0, 0, 0] for margin in (1, 3, 5)] == offsets


def test_crops_that_do_not_fit():
    with pytest.raises(ValueError, match="does not fit"):
        P.CropImage(crop=(34, 45))(IMAGE)
    padded = P.CropImage(crop=(34, 45), out_of_bounds_policy="pad", fill_values=7)(IMAGE)
    assert np.array_equal(padded, np.pad(IMAGE, [(2, 2), (0, 0), (0, 0)], constant_values=7))
    assert np.array_equal(P.CropImage(crop=99, out_of_bounds_policy="trim_to_shape")(IMAGE), IMAGE)


@pytest.mark.parametrize("kind", [P.RandCropImageV2, P.RandomCropImage])
def test_every_offset_of_a_random_crop_is_as_likely(kind):
    batch = kind(crop=(4, 6))(np.stack([coordinates(6, 6)] * 900), seed=0)
    assert batch.shape == (900, 4, 6, 3)
    assert np.allclose(np.bincount(batch[:, 0, 0, 0]), 300, atol=45)


def test_padding_surrounds_the_real_image():
    expected = np.pad(IMAGE, [(3, 3), (3, 3), (0, 0)], constant_values=9)
    assert np.array_equal(P.Pad(padding=3, fill=9)(IMAGE), expected)


@pytest.mark.parametrize(("code", "axes"), [(1, 1), (0, 0), (-1, (0, 1))])
def test_a_flip_takes_one_coin(code, axes):
    results = P.RandFlipImage(flip_code=code)([IMAGE] * 20, seed=0)
    assert {one.tobytes() for one in results} == {IMAGE.tobytes(), np.flip(IMAGE, axes).tobytes()}


def test_quarter_turns_are_exact():
    results = P.RandomRot90()([IMAGE] * 40, seed=0)
    assert {one.tobytes() for one in results} == {np.rot90(IMAGE, k).tobytes() for k in range(4)}


def test_rotations_are_by_whole_degrees_about_the_centre():
    ramp = coordinates(41, 41).astype(np.float32) - 20
    angles = set()
    for result in P.RandomRotation(prob=1, angle=3)([ramp] * 60, seed=0):
        y, x, _ = result[20, 30]
        assert np.hypot(x, y) == pytest.approx(10, abs=1e-3)
        angles.add(round(float(np.degrees(np.arctan2(y, x))), 2))
    assert angles == set(range(-3, 4))


def test_a_box_that_no_attempt_finds_is_placed_at_random():
    crop = P.RandCropImage(size=(6, 8), random_area=(0.9, 1), interp_type="nearest")
    image = coordinates(6, 12)
    results = crop([image] * 80, seed=0)
    assert {one.tobytes() for one in results} == {
        image[:, at : at + 8].tobytes() for at in range(5)
    }


def test_a_decoded_crop_can_keep_its_shape():
    options = {"random_area": (1, 1), "random_aspect_ratio": (1.5, 1.5), "output_type": "bgr"}
    result = P.DecodeRandomResizedCrop(resize_short=10, **options)(png(IMAGE))
    assert_close(result, resize(IMAGE[..., ::-1], 10, 15), 0.3, 0.51)


def test_the_colour_twist_is_one_affine_map():
    to_yiq = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
    y, i, q = np.moveaxis(IMAGE @ to_yiq.T, -1, 0)
    cos, sin = np.cos(np.radians(40)), np.sin(np.radians(40))
    turned = np.stack([y, 1.5 * (i * cos + q * sin), 1.5 * (q * cos - i * sin)], -1)
    expected = 1.2 * (128 + 0.7 * (turned @ np.linalg.inv(to_yiq).T - 128))
    twist = P.ColorJitter(
        brightness_factor=(1.2, 1.2),
        contrast_factor=(0.7, 0.7),
        saturation_factor=(1.5, 1.5),
        hue_factor=(40, 40),
    )
    assert_close(twist(IMAGE), expected.clip(0, 255), 0.3, 0.51)


def test_a_lost_coin_leaves_the_colours():
    assert np.array_equal(P.ColorJitter(prob=0, brightness_factor=0.5)(IMAGE), IMAGE)


@pytest.mark.parametrize("axes", [None, (0, 1), (0,), (1, 2), (2,)])
def test_statistics_are_computed_over_the_axes(axes):
    result = P.NormalizeImage(axes=axes, ddof=1, epsilon=4, scale=2, shift=1)(IMAGE)
    mean, variance = IMAGE.mean(axes, keepdims=True), IMAGE.var(axes, ddof=1, keepdims=True)
    assert result.dtype == np.float32
    assert_close(result, 2 * (IMAGE - mean) / np.sqrt(variance + 4) + 1, 1e-4, 1e-3)


def test_a_batch_of_any_sizes_can_share_its_statistics():
    images = [IMAGE, natural_picture(9, 14, seed=1) // 3]
    pixels = np.concatenate([image.reshape(-1, 3) for image in images])
    results = P.NormalizeImage(batch=True, axis_names="HW")(images)
    for image, result in zip(images, results, strict=True):
        assert_close(result, (image - pixels.mean(0)) / pixels.std(0), 1e-4, 1e-3)


def test_a_batch_of_files_can_share_its_statistics():
    normalize, other = P.NormalizeImage(batch=True), IMAGE // 2
    np.testing.assert_array_equal(normalize([png(IMAGE), other]), normalize([IMAGE, other]))


def test_a_flat_image_gives_the_shift():
    assert (P.NormalizeImage(shift=3)(np.full((4, 4, 3), 9, np.uint8)) == 3).all()


def test_the_window_is_cropped_before_it_is_mirrored():
    operator = P.CropMirrorNormalize(
        prob=1, crop=(10, 12), crop_pos_x=0, mean=[1, 2, 3], std=4, shift=1, pad_output=True
    )
    result = operator(IMAGE)
    expected = (IMAGE[10:20, 11::-1] - [1, 2, 3]) / 4 + 1
    assert_close(result[:3], expected.transpose(2, 0, 1), 1e-5, 1e-4)
    assert result.shape[0] == 4
    assert not result[3].any()


def test_fusing_keeps_the_meaning_of_each_operator():
    steps = [
        P.DecodeImage(output_type="bgr"),
        P.ResizeImage(resize_shorter=24, interp_type="bicubic"),
        P.CropImage(crop=20),
        P.RandFlipImage(prob=1, flip_code=0),
        P.NormalizeImage(mean=[9, 8, 7], stddev=1),
    ]
    stepwise = png(IMAGE)
    for step in steps:
        stepwise = step(stepwise)
    fused = pickle.loads(pickle.dumps(P.Compose(steps)))
    assert_close(fused(png(IMAGE)), stepwise, 0.3, 0.51)


@pytest.mark.parametrize(
    ("kind", "options", "word"),
    [
        (P.DecodeImage, {"device": "tpu"}, "device"),
        (P.ResizeImage, {}, "exactly one"),
        (P.ResizeImage, {"size": 4, "interp_type": "cubicish"}, "interpolation"),
        (P.CropImage, {"crop": 4, "rounding": "up"}, "rounding"),
        (P.RandomRotation, {"angle": 2.5}, "angle"),
        (P.NormalizeImage, {"axis_names": "XY"}, "axis_names"),
        (P.CropMirrorNormalize, {"output_layout": "NCHW"}, "output_layout"),
    ],
)
def test_bad_arguments_are_named(kind, options, word):
    with pytest.raises(ValueError, match=word):
        kind(**options)
