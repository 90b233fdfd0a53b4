import threading

import numpy as np
import pytest
from PIL import Image

import framefeed as ff
from framefeed.data.crowding import Crowding
from framefeed.data.runs import Times
from tests.images.pictures import encoded


@pytest.mark.parametrize(
    ("times", "few_are_faster"),
    [
        (Times(pixels=2048, running=0.01), True),
        (Times(pixels=200_000, running=0.01), False),
        (Times(running=0.01), False),
        (Times(pixels=2048, running=0.01, stalled=0.1), False),
    ],
    ids=["tiny", "photos", "not images", "tiny from a slow disk"],
)
def test_only_tiny_images_that_come_quickly_load_on_few_threads(times, few_are_faster):
    crowding = Crowding()
    for _ in range(2):
        crowding.note(times)
    assert crowding.few_are_faster is few_are_faster


def grey(side):
    return encoded(Image.new("RGB", (side, side), "grey"))


@pytest.mark.parametrize("steps", [20, 100])
def test_resting_threads_end_with_the_loop(steps):
    before = set(threading.enumerate())
    loader = ff.Loader(ff.ImageDataset([grey(8)] * 200), 2, threads=4)
    found = [batch["index"] for _, batch in zip(range(steps), loader, strict=False)]
    assert np.concatenate(found).tolist() == list(range(2 * steps))
    assert set(threading.enumerate()) <= before


def test_resting_threads_come_back_for_larger_images(monkeypatch):
    """Three of the last samples can be planned only at the same time."""
    together, plan = threading.Barrier(3, timeout=30), ff.ImageDataset.plan

    def meeting(self, indices, draws):
        if indices[0] in (57, 58, 59):
            together.wait()
        return plan(self, indices, draws)

    monkeypatch.setattr(ff.ImageDataset, "plan", meeting)
    dataset = ff.ImageDataset([grey(8)] * 40 + [grey(400)] * 20)
    assert len(list(ff.Loader(dataset, 1, threads=3))) == 60
