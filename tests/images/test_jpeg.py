import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from framefeed.ceilings import limits
from framefeed.decode.image import open_image
from framefeed.errors import MediaError
from framefeed.picture import Need
from tests.images.pictures import encoded, photo, picture_of, pillow_rgb, rgb_of

PHOTO = photo(200, 264)
STRUCTURES = {
    "baseline": {},
    "progressive": {"progressive": True},
    "a restart each row": {"restart_marker_rows": 1},
    "a restart each 2 rows": {"restart_marker_rows": 2},
    "a restart each 3 units": {"restart_marker_blocks": 3},
    "progressive with restarts": {"progressive": True, "restart_marker_rows": 1},
}


@st.composite
def jpegs(draw, smallest=1):
    height, width = draw(st.integers(smallest, 200)), draw(st.integers(smallest, 264))
    image = PHOTO.crop((0, 0, width, height)).convert(draw(st.sampled_from(["RGB", "RGB", "L"])))
    structure = STRUCTURES[draw(st.sampled_from(list(STRUCTURES)))]
    return encoded(image, quality=90, subsampling=draw(st.integers(0, 2)), **structure)


@settings(max_examples=300)
@given(jpegs(), st.data())
def test_the_needed_rows_are_pillows(data, drawn):
    expected = pillow_rgb(data)
    top = drawn.draw(st.integers(0, len(expected) - 1))
    bottom = drawn.draw(st.integers(top + 1, len(expected)))
    picture = picture_of(open_image(data), Need(top, bottom, 0, expected.shape[1]))
    first = picture.origin[0]
    assert first <= top
    assert np.array_equal(rgb_of(picture)[top - first : bottom - first], expected[top:bottom])


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize(("shrink", "reduction"), [(7, 1), (8, 2), (16, 4), (32, 8)])
def test_reduced_rows_are_those_of_pillows_draft(structure, subsampling, shrink, reduction):
    data = encoded(PHOTO.resize((333, 501)), subsampling=subsampling, **STRUCTURES[structure])
    draft = Image.open(io.BytesIO(data))
    draft.draft("RGB", (333 // reduction, 501 // reduction))
    picture = picture_of(open_image(data), Need(140, 401, 0, 333, shrink))
    assert picture.reduction == reduction
    first, top, bottom = picture.origin[0], 140 // reduction, -(-401 // reduction)
    assert np.array_equal(
        rgb_of(picture)[top - first : bottom - first], np.asarray(draft)[top:bottom]
    )


def test_rows_outside_the_need_are_not_decoded():
    need = Need(100, 120, 0, 264)
    assert picture_of(open_image(encoded(PHOTO)), need).planes[0].height == 121
    band = picture_of(open_image(encoded(PHOTO, restart_marker_rows=1)), need)
    assert (band.origin, band.planes[0].height) == ((96, 0), 32)


def test_grey_is_one_plane_of_a_colour_image():
    source = open_image(encoded(PHOTO.convert("L")))
    assert (source.header.channels, picture_of(source).planes[0].channels) == (3, 1)


@settings(max_examples=200)
@given(jpegs(smallest=40), st.floats(0, 1), st.integers(1, 40))
def test_a_cut_is_detected_even_below_the_need(data, share, bottom):
    with pytest.raises(MediaError):
        picture_of(open_image(data[: int(share * (len(data) - 3))]), Need(0, bottom, 0, 40))


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_cut_is_detected_though_an_end_marker_follows(structure):
    data = encoded(PHOTO, **STRUCTURES[structure])
    with pytest.raises(MediaError, match="damaged"):
        picture_of(open_image(data[:-300] + b"\xff\xd9"))


@pytest.mark.parametrize(
    "oddity",
    [
        lambda data: data + b"trailing bytes \xff\xd0 and a second picture" + data,
        lambda data: data[:-2] + b"stray bytes before the end" + data[-2:],
        lambda data: data.replace(b"\xff\xdb", b"stray\xff\xdb", 1),
        lambda data: data.replace(b"\xff\xdb", b"\xff\xff\xff\xdb", 1),
        lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7", 1),
    ],
)
@pytest.mark.parametrize("structure", STRUCTURES)
def test_harmless_oddities_change_nothing_and_hide_no_cut(oddity, structure):
    data = encoded(PHOTO, **STRUCTURES[structure])
    picture = picture_of(open_image(oddity(data)), Need(0, 90, 0, 264))
    assert np.array_equal(rgb_of(picture)[:90], pillow_rgb(data)[:90])
    with pytest.raises(MediaError):
        picture_of(open_image(oddity(data)[: len(data) // 2]), Need(0, 9, 0, 264))


def with_size(data, height, width):
    frame = data.index(b"\xff\xc0") + 5
    return data[:frame] + struct.pack(">HH", height, width) + data[frame + 4 :]


def test_a_header_that_claims_too_much_is_refused_at_once(monkeypatch):
    data = encoded(PHOTO)
    with pytest.raises(MediaError, match="frame_pixels"):
        open_image(with_size(data, 60000, 60000))
    with pytest.raises(MediaError, match="cut short"):
        open_image(with_size(data, 16000, 16000))
    monkeypatch.setattr(limits, "frame_pixels", 1000)
    with pytest.raises(MediaError, match="frame_pixels"):
        open_image(data)


def test_the_smallest_honest_file_is_not_taken_for_a_cut_one():
    data = encoded(Image.new("L", (2000, 2000), 128), progressive=True, optimize=True, quality=1)
    assert (rgb_of(picture_of(open_image(data), Need(0, 2000, 0, 2000, 64))) == 128).all()
