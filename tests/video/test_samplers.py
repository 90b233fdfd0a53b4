import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import framefeed as ff


def choose(sampler, length, fps=30, seed=0, **more):
    clips = sampler(np.arange(length) / fps, np.random.default_rng(seed), **more)
    return [clip.tolist() for clip in clips]


@pytest.mark.parametrize(
    ("sampler", "length", "expected"),
    [
        (ff.Windows(3), 7, [[0, 1, 2], [3, 4, 5]]),
        (ff.Windows(3), 3, [[0, 1, 2]]),
        (ff.Windows(3, tail="align"), 7, [[0, 1, 2], [3, 4, 5], [4, 5, 6]]),
        (ff.Windows(3, tail="align"), 6, [[0, 1, 2], [3, 4, 5]]),
        (ff.Windows(3, stride=2), 7, [[0, 1, 2], [2, 3, 4], [4, 5, 6]]),
        (ff.Windows(2, step=3), 10, [[0, 3], [6, 9]]),
        (ff.Windows(2, count=3), 10, [[0, 1], [4, 5], [8, 9]]),
        (ff.Windows(2, count=1), 10, [[4, 5]]),
        (ff.Windows(2, fps=10, stride=1), 10, [[0, 3], [3, 6], [6, 9]]),
        (ff.Windows(4, fps=60), 4, [[0, 0, 1, 1], [2, 2, 3, 3]]),
        (ff.Windows(3, step=2, short="repeat"), 4, [[0, 2, 3]]),
        (ff.UniformFrames(4), 10, [[0, 3, 6, 9]]),
        (ff.UniformFrames(1), 9, [[4]]),
        (ff.UniformFrames(4), 2, [[0, 0, 1, 1]]),
        (ff.UniformFrames(), 3, [[0, 1, 2]]),
        (ff.UniformFrames(fps=2), 61, [[0, 15, 30, 45, 60]]),
        (ff.UniformFrames(fps=2, max_frames=3), 61, [[0, 30, 60]]),
        (ff.RandomClip(3, step=2), 5, [[0, 2, 4]]),
        (ff.RandomClip(4, step=2, short="repeat"), 4, [[0, 2, 3, 3]]),
        (ff.RandomClip(3, fps=10, short="repeat"), 5, [[0, 3, 4]]),
    ],
)
def test_worked_examples(sampler, length, expected):
    assert choose(sampler, length) == expected


@given(st.integers(1, 8), st.integers(1, 4), st.integers(1, 9), st.integers(0, 40))
def test_windows_are_all_those_that_fit(frames, step, stride, spare):
    length = (frames - 1) * step + 1 + spare
    every = ([start + n * step for n in range(frames)] for start in range(0, length, stride))
    fitting = [window for window in every if window[-1] < length]
    assert choose(ff.Windows(frames, stride=stride, step=step), length) == fitting


@pytest.mark.parametrize("spacing", [{"step": 3}, {"fps": 10}])
def test_every_start_that_fits_is_as_likely_as_any_other(spacing):
    clips = np.array(choose(ff.RandomClip(4, count=6000, **spacing), 15))
    assert (np.diff(clips) == 3).all()
    assert (np.diff(clips[:, 0]) >= 0).all()
    np.testing.assert_allclose(np.bincount(clips[:, 0]), [1000] * 6, rtol=0.1)


@given(st.lists(st.integers(10, 200), min_size=12, max_size=40), st.integers(0, 99))
def test_a_rate_takes_the_frames_on_screen_when_the_rate_varies(gaps, seed):
    milliseconds = np.cumsum([0, *gaps]) * 4
    (clip,) = ff.RandomClip(4, fps=12.5)(milliseconds / 1000, np.random.default_rng(seed))
    moments = milliseconds[clip[0]] + 80 * np.arange(4)
    assert clip.tolist() == [(milliseconds <= moment).sum() - 1 for moment in moments]


def test_timestamps_rounded_to_milliseconds_lose_no_frame():
    timestamps = (np.arange(3000) * 1001 / 30000).round(3)
    (clip,) = ff.UniformFrames(fps=30000 / 1001)(timestamps, np.random.default_rng(0))
    assert clip.tolist() == list(range(3000))


def test_snapping_to_keyframes_happens_only_when_asked_for():
    keyframes = np.array([0, 12, 24, 36])

    def starts(**option):
        clips = choose(ff.RandomClip(8, count=300, **option), 40, keyframes=keyframes)
        return {clip[0] for clip in clips}

    assert starts(snap_to_keyframes=True) == {0, 12, 24}
    assert starts() == set(range(33))
    snapped = ff.UniformFrames(3, snap_to_keyframes=True)
    assert choose(snapped, 40, keyframes=keyframes) == [[0, 24, 36]]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ff.RandomClip(0), "frames must be a whole number"),
        (lambda: ff.RandomClip(2.5), "frames must be a whole number"),
        (lambda: ff.RandomClip(1 << 40), "request_frames"),
        (lambda: ff.RandomClip(4, step=2, fps=5), "a step or an fps"),
        (lambda: ff.RandomClip(4, fps=0), "fps must be"),
        (lambda: ff.RandomClip(4, fps=float("nan")), "fps must be"),
        (lambda: ff.RandomClip(4, count=0), "count must be"),
        (lambda: ff.RandomClip(4, short="pad"), "short must be"),
        (lambda: ff.Windows(4, stride=0), "stride must be"),
        (lambda: ff.Windows(4, stride=2, count=3), "a stride or a count"),
        (lambda: ff.Windows(4, tail="pad"), "tail must be"),
        (lambda: ff.UniformFrames(4, fps=2), "frames or an fps"),
        (lambda: ff.UniformFrames(max_frames=0), "max_frames must be"),
    ],
)
def test_bad_arguments_are_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()
