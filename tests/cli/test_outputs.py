"""The commands that write: resuming, failing safely, and keeping to their destination."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import framefeed as ff
from tests.cli.files import contents, damage, record_of
from tests.ray_cluster import local_ray
from tests.videos import numbers_of, write_video

WRITERS = {
    "extract": ["extract"],
    "flo": ["flow", "--format", "flo"],
    "movie": ["flow", "--format", "mp4"],
    "prepare": ["prepare"],
}
each_writer = pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)

# Runs a command, and signals it just as a file or folder is about to get a certain name.
SIGNALLED = """
import os, sys
from framefeed.cli import main
number, name, *arguments = sys.argv[1:]
def watch(event, details):
    if event == "os.rename" and os.path.basename(details[1]) == name:
        os.kill(os.getpid(), int(number))
sys.addaudithook(watch)
main(arguments)
"""


def run_until(name, number, *arguments):
    command = [sys.executable, "-c", SIGNALLED, int(number), name, *arguments, "--threads", 1]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def visible(files):
    return {name: data for name, data in files.items() if "/." not in f"/{name}"}


@each_writer
def test_a_second_run_does_only_what_changed(run, videos, command):
    sources = contents(videos)
    run(*command, videos, "out")
    assert run(*command, videos, "out").err == ["0 written, 2 up to date, 0 failed."]
    assert contents(videos) == sources
    write_video(videos / "run/a.mp4", 5)
    assert run(*command, videos, "out").err == ["1 written, 1 up to date, 0 failed."]


@each_writer
def test_a_source_may_be_spelled_another_way_on_resuming(run, videos, command):
    run(*command, "videos", "out")
    for source in ("./videos/", "out/../videos"):
        assert run(*command, source, "out").err == ["0 written, 2 up to date, 0 failed."]


@each_writer
def test_a_video_that_fails_halfway_leaves_nothing_and_stops_no_other(run, videos, command):
    damage(videos / "run/a.mp4")
    _, (written,), (error, summary) = run(*command, videos, "out", status=1)
    assert "walk/b." in written
    assert error.startswith(f"Error: {videos}/run/a.mp4")
    assert summary == "1 written, 0 up to date, 1 failed."
    assert all(name.startswith("walk/") for name in contents("out"))


@pytest.mark.parametrize(
    ("writer", "name"),
    [
        ("extract", "b.mkv.npy.json"),
        ("extract", "b.mkv.npy"),
        ("flo", "000007.flo"),
        ("prepare", "b.mp4"),
    ],
)
def test_a_killed_run_is_resumed(run, videos, writer, name):
    command = [*WRITERS[writer], videos]
    run(*command, "whole", "--threads", 1)
    assert run_until(name, signal.SIGKILL, *command, "out").returncode == -signal.SIGKILL
    assert visible(contents("out")).items() < contents("whole").items()
    assert visible(contents("out")) != contents("out")

    done = 0 if writer == "flo" else 1
    summary = run(*command, "out", "--threads", 1).err
    assert summary == [f"{2 - done} written, {done} up to date, 0 failed."]
    assert contents("out") == contents("whole")


def test_a_kill_never_leaves_an_old_array_with_a_new_record(run, videos):
    command = ["extract", videos / "run", "out"]
    run(*command)
    run_until("a.mp4.npy", signal.SIGKILL, *command, "--fps", 2, "--overwrite")
    run(*command, "--fps", 2)
    assert numbers_of(np.load("out/a.mp4.npy")) == [0, 15]


def test_a_terminated_run_tidies_up(run, videos):
    ended = run_until("b.mkv.npy.json", signal.SIGTERM, "extract", videos, "out")
    assert (ended.returncode, ended.stderr.strip()) == (130, "")
    assert sorted(contents("out")) == ["run/a.mp4.npy", "run/a.mp4.npy.json"]


@pytest.mark.parametrize(
    "command", [*WRITERS.values(), ["preview", "-o"]], ids=[*WRITERS, "preview"]
)
def test_a_full_disk_is_one_error_and_leaves_no_file(run, refusal, videos, command):
    arguments = [command[0], videos, *command[1:]]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
    try:
        error = refusal(*arguments, "out/a.png")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "out/a.png" in error
    assert "File too large" in error
    assert ".partial" not in error
    assert not contents("out")


@pytest.mark.parametrize(("command", "suffix"), [("extract", ".npy"), ("flow", ".flow.npy")])
def test_new_settings_replace_results_only_when_asked(run, refusal, videos, command, suffix):
    run(command, videos, "out", "-t", "Resize(32)")
    write_video(videos / "new.mp4", 2)
    before = contents("out")
    assert "made with transform Compose(" in refusal(command, videos, "out")
    assert contents("out") == before

    run(command, videos / "run", "out/run", "--overwrite")
    assert np.load(f"out/run/a.mp4{suffix}").shape[1:3] == (64, 96)
    error, summary = run(command, videos, "out", status=1).err
    assert "--overwrite" in error
    assert summary == "1 written, 1 up to date, 1 failed."
    assert np.load(f"out/walk/b.mkv{suffix}").shape[1:3] == (32, 48)


def test_a_file_put_among_flo_files_is_kept(run, videos):
    command = ["flow", videos / "run", "out", "--format", "flo", "--overwrite"]
    run(*command)
    Path("out/a.mp4.flow/notes.txt").write_text("mine")
    before = contents("out")
    assert "notes.txt is in the way" in run(*command, "--grid", 2, status=1).err[0]
    assert contents("out") == before


@each_writer
def test_a_destination_that_is_named_like_one_result_is_refused(refusal, videos, command):
    for name in ("out.npy", "out.MP4"):
        assert "names a file" in refusal(*command, videos / "run/a.mp4", name)
        assert not Path(name).exists()


@pytest.mark.parametrize("command", ["extract", "flow"])
def test_a_slip_that_would_fail_every_video_is_one_error(refusal, videos, photos, command):
    for chain in ("flow", "RandomApply([UniformTemporalSubsample(2)])"):
        assert "needs clips" in refusal(command, videos, "out", "-t", chain)
    assert "expected videos" in refusal(command, photos / "cat/0.jpg", "out")


@each_writer
def test_the_destination_may_not_be_in_the_source(refusal, videos, command):
    before = contents(videos)
    os.symlink(videos, "link")
    for destination in (videos, videos / "new", "link/new"):
        assert "beside" in refusal(*command, videos, destination)
    assert contents(videos) == before


@pytest.mark.parametrize(
    "command", [*WRITERS.values(), ["preview", "-o"], ["check", "--journal"]], ids=" ".join
)
def test_a_url_or_a_tilde_never_becomes_a_folder(run, refusal, videos, monkeypatch, command):
    arguments = [command[0], videos / "run", *command[1:]]
    assert "not a URL" in refusal(*arguments, "memory://bucket/a.png")
    Path("home").mkdir()
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    run(*arguments, "~/a.png")
    assert sorted(os.listdir()) == ["home", "videos"]
    assert os.listdir("home") == ["a.png"]


def test_a_forgotten_destination_is_noticed(refusal, videos):
    assert "b.mkv names a file" in refusal("extract", videos / "run/a.mp4", videos / "walk/b.mkv")


def test_a_result_that_has_become_an_input_is_kept(run, refusal):
    write_video("a.mp4", 3)
    for kind, inner in [("mp4", "a.mp4.flow.mp4"), ("flo", "a.mp4.flow/mine.mp4")]:
        run("flow", "a.mp4", ".", "--format", kind)
        write_video(inner, 4)
        before = contents(".")
        assert "an input" in refusal("flow", "a.mp4", inner, ".", "--format", kind, "--grid", 2)
        assert contents(".") == before


@pytest.mark.parametrize("name", ["a.mp4.npy", "a.mp4.npy.json"])
def test_a_strangers_file_is_kept(run, videos, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert "in the way" in run("extract", videos / "run", "out", status=1).err[0]
    assert contents("out") == {name: b"mine"}


def test_another_videos_result_is_kept(run, videos):
    run("extract", videos / "run", "out")
    before = contents("out")
    write_video("other/a.mp4", 2)
    assert "was made from" in run("extract", "other", "out", status=1).err[0]
    assert contents("out") == before


def test_a_result_of_a_later_version_is_kept(run, videos):
    run("extract", videos / "run", "out")
    Path("out/a.mp4.npy.json").write_text(json.dumps(record_of("out/a.mp4.npy") | {"version": 2}))
    before = contents("out")
    assert "has version 2" in run("extract", videos / "run", "out", status=1).err[0]
    assert contents("out") == before


@pytest.mark.parametrize("command", [["extract"], WRITERS["flo"]], ids=["extract", "flo"])
def test_a_listing_cannot_choose_a_place_outside_the_destination(run, tmp_path, command):
    names = ["../a.mp4", "sub/../../b.mp4", f"{tmp_path}/c.mp4", "..\\d.mp4", "../../e/a.mp4"]
    listing = tmp_path / "data/lists/list.csv"
    (listing.parent / "sub").mkdir(parents=True)
    for name in names:
        write_video(listing.parent / name.replace("\\", "/"), 2)
    listing.write_text("path,label\n" + "".join(f"{name},../../x\n" for name in names))
    before = contents(tmp_path)
    assert len(set(run(*command, listing, "deep/er/out").out)) == len(names)
    after = contents(tmp_path)
    assert before.items() < after.items()
    assert all(name.startswith("deep/er/out/") for name in after.keys() - before.keys())


def test_prepare_keeps_frames_and_folders(run, videos):
    run("prepare", videos, "out", "--short-side", 32)
    with ff.Video("out/walk/b.mp4") as video:
        assert (video.height, video.width, video.fps) == (32, 48, 10)
        assert numbers_of(video[:]) == list(range(20))


def test_ray_gives_the_same_results(run, videos):
    (videos / "empty.mp4").touch()
    with local_ray():
        for command in (["extract"], ["flow"], ["prepare"]):
            here = run(*command, videos, "out", "--threads", 1, status=1)
            expected = contents("out")
            shutil.rmtree("out")
            there = run(*command, videos, "out", "--ray", status=1)
            assert sorted(there.out) == sorted(here.out)
            assert set(here.err) <= set(there.err)
            assert contents("out") == expected
            shutil.rmtree("out")
        check = ("check", videos, "--journal", "journal", "--ray")
        assert run(*check, status=1).out == [f"{videos}/empty.mp4: the file is empty"]
        assert "2 known from the journal" in run(*check, status=1).err[-1]


def test_without_ray_the_extra_is_named(refusal, videos, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "`ray` extra" in refusal("check", videos, "--ray")
