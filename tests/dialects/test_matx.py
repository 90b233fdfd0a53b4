import pickle
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import framefeed.transforms as T
from framefeed.dialects import matx
from framefeed.draws import Draws
from framefeed.plan.plan import Plan
from tests.core.test_bounds import evaluate_into, guarded
from tests.reference import assert_close, natural_picture, resize


def on_cpu(*steps):
    return matx.Compose(-1, steps)


def blank(height, width):
    return np.zeros((height, width, 3), np.uint8)


@pytest.mark.parametrize(
    ("shape", "size", "options", "expected"),
    [
        ((360, 240), [480, 360], {}, (480, 360)),
        ((360, 240), [480, 360], {"resize_mode": "not_smaller"}, (540, 360)),
        ((360, 240), [480, 360], {"resize_mode": "not_larger"}, (480, 320)),
        ((30, 47), [20], {}, (20, 31)),
        ((30, 47), [20], {"resize_mode": "default"}, (20, 20)),
        ((1, 100), [20], {"resize_mode": "not_larger"}, (1, 20)),
        ((30, 90), [20], {"max_size": 50}, (16, 50)),
        ((30, 30), [60], {"max_size": 50}, (50, 50)),
        ((30, 90), [20, 60], {"max_size": 50}, (20, 60)),
    ],
)
def test_sizes(shape, size, options, expected):
    (result,) = on_cpu(matx.Resize(size, **options))([blank(*shape)])
    assert result.shape == (*expected, 3)


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "lanczos"])
def test_a_ragged_list_is_resized_without_antialiasing(name):
    images = [natural_picture(50, 70), natural_picture(20, 18)]
    results = on_cpu(matx.Resize([24, 30], name))(images)
    for image, result in zip(images, results, strict=True):
        expected = resize(image, 24, 30, name.replace("lanczos", "lanczos4"), antialias=False)
        assert_close(result, expected.clip(0, 255), 0.3, 0.53)


@given(*[st.integers(1, 70)] * 4, st.booleans(), st.booleans(), st.integers(0, 5))
def test_bytes_of_any_size_are_resized_as_floats_are(
    height, width, rows, columns, flip_before, flip_after, margin
):
    frames = np.random.default_rng(width).choice(np.uint8([0, 77, 255]), (2, height, width + 5, 3))
    window = frames[:, :, margin : margin + width]
    flips = [T.RandomHorizontalFlip(float(flip)) for flip in (flip_before, flip_after)]
    result = T.Compose([flips[0], matx.Resize([rows, columns]), flips[1]])(window)
    expected = resize(window, rows, columns, antialias=False)
    assert_close(result, expected[:, :, :: 1 if flip_before == flip_after else -1], 0.5, 0.53)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@given(*[st.integers(1, 45)] * 4, st.sampled_from(["nearest", "bilinear"]), st.booleans())
def test_resizing_bytes_stays_between_forbidden_pages(height, width, rows, columns, name, at_end):
    image, result = (
        guarded((*size, 3), "uint8", at_end) for size in ((height, width), (rows, columns))
    )
    image[:] = 200
    steps = [matx.RandomResizedCrop([rows, columns], (0.01, 1.5), interpolation=name)]
    plan = T.Compose([*steps, T.RandomHorizontalFlip()]).plan(Plan.of_array(image), Draws(width))
    evaluate_into(result, plan)
    assert (result == 200).all()


def test_tensors_are_channel_last_too():
    image = natural_picture(20, 30)
    chain = on_cpu(matx.Resize([10]))
    assert torch.equal(chain([torch.from_numpy(image)])[0], torch.from_numpy(chain([image])[0]))


def test_each_image_gets_its_own_box_and_a_seed_repeats_them():
    images = [natural_picture(40, 40)] * 8
    chain = on_cpu(matx.RandomResizedCrop([8]), T.RandomHorizontalFlip())
    results = chain(images, seed=1)
    assert len({result.tobytes() for result in results}) == 8
    assert np.array_equal(results, pickle.loads(pickle.dumps(chain))(images, seed=1))


def test_boxes_round_halves_up_and_reach_every_offset():
    """Equal bounds ask for 2.5 rows by 10 columns."""
    rows, columns = np.mgrid[:5, :12]
    image = np.stack([rows, columns, rows], -1).astype(np.uint8)
    crop = matx.RandomResizedCrop([3, 10], (25 / 60,) * 2, (4, 4), "nearest")
    results = on_cpu(crop)([image] * 200, seed=0)
    corners = {tuple(result[0, 0, :2]) for result in results}
    assert corners == {(top, left) for top in range(3) for left in range(3)}
    assert all(np.array_equal(result - result[0, 0], image[:3, :10]) for result in results)


def test_a_bound_operator_replaces_the_chosen_entries():
    images = [blank(10, 10) for _ in range(3)]
    untouched, bound = images[1], matx.Resize([4])(None, "cpu", matx.SYNC)
    assert isinstance(bound, matx.ResizeImpl)
    assert bound(images, [0, 2]) is images
    assert [len(image) for image in images] == [4, 10, 4]
    assert images[1] is untouched
    bound = matx.RandomResizedCrop([6])(None, "cpu", matx.ASYNC)
    assert [len(image) for image in bound(images, [])] == [6, 6, 6]


def test_an_operators_own_device_overrides_that_of_the_chain():
    chain = matx.Compose(0, [matx.Resize([4], device_id=-1, sync=matx.SYNC_CPU)])
    assert chain([blank(8, 8)])[0].shape == (4, 4, 3)


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: matx.Resize([4], resize_mode="fit"), "resize_mode"),
        (lambda: matx.Resize([4], "area"), "interpolation"),
        (lambda: matx.Resize([4, 4, 4]), "size"),
        (lambda: matx.Resize([4], sync=3), "sync"),
        (lambda: matx.Resize([4], device_id=-3), "device_id"),
        (lambda: matx.Resize([4])(None, "tpu", 0), "device_str"),
        (lambda: matx.RandomResizedCrop([4], scale=(1, 0.5)), "scale"),
    ],
)
def test_bad_arguments_are_named(make, word):
    with pytest.raises(ValueError, match=word):
        make()
