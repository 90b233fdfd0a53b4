"""An index from an MP4's tables must be the one that reading its packets gives."""

import random
from dataclasses import fields

import numpy as np
import pytest

import framefeed as ff
from framefeed.decode.files import File
from framefeed.decode.video import listing
from framefeed.decode.video.scan import scan
from tests.video.kinds import KINDS, write_streams
from tests.videos import write_video

MP4S = [name for name in KINDS if name.endswith((".mp4", ".mov"))]


@pytest.fixture(autouse=True)
def confirmed(monkeypatch):
    """Whether FFmpeg agreed with each listing that came from tables."""
    verdicts, confirm = [], listing._confirm_end

    def spy(*arguments):
        verdicts.append(confirm(*arguments))
        return verdicts[-1]

    monkeypatch.setattr(listing, "_confirm_end", spy)
    return verdicts


def facts(source, stream):
    try:
        index = scan(File.of(source), stream)
    except ff.MediaError as error:
        return str(error).partition(": ")[2]
    return [
        getattr(index, field.name) for field in fields(index) if field.name != "packet_positions"
    ]


def assert_same_as_by_reading(path, stream=None):
    np.testing.assert_equal(facts(path, stream), facts(path.read_bytes(), stream))


@pytest.mark.parametrize("name", MP4S)
def test_tables_agree_with_packets(kind, name, confirmed):
    assert_same_as_by_reading(kind(name))
    assert all(confirmed)
    assert confirmed or "fragment" in name or "trimmed" in name


def test_negative_delays(tmp_path, confirmed):
    options = {"movflags": "negative_cts_offsets"}
    assert_same_as_by_reading(write_video(tmp_path / "a.mp4", container_options=options))
    assert confirmed == [True]


def test_each_stream_has_its_own_tables(tmp_path, confirmed):
    streams = (30, 0, "mpeg4", 0), (30, 0, "libx264", 0)
    path = write_streams(tmp_path / "a.mp4", *streams, audio=True)
    for stream in (1, 2):
        assert_same_as_by_reading(path, stream)
    assert confirmed == [True, True]


def test_tables_that_ffmpeg_contradicts_are_not_used(kind, confirmed, monkeypatch):
    monkeypatch.setattr("framefeed.decode.video.tables._runs", lambda _, count: np.arange(count))
    assert_same_as_by_reading(kind("b_frames.mp4"))
    assert confirmed == [False]


def test_damaged_tables(kind, tmp_path):
    sound, rng = kind("b_frames.mp4").read_bytes(), random.Random(0)
    for _ in range(200):
        content = bytearray(sound)
        content[rng.randrange(sound.rindex(b"moov"), len(sound))] ^= 1 << rng.randrange(8)
        (tmp_path / "a.mp4").write_bytes(content)
        assert_same_as_by_reading(tmp_path / "a.mp4")
