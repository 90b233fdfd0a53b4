import subprocess
import sys
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import torch

import framefeed as ff
import framefeed.transforms as T
from framefeed.kernels.cpu import backend
from framefeed.threads import allow_threads
from tests.video.kinds import FRAMES, UNEVEN_TIMES, remux
from tests.videos import numbers_of, write_video


@pytest.fixture
def video(kind):
    with ff.Video(kind("b_frames.mp4")) as video:
        yield video


def test_a_video_is_a_sequence(video):
    assert (len(video), video.height, video.width, video.codec) == (FRAMES, 64, 96, "h264")
    assert (video.fps, video.duration) == (30, pytest.approx(FRAMES / 30))
    assert video.keyframes.tolist() == [0, 12, 24, 36, 48]
    assert (video[7].shape, video[7].dtype) == ((64, 96, 3), np.uint8)
    assert numbers_of(video[-1]) == FRAMES - 1
    assert numbers_of(video[np.int32(3)]) == 3
    assert numbers_of(video[10:500:15]) == [10, 25, 40]
    assert numbers_of(video[torch.tensor([49, 3, 3, -2])]) == [49, 3, 3, 48]
    assert [numbers_of(frame) for frame in video] == list(range(FRAMES))
    assert video[5:5].shape == video[[]].shape == (0, 64, 96, 3)


def test_outputs_and_layouts(kind, video):
    with ff.Video(kind("b_frames.mp4"), output="torch") as tensors:
        assert torch.equal(tensors[2:6], torch.from_numpy(video[2:6]).permute(3, 0, 1, 2))
        assert tensors[2].shape == (3, 64, 96)
    with ff.Video(kind("b_frames.mp4"), layout="tchw") as planar:
        np.testing.assert_array_equal(planar[2:6], video[2:6].transpose(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("frames", "error", "message"),
    [
        (FRAMES, IndexError, "frame 50 is out of range for .*b_frames.mp4, which has 50"),
        ([0, -51], IndexError, "frame -51"),
        (1.5, TypeError, "frames_at"),
        ([True, False], TypeError, "whole numbers"),
        ((1, 2), TypeError, "an index, a slice or a list"),
    ],
)
def test_bad_indices(video, frames, error, message):
    with pytest.raises(error, match=message):
        video[frames]


def test_a_closed_video_says_so(video):
    video.close()
    with pytest.raises(ValueError, match="is closed"):
        video[0]


def test_frames_at_gives_the_frame_on_screen(kind):
    with ff.Video(kind("variable_rate.mp4")) as video:
        np.testing.assert_allclose(video.timestamps * 1000, UNEVEN_TIMES)
        moments = range(UNEVEN_TIMES[-1] + 1)
        expected = [sum(time <= moment for time in UNEVEN_TIMES) - 1 for moment in moments]
        assert video.frames_at(np.array(moments) / 1000).tolist() == expected
        assert video.frames_at(0.09) == 2
        for outside in (-0.1, video.duration, float("nan")):
            with pytest.raises(IndexError, match="out of range"):
                video.frames_at([0, outside])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_float32_times_find_their_own_frames(tmp_path, suffix):
    path = write_video(tmp_path / f"ntsc.{suffix}", 90, fps=Fraction(30000, 1001))
    with ff.Video(path) as video:
        assert video.fps == pytest.approx(30000 / 1001, rel=1e-9)
        times = (np.arange(90) * 1001 / 30000).astype(np.float32)
        assert video.frames_at(times).tolist() == list(range(90))


@pytest.mark.parametrize(
    "sampler",
    [
        ff.Windows(8, stride=3, step=2),
        ff.RandomClip(5, fps=7, count=4),
        ff.UniformFrames(6),
        lambda timestamps, rng: [rng.permutation(len(timestamps))[:5], [3, 3]],
    ],
)
def test_clips_carry_their_true_frames_and_times(kind, sampler):
    with ff.Video(kind("variable_rate.mp4")) as video:
        clips = video.clips(sampler, T.Resize(32), start=0.2, end=2.0, seed=1)
        for number, clip in enumerate(clips):
            shown = numbers_of(clip["video"])
            assert clip["frame_indices"].tolist() == shown
            np.testing.assert_allclose(clip["timestamps"] * 1000, np.take(UNEVEN_TIMES, shown))
            assert ((clip["timestamps"] >= 0.2) & (clip["timestamps"] < 2)).all()
            np.testing.assert_array_equal(clips[number]["video"], clip["video"])
        assert number == len(clips) - 1


def test_times_follow_a_transform_that_chooses_frames(video):
    clip = video.clips(ff.Windows(10), T.UniformTemporalSubsample(3))[1]
    assert clip["frame_indices"].tolist() == numbers_of(clip["video"]) == [10, 14, 19]


def test_only_a_seed_fixes_random_clips(video):
    def starts(clips):
        return [clip["frame_indices"][0] for clip in clips]

    seeded, free = (video.clips(ff.RandomClip(2, count=12), seed=seed) for seed in (3, None))
    assert starts(seeded) == starts(seeded)
    assert starts(free) != starts(free)


@pytest.mark.parametrize("sampler", [ff.RandomClip(16, step=4), ff.Windows(9, fps=4)])
def test_a_short_video_names_the_remedy(video, sampler):
    with pytest.raises(ff.MediaError, match=r'b_frames.mp4: too short .* short="repeat"'):
        video.clips(sampler)


def test_bad_samplers_and_ranges(video):
    with pytest.raises(IndexError, match="chose frames 0 to 50 out of 50"):
        video.clips(lambda timestamps, rng: [[0, len(timestamps)]])
    with pytest.raises(ValueError, match="a list with an array"):
        video.clips(lambda timestamps, rng: [0, 1])
    with pytest.raises(ValueError, match="such as RandomClip"):
        video.clips(16)
    with pytest.raises(ff.MediaError, match="no frames from 9 s"):
        video.clips(ff.Windows(2), start=9)


@pytest.mark.parametrize("name", ["b_frames.mp4", "one_gop.mp4", "hevc_open_gop.mp4", "vp9.webm"])
@pytest.mark.parametrize("sampler", [ff.Windows(16, stride=3), ff.RandomClip(8, step=2, count=6)])
@pytest.mark.parametrize("through", ["iteration", "loader"])
def test_clips_decode_each_packet_once(kind, fed, name, sampler, through):
    with ff.Video(kind(name)) as video:
        clips = video.clips(sampler, seed=0)
        if through == "loader":
            dataset = ff.VideoDataset([kind(name)], sampler)
            batches = ff.Loader(dataset, 2, seed=0, threads=2, collate="list")
            clips = [clip for batch in batches for clip in batch]
        for clip in clips:
            assert numbers_of(clip["video"]) == clip["frame_indices"].tolist()
    assert max(Counter(fed).values()) == 1


def test_open_gops_need_no_second_attempt(kind, fed):
    with ff.Video(kind("open_gop.mkv")) as video, allow_threads(1):
        assert numbers_of(video[12:29:2]) == list(range(12, 29, 2))
    assert len(fed) == len(set(fed))


def test_iterating_decodes_each_packet_about_once(video, fed):
    assert len(list(video)) == FRAMES
    assert len(fed) <= FRAMES + 1


@pytest.mark.parametrize("transform", [None, T.CenterCrop(64)])
def test_frames_taken_in_turn_are_decoded_about_once(video, fed, transform):
    for frame in range(FRAMES):
        video.read(frame, transform if frame % 5 == 3 else None)
    assert len(fed) <= FRAMES + 1


def test_frames_that_were_read_ahead_are_their_callers_own(video):
    for frame in [0, 1, 2, 2, 3, 5, 4, 5, 6, 7, 8, 48, 49]:
        pixels = video[frame]
        assert numbers_of(pixels) == frame
        pixels[:] = 0
    video[0], video[1]
    video.close()
    with pytest.raises(ValueError, match="closed"):
        video[2]


def test_a_frame_costs_only_the_packets_since_its_keyframe(video, fed):
    video[26]
    assert fed[0] == 24
    assert len(fed) <= 5


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize(
    "transform",
    [
        T.Compose([T.Resize(16), T.Pad(2), T.Normalize(0.5, 0.2)]),
        T.Compose([T.Resize(20), T.ThreeCrop(20)]),
        T.Compose([T.Resize(20), T.RandomHorizontalFlip(), T.RandomErasing(1)]),
        T.RandomResizedCrop(20, shift=True),
        T.Compose([T.Resize(16), T.Standardize(), T.Permute((3, 0, 1, 2))]),
        T.Compose([T.Resize(16), T.Permute((3, 0, 1, 2))]),
    ],
)
def test_overlapping_clips_equal_those_read_alone(video, transform, batch_size):
    clips = video.clips(ff.Windows(8, stride=3), transform, seed=0)
    for batch in ff.Loader(clips, batch_size, threads=1, collate="list"):
        for clip in batch:
            np.testing.assert_array_equal(clip["video"], clips[clip["index"]]["video"])


def test_overlapping_clips_resample_each_frame_once(video, monkeypatch):
    jobs, write = [], backend.write_order
    monkeypatch.setattr(backend, "write_order", lambda job, *a: jobs.append(job) or write(job, *a))
    assert len(list(video.clips(ff.Windows(10, stride=2), T.Resize(32)))) == 21
    assert sum(len(job.frames) for job in jobs) == FRAMES


def test_clips_do_not_share_memory(video):
    for clip in video.clips(ff.Windows(8, stride=2), T.Resize(32)):
        assert numbers_of(clip["video"]) == clip["frame_indices"].tolist()
        clip["video"][:] = 0


_PEAK_MEMORY = """
import sys, framefeed as ff
from pathlib import Path
for path in sys.argv[1:]:
    with ff.Video(path) as video:
        for clip in video.clips(ff.Windows(4, stride=60, step=30)):
            pass
    print(len(video), Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_hour_of_windows_takes_the_memory_of_a_minute(tmp_path):
    second = write_video(tmp_path / "second.mp4", 30, gop=30)
    paths = [remux(second, tmp_path / f"{times}.mp4", looped(times)) for times in (60, 3600)]
    run = subprocess.run([sys.executable, "-c", _PEAK_MEMORY, *paths], capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    _, minute, frames, hour = map(int, run.stdout.split())
    assert frames == 108_000
    assert (hour - minute) * 1024 < 300 * frames  # A decoded frame takes 9,216 bytes.


def looped(times):
    """An edit that repeats a second of video."""

    def edit(packets):
        ticks = round(1 / packets[0].time_base)
        for _ in range(times):
            for packet in packets:
                yield packet
                packet.pts += ticks
                packet.dts += ticks

    return edit
