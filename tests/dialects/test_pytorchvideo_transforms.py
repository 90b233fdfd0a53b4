import copy
import pickle

import numpy as np
import pytest
import torch
from torch.nn.functional import interpolate

import framefeed as ff
import framefeed.transforms as T
from framefeed.dialects.pytorchvideo import transforms as V
from framefeed.dialects.pytorchvideo.transforms import functional as F
from framefeed.dialects.pytorchvideo.transforms.augmentations import RANGES, AugmentTransform
from tests.reference import assert_close, natural_picture

BYTES = torch.from_numpy(np.stack([natural_picture(24, 35, seed) for seed in range(10)]))
BYTES = BYTES.permute(3, 0, 1, 2).contiguous()
CLIP = BYTES / 255
EXACT = {"sampling_std": 0}


def coordinates(frames, height, width):
    """Two channels: each pixel's row and column."""
    grid = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    return torch.stack(grid)[:, None].repeat(1, frames, 1, 1).float()


def test_dict_transforms_work_in_place():
    sample = {"video": CLIP, "audio": torch.ones(5), "label": 1}
    assert V.ApplyTransformToKey("audio", torch.sum)(sample) is sample
    assert V.RemoveKey("absent")(V.RemoveKey("label")(sample)) is sample
    assert sample.keys() == {"video", "audio"}
    assert sample["audio"] == 5
    assert sample["video"] is CLIP
    with pytest.raises(KeyError, match="label"):
        V.ApplyTransformToKey("label", abs)(sample)


@pytest.mark.parametrize(
    ("count", "kept"), [(5, [0, 2, 4, 6, 9]), (1, [0]), (12, [0, 0, 1, 2, 3, 4, 4, 5, 6, 7, 8, 9])]
)
def test_subsampling(count, kept):
    assert torch.equal(V.UniformTemporalSubsample(count)(CLIP), CLIP[:, kept])


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((10, 3, 6, 7), 0),
        ((10, 6, 7, 3), 0),
        ((2, 3, 10, 6, 7), -3),
        ((10, 8), 0),
        ((64, 10, 2, 2), 1),
    ],
)
def test_subsampling_takes_any_tensor(shape, axis):
    tensor = torch.rand(shape)
    slow, fast = V.UniformTemporalSubsampleRepeated((2, 1), axis)(tensor)
    assert torch.equal(slow, tensor.index_select(axis, torch.tensor([0, 2, 4, 6, 9])))
    assert torch.equal(fast, tensor)


@pytest.mark.parametrize("mode", ["nearest", "area", "bilinear", "bicubic"])
@pytest.mark.parametrize(("size", "expected"), [(10, (10, 14)), (40, (40, 58))])
def test_scaling_gives_torchs_pixels(mode, size, expected):
    assert_close(
        F.short_side_scale(CLIP, size, mode), interpolate(CLIP, expected, mode=mode), 1e-6, 1e-5
    )


def test_the_long_side_is_free_of_float_error():
    assert V.ShortSideScale(224)(torch.zeros(3, 1, 112, 244)).shape[-1] == 488


def test_random_scales_include_both_ends():
    scale = V.RandomShortSideScale(10, 12)
    assert {scale(CLIP, seed=seed).shape[2] for seed in range(30)} == {10, 11, 12}


@pytest.mark.parametrize(
    ("shape", "corners"),
    [
        ((7, 11), [(2, 0), (2, 4), (2, 7)]),
        ((11, 7), [(0, 2), (4, 2), (7, 2)]),
        ((7, 7), [(2, 0), (2, 2), (2, 3)]),
    ],
)
def test_uniform_crops(shape, corners):
    for index, corner in enumerate(corners):
        sample = V.UniformCropVideo(4, "x", "view")({"x": coordinates(1, *shape), "view": index})
        assert sample["x"].shape == (2, 1, 4, 4)
        assert tuple(sample["x"][:, 0, 0, 0].tolist()) == corner


def test_values():
    mean, std = torch.tensor([[0.1, 0.2, 0.3], [0.5, 0.6, 0.7]]).view(2, 3, 1, 1, 1)
    assert_close(V.Normalize(mean, std)(CLIP), (CLIP - mean) / std, 1e-6, 1e-6)
    own = CLIP.clone()
    assert V.Normalize(mean, std, inplace=True)(own) is own
    assert_close(own, (CLIP - mean) / std, 1e-6, 1e-6)
    assert torch.equal(V.ConvertFloatToUint8()(V.ConvertUint8ToFloat()(BYTES)), BYTES)
    assert V.ConvertFloatToUint8()(torch.tensor([-0.5, 0.5, 1.5])).tolist() == [0, 127, 255]


@pytest.mark.parametrize("shape", [(), (5,), (2, 3, 4, 5, 6), (8, 6, 7, 3), (8, 8, 8, 8)])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float32])
def test_division_takes_any_tensor(shape, dtype):
    tensor = torch.randint(256, shape).to(dtype)
    torch.testing.assert_close(V.Div255()(tensor), tensor / 255)


@pytest.mark.parametrize("frames", [2, 10])
@pytest.mark.parametrize("order", [(1, 0, 2, 3), (1, 2, 3, 0)])
def test_axes_are_read_by_position_even_when_fused(order, frames):
    back = V.Permute(np.argsort(order))
    chain = V.Compose([V.Div255(), back, V.Normalize([0, 1, 2], [1]), V.MoveChannelRear()])
    expected = CLIP[:, :frames].permute(1, 2, 3, 0) - torch.arange(3)
    assert_close(chain(BYTES[:, :frames].permute(order)), expected, 1e-6, 1e-6)
    assert torch.equal(V.MoveChannelFront()(expected), expected.permute(3, 0, 1, 2))


def test_the_transforms_also_serve_framefeeds_readers():
    steps = [V.UniformTemporalSubsample(2), V.Div255(), V.Normalize([0, 1, 2], [1])]
    (result,) = ff.apply(V.Compose(steps), [BYTES.permute(1, 2, 3, 0).numpy()])
    assert_close(result, CLIP[:, [0, 9]].permute(1, 2, 3, 0) - torch.arange(3), 1e-6, 1e-6)


def test_the_transforms_are_modules():
    chain = torch.nn.Sequential(V.Div255(), V.ShortSideScale(12)).eval()
    fused = V.ApplyTransformToKey("video", chain)
    assert_close(fused({"video": BYTES})["video"], chain(BYTES), 1e-6, 1e-6)


def test_a_crop_that_never_fits_is_centred_and_reversed_ranges_are_swapped():
    result = V.RandomResizedCrop(12, 12, (3, 2), (1, 0.5))(CLIP)
    assert_close(result, interpolate(CLIP[..., 5:29], (12, 12), mode="bilinear"), 1e-6, 1e-5)


def test_a_shifting_crop_moves_steadily_and_keeps_its_dtype():
    crop = V.RandomResizedCrop(8, 8, (0.01, 0.1), (1, 1), shift=True, interpolation="nearest")
    result = crop(coordinates(9, 100, 100).to(torch.uint8), seed=3)
    assert result.dtype == torch.uint8
    for course in result[:, :, 0, 0].numpy().astype(int):
        assert course[0] != course[-1]
        assert np.array_equal(course, np.floor(np.linspace(course[0], course[-1], 9)))


def test_the_sampler_draws_by_weight_and_in_order():
    steps = [lambda x, digit=digit: x * 10 + digit for digit in (1, 2)]

    def outcomes(*options):
        sampler = V.OpSampler(steps, *options)
        return [int(sampler(torch.zeros(1), seed=seed)) for seed in range(400)]

    assert outcomes([1, 3]).count(2) == pytest.approx(300, abs=30)
    assert set(outcomes(None, 2, True)) == {1, 2, 12, 21}
    assert len(set(outcomes(None, 3, False, True))) == 8


@pytest.mark.parametrize(
    ("name", "level", "expected"),
    [
        ("Invert", 9, lambda x: [255 - x]),
        ("Posterize", 6, lambda x: [x & 0b11000000]),
        ("Solarize", 4, lambda x: [torch.where(x >= 153, 255 - x, x)]),
        ("AdjustBrightness", 5, lambda x: [x * 0.55, (x * 1.45).clamp(0, 255)]),
    ],
)
def test_levels_set_the_amounts(name, level, expected):
    frames = BYTES.transpose(0, 1)
    result = AugmentTransform(name, level, 1, sampling_hparas=EXACT)(frames).float()
    assert min((result - one).abs().max() for one in expected(frames)) <= 1


@pytest.mark.parametrize(("dtype", "grey"), [(torch.uint8, 128), (torch.float32, 0.5)])
def test_warps_uncover_grey(dtype, grey):
    move = AugmentTransform("TranslateX", 10, 1, sampling_hparas=EXACT)
    result = move(torch.zeros(2, 3, 4, 20, dtype=dtype))
    assert sorted(result[0, 0, 0].tolist()) == [0] * 11 + [grey] * 9


@pytest.mark.parametrize("name", RANGES)
def test_a_change_is_the_same_on_bytes_and_floats(name):
    change = AugmentTransform(name, 7, 1)
    on_bytes, on_floats = (change(x.transpose(0, 1), seed=1) for x in (BYTES, CLIP))
    assert not torch.equal(on_bytes, BYTES.transpose(0, 1))
    assert (on_bytes - on_floats * 255).abs().mean() < 1.5


@pytest.mark.parametrize("policy", [V.RandAugment(prob=1), V.AugMix()], ids=repr)
def test_a_policy_treats_all_frames_alike(policy):
    frames = BYTES[:, 0].expand(5, -1, -1, -1)
    results = [policy(frames, seed=seed) for seed in range(8)]
    assert all(torch.equal(one, one[:1].expand(frames.shape)) for one in results)
    assert len({one.numpy().tobytes() for one in results}) == 8


@pytest.mark.parametrize("kind", [V.MixUp, V.CutMix, V.MixVideo])
@pytest.mark.parametrize("shape", [(3, 8, 8), (3, 2, 8, 8), (6, 3, 8, 8)])
def test_mixing_pairs_the_batch_with_its_reverse(kind, shape):
    batch = torch.stack([torch.full(shape, float(value)) for value in range(4)])
    for seed in range(4):
        pixels, labels = kind(label_smoothing=0.2, num_classes=4)(batch, torch.arange(4), seed=seed)
        shares = (labels - 0.05) / 0.8
        own = shares[0, 0]
        torch.testing.assert_close(shares, own * torch.eye(4) + (1 - own) * torch.eye(4).flip(0))
        torch.testing.assert_close(pixels.flatten(1).mean(1), shares @ torch.arange(4.0))


def test_the_evaluation_recipe():
    recipe = V.create_video_transform("val", "video", ["audio"], 5, min_size=16, crop_size=12)
    sample = recipe({"video": BYTES, "audio": None})
    scaled = interpolate((CLIP[:, [0, 2, 4, 6, 9]] - 0.45) / 0.225, (16, 23), mode="bilinear")
    assert sample.keys() == {"video"}
    assert_close(sample["video"], scaled[..., 2:14, 6:18], 1e-5, 1e-4)


@pytest.mark.parametrize("boxes", [None, {"shift": True}])
def test_training_flips_with_either_crop(boxes):
    recipe = V.create_video_transform(
        "train", None, None, 2, False, [0], [1], 16, 20, (8, 12), random_resized_crop_paras=boxes
    )
    results = [recipe(coordinates(4, 24, 35), seed=seed) for seed in range(12)]
    assert {one.shape for one in results} == {(2, 2, 8, 12)}
    assert {bool(one[1, 0, 0, 0] < one[1, 0, 0, -1]) for one in results} == {False, True}
    assert boxes in (None, {"shift": True})


@pytest.mark.parametrize("aug_type", ["default", "randaug", "augmix"])
def test_a_recipe_pickles_and_follows_torchs_seed(aug_type):
    recipe = V.create_video_transform(
        "train", min_size=16, max_size=20, crop_size=8, aug_type=aug_type
    )
    results = []
    for one in (recipe, pickle.loads(pickle.dumps(recipe)), copy.deepcopy(recipe)):
        torch.manual_seed(0)
        results.append(one(BYTES))
    assert all(torch.equal(one, results[0]) for one in results)
    assert not torch.equal(recipe(BYTES), results[0])


def test_a_recipe_fuses_inside_a_native_chain():
    recipe = V.create_video_transform("train")
    assert "call" not in T.Compose([recipe]).explain((16, 300, 400, 3))


@pytest.mark.parametrize("kind", [torch.tensor, np.array])
def test_boxes_follow_their_pixels(kind):
    video, boxes = coordinates(1, 20, 30), kind([[12.0, 9.0, 14.0, 11.0]])
    for result, moved in (
        F.random_crop_with_boxes(video, 18, boxes),
        F.uniform_crop_with_boxes(video, 16, 1, boxes),
    ):
        left, top, right, bottom = map(int, moved[0])
        assert result[:, 0, top, left].tolist() == [9, 12]
        assert result[:, 0, bottom, right].tolist() == [11, 14]
    assert F.horizontal_flip_with_boxes(1, video, boxes)[1].tolist() == [[15, 9, 17, 11]]
    assert F.random_short_side_scale_with_boxes(video, boxes, 40, 40)[1].tolist() == [
        [24, 18, 28, 22]
    ]
    assert F.clip_boxes_to_image(boxes, 11, 13).tolist() == [[12, 9, 12, 10]]
    assert boxes.tolist() == [[12, 9, 14, 11]]


@pytest.mark.parametrize(
    ("call", "error", "word"),
    [
        (lambda: V.Permute((0, 0, 1, 2)), ValueError, "dims"),
        (lambda: V.UniformTemporalSubsample(0), ValueError, "num_samples"),
        (lambda: V.UniformTemporalSubsampleRepeated((11,))(CLIP), ValueError, "too few"),
        (lambda: V.ShortSideScale(8, backend="pillow"), ValueError, "backend"),
        (lambda: V.ShortSideScale(8)(CLIP[0]), ValueError, "CTHW"),
        (lambda: V.ShortSideScale(8)(BYTES), TypeError, "float32"),
        (lambda: V.Normalize([0], [1])(BYTES), TypeError, "Div255"),
        (lambda: V.Normalize([0], [0]), ValueError, "std"),
        (lambda: V.ConvertUint8ToFloat()(CLIP), TypeError, "takes uint8"),
        (lambda: V.ConvertFloatToUint8()(BYTES), TypeError, "takes float32"),
        (lambda: F.uniform_crop(CLIP, 25, 0), ValueError, "does not fit"),
        (lambda: V.UniformCropVideo(8)({"video": CLIP, "aug_index": 3}), ValueError, "aug_index"),
        (lambda: V.RandomResizedCrop(8, 8, (0, 1), (1, 1)), ValueError, "scale"),
        (lambda: V.OpSampler([abs], [0]), ValueError, "transforms_prob"),
        (lambda: V.OpSampler([abs], None, 2), ValueError, "replacement"),
        (lambda: V.RandAugment(sampling_hparas={"std": 1}), ValueError, "sampling_std"),
        (lambda: V.AugMix(magnitude=11), ValueError, "magnitude"),
        (lambda: V.create_video_transform("val", crop_size=300), ValueError, "min_size"),
        (lambda: V.create_video_transform("val", remove_key=["a"]), ValueError, "video_key"),
        (lambda: F.convert_to_one_hot(torch.tensor([4]), 4), ValueError, "class numbers"),
    ],
)
def test_mistakes_are_named(call, error, word):
    with pytest.raises(error, match=word):
        call()
