import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest

import framefeed as ff
from framefeed.decode.files import File
from framefeed.decode.video import cache
from tests.video.kinds import FRAMES
from tests.videos import numbers_of, write_video


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FRAMEFEED_INDEX_CACHE", str(tmp_path / "cache"))
    cache.forget()
    return tmp_path / "cache"


@pytest.fixture
def scans(monkeypatch):
    names, scan = [], cache.scan
    monkeypatch.setattr(cache, "scan", lambda file, *rest: names.append(file) or scan(file, *rest))
    return names


def read(path):
    with ff.Video(path) as video:
        return numbers_of(video[::-1])[::-1]


@pytest.mark.parametrize("name", ["trimmed_open_gop.mp4", "packed_xvid.avi", "raw.h264"])
def test_a_known_file_opens_without_a_scan(kind, scans, name):
    file = File.of(kind(name))
    scanned = cache.index_of(file, None)
    assert cache.index_of(file, None) is scanned
    cache.forget()
    loaded = cache.index_of(file, None)
    assert len(scans) == 1
    for field in fields(scanned):
        np.testing.assert_array_equal(getattr(loaded, field.name), getattr(scanned, field.name))


def test_a_changed_file_is_noticed_even_at_the_same_size_and_time(tmp_path):
    path = write_video(tmp_path / "a.mp4", 20)
    old, status = path.read_bytes(), path.stat()
    new = write_video(tmp_path / "b.mp4", 10).read_bytes()
    assert len(read(path)) == 20
    path.write_bytes(new.ljust(len(old), b"\0"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert read(path) == list(range(10))


def test_a_file_that_changes_while_open_is_an_error(tmp_path):
    path = write_video(tmp_path / "a.mp4", 20)
    with ff.Video(path) as video:
        write_video(path, 20, gop=1)
        with pytest.raises(ff.MediaError, match="has changed since it was opened"):
            video[15]


def test_a_damaged_entry_costs_only_a_scan(kind, folder):
    path, rng = kind("b_frames.mp4"), random.Random(0)
    read(path)
    (entry,) = folder.glob("*/*.index")
    sound = entry.read_bytes()
    flipped = [bytearray(sound) for _ in range(20)]
    for content in flipped:
        content[rng.randrange(len(sound))] ^= 1 << rng.randrange(8)
    for content in (b"", sound[:-1], sound[:50], bytes(len(sound)), *flipped):
        entry.write_bytes(content)
        cache.forget()
        assert read(path) == list(range(FRAMES))


def test_a_cache_that_cannot_be_written_is_done_without(kind, folder):
    folder.write_text("a file where the folder should be")
    assert read(kind("b_frames.mp4")) == list(range(FRAMES))


def test_writers_may_race(kind, folder, scans, monkeypatch):
    monkeypatch.setattr(cache, "MEMORY_BYTES", 0)
    path = kind("b_frames.mp4")
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: read(path) == list(range(FRAMES)), range(24)))
    scans.clear()
    read(path)
    assert not scans
    assert len([file for file in folder.rglob("*") if file.is_file()]) == 1


def test_both_caches_are_bounded(kind, tmp_path, folder, monkeypatch):
    monkeypatch.setattr(cache, "MEMORY_BYTES", 20_000)
    monkeypatch.setattr(cache, "DISK_BYTES", 5 * 4096 * cache._FOLDERS)
    monkeypatch.setattr(cache, "_path_of", lambda key: f"{folder}/{key}.index")
    for number in range(40):
        ff.Video(shutil.copy(kind("b_frames.mp4"), tmp_path / f"{number}.mp4"))
    assert len(list(folder.iterdir())) == 5
    assert 0 < len(cache._recent._indexes) < 10
