import gc
import os
import tracemalloc

import numpy as np
import pytest

import framefeed as ff
from tests.data.files import AUGMENT, indices_of, open_resources, plain
from tests.data.soak import spoiled_loader
from tests.videos import numbers_of, write_video

BAD = [4, 5, 6, 7, 20]
GOOD = [number for number in range(23) if number not in BAD]


class Flaky:
    def __init__(self, length, fails):
        self.length, self.fails = length, fails

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        if self.fails(index):
            raise OSError(f"no item {index}")
        return index


def test_the_first_error_comes_after_the_batches_before_it(spoiled_photos):
    batches = iter(ff.Loader(ff.ImageDataset(spoiled_photos), 2, threads=4))
    assert indices_of([next(batches), next(batches)]) == [0, 1, 2, 3]
    with pytest.raises(ff.MediaError, match=r"00004\.jpg"):
        next(batches)


@pytest.mark.parametrize("shuffle", [False, True])
def test_skipped_samples_are_recorded_and_logged(spoiled_photos, caplog, shuffle):
    loader = ff.Loader(ff.ImageDataset(spoiled_photos), 4, shuffle=shuffle, on_error="skip")
    for _ in range(2):
        batches = list(loader)
        assert sorted(indices_of(batches)) == GOOD
        assert all(numbers_of(batch["image"]) == batch["index"].tolist() for batch in batches)
    assert [failure.sample for failure in sorted(loader.failures)] == BAD
    assert max(loader.failures).path == str(spoiled_photos / "class1/00020.jpg")
    assert caplog.text.count("00020.jpg") == 2


def test_in_evaluation_each_good_sample_counts_once(spoiled_photos):
    data = ff.ImageDataset(spoiled_photos)
    ranks = [ff.Loader(data, 2, shard=(rank, 6), on_error="skip") for rank in range(6)]
    assert [index for rank in ranks for index in indices_of(rank)] == GOOD


@pytest.mark.parametrize("size", [1, 4])
def test_in_training_stand_ins_keep_the_ranks_in_step(spoiled_photos, size):
    def ranks(threads):
        data = ff.ImageDataset(spoiled_photos, AUGMENT)
        options = {"shuffle": True, "seed": 0, "on_error": "skip", "threads": threads}
        return [plain(ff.Loader(data, size, shard=(rank, 2), **options)) for rank in range(2)]

    first, second = ranks(threads=1)
    assert [len(batch["image"]) for batch in first + second] == [size] * (24 // size)
    assert sorted(set(indices_of(first + second))) == GOOD
    assert ranks(threads=3) == [first, second]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_bad_photo_spoils_none_that_were_loaded_with_it(tmp_path, photos, threads):
    paths = sorted(photos.glob("*/*"))
    (tmp_path / "cut.jpg").write_bytes(paths[0].read_bytes()[:-150])  # Only decoding it fails.
    bad = {70: tmp_path / "cut.jpg", 71: tmp_path / "absent.jpg", 200: tmp_path / "cut.jpg"}
    data = ff.ImageDataset([bad.get(index, paths[index % 23]) for index in range(300)])
    loader = ff.Loader(data, 64, threads=threads, on_error="skip")
    batches = list(loader)
    assert indices_of(batches) == [index for index in range(300) if index not in bad]
    assert all(numbers_of(batch["image"]) == list(batch["index"] % 23) for batch in batches)
    assert [failure.sample for failure in loader.failures] == list(bad)


def test_an_error_that_does_not_recur_still_reaches_the_loop():
    once = {150}
    data = Flaky(400, lambda index: index in once and once.pop())
    with pytest.raises(OSError, match="no item 150"):
        list(ff.Loader(data, 64, threads=1))


def test_damage_spoils_only_its_own_windows_at_any_batch_size(tmp_path):
    path = write_video(tmp_path / "cut.mp4", 60, container_options={"movflags": "faststart"})
    os.truncate(path, path.stat().st_size * 2 // 3)
    clips = ff.VideoDataset([path], ff.Windows(4))
    alone = plain(ff.Loader(clips, 1, on_error="skip"))
    assert 5 < len(alone) < len(clips)
    (together,) = ff.Loader(clips, len(clips), on_error="skip")
    assert together["index"].tolist() == indices_of(alone)
    assert numbers_of(together["video"]) == together["frame_indices"].tolist()


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (Flaky(3, lambda _: True), {}),
        (Flaky(10**6, lambda index: index % 50), {}),
        (Flaky(10**6, lambda index: index > 1000), {}),
        (Flaky(10**6, lambda _: True), {"drop_last": True}),
    ],
)
def test_a_run_in_which_nearly_everything_fails_stops(data, options):
    loader = ff.Loader(data, 2, on_error="skip", **options)
    with pytest.raises(RuntimeError, match=r"too many to skip.*OSError: no item"):
        list(loader)
    assert len(loader.failures) < 300


def test_a_run_in_which_half_fails_goes_on():
    loader = ff.Loader(Flaky(600, lambda index: index % 2), 8, on_error="skip", collate="list")
    assert [n for batch in loader for n in batch] == list(range(0, 600, 2))


@pytest.mark.parametrize("kind", ["images", "videos"])
def test_bad_files_leak_no_memory_thread_or_descriptor(tmp_path, kind, monkeypatch):
    """A slice of soak.py."""
    monkeypatch.setattr("logging.Logger.warning", lambda *args: None)  # pytest keeps each record
    loader = spoiled_loader(tmp_path, kind, 60 if kind == "images" else 20)

    def after(epochs):
        for _ in range(epochs):
            list(loader)
        still_open, uncollected = open_resources(), tracemalloc.get_traced_memory()[0]
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
        return still_open, kept, uncollected - kept

    list(loader)
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        still_open, kept, garbage = zip(after(2), after(6), after(6), strict=True)
    finally:
        tracemalloc.stop()
        gc.enable()
    # A leak shows in both stretches; a table that grows once, or another test's thread, in one.
    assert (np.diff(still_open, axis=0).min(axis=0) <= 0).all()
    assert np.diff(kept).min() < 30_000
    assert (
        min(garbage[1:]) < 400_000
    )  # half of the videos' pixels: no batch waits for the collector
