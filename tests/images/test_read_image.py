import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

import framefeed as ff
import framefeed.transforms as T
from tests.images.pictures import encoded, photo
from tests.images.test_formats import heic, sample
from tests.reference import assert_close

LARGE = photo(700, 900)


def upright(data):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    return image.convert("RGBA").convert("RGB")


def test_deep_images_are_rounded_to_uint8():
    values = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    expected = np.repeat(values[..., None] / 257, 3, axis=2)
    assert np.abs(ff.read_image(encoded(Image.fromarray(values), "PNG")) - expected).max() <= 0.501
    assert np.abs(ff.read_image(heic(Image.fromarray(values))) - expected).mean() < 1


def test_files_outputs_and_layouts(tmp_path):
    data = sample("JPEG", "RGB")
    (tmp_path / "a").write_bytes(data)
    expected = np.asarray(upright(data))
    for file in (tmp_path / "a", str(tmp_path / "a"), (tmp_path / "a").as_uri(), io.BytesIO(data)):
        assert np.array_equal(ff.read_image(file), expected)
    assert np.array_equal(ff.read_image(data, output="torch"), expected.transpose(2, 0, 1))
    assert np.array_equal(ff.read_image(data, layout="whc"), expected.swapaxes(0, 1))
    with pytest.raises(ff.MediaError, match="missing"):
        ff.read_image(tmp_path / "missing")


def test_a_seed_gives_the_draws_of_the_transform_itself():
    data, transform = sample("PNG", "RGB"), T.Compose([T.RandomCrop(20), T.RandomHorizontalFlip()])
    for seed in range(4):
        expected = transform(ff.read_image(data), seed=seed)
        assert np.array_equal(ff.read_image(data, transform, seed=seed), expected)


@settings(max_examples=60)
@given(
    st.integers(1, 8),
    st.sampled_from([{}, {"restart_marker_rows": 1}, {"subsampling": 0}]),
    st.sampled_from([8, 20, 50, 224]),
    st.integers(0, 1 << 20),
)
def test_decoding_less_changes_the_result_within_bounds(orientation, options, size, seed):
    tags = Image.Exif()
    tags[0x0112] = orientation
    data = encoded(LARGE, exif=tags, quality=90, **options)
    whole = np.asarray(upright(data))
    crop, resize = T.RandomCrop(size), T.RandomResizedCrop(size)
    assert np.array_equal(ff.read_image(data, crop, seed=seed), crop(whole, seed=seed))
    assert_close(ff.read_image(data, resize, seed=seed), resize(whole, seed=seed), 1.0, 8)


@pytest.mark.parametrize("size", [16, 64, 112, 224, 448])
def test_real_photos_resize_as_in_pillow(media, size):
    paths = [*sorted(media.glob("photos/*"))[::5], *media.glob("image-formats/large/*")]
    for path in paths:
        pixels = ff.read_image(path, T.Resize(size), orient=False)
        expected = Image.open(path).convert("RGB").resize(pixels.shape[1::-1], Image.BILINEAR)
        assert np.abs(pixels - np.asarray(expected, float)).mean() <= 1.0, path
