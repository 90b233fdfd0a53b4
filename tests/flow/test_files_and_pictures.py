import struct

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import framefeed as ff
from framefeed.flow import flow_to_rgb, read_flo, write_flo

FIELD = np.arange(12, dtype=np.float32).reshape(2, 3, 2) - 4.5
FLO = struct.pack("<fii12f", 202021.25, 3, 2, *FIELD.ravel())


def test_flo_files_follow_the_middlebury_format(tmp_path):
    np.testing.assert_array_equal(read_flo(FLO), FIELD)
    for field in (FIELD, FIELD.astype(">f8"), torch.from_numpy(FIELD).permute(2, 0, 1)):
        write_flo(tmp_path / "a.flo", field)
        assert (tmp_path / "a.flo").read_bytes() == FLO
    assert read_flo(tmp_path / "a.flo").flags.writeable


def test_unknown_vectors_are_nan_in_memory_and_huge_on_disk(tmp_path):
    field = FIELD.copy()
    field[1, 2, 0] = np.nan
    write_flo(tmp_path / "a.flo", field)
    assert min(struct.unpack("<2f", (tmp_path / "a.flo").read_bytes()[-8:])) > 1e9
    field[1, 2] = np.nan
    np.testing.assert_array_equal(read_flo(tmp_path / "a.flo"), field)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a .flo file"),
        (b"\x89PNG" + FLO[4:], "not a .flo file"),
        (FLO[:7], "cut short"),
        (FLO[:-1], "takes 48 bytes, but it has 47"),
        (FLO + b"\0", "takes 48 bytes, but it has 49"),
        (b"PIEH" + struct.pack("<ii", -3, -2) + FLO[12:], "impossible size"),
        (b"PIEH" + struct.pack("<ii", 2**31 - 1, 2**31 - 1), "but it has 0"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(tmp_path, data, cause):
    (tmp_path / "bad.flo").write_bytes(data)
    with pytest.raises(ff.MediaError, match=rf"bad\.flo: .*{cause}"):
        read_flo(tmp_path / "bad.flo")


@given(st.integers(0, len(FLO)), st.integers(0, 8), st.binary(max_size=8))
def test_any_damage_gives_a_field_or_a_media_error(start, removed, added):
    data = FLO[:start] + added + FLO[start + removed :]
    try:
        field = read_flo(data)
    except ff.MediaError:
        assert data[:12] != FLO[:12] or len(data) != len(FLO)
    else:
        assert field.nbytes == len(data) - 12


def test_a_field_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(ff.limits, "frame_pixels", 5)
    with pytest.raises(ff.MediaError, match=r"limits\.frame_pixels"):
        read_flo(FLO)


@pytest.mark.parametrize("wrong", [FIELD[None], FIELD[0], FIELD[..., :1], FIELD[:0]])
def test_only_one_field_can_be_written(tmp_path, wrong):
    with pytest.raises(ValueError, match=r"shape \(H, W, 2\)"):
        write_flo(tmp_path / "a.flo", wrong)
    assert not list(tmp_path.iterdir())


def test_a_url_is_not_written_as_a_local_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="not a URL"):
        write_flo("memory://bucket/a.flo", FIELD)
    assert not any(tmp_path.iterdir())


def test_the_wheel_has_middleburys_colours():
    vectors = [(2, 0), (0, 2), (-2, 0), (0, -2), (1, 0), (0, 0), (np.nan, 0), (1e10, 1e10)]
    expected = [
        (255, 0, 0),
        (255, 229, 0),
        (0, 209, 255),
        (88, 0, 255),
        (255, 127, 127),
        (255, 255, 255),
        (0, 0, 0),
        (0, 0, 0),
    ]
    picture = flow_to_rgb(np.array([vectors]))
    assert picture.dtype == np.uint8
    np.testing.assert_allclose(picture[0], expected, atol=1)


def test_a_clip_shares_one_scale_and_keeps_its_layout():
    clip = np.stack([FIELD, FIELD * 2])
    pictures = flow_to_rgb(torch.from_numpy(clip).permute(3, 0, 1, 2))
    assert pictures.shape == (3, 2, 2, 3)
    longest = np.linalg.norm(clip, axis=-1).max()
    expected = flow_to_rgb(FIELD, max_length=longest)
    np.testing.assert_allclose(pictures[:, 0].permute(1, 2, 0), expected, atol=1)


def test_stillness_is_white_and_long_vectors_saturate():
    assert (flow_to_rgb(np.zeros((2, 2, 2))) == 255).all()
    assert flow_to_rgb(np.array([[(9.0, 0)]]), max_length=1).tolist() == [[[255, 0, 0]]]
    with pytest.raises(ValueError, match="max_length"):
        flow_to_rgb(FIELD, max_length=0)
