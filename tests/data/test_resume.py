import json
import pickle
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import framefeed as ff
from tests.data.files import AUGMENT, plain


def numbers(**options):
    return ff.Loader(range(10), **{"batch_size": 3, "shuffle": True, "collate": "list", **options})


def saved(loader):
    return json.loads(json.dumps(loader.state_dict()))


def batches_of(loader):
    """Epoch after epoch."""
    while True:
        yield from loader


@pytest.mark.parametrize("taken", [0, 1, 5, 6, 7, 12])
@pytest.mark.parametrize("kind", ["photos", "windows"])
def test_a_run_resumes_at_the_next_batch(spoiled_photos, videos, kind, taken):
    def loader(**options):
        if kind == "windows":
            return ff.Loader(
                ff.VideoDataset(videos, ff.Windows(8, stride=4), AUGMENT), 3, **options
            )
        data = ff.ImageDataset(spoiled_photos, AUGMENT)
        return ff.Loader(data, 4, shuffle=True, on_error="skip", **options)

    original = loader(threads=3)
    run = batches_of(original)
    list(islice(run, taken))
    resumed = loader(threads=1, seed=99)
    resumed.load_state_dict(saved(original))
    assert plain(islice(batches_of(resumed), 8)) == plain(islice(run, 8))


@given(st.lists(st.integers(0, 9), max_size=5))
def test_any_number_of_restarts_gives_the_unbroken_run(stretches):
    state, seen = saved(numbers(seed=1)), []
    for stretch in stretches:
        loader = numbers()
        loader.load_state_dict(state)
        seen += islice(batches_of(loader), stretch)
        state = saved(loader)
    assert seen == list(islice(batches_of(numbers(seed=1)), len(seen)))


@pytest.mark.parametrize("taken", [2, 4])
def test_a_loop_that_sets_each_epoch_neither_repeats_nor_skips(taken):
    reference = numbers(seed=1)
    epochs = [list(reference) for _ in range(3)]
    original = numbers(seed=1)
    original.set_epoch(1)
    list(islice(original, taken))

    resumed = numbers()
    resumed.load_state_dict(saved(original))
    for epoch, expected in [(1, epochs[1][taken:]), (2, epochs[2]), (1, epochs[1])]:
        resumed.sampler.set_epoch(epoch)
        assert list(resumed) == expected


def test_leaving_a_loop_moves_on_to_the_next_epoch():
    left, finished = numbers(seed=1), numbers(seed=1)
    next(iter(left))
    list(finished)
    assert list(left) == list(finished)


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_first_ranks_state_resumes_every_rank(shuffle):
    ranks = [numbers(shard=(rank, 3), shuffle=shuffle, batch_size=2) for rank in range(3)]
    runs = [iter(loader) for loader in ranks]
    for run in runs:
        next(run)
    state = saved(ranks[0])
    for rank, run in enumerate(runs):
        resumed = numbers(shard=(rank, 3), shuffle=shuffle, batch_size=2)
        resumed.load_state_dict(state)
        assert list(resumed) == list(run)


def test_a_loader_pickles():
    loader = numbers()
    list(loader)
    assert list(pickle.loads(pickle.dumps(loader))) == list(loader)


VERSION_1 = json.loads(Path(__file__).with_name("loader_state_v1.json").read_text())


def test_a_stored_state_keeps_its_meaning():
    loader = numbers()
    loader.load_state_dict(VERSION_1)
    assert loader.state_dict() == VERSION_1
    assert list(loader) == [[9, 4, 0], [8, 2, 1], [3]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2, but this framefeed reads version 1"),
        ({"step": -1}, "its step is -1"),
        ({"seed": "7"}, "its seed is '7'"),
        ({"samples": 11}, r"samples=11, but this loader has samples=10.*set_epoch\(2\)"),
        ({"world": 2}, "world=2"),
        ({"batch_size": 4}, "batch_size=4"),
    ],
)
def test_a_state_that_does_not_fit_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        numbers().load_state_dict(VERSION_1 | change)


def test_a_rank_from_numpy_gives_a_state_of_plain_json():
    assert saved(numbers(shard=tuple(np.array([1, 2]))))["world"] == 2
