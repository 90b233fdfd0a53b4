"""`bench`, and `demo`, which is a short one with a picture."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import framefeed as ff
from framefeed.cli.bench import Measurement, advice
from framefeed.threads import core_count
from tests.cli.files import contents
from tests.videos import write_video

SMALL_VIDEO = {"height": 240, "width": 320, "mean_keyframe_gap": 12}


def test_bench_gives_a_rate_and_shares_that_add_up(run, videos):
    (videos / "empty.mp4").touch()
    out = run("bench", videos, "--seconds", 0.2, "--threads", 1, "--clips", "RandomClip(2)").out
    assert float(re.fullmatch(r"rate +([\d.,]+) clips/s on 1 thread", out[0])[1].replace(",", ""))
    shares = dict(line.rstrip("%").split() for line in out[1:4])
    assert list(shares) == ["opening", "decoding", "transforms"]
    assert sum(map(int, shares.values())) == pytest.approx(100, abs=2)
    assert "- 1 clip failed: run `framefeed check`." in out


@pytest.mark.parametrize(
    ("slowest", "kind", "file", "tips"),
    [
        ("opening", "video", SMALL_VIDEO, ["SSD"]),
        ("transforms", "video", SMALL_VIDEO, ["--device cuda"]),
        ("decoding", "video", SMALL_VIDEO, []),
        ("decoding", "video", SMALL_VIDEO | {"mean_keyframe_gap": 250}, ["framefeed prepare"]),
        ("decoding", "video", SMALL_VIDEO | {"height": 720, "width": 1280}, ["short side of 720"]),
        ("decoding", "image", {"height": 300, "width": 400}, ["360 MB"]),
        ("decoding", "image", {"height": 3000, "width": 4000}, ["12.0 megapixels", "cache_bytes"]),
    ],
)
def test_advice_fits_where_the_time_goes(slowest, kind, file, tips):
    shares = {"opening": 0.1, "decoding": 0.1, "transforms": 0.1} | {slowest: 0.8}
    given = advice(Measurement(1.0, 1, core_count(), shares), kind, [file])
    assert all(tip in line for tip, line in zip(tips, given, strict=True))


def test_demo_makes_a_dataset_whose_labels_are_true(run):
    out = run("demo", "--seconds", 0).out
    assert "18 videos" in out[0]
    assert "(4, 16, 224, 224, 3) float32" in out[1]
    with Image.open(out[3].split()[1]) as sheet:
        assert sheet.size == (8 * 228 + 4, 6 * 248)
    for name, direction in {"falling": (0, 1), "rising": (0, -1), "sliding": (1, 0)}.items():
        with ff.Video(f"framefeed-demo/videos/{name}/0.mp4") as video:
            mean = ff.optical_flow(video[:2]).mean((0, 1, 2))
        assert np.dot(mean, direction) > 0.9 * np.hypot(*mean)


def test_demo_on_a_users_photos_writes_only_the_sheet(run, photos):
    before = contents(photos)
    assert "(3, 224, 224, 3)" in run("demo", photos, "--seconds", 0, "-o", "out").out[1]
    assert list(Path("out").iterdir()) == [Path("out/images.png")]
    assert contents(photos) == before


def test_the_flow_preset_stacks_videos_of_any_shape(run, videos):
    write_video(videos / "run/tall.mp4", 4, height=96, width=64)
    report = run("bench", videos, "-t", "flow", "--clips", "RandomClip(2)", "--seconds", 0).out
    assert "clips/s" in report[0]
