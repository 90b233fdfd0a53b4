"""Frames that are decoded together are drawn together, and none the worse for it."""

import numpy as np
import pytest

import framefeed as ff
import framefeed.transforms as T
from framefeed.decode.video import cursor
from framefeed.decode.video.source import VideoSource
from framefeed.kernels.cpu.backend import CpuBackend
from framefeed.threads import allow_threads
from tests.video.kinds import FRAMES
from tests.videos import numbers_of, write_video

TRANSFORMS = [
    None,
    T.Normalize(0.5, 0.2),
    T.Compose([T.Resize(40), T.Pad(3)]),
    T.Resize(7),
    T.RandomResizedCrop(36, shift=True),
    T.Compose([T.GaussianBlur(3), T.CenterCrop(40)]),
]


@pytest.fixture(autouse=True)
def _one_thread():
    with allow_threads(1):
        yield


def bursts_of(path, frames):
    bursts = []
    with VideoSource(path) as source:
        source.read_bursts(frames, lambda picture, slots: bursts.append(list(slots)))
    return bursts


def assert_as_one_by_one(path, monkeypatch):
    def results():
        with ff.Video(path) as video:
            frames = [*range(len(video) - 1, 0, -2), 3, 3]
            return [video.read(frames, transform, seed=0) for transform in TRANSFORMS]

    together = results()
    monkeypatch.setattr(cursor, "_LONGEST_BURST", 1)
    for actual, expected in zip(together, results(), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("name", ["b_frames.mp4", "prores.mov", "animation.gif", "size_change.ts"])
def test_bursts_give_the_pixels_of_single_frames(kind, monkeypatch, name):
    assert_as_one_by_one(kind(name), monkeypatch)


def test_hdr_bursts_are_tone_mapped_a_few_frames_at_a_time(tmp_path, monkeypatch):
    path = write_video(tmp_path / "pq.mp4", 20, pixel_format="yuv420p10le", color_trc=16)
    monkeypatch.setattr(CpuBackend, "chunk_bytes", 3 * 64 * 96 * 12)
    assert_as_one_by_one(path, monkeypatch)


def test_a_clip_of_small_frames_is_one_picture(kind):
    assert bursts_of(kind("one_gop.mp4"), range(5, 45, 4)) == [list(range(5, 45, 4))]


def test_the_pixels_held_at_once_are_bounded(kind, monkeypatch):
    monkeypatch.setattr(cursor, "_BURST_PIXELS", 6 * 64 * 96)
    bursts = bursts_of(kind("no_b_frames.mp4"), range(FRAMES))
    assert [frame for burst in bursts for frame in burst] == list(range(FRAMES))
    assert max(map(len, bursts)) == 6


def test_a_burst_ends_where_the_size_changes(kind):
    with ff.Video(kind("size_change.ts")) as video:
        assert numbers_of(video[:]) == list(range(len(video)))
        assert len(bursts_of(kind("size_change.ts"), range(len(video)))) == 3
