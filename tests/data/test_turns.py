import threading

import pytest

from framefeed.data.runs import Times
from framefeed.data.turns import Turns


def overlap_after(times, patience):
    """Whether a load starts while another is under way, once two loads have gone like this."""
    turns, inside = Turns(), threading.Event()
    for _ in range(2):
        turns.take(lambda: times)
    other = threading.Thread(target=turns.take, args=(lambda: inside.set() or times,))
    overlapped = []

    def load():
        other.start()
        overlapped.append(inside.wait(patience))
        return times

    turns.take(load)
    other.join()
    return overlapped[0]


@pytest.mark.parametrize(
    ("times", "overlaps"),
    [
        (Times(pixels=2048, running=0.01), False),
        (Times(pixels=200_000, running=0.01), True),
        (Times(running=0.01), True),
        (Times(pixels=2048, running=0.01, stalled=0.1), True),
    ],
    ids=["tiny", "photos", "not images", "tiny from a slow store"],
)
def test_only_tiny_local_images_take_turns(times, overlaps):
    assert overlap_after(times, patience=30 if overlaps else 0.2) is overlaps
