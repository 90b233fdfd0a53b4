import tarfile
from pathlib import Path

import pytest

from tests.cli.files import damage
from tests.videos import write_video


def test_a_sound_dataset_prints_nothing(run, videos, photos):
    assert run("check", videos) == (0, [], ["Checked 2 videos: 0 unreadable."])
    assert run("check", photos) == (0, [], ["Checked 3 images: 0 unreadable."])


def test_every_bad_video_is_listed(run, videos):
    whole = (videos / "run/a.mp4").read_bytes()
    bad = {"cut.mp4": whole[: len(whole) // 2], "empty.mp4": b"", "text.mp4": b"hi"}
    for name, content in (bad | {"damaged.mp4": whole}).items():
        (videos / name).write_bytes(content)
    damage(videos / "damaged.mp4")
    _, out, err = run("check", videos, status=1)
    for line, name in zip(sorted(out), sorted([*bad, "damaged.mp4"]), strict=True):
        assert line.startswith(str(videos / name))
    assert err == ["Checked 6 videos: 4 unreadable."]


@pytest.mark.parametrize("name", ["cat/0.jpg", "cat/1.png"])
def test_a_cut_photo_is_listed(run, photos, name):
    path = photos / name
    path.write_bytes(path.read_bytes()[:-300])
    (line,) = run("check", photos, status=1).out
    assert line.startswith(f"{path}: ")


def test_videos_too_short_for_the_clips_are_listed(run, videos):
    (line,) = run("check", videos, "--clips", "RandomClip(25)", status=1).out
    assert "b.mkv: too short" in line


def test_a_listing_with_a_root_and_times(run, videos):
    Path("list.csv").write_text("path,start,end\nrun/a.mp4,0,0.5\nrun/a.mp4,7,8\ngone.mp4,0,1\n")
    gone, late = sorted(run("check", "list.csv", "--root", videos, status=1).out)
    assert gone == f"{videos}/gone.mp4: no such file"
    assert "no frames from 7 s to 8 s" in late


@pytest.mark.parametrize(("name", "content"), [("2.jpg", "hi"), ("2.json", '{"cut": ')])
def test_the_media_in_a_shard_and_what_lies_beside_it(run, photos, name, content):
    (photos / "dog" / name).write_text(content)
    with tarfile.open("shard.tar", "w") as shard:
        shard.add(photos, "photos")
    (line,) = run("check", "shard.tar", status=1).out
    assert name in line


def test_a_mixed_folder_says_what_it_leaves_out(run, photos):
    write_video(photos / "a.mp4", 2)
    assert run("check", photos).err == [
        "Reading the images; --kind video reads the 1 video.",
        "Checked 3 images: 0 unreadable.",
    ]
    assert run("check", photos, "--kind", "video").err == ["Checked 1 video: 0 unreadable."]


def test_a_journal_spares_only_unchanged_files(run, videos):
    check = ("check", videos, "--journal", "journal")
    run(*check)
    assert "2 known from the journal" in run(*check).err[-1]
    damage(videos / "run/a.mp4")
    for _ in range(2):
        assert "1 unreadable, 1 known" in run(*check, status=1).err[-1]


def test_a_journal_that_was_cut_short_is_resumed(run, videos):
    check = ("check", videos, "--journal", "journal")
    run(*check)
    Path("journal").write_bytes(Path("journal").read_bytes()[:-9])
    assert "1 known" in run(*check).err[-1]
    assert "2 known" in run(*check).err[-1]


def test_another_file_is_not_taken_for_a_journal(refusal, videos):
    before = (videos / "run/a.mp4").read_bytes()
    assert "not a journal" in refusal("check", videos, "--journal", videos / "run/a.mp4")
    assert (videos / "run/a.mp4").read_bytes() == before


def test_named_files_of_the_other_kind_are_left_out(run, photos, videos):
    files = [photos / "cat/0.jpg", videos / "run/a.mp4", photos / "dog/2.jpg"]
    assert run("check", *files).err == [
        "Reading the images; --kind video reads the 1 video.",
        "Checked 2 images: 0 unreadable.",
    ]
