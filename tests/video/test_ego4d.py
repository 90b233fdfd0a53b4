import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from av.stream import Disposition
from torch.nn.functional import interpolate

import framefeed as ff
from framefeed.dialects.ego4d import PyAvReader, TorchAudioStreamReader, get_video_meta
from tests.reference import assert_close
from tests.video.kinds import FRAMES, write_streams
from tests.videos import numbers_of

MEAN, STD = torch.tensor([0.45, 0.4, 0.5]), torch.tensor([0.2, 0.25, 0.3])
PLAIN = dict.fromkeys(["resize", "crop", "mean", "std"])
PLAIN |= {"frame_window_size": 8, "stride": 0, "gpu_idx": -1}


@pytest.fixture(params=[PyAvReader, TorchAudioStreamReader])
def reader(request, kind):
    return lambda **changes: request.param(kind("b_frames.mp4"), **PLAIN | changes)


def test_meta_of_a_file_with_sound_first_and_no_frame_count(tmp_path):
    path = write_streams(tmp_path / "a.mkv", (7, 0, "libx264", Disposition.default), audio=True)
    meta = get_video_meta(path)
    times = np.array(meta.pop("all_pts")) * float(meta.pop("tb"))
    np.testing.assert_allclose(times - times[0], np.arange(7) / 30, atol=1e-3)
    assert meta.pop("codec_long_name").startswith("H.264")
    assert meta == {"codec": "h264", "width": 96, "height": 64}


@pytest.mark.parametrize(
    ("window", "stride", "starts"),
    [(10, 0, [0, 10, 20, 30, 40]), (8, 21, [0, 21, 42]), (FRAMES, 1, [0]), (FRAMES + 9, 2, [])],
)
def test_every_window_that_fits_is_read(reader, window, stride, starts):
    windows = reader(frame_window_size=window, stride=stride, axis_order="thwc", uint8_scale=True)
    assert len(windows) == len(starts)
    for item, start in zip(windows, starts, strict=True):
        assert (item["frame_start_idx"], item["frame_end_idx"]) == (start, start + window - 1)
        assert item["video"].dtype == torch.uint8
        assert numbers_of(item["video"]) == list(range(start, start + window))
    with pytest.raises(IndexError):
        windows[len(starts)]


def test_pixels_are_those_of_the_steps_in_float(reader, kind):
    with ff.Video(kind("b_frames.mp4"), output="torch") as video:
        plain = video[8:16] / 255
    assert_close(reader()[1]["video"], plain, 0.3 / 255, 0.6 / 255)

    # The margins are 3 and 5, whose halves both round to 2.
    scaled = interpolate(plain, (27, 40), mode="bilinear")[..., 2:26, 2:37]
    windows = pickle.loads(pickle.dumps(reader(resize=27, crop=(24, 35), mean=MEAN, std=STD)))
    restored = windows[1]["video"] * STD.view(3, 1, 1, 1) + MEAN.view(3, 1, 1, 1)
    assert_close(restored, scaled, 0.5 / 255, 8 / 255)


def test_overlapping_windows_share_their_decoding(reader, fed):
    assert len(list(reader(frame_window_size=16, stride=2))) == 18
    assert sum(Counter(fed).values()) < 1.4 * FRAMES


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mean": MEAN}, "both mean and std"),
        ({"std": STD}, "both mean and std"),
        ({"mean": MEAN, "std": STD, "uint8_scale": True}, "do not fit in uint8"),
        ({"axis_order": "thw"}, "axis_order"),
        ({"stride": -1}, "stride"),
        ({"frame_window_size": 0}, "frame_window_size"),
        ({"crop": 65}, "does not fit"),
    ],
)
def test_bad_arguments(reader, changes, message):
    with pytest.raises(ValueError, match=message):
        reader(**changes)[0]


def test_gpu_options_without_a_gpu(kind):
    with pytest.warns(UserWarning, match="ignores gpu_idx"):
        assert not PyAvReader(kind("b_frames.mp4"), **PLAIN | {"gpu_idx": 0})[0]["video"].is_cuda
    with pytest.raises(ValueError, match="needs a gpu_idx"):
        TorchAudioStreamReader(kind("b_frames.mp4"), **PLAIN, resize_with_hardware=32)
