from functools import cache

import pytest

from framefeed.decode.video import cursor, schedule
from tests.video.kinds import KINDS


@pytest.fixture(scope="session")
def kind(tmp_path_factory):
    """Gives the path of one of the KINDS, which is written when first asked for."""
    folder = tmp_path_factory.mktemp("kinds")
    return cache(lambda name: KINDS[name](folder / name))


@pytest.fixture(scope="package", autouse=True)
def _threads_even_for_tiny_videos():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "_PIXELS_WORTH_A_THREAD", 0)
        yield


@pytest.fixture
def fed(monkeypatch):
    """The numbers of the packets that reads give to decoders."""
    numbers, feed = [], cursor.Cursor._feed

    def spy(self, first, packets, skips):
        numbers.extend(range(first, first + len(packets)))
        return feed(self, first, packets, skips)

    monkeypatch.setattr(cursor.Cursor, "_feed", spy)
    return numbers
