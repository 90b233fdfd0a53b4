import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import framefeed as ff
from framefeed.decode.video.source import VideoSource
from framefeed.threads import allow_threads
from tests.video.kinds import FIRST_NUMBERS, FRAMES, KINDS, decode_in_order, fingerprints
from tests.videos import numbers_of, write_video


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_has_its_numbered_frames_and_rising_times(kind, name):
    expected = list(range(FIRST_NUMBERS.get(name, 0), FRAMES))
    with ff.Video(kind(name)) as video:
        assert len(video) == len(expected)
        assert numbers_of(video[::-1]) == expected[::-1]
        assert video.timestamps[0] == 0
        assert (np.diff([*video.timestamps, video.duration]) > 0).all()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", KINDS)
def test_any_reads_equal_one_sequential_decode(kind, name, threads):
    expected = decode_in_order(kind(name))
    last, rng = len(expected) - 1, random.Random(name)
    reads = [[last], [1], *([frame] for frame in range(last, 0, -3))]
    reads += [range(start, start + 7) for start in range(0, last - 6, 4)]
    reads += [rng.choices(range(last + 1), k=rng.randint(1, 6)) for _ in range(8)]
    with VideoSource(kind(name)) as source, allow_threads(threads):
        for frames in reads:
            assert fingerprints(source, frames) == [expected[frame] for frame in frames]


CONTAINERS = {
    "libx264": ["mp4", "mkv", "ts", "avi", "mov", "flv"],
    "libx265": ["mp4", "mkv", "ts"],
    "libvpx": ["webm"],
    "libvpx-vp9": ["webm", "mp4"],
    "mpeg2video": ["ts", "mkv", "mpg"],
    "mpeg4": ["avi", "mp4", "mkv"],
}


@st.composite
def encodings(draw):
    codec = draw(st.sampled_from(list(CONTAINERS)))
    open_gop, pyramid = draw(st.integers(0, 1)), draw(st.integers(0, 1))
    shape = f"open-gop={open_gop}:b-pyramid={pyramid}:b-adapt=0"
    return draw(st.sampled_from(CONTAINERS[codec])), {
        "codec": codec,
        "gop": draw(st.integers(1, 30)),
        "b_frames": draw(st.integers(0, 4)),
        "options": {f"{codec[3:]}-params": shape} if codec.startswith("libx") else {},
    }


@settings(max_examples=60)
@given(encodings(), st.integers(4, 45), st.integers(1, 3), st.data())
def test_any_frames_of_any_encoding_are_those_asked_for(
    tmp_path_factory, encoding, length, threads, data
):
    suffix, shape = encoding
    path = write_video(tmp_path_factory.mktemp("video") / f"video.{suffix}", length, **shape)
    reads = st.lists(st.lists(st.integers(0, length - 1), min_size=1), min_size=1, max_size=6)
    with ff.Video(path) as video, allow_threads(threads):
        assert len(video) == length
        for frames in data.draw(reads):
            assert numbers_of(video[frames]) == frames


def test_real_videos_equal_one_sequential_decode(media):
    for path in sorted((media / "videos").iterdir()):
        with VideoSource(path) as source:
            expected = decode_in_order(path, source.index.stream)
            assert len(source.index) == len(expected), path.name
            frames = random.Random(0).choices(range(len(expected)), k=4)
            for read in ([len(expected) - 1], frames):
                assert fingerprints(source, read) == [expected[at] for at in read], path.name


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_uneven_times_of_b_frames_in_avi(tmp_path, codec):
    times = [40 * (number + 5 * (number // 7)) for number in range(20)]
    with ff.Video(write_video(tmp_path / "a.avi", 20, codec=codec, times=times)) as video:
        assert video.timestamps == pytest.approx(np.divide(times, 1000))


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265")])
def test_a_bare_stream_has_the_rate_that_it_states(tmp_path, name, codec):
    with ff.Video(write_video(tmp_path / name, 20, codec=codec, fps=60)) as video:
        assert (video.fps, video.timestamps[15]) == (60, 0.25)
