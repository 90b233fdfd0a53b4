"""Photos that are set up together, and then decoded in turn into one scratch array."""

import numpy as np
import pytest
from PIL import Image

import framefeed as ff
import framefeed.transforms as T
from framefeed.decode.image import jpeg, libjpeg
from tests.images.pictures import encoded, photo, pillow_rgb

SIZE = (40, 56)
PLAIN = [encoded(photo(90, 120)), encoded(photo(61, 47).convert("L")), encoded(photo(120, 150))]
REFUSED = PLAIN[0].replace(b"JFIF\0\1", b"JFIF\0\7", 1)  # libjpeg warns of the version


def by_pillow(data):
    image = Image.fromarray(pillow_rgb(data))
    return np.asarray(image.resize(SIZE[::-1], Image.Resampling.BILINEAR), float)


def together(files, transform):
    dataset = ff.ImageDataset([{"image": data} for data in files], transform)
    return [sample["image"] for sample in dataset.__getitems__(range(len(files)))]


def test_each_photo_of_a_run_gets_its_own_pixels_though_the_decoder_refuses_one():
    files = [PLAIN[2], REFUSED, PLAIN[1], PLAIN[0]]
    for result, data in zip(together(files, T.Resize(SIZE)), files, strict=True):
        assert abs(result - by_pillow(data)).max() <= 1


@pytest.mark.parametrize("other", [T.Resize(8), T.GaussianBlur(3), T.CenterCrop(8)])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_photo_with_several_readers_is_decoded_once(other, place, monkeypatch):
    decodes, part = [], jpeg.Jpeg.part
    monkeypatch.setattr(jpeg.Jpeg, "part", lambda *given: decodes.append(1) or part(*given))
    branches = [other, other]
    branches.insert(place, T.Resize(SIZE))
    for views, data in zip(together(PLAIN, T.Branch(branches)), PLAIN, strict=True):
        assert abs(views[place] - by_pillow(data)).max() <= 1
    assert len(decodes) == len(PLAIN)


def test_pillow_decodes_all_if_it_is_built_on_another_libjpeg(monkeypatch):
    monkeypatch.setattr(libjpeg.features, "version", lambda name: "9.0")
    monkeypatch.setattr(libjpeg, "request_writer", libjpeg.request_writer.__wrapped__)
    assert libjpeg.request_writer() is None
    for result, data in zip(together(PLAIN, T.Resize(SIZE)), PLAIN, strict=True):
        assert abs(result - by_pillow(data)).max() <= 1
        assert np.array_equal(ff.read_image(data), pillow_rgb(data))


def test_a_cut_photo_in_a_run_is_the_one_named(tmp_path):
    paths = [tmp_path / name for name in ("whole.jpg", "cut.jpg")]
    paths[0].write_bytes(PLAIN[0])
    paths[1].write_bytes(PLAIN[0][:-900])
    with pytest.raises(ff.MediaError, match=r"cut\.jpg.*cut short"):
        together(paths, T.Resize(SIZE))
