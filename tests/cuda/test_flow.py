"""Optical flow on the GPU equals the CPU's. Frames are tiny, since the interpreter is slow."""

import numpy as np
import pytest
import torch
import triton

import framefeed as ff
import framefeed.transforms as T
from framefeed.dialects import dali
from framefeed.kernels.cpu import flow as cpu
from framefeed.kernels.cuda import flow as gpu
from framefeed.kernels.cuda.flow import solver, variational
from framefeed.kernels.flow_model import Effort, Field, Method
from tests.flow.scenes import PRESETS, error, panning, turning


def tensor(frames):
    return torch.from_numpy(frames).permute(3, 0, 1, 2).contiguous()


def assert_same_flow(on_gpu, on_cpu):
    """The promise is 0.05 px on average. So few pixels show a wrong edge only if held tighter."""
    assert on_gpu.is_cuda
    assert on_gpu.is_contiguous()
    torch.testing.assert_close(on_gpu.cpu(), torch.as_tensor(on_cpu), rtol=0, atol=0.01)


def check(frames, **options):
    flow = ff.optical_flow(frames.cuda(), **options)
    assert_same_flow(flow, ff.optical_flow(frames, **options))
    return flow.cpu()


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((17, 19), {"preset": "accurate"}),
        ((49, 97), {"preset": "fast", "color": "bgr"}),
        ((33, 38), {"preset": "balanced", "grid": 4, "direction": "backward"}),
    ],
)
def test_a_turn_and_zoom_gives_the_cpus_flow(size, options):
    assert check(tensor(turning(5, 1.06, size)[0]), **options).abs().mean() > 0.2


@pytest.mark.parametrize("size", [(1, 1), (2, 9)])
def test_tiny_grey_frames_with_any_strides(size):
    frames = torch.from_numpy(panning((0.5, 0), size=size)[..., 0].copy()).permute(2, 0, 1)
    check(frames, preset="fast", color="gray", layout="wthc")


def test_still_frames_give_exactly_zero():
    assert not check(tensor(panning((0, 0), size=(9, 12))), preset="fast").any()


@pytest.mark.parametrize("place", [np.asarray, lambda hints: torch.tensor(hints).half().cuda()])
def test_hints_from_the_host_or_the_card_are_followed(place):
    frames = torch.from_numpy(panning((12, 0), size=(14, 32), wavelengths=(5, 10)))
    hints = np.full((1, 2, 4, 2), (11.5, 0.0))
    hints[0, 0, 3] = np.nan
    options = {"preset": 1, "output_grid": 2, "hint_grid": 8, "enable_external_hints": True}
    backwards = frames.flip(0)
    flow = dali.optical_flow(backwards.cuda(), place(hints), **options)
    assert_same_flow(flow, dali.optical_flow(backwards, hints, **options))
    assert error(flow.cpu()[..., :6, :], (12, 0)) < 0.5


SHIFTS = [[(1, 0), (2, -1)], [(0, -1), (-1, -2)]]
CLIPS = [tensor(panning(*shifts, size=(7, 8))) for shifts in SHIFTS]


@pytest.mark.parametrize("temporal_hints", [False, True])
def test_clips_of_one_shape_share_their_launches(launches, temporal_hints):
    options = {"preset": "fast", "temporal_hints": temporal_hints}
    clips = [CLIPS[0].cuda(), CLIPS[1][:, 1:], CLIPS[1].cuda()]
    first, on_host, second = ff.optical_flow(clips, **options)
    assert_same_flow(first, ff.optical_flow(CLIPS[0], **options))
    assert_same_flow(second, ff.optical_flow(CLIPS[1], **options))
    assert torch.equal(on_host, ff.optical_flow(CLIPS[1][:, 1:], **options))
    assert [launch.name for launch in launches()].count("_search") == 1 + temporal_hints


def test_work_in_several_batches_stays_on_the_callers_stream(launches, monkeypatch):
    monkeypatch.setattr(solver, "_BATCH_PIXELS", 1)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        flows = ff.optical_flow([clip.cuda() for clip in CLIPS], preset="fast", threads=4)
        for flow, clip in zip(flows, CLIPS, strict=True):
            assert_same_flow(flow, ff.optical_flow(clip, preset="fast"))
    assert {launch.stream for launch in launches()} == {stream}


def test_the_transform_runs_once_for_a_batch_and_its_vectors_are_corrected(launches):
    transform = T.Compose([T.OpticalFlow(preset="fast"), T.RandomHorizontalFlip(1)])
    assert_same_flow(ff.apply(transform, CLIPS, device="cuda"), ff.apply(transform, CLIPS))
    assert [launch.name for launch in launches()].count("_search") == 1
    assert_same_flow(transform(CLIPS[0].cuda()), transform(CLIPS[0]))


@pytest.mark.parametrize("sweeps", [2, 5])
def test_refinement_has_no_seams_between_tiles(sweeps):
    height, width = (side + 3 for side in variational.RELAX_TILE)
    frames, truth = turning(3, 1.03, (height, width))
    frames = frames.transpose(0, 3, 1, 2)
    rough = (truth + np.random.default_rng(0).normal(0, 0.3, truth.shape)).astype(np.float32)
    hints = rough.transpose(2, 0, 1)[None].copy()
    without_search = Effort(reaches=(), steps=0, passes=1, sweeps=sweeps, smoothness=1.5)
    method = Method(((0, without_search),), 0, (0.3, 0.6, 0.1), False, False)
    expected, refined = np.empty_like(hints), torch.empty(hints.shape, device="cuda")
    cpu.solve(frames, method, Field(hints, 0, 0), expected, 1)
    frames, hints = torch.from_numpy(frames).cuda(), torch.from_numpy(hints).cuda()
    gpu.solve(frames, method, Field(hints, 0, 0), refined, 1)
    np.testing.assert_allclose(refined.cpu(), expected, atol=1e-3)


def test_a_result_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(ff.limits, "output_bytes", 100)
    with pytest.raises(ValueError, match=r"limits\.output_bytes"):
        ff.optical_flow(CLIPS[0].cuda())


@pytest.mark.skipif(triton.knobs.runtime.interpret, reason="this would take the interpreter hours")
@pytest.mark.parametrize("preset", PRESETS)
def test_clips_of_a_real_size_match_on_average(preset):
    panned = panning((3, -1), (14.5, 9), (0, 0.25), size=(361, 643))
    clips = [tensor(frames) for frames in (panned, panned[::-1].copy(), turning(4, 1.05)[0])]
    flows = ff.optical_flow([clip.cuda() for clip in clips], preset=preset)
    for flow, clip in zip(flows, clips, strict=True):
        assert (flow.cpu() - ff.optical_flow(clip, preset=preset)).norm(dim=0).mean() < 0.05
