import gc
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import framefeed as ff
import framefeed.transforms as T
from framefeed.threads import thread_count
from tests.data.files import AUGMENT, indices_of, open_resources, plain
from tests.videos import numbers_of


class Watched:
    """The numbers up to `length`, with a hook that sees each as it is fetched."""

    def __init__(self, length, hook):
        self.length, self.hook = length, hook

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.hook(index)
        return index


class TestBatches:
    def test_samples_come_in_order_and_are_never_overwritten(self, photos):
        loader = ff.Loader(ff.ImageDataset(photos), 5, threads=3)
        batches = list(loader)
        list(loader)
        assert [len(batch["image"]) for batch in batches] == [5, 5, 5, 5, 3]
        assert len(loader) == 5
        for batch in batches:
            assert numbers_of(batch["image"]) == batch["index"].tolist()
            assert batch["label"].tolist() == [int(n >= 12) for n in batch["index"]]
        assert indices_of(batches) == list(range(23))

    @pytest.mark.parametrize("shuffle", [False, True])
    @pytest.mark.parametrize("sampler", [None, ff.RandomClip(4, count=3), ff.Windows(8, stride=4)])
    def test_a_seed_gives_the_same_batches_at_any_thread_count(
        self, photos, videos, sampler, shuffle
    ):
        data = (
            ff.VideoDataset(videos, sampler, AUGMENT)
            if sampler
            else ff.ImageDataset(photos, AUGMENT)
        )

        def epochs(seed, threads):
            loader = ff.Loader(data, 4, shuffle=shuffle, seed=seed, threads=threads)
            return plain(loader), plain(loader)

        first, second = expected = epochs(1, threads=1)
        assert epochs(1, threads=2) == epochs(1, threads=7) == expected
        assert first != second
        assert epochs(2, threads=2)[0] not in expected
        assert sorted(indices_of(first)) == list(range(len(data)))

    def test_a_samples_draws_depend_on_neither_batch_nor_rank(self, videos):
        data = ff.VideoDataset(videos, ff.RandomClip(4, count=3), AUGMENT)

        def pixels(*loaders):
            samples = (sample for loader in loaders for batch in loader for sample in batch)
            return {sample["index"]: sample["video"].tobytes() for sample in samples}

        options = {"seed": 5, "collate": "list"}
        ranks = [ff.Loader(data, 2, shuffle=True, shard=(rank, 4), **options) for rank in range(4)]
        assert pixels(*ranks) == pixels(ff.Loader(data, 9, **options))

    def test_without_a_seed_the_global_one_rules(self, photos):
        def epoch(seed):
            torch.manual_seed(seed)
            return plain(ff.Loader(ff.ImageDataset(photos, AUGMENT, output="torch"), shuffle=True))

        assert epoch(1) == epoch(1) != epoch(2)

    def test_plain_datasets_are_seeded_too(self, photos):
        subset = torch.utils.data.Subset(ff.ImageDataset(photos, AUGMENT), [3] * 8)
        one, many = (plain(ff.Loader(subset, seed=0, threads=threads)) for threads in (1, 4))
        assert one == many
        assert one[0] != one[1]

    @pytest.mark.parametrize(("output", "kind"), [("torch", torch.Tensor), ("numpy", np.ndarray)])
    def test_a_subset_gives_labels_in_the_library_of_its_pixels(self, photos, output, kind):
        subset = torch.utils.data.Subset(ff.ImageDataset(photos, AUGMENT, output=output), [0, 22])
        (batch,) = ff.Loader(subset, 2)
        assert type(batch["image"]) is type(batch["label"]) is kind
        assert batch["label"].tolist() == [0, 1]

    def test_any_sequence_is_collated(self):
        pairs = [(torch.full((2,), n), n / 2, f"#{n}") for n in range(3)]
        ((tensors, numbers, names),) = ff.Loader(pairs, 3)
        assert tensors.tolist() == [[0, 0], [1, 1], [2, 2]]
        assert (numbers.tolist(), names) == ([0, 0.5, 1], ["#0", "#1", "#2"])
        assert list(ff.Loader([], shuffle=True)) == []

    def test_collate_and_batch_transform(self, photos):
        assert list(ff.Loader(range(5), 2, collate="list")) == [[0, 1], [2, 3], [4]]
        assert list(ff.Loader(range(5), 2, collate=sum, batch_transform=str)) == ["1", "5", "4"]

        def crop_first(batch):
            return {"image": AUGMENT(batch["image"][0])}

        data = ff.ImageDataset([photos / "class0/00003.jpg"] * 2)
        first, again = (plain(ff.Loader(data, seed=0, batch_transform=crop_first)) for _ in "12")
        assert first == again
        assert first[0] != first[1]

    def test_images_of_several_sizes_name_the_remedy(self):
        images = [np.zeros((side, side, 3)) for side in (4, 5)]
        with pytest.raises(ValueError, match='collate="list"'):
            list(ff.Loader(images, 2))

    @pytest.mark.parametrize(
        "options",
        [
            {"batch_size": 0},
            {"threads": 0},
            {"seed": 1.5},
            {"shard": (2, 2)},
            {"shard": None},
            {"collate": "pad"},
            {"batch_transform": 1},
            {"on_error": "ignore"},
            {"device": "tpu"},
            {"decoder": "fast"},
            {"data": "imagenet/train"},
        ],
    )
    def test_bad_arguments_are_named(self, options):
        with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
            ff.Loader(**{"data": [1], **options})

    def test_stats_account_for_the_epoch(self, photos):
        loader = ff.Loader(ff.ImageDataset(photos, AUGMENT), 5, threads=1)
        for _ in range(2):
            list(loader)
            stats = loader.stats()
            assert (stats.samples, stats.batches) == (23, 5)
            assert min(stats.reading, stats.decoding, stats.kernels, stats.waiting) > 0


class TestRanks:
    @given(
        samples=st.integers(0, 40),
        size=st.integers(1, 6),
        world=st.integers(1, 5),
        shuffle=st.booleans(),
        drop_last=st.booleans(),
    )
    def test_how_samples_are_dealt(self, samples, size, world, shuffle, drop_last):
        options = {"shuffle": shuffle, "drop_last": drop_last, "collate": "list", "threads": 1}
        loaders = [
            ff.Loader(range(samples), size, shard=(r, world), **options) for r in range(world)
        ]
        ranks = [list(loader) for loader in loaders]
        assert [len(batches) for batches in ranks] == [len(loader) for loader in loaders]
        seen = Counter(n for batches in ranks for batch in batches for n in batch)
        if shuffle or drop_last:
            assert len({tuple(map(len, batches)) for batches in ranks}) == 1
        if drop_last:
            assert seen.total() == len(seen) == samples - samples % (size * world)
        else:
            assert sorted(seen) == list(range(samples))
            assert seen.total() - samples == (-samples % world if shuffle else 0)

    def test_ranks_share_the_cores_of_a_machine(self, monkeypatch):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
        monkeypatch.setattr(os, "cpu_count", lambda: 8)
        monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
        loader = ff.Loader(range(4))
        list(loader)
        assert loader.stats().threads == 2


class TestRuns:
    @pytest.mark.parametrize("size", [1, 3, 20])
    @pytest.mark.parametrize(
        ("sampler", "shuffle"),
        [(ff.Windows(8, stride=3), False), (ff.RandomClip(8, count=5), True)],
    )
    def test_overlapping_clips_decode_each_frame_once(self, videos, fed, sampler, shuffle, size):
        clips = ff.VideoDataset(videos / "class0/clip.mp4", sampler)
        for batch in ff.Loader(clips, size, shuffle=shuffle, seed=0, threads=3):
            assert numbers_of(batch["video"]) == batch["frame_indices"].tolist()
        assert max(Counter(fed).values()) == 1

    def test_a_shuffle_keeps_counted_clips_together_but_not_windows(self, videos):
        def files(sampler):
            loader = ff.Loader(ff.VideoDataset(videos, sampler), 99, shuffle=True, seed=0)
            return np.count_nonzero(np.diff(next(iter(loader))["video_index"])) + 1

        assert files(ff.RandomClip(2, count=5)) == 3
        assert files(ff.Windows(2)) > 10

    def test_a_lone_run_gets_the_spare_cores(self, videos):
        allowed = []

        def note(pixels):
            allowed.append(thread_count())
            time.sleep(0.002)
            return pixels

        with ff.Video(videos / "class0/clip.mp4") as video:
            batches = list(ff.Loader(video.clips(ff.Windows(2), note), 2, threads=3))
        assert indices_of(batches) == list(range(20))
        assert allowed[-1] == 3

    def test_long_runs_of_several_files_proceed_side_by_side(self, videos):
        second_file_began = threading.Event()

        class Meet(T.Compose):
            takes_sample = True

            def plan(self, sample, draws):
                if sample["video_index"] == 1:
                    second_file_began.set()
                return sample

        clips = ff.VideoDataset(videos, ff.Windows(2), Meet([]))
        for _ in ff.Loader(clips, threads=2):
            assert second_file_began.wait(10)


class TestLifetime:
    def test_only_a_few_batches_are_loaded_ahead(self):
        fetched = []
        for batch in ff.Loader(Watched(80, fetched.append), 8, threads=2):
            time.sleep(0.005)
            assert max(fetched) <= batch[-1] + (2 + 2) * 8  # and one for each thread

    @pytest.mark.parametrize("leave", ["break", "raise", "worker", "interrupt"])
    def test_leaving_a_loop_leaves_nothing_open(self, videos, leave):
        calls = iter(range(1000))

        def step(pixels):
            if next(calls) == 6:
                if leave == "worker":
                    raise SystemExit
                if leave == "interrupt":
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return pixels

        def train():
            for number, _ in enumerate(ff.Loader(clips, 2, threads=3)):
                if number == 1 and leave == "break":
                    return "left"
                if number == 1 and leave == "raise":
                    raise KeyError
            return "finished"

        clips = ff.VideoDataset(videos, ff.Windows(2), step)
        gc.collect()
        before = open_resources()
        if leave == "break":
            assert train() == "left"
            assert open_resources() == before
            return
        errors = {"raise": KeyError, "worker": SystemExit, "interrupt": KeyboardInterrupt}
        with pytest.raises(errors[leave]) as caught:
            train()
        assert open_resources() == before, f"while {caught} is still held"

    def test_a_process_exits_with_an_iterator_half_used(self, videos):
        script = (
            "import sys, framefeed as ff\n"
            "batches = iter(ff.Loader(ff.VideoDataset(sys.argv[1], ff.Windows(2)), threads=2))\n"
            "print(next(batches)['index'])"
        )
        result = subprocess.run(
            [sys.executable, "-c", script, videos], capture_output=True, text=True, timeout=120
        )
        assert (result.returncode, result.stdout, result.stderr) == (0, "[0]\n", "")
