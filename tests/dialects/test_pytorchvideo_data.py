from fractions import Fraction

import pytest
import torch
from torch.utils.data import DataLoader, SequentialSampler

from framefeed.dialects.pytorchvideo import data
from framefeed.dialects.pytorchvideo import transforms as V
from framefeed.dialects.pytorchvideo.data.labeled_video_paths import LabeledVideoPaths
from tests.reference import assert_close
from tests.videos import numbers_of, write_video


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Videos of one second."""
    root = tmp_path_factory.mktemp("videos")
    for name in ("walk/c.mp4", "run/a.mp4", "run/b b.mp4"):
        write_video(root / name, 30)
    return root


def shown(video):
    return numbers_of(video.permute(1, 2, 3, 0))


def clips(duration, *args):
    sampler, end, found = data.make_clip_sampler(*args), 0.0, []
    while not (found and found[-1].is_last_clip):
        found.append(sampler(end, duration, {}))
        end = found[-1].clip_end_sec
    return found


@pytest.mark.parametrize(
    ("duration", "args", "starts"),
    [
        (7, ("uniform", 2), [0, 2, 4]),
        (6, ("uniform", 2), [0, 2, 4]),
        (1, ("uniform", 2), [0]),
        (5, ("uniform", 2, 1.5), [0, 1.5, 3]),
        (9, ("uniform", 2, 3), [0, 3, 6]),
        (7, ("uniform", 2, None, True), [0, 2, 4, 5]),
        (6, ("uniform", 2, None, True), [0, 2, 4]),
        (0.3, ("uniform", 0.1), [0, 0.1, 0.2]),
        (8, ("constant_clips_per_video", 2, 3), [0, 3, 6]),
        (8, ("constant_clips_per_video", 2, 1), [0]),
        (1, ("constant_clips_per_video", 2, 2), [0, 0]),
        (1, ("random", 2), [0]),
    ],
)
def test_where_clips_start(duration, args, starts):
    found = clips(duration, *args)
    assert [clip.clip_start_sec for clip in found] == pytest.approx(starts)
    assert [clip.clip_index for clip in found] == list(range(len(starts)))
    assert {clip.clip_end_sec - clip.clip_start_sec for clip in found} == {args[1]}


def test_random_clips_cover_the_video():
    starts = data.make_clip_sampler("random_multi", 2, 300)(0, 7, {}).clip_start_sec
    assert {int(start) for start in starts} == set(range(5))


def test_a_clip_is_a_half_open_span(folder):
    video = data.EncodedVideo.from_path(folder / "run/a.mp4")
    assert (video.name, video.duration) == ("a.mp4", 1)
    clip = video.get_clip(0.1, 0.3)["video"]
    assert (clip.dtype, shown(clip)) == (torch.float32, list(range(3, 9)))
    assert video.get_clip(2, 3)["video"] is None
    video.close()


def test_samples_of_class_folders(folder):
    sampler = data.make_clip_sampler("uniform", 0.5)
    dataset = data.Kinetics(folder, sampler, SequentialSampler)
    samples = list(dataset)
    assert [shown(one.pop("video")) for one in samples] == [[*range(15)], [*range(15, 30)]] * 3
    assert [one["label"] for one in samples] == [0, 0, 0, 0, 1, 1]
    assert samples[3] == {
        "video_name": "b b.mp4",
        "video_index": 1,
        "clip_index": 1,
        "aug_index": 0,
        "label": 0,
    }
    assert (dataset.num_videos, len(list(dataset))) == (3, 6)


def test_a_planned_transform_equals_the_same_on_decoded_clips(folder):
    on_video = V.Compose([V.UniformTemporalSubsample(4), lambda x: x / 2, V.ShortSideScale(32)])
    transform = V.Compose([V.ApplyTransformToKey("video", on_video), V.UniformCropVideo(32)])
    sampler = data.make_clip_sampler("constant_clips_per_video", 0.5, 2, 3)
    planned = list(data.Kinetics(folder, sampler, SequentialSampler, transform))
    plain = map(transform, data.Kinetics(folder, sampler, SequentialSampler))
    assert [one["aug_index"] for one in planned] == [0, 1, 2] * 6
    for one, other in zip(planned, plain, strict=True):
        assert_close(one["video"], other["video"], 1e-3, 1e-2)


def test_several_clips_make_one_sample_and_none_drops_it(folder):
    sampler = data.make_clip_sampler("random_multi", Fraction(1, 5), 2)
    dataset = data.Ucf101(folder, sampler, transform=lambda one: one if one["label"] else None)
    (sample,) = dataset
    assert [clip.shape for clip in sample["video"]] == [(3, 6, 64, 96)] * 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_list_files(tmp_path, encoding):
    file = tmp_path / "list.csv"
    file.write_text("run/b b.mp4 7\r\n\r\nwalk/é.mp4\t2 \r\nalone.mp4\r\n", encoding, newline="")
    paths = LabeledVideoPaths.from_path(file)
    paths.path_prefix = "/data"
    assert [(path, known["label"]) for path, known in paths] == [
        ("/data/run/b b.mp4", 7),
        ("/data/walk/é.mp4", 2),
        ("/data/alone.mp4", -1),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.mp4 1\nb.mp4 run", "line 2"),
        (b"\n", "no labelled"),
        ("a.mp4 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_list_is_named(tmp_path, content, message):
    (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        LabeledVideoPaths.from_path(tmp_path / "list.txt")


def test_hmdb51s_splits(folder, tmp_path):
    (tmp_path / "run_test_split1.txt").write_text("a.mp4 1 \nb b.mp4 2 \n")
    sampler = data.make_clip_sampler("random", 0.2)
    (sample,) = data.Hmdb51(tmp_path, sampler, video_path_prefix=folder, split_type="test")
    assert (sample["video_name"], sample["label"]) == ("b b.mp4", "run")


def test_bad_videos_are_skipped_until_ten_come_in_a_row(folder, tmp_path, caplog):
    (tmp_path / "bad.mp4").write_text("not a video")
    bad, good = [(tmp_path / "bad.mp4", {})], [(folder / "run/a.mp4", {})]

    def load(paths):
        sampler = data.make_clip_sampler("random", 0.2)
        return list(data.LabeledVideoDataset(paths, sampler, SequentialSampler))

    assert [one["video_index"] for one in load((bad * 9 + good) * 2)] == [9, 19]
    assert "bad.mp4" in caplog.text
    with pytest.raises(RuntimeError, match="10 videos in a row"):
        load(bad * 10 + good)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_share_the_videos_and_shuffle_each_epoch(folder):
    paths = [(folder / "run/a.mp4", {})] * 9
    dataset = data.LabeledVideoDataset(paths, data.make_clip_sampler("random", 0.1))
    loader = DataLoader(dataset, None, num_workers=2, persistent_workers=True)
    first, second = ([one["video_index"] for one in loader] for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(9))
    assert first != second
