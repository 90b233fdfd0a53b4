"""`ff.apply` on ragged lists, and the arrays and tensors that transforms take."""

import io
import tracemalloc

import numpy as np
import pytest
import torch
from PIL import Image

import framefeed as ff
import framefeed.transforms as T
from framefeed.plan.plan import Plan
from tests import reference
from tests.reference import assert_close, natural_picture

IMAGES = [natural_picture(20 + 7 * seed, 70 - 9 * seed, seed) for seed in range(6)]
TENSORS = [torch.tensor(image).permute(2, 0, 1).contiguous() for image in IMAGES]
TRAIN = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)])
equal = np.testing.assert_array_equal


def png(image):
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_a_ragged_list_becomes_one_batch():
    batch = ff.apply(T.Resize((16, 24)), IMAGES)
    assert_close(batch, np.stack([reference.resize(image, 16, 24) for image in IMAGES]), 0.3, 0.51)


def test_results_of_different_sizes_need_a_list():
    for result, image in zip(ff.apply(T.Rotate90(), IMAGES, collate="list"), IMAGES, strict=True):
        equal(result, np.rot90(image))
    with pytest.raises(ValueError, match='collate="list"'):
        ff.apply(T.Rotate90(), IMAGES)


def test_each_item_has_its_own_draw_whatever_the_threads():
    batch = ff.apply(TRAIN, [IMAGES[0]] * 8, seed=1, threads=1)
    assert len({sample.tobytes() for sample in batch}) == 8
    equal(ff.apply(TRAIN, [IMAGES[0]] * 8, seed=1, threads=3), batch)


def test_every_kind_of_item_gives_the_same_pixels(tmp_path):
    path = tmp_path / "photo.png"
    path.write_bytes(png(IMAGES[2]))
    mixed = [IMAGES[0], TENSORS[1], path, png(IMAGES[3]), io.BytesIO(png(IMAGES[4]))]
    mixed.append(Image.fromarray(IMAGES[5]))
    np.testing.assert_allclose(
        ff.apply(TRAIN, mixed, seed=0), ff.apply(TRAIN, IMAGES, seed=0), atol=1e-5
    )


@pytest.mark.parametrize("transform", [TRAIN, T.Compose([T.CenterCrop(20), T.RandomErasing(1)])])
def test_tensors_give_a_channel_first_tensor(transform):
    expected = torch.tensor(ff.apply(transform, IMAGES, seed=0)).permute(0, 3, 1, 2)
    torch.testing.assert_close(ff.apply(transform, TENSORS, seed=0), expected)
    torch.testing.assert_close(ff.apply(transform, IMAGES, seed=0, output="torch"), expected)


def test_clips_of_different_lengths_give_a_batch_for_each_pathway():
    clips = [np.stack([IMAGES[0]] * 9), np.stack([IMAGES[3]] * 20)]
    steps = T.Compose([T.UniformTemporalSubsample(8), T.CenterCrop(16), T.SlowFast()])
    slow, fast = ff.apply(steps, clips)
    assert (slow.shape, fast.shape) == ((2, 2, 16, 16, 3), (2, 8, 16, 16, 3))
    equal(slow[1, 1], IMAGES[3][12:28, 14:30])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.float16, torch.bfloat16])
def test_a_tensor_is_read_where_it_lies(dtype):
    view = TENSORS[0].to(dtype)[:, 2:, 5:]
    assert Plan.of_array(view).stage.input.pixels.ctypes.data == view.data_ptr()
    assert torch.equal(T.RandomHorizontalFlip(1)(view), view.flip(-1))


@pytest.mark.parametrize("transform", [TRAIN, T.CenterCrop(16)])
def test_a_large_input_is_not_copied(transform):
    large = torch.zeros(3, 2000, 2000, dtype=torch.uint8)
    transform(large)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        ff.apply(transform, [large, large.permute(1, 2, 0).numpy()], seed=0)
        assert tracemalloc.get_traced_memory()[1] < large.nbytes / 4
    finally:
        tracemalloc.stop()


def test_a_tensor_that_requires_grad_is_refused():
    leaf = TENSORS[0].float().requires_grad_()
    with pytest.raises(ValueError, match="detach"):
        TRAIN(leaf)
    with pytest.raises(ValueError, match="detach") as refusal:
        ff.apply(TRAIN, [leaf.detach(), leaf])
    assert "item 1" in refusal.value.__notes__[0]


@pytest.mark.parametrize("place", [0, 3, 39])
def test_an_item_that_fails_while_decoding_is_named_among_its_group(place):
    file = io.BytesIO()
    Image.fromarray(IMAGES[0]).save(file, "jpeg")
    items = [file.getvalue()] * 40
    items[place] = items[place][:-40]
    with pytest.raises(ff.MediaError, match="cut short") as failure:
        ff.apply(T.Resize((8, 8)), items, threads=1)
    assert failure.value.__notes__ == [f"This is item {place} of those given to apply."]


def test_large_images_are_not_in_memory_together(tmp_path):
    Image.new("RGB", (2100, 2000), "red").save(path := tmp_path / "large.bmp")
    alone = ff.apply(T.Resize((8, 8)), [path], threads=1)
    tracemalloc.start()
    try:
        equal(ff.apply(T.Resize((8, 8)), [path] * 32, threads=1), alone.repeat(32, 0))
        assert tracemalloc.get_traced_memory()[1] < 5 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_a_long_list_gives_each_item_its_own_draw_however_it_is_grouped():
    items = IMAGES * 7
    whole = ff.apply(TRAIN, items, seed=5, threads=1)
    equal(ff.apply(TRAIN, items, seed=5, threads=3), whole)
    equal(ff.apply(TRAIN, items[:5], seed=5, threads=5), whole[:5])


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        (np.zeros((3, 40, 50), np.uint8), "layout="),
        (torch.zeros(40, 50, 3), "layout="),
        (np.zeros((2, 2, 8, 8, 3), np.uint8), "neither an image nor a clip"),
        (np.zeros((0, 8, 3), np.uint8), "no pixels"),
        (np.zeros((8, 8, 3), np.int64), "not int64"),
    ],
)
def test_what_cannot_be_pixels_is_refused(pixels, message):
    with pytest.raises(ValueError, match=message):
        TRAIN(pixels)


@pytest.mark.parametrize("image", [np.zeros((9, 8, 3), np.uint8), torch.zeros(3, 9, 8)])
def test_one_image_is_not_taken_for_a_list_of_its_rows_or_planes(image):
    with pytest.raises(ValueError, match="one image"):
        ff.apply(T.Resize(4), image)


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float32"])
def test_a_deep_pillow_image_is_not_clipped(dtype):
    with pytest.raises(ValueError, match="mode"):
        T.CenterCrop(2)(Image.fromarray(np.full((4, 4), 300, dtype)))
