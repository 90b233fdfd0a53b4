import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import framefeed as ff
from framefeed import memory
from tests.flow.scenes import PRESETS, error, panning, texture, turning

SHIFTS = [(3, 0), (0, -2), (-0.4, 0.7), (-7.5, 5.25)]


@pytest.mark.parametrize("grid", [1, 2, 4])
@pytest.mark.parametrize("preset", PRESETS)
def test_shifts_have_the_right_sign_and_unit(preset, grid):
    flow = ff.optical_flow(panning(*SHIFTS, size=(197, 210)), preset=preset, grid=grid)
    assert flow.shape == (4, -(-197 // grid), -(-210 // grid), 2)
    assert flow.dtype == np.float32
    for field, shift in zip(flow, SHIFTS, strict=True):
        assert error(field, shift) < 0.3


# OpenCV's DIS gives 0.74, 0.41 and 0.22.
@pytest.mark.parametrize(("preset", "bound"), [("fast", 0.5), ("balanced", 0.4), ("accurate", 0.2)])
def test_a_turn_and_zoom_is_recovered(preset, bound):
    frames, expected = turning(degrees=4, zoom=1.04)
    assert error(ff.optical_flow(frames, preset=preset)[0], expected) < bound


@pytest.mark.parametrize(
    ("size", "preset", "bound"),
    [((64, 80), "fast", 0.25), ((64, 80), "balanced", 0.2), ((64, 128), "balanced", 0.35)],
)
def test_small_frames_are_solved_more_finely(size, preset, bound):
    frames, expected = turning(degrees=4, zoom=1.04, size=size)
    assert error(ff.optical_flow(frames, preset=preset), expected) < bound


def test_a_large_shift_is_recovered():
    flow = ff.optical_flow(panning((36, -20), size=(256, 320), wavelengths=(8, 400)))
    assert error(flow[0, 24:, :280], (36, -20)) < 0.5


def test_a_moving_object_keeps_its_outline():
    y, x = np.indices((128, 160))
    frames = np.stack([texture(x, y)] * 2)
    for frame, offset in zip(frames, (0, 6), strict=True):
        box = np.s_[40:88, 50 + offset : 110 + offset]
        frame[box] = texture(x - offset, y, seed=1)[box]
    (flow,) = ff.optical_flow(frames, preset="accurate")
    assert error(flow[46:82, 56:104], (6, 0)) < 0.2
    flow[32:96, 42:124] = 0
    assert error(flow, 0) < 0.05


def test_a_change_of_lighting_is_not_motion():
    frames = panning((2, 1)) // 2
    frames[1] += 40
    assert error(ff.optical_flow(frames), (2, 1)) < 0.2


@pytest.mark.parametrize("preset", PRESETS)
def test_still_frames_give_exactly_zero(preset):
    assert not ff.optical_flow(panning((0, 0), (0, 0), size=(203, 199)), preset=preset).any()


def test_backward_flow_is_that_of_the_reversed_clip():
    frames = panning((3, 1), (-2, 4))
    backward = ff.optical_flow(frames, direction="backward")
    assert error(backward[0], (-3, -1)) < 0.2
    np.testing.assert_array_equal(backward, ff.optical_flow(frames[::-1])[::-1])


def test_a_coarse_grid_holds_the_motion_at_the_centre_of_each_block():
    frames, expected = turning(degrees=0, zoom=1.08)
    centres = expected.reshape(32, 4, 40, 4, 2).mean(axis=(1, 3))
    bias = (ff.optical_flow(frames, grid=4)[0] - centres)[4:-4, 4:-4].mean(axis=(0, 1))
    np.testing.assert_allclose(bias, 0, atol=0.05)  # The blocks' corners would give 0.12.


FAR = (44, -28)
FINE_TEXTURE = {"size": (120, 200), "wavelengths": (8, 20)}
STAYS_IN_VIEW = np.s_[..., 36:, :148, :]


@pytest.mark.parametrize("hint_grid", [1, 2, 4, 8])
@pytest.mark.parametrize("preset", PRESETS)
def test_hints_recover_a_motion_too_large_for_the_search(preset, hint_grid):
    frames = panning(FAR, **FINE_TEXTURE)
    assert error(ff.optical_flow(frames, preset=preset)[STAYS_IN_VIEW], FAR) > 20
    rough = np.broadcast_to(np.add(FAR, (1.5, -1)), (1, 120 // hint_grid, 200 // hint_grid, 2))
    hinted = ff.optical_flow(frames, preset=preset, hints=rough, hint_grid=hint_grid)
    assert error(hinted[STAYS_IN_VIEW], FAR) < 0.5


def test_each_pair_takes_its_own_hint():
    shifts = np.array([FAR, np.negative(FAR), FAR], np.float32)
    hints = np.broadcast_to(shifts[:, None, None], (3, 120, 200, 2))
    flow = ff.optical_flow(panning(*shifts, **FINE_TEXTURE), hints=hints)
    np.testing.assert_allclose(np.median(flow, axis=(1, 2)), shifts, atol=0.2)


@pytest.mark.parametrize("hint", [25.0, -90.0, 1e30, np.inf, np.nan])
def test_a_wrong_hint_is_not_followed(hint):
    flow = ff.optical_flow(panning((2, -1)), hints=np.full((1, 96, 128, 2), hint))
    assert error(flow, (2, -1)) < 0.2


def test_temporal_hints_follow_an_acceleration_and_reset_for_each_clip():
    shifts = [(x, 0) for x in range(2, 34, 2)]
    frames = panning(*shifts, **FINE_TEXTURE)
    assert error(ff.optical_flow(frames)[-1, :, :160], shifts[-1]) > 10
    whole, last_pair = ff.optical_flow([frames, frames[-2:]], temporal_hints=True, threads=1)
    assert error(whole[-1, :, :160], shifts[-1]) < 0.5
    np.testing.assert_array_equal(last_pair, ff.optical_flow(frames[-2:]))


def test_temporal_hints_do_not_outlive_the_motion():
    flow = ff.optical_flow(panning((8, 6), (0, 0), (-5, 0)), temporal_hints=True)
    assert error(flow[1], 0) < 0.05
    assert error(flow[2], (-5, 0)) < 0.2


def _filled_with(value):
    return lambda shape, dtype: np.full(shape, value, dtype)


@settings(max_examples=60)
@given(
    height=st.integers(1, 40) | st.integers(95, 210),
    width=st.integers(1, 40) | st.integers(95, 210),
    levels=st.sampled_from([1, 2, 256]),
    preset=st.sampled_from(PRESETS),
    grid=st.sampled_from([1, 2, 4]),
)
def test_any_frames_give_finite_flow_whatever_the_memory_held(height, width, levels, preset, grid):
    noise = np.random.default_rng(0).integers(0, levels, (3, height, width, 3))
    frames = (noise * (255 // max(levels - 1, 1))).astype(np.uint8)
    results = []
    for leftover in (np.nan, 0):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(memory, "empty", _filled_with(leftover))
            results.append(ff.optical_flow(frames, preset=preset, grid=grid))
    assert np.isfinite(results[0]).all()
    np.testing.assert_array_equal(*results)


def test_a_fade_between_flat_frames_is_no_motion():
    frames = np.full((3, 50, 70, 3), np.reshape([0, 101, 255], (3, 1, 1, 1)), np.uint8)
    assert np.abs(ff.optical_flow(frames)).max() < 0.01


@pytest.mark.parametrize(
    ("preset", "bound"), [("fast", 1.10), ("balanced", 0.93), ("accurate", 0.64)]
)
def test_real_pairs_are_as_accurate_as_opencvs_dis(media, preset, bound):
    import av

    errors = []
    for folder in sorted((media / "flow").iterdir()):
        if folder.name != "kitti":
            frames = np.stack([ff.read_image(folder / f"frame{n}.png") for n in (1, 2)])
            with av.open(folder / "flow.png") as file:
                truth = next(file.decode(video=0)).to_ndarray(format="rgb48le")
            known = truth[..., 2] > 0
            flow = ff.optical_flow(frames, preset=preset)[0]
            errors.append(error(flow[known], (truth[known][:, :2] - 32768.0) / 64))
    assert np.exp(np.log(errors).mean()) < bound
