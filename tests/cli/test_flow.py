from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import framefeed as ff
from framefeed.flow import read_flo
from tests.cli.files import record_of
from tests.videos import write_video


@pytest.fixture
def pan(tmp_path):
    """Twelve frames of a scene that moves two pixels to the right in each."""
    noise = np.random.default_rng(0).integers(0, 256, (16, 32, 3), np.uint8)
    scene = np.asarray(Image.fromarray(noise).resize((128, 64)))
    frames = [scene[:, at : at + 96] for at in range(24, 0, -2)]
    return write_video(tmp_path / "a.mp4", frames, options={"qp": "0"})


@pytest.mark.parametrize(
    ("options", "shape", "motion"),
    [
        ([], (11, 64, 96, 2), 2),
        (["--backward", "--preset", "fast"], (11, 64, 96, 2), -2),
        (["--fps", 15, "--grid", 4], (5, 16, 24, 2), 4),
        (["-t", "Resize(32), Grayscale"], (11, 32, 48, 2), 1),
    ],
)
def test_arrays_hold_the_true_motion(run, pan, options, shape, motion):
    run("flow", pan, "out", *options)
    fields = np.load("out/a.mp4.flow.npy")
    assert (fields.shape, fields.dtype) == (shape, np.float32)
    assert np.abs(np.median(fields, (1, 2)) - [motion, 0]).max() < 0.25
    assert len(record_of("out/a.mp4.flow.npy")["timestamps"]) == len(fields) + 1


def test_arrays_and_flo_files_are_the_librarys_flow(run, pan):
    with ff.Video(pan) as video:
        expected = ff.optical_flow(video[:])
    run("flow", pan, "out", "--threads", 1)
    run("flow", pan, "out", "--format", "flo")
    np.testing.assert_array_equal(np.load("out/a.mp4.flow.npy"), expected)
    files = sorted(Path("out/a.mp4.flow").iterdir())
    np.testing.assert_array_equal([read_flo(file) for file in files], expected)


def test_fewer_flo_files_replace_more(run, pan):
    run("flow", pan, "out", "--format", "flo")
    run("flow", pan, "out", "--format", "flo", "--fps", 5, "--overwrite")
    assert [file.name for file in Path("out/a.mp4.flow").iterdir()] == ["000000.flo"]


def test_the_colour_video_has_one_scale_and_any_size(run, pan):
    run("flow", pan, "out", "--format", "mp4", "--max-length", 4, "-t", "CenterCrop((63, 95))")
    with ff.Video("out/a.mp4.flow.mp4") as video:
        assert (len(video), video.height, video.width, video.fps) == (11, 64, 96, 30)
        half_red = np.median(video[:], (1, 2))
    assert np.abs(half_red - [255, 128, 128]).max() < 16


def test_one_frame_has_no_flow(run):
    error, _ = run("flow", write_video("a.mp4", 1), "out", status=1).err
    assert "a.mp4: flow needs two frames" in error


@pytest.mark.parametrize("option", [("--grid", 3), ("--preset", "best"), ("--fps", 0)])
def test_bad_options_are_refused_before_any_work(refusal, pan, option):
    assert option[0][2:] in refusal("flow", pan, "out", *option)
    assert not Path("out").exists()
