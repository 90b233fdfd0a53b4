from pathlib import Path

import numpy as np
import pytest

import framefeed as ff
import framefeed.transforms as T
from framefeed.cli import extract
from tests.cli.files import contents, record_of
from tests.videos import numbers_of, write_video


def test_every_frame_with_its_time(run, videos):
    _, out, err = run("extract", videos, "out")
    assert sorted(out) == [
        str(Path.cwd() / "out" / name) for name in ("run/a.mp4.npy", "walk/b.mkv.npy")
    ]
    assert err == ["2 written, 0 up to date, 0 failed."]
    frames = np.load("out/walk/b.mkv.npy", mmap_mode="r")
    assert (frames.shape, frames.dtype) == ((20, 64, 96, 3), np.uint8)
    assert numbers_of(frames) == list(range(20))
    record = record_of("out/walk/b.mkv.npy")
    assert (record["format"], record["version"]) == ("framefeed", 1)
    assert record["source"] == str(videos / "walk/b.mkv")
    assert record["frame_indices"] == list(range(20))
    assert record["timestamps"] == pytest.approx(np.arange(20) / 10)


@pytest.mark.parametrize(
    ("options", "frames"),
    [
        (["--fps", 2], [0, 5, 10, 15]),
        (["--fps", 20], np.repeat(range(20), 2).tolist()),
        (["--clips", "UniformFrames(2)"], [0, 19]),
        (["--clips", "Windows(3, step=2, stride=7)"], [[0, 2, 4], [7, 9, 11], [14, 16, 18]]),
        (["--clips", "Windows(9)", "-t", "UniformTemporalSubsample(2)"], [[0, 8], [9, 17]]),
    ],
)
def test_the_record_names_the_frames_that_the_array_shows(run, videos, options, frames):
    run("extract", videos / "walk/b.mkv", "out", *options)
    record = record_of("out/b.mkv.npy")
    assert numbers_of(np.load("out/b.mkv.npy")) == record["frame_indices"] == frames
    np.testing.assert_allclose(record["timestamps"], np.array(frames) / 10)


def test_transformed_frames_are_the_librarys(run, videos):
    run("extract", videos / "run", "out", "-t", "Resize(32), Normalize(0.5, 0.25)")
    with ff.Video(videos / "run/a.mp4") as video:
        expected = video.read(None, T.Compose([T.Resize(32), T.Normalize(0.5, 0.25)]))
    np.testing.assert_array_equal(np.load("out/a.mp4.npy"), expected, strict=True)


def test_all_frames_of_a_video_share_one_draw(run, monkeypatch):
    monkeypatch.setattr(extract, "_BYTES_PER_READ", 40_000)
    still = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    write_video("a.mkv", [still] * 9, codec="ffv1", gop=1)
    run("extract", "a.mkv", "out", "-t", "RandomCrop(16)")
    frames = np.load("out/a.mkv.npy")
    assert frames.shape == (9, 16, 16, 3)
    assert (frames == frames[0]).all()


def test_draws_follow_the_seed_and_not_the_threads_or_other_videos(run, videos):
    options = ("--clips", "RandomClip(2, count=3)", "-t", "RandomCrop(16)")
    run("extract", videos, "one", *options, "--threads", 1)
    write_video(videos / "run/0.mp4", 4)
    run("extract", videos, "two", *options, "--threads", 3)
    run("extract", videos, "other", *options, "--seed", 1)
    assert contents("one").items() < contents("two").items()
    assert contents("one")["run/a.mp4.npy"] != contents("other")["run/a.mp4.npy"]


def test_views_get_an_axis(run, videos):
    run("extract", videos / "run", "out", "--clips", "Windows(15)", "-t", "ThreeCrop(64)")
    assert np.load("out/a.mp4.npy").shape == (2, 3, 15, 64, 64, 3)


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ("RandomResize(10, 60)", "a fixed size"),
        ("Branch([Resize(8), Resize(16)])", "differ in shape"),
        ("RemoveKey(video)", "must keep"),
        ("RandomCrop(500)", "500"),
    ],
)
def test_a_result_that_is_no_array_fails_and_leaves_nothing(run, videos, chain, message):
    error, _ = run(
        "extract", "videos/run", "out", "--clips", "Windows(2)", "-t", chain, status=1
    ).err
    assert "a.mp4" in error
    assert message in error
    assert not contents("out")


def test_each_span_of_a_listing_gets_a_file(run, videos):
    (videos / "list.csv").write_text(
        "path,start,end\n" + "walk/b.mkv,0.5,1\n" * 2 + "walk/b.mkv,1.8,"
    )
    assert len(run("extract", videos / "list.csv", "out").out) == 2
    assert numbers_of(np.load("out/walk/b.mkv@0.5-1.npy")) == [5, 6, 7, 8, 9]
    assert numbers_of(np.load("out/walk/b.mkv@1.8-end.npy")) == [18, 19]


def test_a_rate_and_a_sampler_are_not_both_taken(refusal, videos):
    assert "not both" in refusal("extract", videos, "out", "--fps", 1, "--clips", "Windows(2)")
