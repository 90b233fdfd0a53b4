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


def needed(picture, need):
    """What a picture holds of a need, and the slices of the whole image that this stands for."""
    top, left = need.top // picture.reduction, need.left // picture.reduction
    bottom, right = -(-need.bottom // picture.reduction), -(-need.right // picture.reduction)
    y, x = picture.origin
    assert y <= top
    assert x <= left
    held = rgb_of(picture)[top - y : bottom - y, left - x : right - x]
    return held, np.s_[top:bottom, left:right]


def needs(height, width):
    def span(size):
        return st.lists(st.integers(0, size), min_size=2, max_size=2, unique=True).map(sorted)

    return st.builds(lambda rows, columns: Need(*rows, *columns), span(height), span(width))


@settings(max_examples=600)
@given(jpegs(), st.data())
def test_the_needed_pixels_are_pillows(data, drawn):
    expected = pillow_rgb(data)
    need = drawn.draw(needs(*expected.shape[:2]))
    held, place = needed(picture_of(open_image(data), need), need)
    assert np.array_equal(held, expected[place])


@pytest.mark.parametrize(("subsampling", "factors"), [(2, 0x41), (2, 0x14), (1, 0x12)], ids=str)
@settings(max_examples=40)
@given(need=needs(200, 264))
def test_so_are_they_with_sampling_factors_that_pillow_does_not_write(subsampling, factors, need):
    """Factors with the same product give a valid file of shuffled blocks."""
    data = with_size(encoded(PHOTO.resize((320, 256)), subsampling=subsampling), 200, 264)
    at = data.index(b"\xff\xc0") + 11
    data = data[:at] + bytes([factors]) + data[at + 1 :]
    held, place = needed(picture_of(open_image(data), need), need)
    assert np.array_equal(held, pillow_rgb(data)[place])


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize(("shrink", "reduction"), [(7, 1), (8, 2), (16, 4), (32, 8)])
def test_reduced_pixels_are_those_of_pillows_draft(structure, subsampling, shrink, reduction):
    data = encoded(PHOTO.resize((333, 501)), subsampling=subsampling, **STRUCTURES[structure])
    draft = Image.open(io.BytesIO(data))
    draft.draft("RGB", (333 // reduction, 501 // reduction))
    for need in Need(140, 401, 0, 333, shrink), Need(3, 500, 67, 330, shrink):
        picture = picture_of(open_image(data), need)
        assert picture.reduction == reduction
        held, place = needed(picture, need)
        assert np.array_equal(held, np.asarray(draft)[place])


def test_a_progressive_file_that_lacks_its_last_scans_is_smoothed_as_if_whole():
    data = encoded(PHOTO, progressive=True)
    second_scan = data.index(b"\xff\xc4", data.index(b"\xff\xda"))
    data, need = data[:second_scan] + b"\xff\xd9", Need(70, 120, 70, 150)
    held, place = needed(picture_of(open_image(data), need), need)
    assert np.array_equal(held, pillow_rgb(data)[place])


def test_what_lies_outside_the_need_is_not_decoded():
    picture = picture_of(open_image(encoded(PHOTO)), Need(100, 120, 70, 90))
    assert (picture.origin, picture.planes[0][1:3]) == ((100, 64), (20, 29))


def test_rows_above_a_restart_marker_are_not_even_read():
    data = encoded(PHOTO, restart_marker_rows=1)
    first = data.index(b"\xff\xd0")
    spoiled, need = data[: first - 200] + data[first:], Need(100, 120, 0, 264)
    held, place = needed(picture_of(open_image(spoiled), need), need)
    assert np.array_equal(held, pillow_rgb(data)[place])
    with pytest.raises(MediaError, match="damaged"):
        picture_of(open_image(spoiled))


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
