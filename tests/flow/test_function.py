import re

import numpy as np
import pytest
import torch

import framefeed as ff
from framefeed.dialects import dali
from framefeed.kernels.cpu.flow import clips as cpu_clips
from tests.flow.scenes import error, panning, texture

FRAMES = panning((2, -1), (1.5, 3), (0, 1), size=(101, 135))


def test_a_list_of_clips_of_any_lengths_and_sizes_comes_back_in_order():
    clips = [FRAMES, FRAMES[:2, :40, :33], FRAMES[1:, 7:], FRAMES[:, :1, :1]]
    for clip, flow in zip(clips, ff.optical_flow(clips, threads=3), strict=True):
        np.testing.assert_array_equal(flow, ff.optical_flow(clip))
    assert ff.optical_flow([]) == []


def test_pairs_are_independent_of_batching_and_threads():
    frames = panning(*[(1, step % 3) for step in range(12)])
    alone = [ff.optical_flow(frames[t : t + 2])[0] for t in range(12)]
    for threads in (1, 4):
        np.testing.assert_array_equal(ff.optical_flow(frames, threads=threads), alone)


@pytest.mark.parametrize("options", [{}, {"temporal_hints": True}, {"direction": "backward"}])
def test_a_clip_may_take_several_calls_and_threads(options, monkeypatch):
    hints = np.random.default_rng(0).normal(0, 3, (3, 101, 135, 2))
    expected = ff.optical_flow(FRAMES, hints=hints, threads=1, **options)
    monkeypatch.setattr(cpu_clips, "_CALL_PIXELS", 1)
    monkeypatch.setattr(cpu_clips, "_THREAD_PIXELS", 1)
    flow = ff.optical_flow(FRAMES, hints=hints, threads=2, **options)
    np.testing.assert_array_equal(flow, expected)


def test_colour_orders_agree():
    expected = ff.optical_flow(FRAMES)
    assert error(ff.optical_flow(FRAMES[..., ::-1].copy(), color="bgr"), expected) < 1e-3
    assert error(ff.optical_flow(FRAMES, color="bgr"), expected) > 1e-3


def test_grey_may_have_three_equal_channels_one_or_none():
    grey = FRAMES[..., 1].copy()
    expected = ff.optical_flow(grey[..., None].repeat(3, -1))
    assert error(ff.optical_flow(grey[..., None]), expected) < 1e-3
    assert error(ff.optical_flow(grey, color="gray"), expected) < 1e-3
    by_time = ff.optical_flow(grey.transpose(1, 2, 0), color="gray", layout="hwt")
    assert error(by_time.transpose(2, 0, 1, 3), expected) < 1e-3


@pytest.mark.parametrize("size", [(101, 135), (40, 33), (9, 7)])
def test_any_strides_give_the_same_flow(size):
    frames = FRAMES[:, : size[0], : size[1]]
    expected = ff.optical_flow(frames.copy())
    locked = frames.copy()
    locked.flags.writeable = False
    mirrored_twice = frames[:, ::-1, ::-1].copy()[:, ::-1, ::-1]
    for view in (frames, locked, mirrored_twice, np.asfortranarray(frames)):
        assert error(ff.optical_flow(view), expected) < 1e-3


@pytest.mark.parametrize("layout", [None, "tchw", "thwc", "whct"])
def test_tensors_keep_their_layout(layout):
    order = ["thwc".index(axis) for axis in layout or "cthw"]
    hints = np.ones((3, 101, 135, 2), np.float32) * (4, -2)
    expected = ff.optical_flow(FRAMES, hints=hints)
    frames = torch.from_numpy(FRAMES).permute(order).contiguous()
    given = torch.from_numpy(hints).permute(order).bfloat16()
    flow = ff.optical_flow(frames, hints=given, layout=layout)
    assert flow.is_contiguous()
    assert error(flow.permute(*np.argsort(order)), expected) < 1e-3


@pytest.mark.parametrize(
    "frames",
    [
        FRAMES[:1],
        FRAMES[:0],
        FRAMES[0],
        FRAMES[None],
        FRAMES[:, :0],
        FRAMES[..., :2],
        FRAMES.transpose(3, 0, 1, 2),
        FRAMES.astype(np.float32),
        FRAMES.astype(np.int64),
        list(FRAMES),
    ],
)
def test_wrong_frames_are_told_the_shape_expected(frames):
    with pytest.raises(
        ValueError, match=re.escape("uint8 frames of shape (T, H, W, 3 or 1) with T")
    ):
        ff.optical_flow(frames)


@pytest.mark.parametrize(
    ("frames", "advice"),
    [(list(FRAMES), "stack them"), (FRAMES[..., 0], 'color="gray"'), (FRAMES[None], "a list")],
)
def test_common_slips_are_told_their_remedy(frames, advice):
    with pytest.raises(ValueError, match=advice):
        ff.optical_flow(frames)


def test_errors_follow_the_layout_and_name_the_clip():
    with pytest.raises(ValueError, match=re.escape("(3 or 1, T, H, W)")):
        ff.optical_flow(torch.from_numpy(FRAMES))
    with pytest.raises(ValueError, match=re.escape("(T, H, W, 1)")):
        ff.optical_flow(FRAMES, color="gray")
    with pytest.raises(ValueError, match="clip 1 of the list"):
        ff.optical_flow([FRAMES, FRAMES[:1]])
    with pytest.raises(TypeError, match="not str"):
        ff.optical_flow("walk.mp4")
    with pytest.raises(TypeError, match="clip 1 of the list"):
        ff.optical_flow([FRAMES, None])


@pytest.mark.parametrize(
    "hints",
    [
        np.zeros((4, 13, 17, 2)),
        np.zeros((3, 12, 16, 2)),
        np.zeros((13, 17, 2)),
        np.zeros((3, 13, 17, 2), np.uint8),
        [np.zeros((3, 13, 17, 2))],
    ],
)
def test_wrong_hints_are_told_the_shape_expected(hints):
    with pytest.raises(ValueError, match=re.escape("floats of shape (3, 13, 17, 2)")):
        ff.optical_flow(FRAMES, hints=hints, hint_grid=8)


def test_a_list_of_clips_takes_a_hint_or_none_for_each():
    hints = np.zeros((3, 26, 34, 2))
    assert len(ff.optical_flow([FRAMES, FRAMES], hints=[None, hints], grid=4)) == 2
    for wrong in ([hints], hints):
        with pytest.raises(ValueError, match="takes a list of 2 hints"):
            ff.optical_flow([FRAMES, FRAMES], hints=wrong, grid=4)


@pytest.mark.parametrize(
    "option",
    [
        {"preset": 0.5},
        {"grid": 8},
        {"grid": [4, 4]},
        {"hint_grid": 3},
        {"direction": "both"},
        {"color": "yuv"},
        {"temporal_hints": "no"},
        {"threads": 0},
        {"layout": "hwc"},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        ff.optical_flow(FRAMES, **option)


def test_a_result_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(ff.limits, "output_bytes", 100_000)
    with pytest.raises(ValueError, match=r"limits\.output_bytes"):
        ff.optical_flow(FRAMES)


def test_dalis_defaults_are_backward_flow_on_a_grid_of_four():
    flow = dali.optical_flow(torch.from_numpy(FRAMES))
    assert flow.shape == (3, 26, 34, 2)
    assert error(flow[0], (-2, 1)) < 0.3


def test_dalis_flow_says_where_the_later_frame_read_the_earlier():
    y, x = np.indices((120, 160))
    offsets = np.stack([4 * np.sin(y / 40), 3 * np.cos(x / 50)], axis=-1)
    frames = np.stack([texture(x, y), texture(x + offsets[..., 0], y + offsets[..., 1])])
    assert error(dali.optical_flow(frames, output_grid=1), offsets) < 0.2


@pytest.mark.parametrize(
    ("number", "name"),
    [(0, "accurate"), (0.374, "accurate"), (0.375, "balanced"), (0.75, "fast"), (1, "fast")],
)
def test_dalis_parameters_map_to_ours(number, name):
    batch, hints = np.stack([FRAMES, FRAMES[::-1]]), np.full((2, 3, 13, 17, 2), 3.0)
    flows = dali.optical_flow(
        batch,
        hints,
        preset=number,
        output_grid=2,
        hint_grid=8,
        enable_temporal_hints=True,
        enable_external_hints=True,
        image_type="BGR",
    )
    options = {"direction": "backward", "temporal_hints": True, "color": "bgr", "hint_grid": 8}
    expected = ff.optical_flow(list(batch), hints=list(hints), preset=name, grid=2, **options)
    np.testing.assert_array_equal(flows, expected)


@pytest.mark.parametrize(
    "option",
    [
        {"preset": -0.1},
        {"preset": "fast"},
        {"output_grid": 8},
        {"image_type": "YCbCr"},
        {"enable_external_hints": True},
        {"hints": np.zeros((3, 26, 34, 2))},
    ],
)
def test_a_bad_dali_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        dali.optical_flow(FRAMES, **option)
