"""Reading many files at once gives what reading each gives, errors included."""

import os

import numpy as np
import pytest

import framefeed as ff
from framefeed.ceilings import limits
from framefeed.decode import bulk
from framefeed.decode.bulk import read_some
from framefeed.decode.files import File
from framefeed.draws import Draws
from framefeed.errors import MediaError
from tests.data.files import AUGMENT, open_resources
from tests.images.pictures import photo

CONTENT = np.random.default_rng(0).bytes(70_000)


def read_all(files):
    contents = []
    while len(contents) < len(files):
        contents += read_some(files[len(contents) :])
    return contents


@pytest.fixture
def whole(tmp_path):
    (tmp_path / "whole").write_bytes(CONTENT)
    return File.of(tmp_path / "whole")


def test_files_of_every_kind_keep_their_order(whole, tmp_path):
    odd, empty = tmp_path / os.fsdecode(b"caf\xe9 \xff"), tmp_path / "empty"
    odd.write_bytes(b"x")
    empty.touch()
    files = [File.of(odd), whole.part(5, 900, "a"), File.of(b"held"), File.of(empty), whole]
    before = open_resources()
    assert [*map(bytes, read_all(files))] == [b"x", CONTENT[5:905], b"held", b"", CONTENT]
    assert open_resources() == before


def test_local_files_need_no_call_of_their_own(whole, monkeypatch):
    monkeypatch.delattr(File, "read")
    assert [*map(bytes, read_all([whole, whole.part(9, 1, "a")]))] == [CONTENT, CONTENT[9:10]]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing", "no such file"), (".", "a folder"), ("pipe", "a pipe"), ("whole\0x", "null byte")],
)
def test_a_failure_names_its_file(whole, tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")
    bad = File.of(f"{tmp_path}/{name}")
    with pytest.raises(MediaError, match=cause) as caught:
        read_all([whole, bad, whole])
    assert caught.value.name == bad.name


def test_a_name_that_no_file_can_have_is_a_failure_like_others(whole):
    with pytest.raises(MediaError, match="surrogates"):
        read_all([whole, File.of("\ud800.jpg")])


def test_a_part_past_the_end_is_an_error(whole):
    with pytest.raises(MediaError, match="cut short"):
        read_all([whole.part(len(CONTENT) - 5, 6, "a")])


def test_the_limit_on_bytes_holds(whole, monkeypatch):
    monkeypatch.setattr(limits, "output_bytes", len(CONTENT) - 1)
    with pytest.raises(MediaError, match="output_bytes"):
        read_all([whole])


@pytest.mark.parametrize(("room", "count"), [(0.5, 1), (1, 1), (2.9, 2), (3, 3), (9, 4)])
def test_only_so_much_is_held_at_once(whole, monkeypatch, room, count):
    monkeypatch.setattr(bulk, "_MOST_BYTES", int(room * len(CONTENT)))
    assert [*map(bytes, read_some([whole] * 4))] == [CONTENT] * count


def test_a_cache_holds_no_more_files_at_once_and_opens_none_that_it_keeps(tmp_path, monkeypatch):
    paths = [tmp_path / f"{number}.jpg" for number in range(6)]
    for path in paths:
        photo(40, 40).save(path)
    dataset = ff.ImageDataset(paths, cache_bytes=1e6)
    dataset.__getitems__([0, 2])
    paths[0].unlink()
    monkeypatch.setattr(bulk, "_MOST_BYTES", 2 * paths[1].stat().st_size)
    assert [sample["index"] for sample in dataset.plan(range(6), Draws(0))] == [0, 1, 2, 3]


@pytest.mark.parametrize("cache_bytes", [0, 200_000])
def test_samples_are_the_same_if_their_files_come_in_lots(cache_bytes, tmp_path, monkeypatch):
    for number in range(40):
        photo(40 + 3 * number, 90, number).save(tmp_path / f"{number:02}.jpg")
    dataset = ff.ImageDataset(tmp_path, AUGMENT, cache_bytes=cache_bytes)

    def load():
        np.random.seed(0)
        by_index = [sample["image"] for sample in dataset.__getitems__(range(40))]
        return by_index, np.concatenate([b["image"] for b in ff.Loader(dataset, 16, seed=1)])

    expected = load()
    monkeypatch.setattr(bulk, "_MOST_BYTES", 6000)
    np.testing.assert_array_equal(load(), expected)
