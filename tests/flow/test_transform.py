import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import framefeed as ff
import framefeed.transforms as T
from framefeed.decode.video.source import VideoSource
from tests.flow.scenes import error, panning, turning
from tests.videos import write_video

FRAMES = panning((3, -1), (2, 2), size=(64, 80))


class Step(T.Transform):
    """Calls one method of the plan."""

    def __init__(self, method, *arguments, **options):
        self.call = lambda plan: getattr(plan, method)(*arguments, **options)

    def extend(self, plan, draws):
        return self.call(plan)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "fast", "grid": 4, "direction": "backward"},
        {"preset": "accurate", "grid": 2, "temporal_hints": True, "color": "bgr"},
    ],
)
def test_the_transform_equals_the_function(options):
    transform = pickle.loads(pickle.dumps(T.OpticalFlow(**options)))
    expected = ff.optical_flow(FRAMES, **options)
    assert error(transform(FRAMES), expected) < 1e-3
    tensor = torch.from_numpy(FRAMES).permute(3, 0, 1, 2)
    assert error(transform(tensor).permute(1, 2, 3, 0), expected) < 1e-3


GEOMETRY = [
    Step("flip"),
    Step("flip", vertical=True),
    Step("transpose"),
    T.CenterCrop(112),
    T.Resize((120, 200)),
    T.RandomResizedCrop(144, scale=(0.6, 0.9)),
    T.RandomHorizontalFlip(),
]


@settings(max_examples=30)
@given(st.lists(st.sampled_from(GEOMETRY), min_size=1, max_size=3), st.integers(0, 9))
def test_geometry_after_flow_equals_flow_after_geometry(steps, seed):
    frames, _ = turning(degrees=4, zoom=1.03)
    flow, nothing = T.OpticalFlow(preset="accurate"), T.Compose([])
    corrected = T.Compose([flow, *steps, nothing])(frames, seed=seed)
    recomputed = T.Compose([nothing, *steps, flow])(frames, seed=seed)
    assert error(corrected, recomputed) < 0.3


def test_vectors_are_still_corrected_after_a_plain_callable():
    flow = T.Compose([T.OpticalFlow(), np.copy, T.RandomHorizontalFlip(1)])(FRAMES)
    assert error(flow[0], (-3, -1)) < 0.2


@pytest.mark.parametrize("grid", [1, 2, 4])
@pytest.mark.parametrize("shrinks", [(1, 1), (2, 4), (4, 4)])
def test_resized_flow_is_in_its_own_pixels_whatever_the_grid(grid, shrinks):
    size = tuple(side // shrink for side, shrink in zip(FRAMES.shape[1:3], shrinks, strict=True))
    steps = T.OpticalFlow(grid=grid), T.RandomHorizontalFlip(1), T.Resize(size), T.Resize(size)
    flow = T.Compose(steps)(FRAMES)
    assert error(flow[0] * shrinks[::-1], (-3, -1)) < 0.3


def test_flow_can_be_normalised_last_but_not_before_a_flip():
    normalize = T.Normalize([1, 0], [20, 10])
    result = T.Compose([T.OpticalFlow(), normalize])(FRAMES)
    np.testing.assert_allclose(result, (ff.optical_flow(FRAMES) - (1, 0)) / (20, 10), atol=1e-4)
    with pytest.raises(ValueError, match="cannot correct flow"):
        T.Compose([T.OpticalFlow(), normalize, T.RandomHorizontalFlip(1)])(FRAMES)


@pytest.mark.parametrize(
    ("before", "pixels"),
    [
        ([], FRAMES[0]),
        ([], FRAMES[:1]),
        ([T.ToDtype("float32")], FRAMES),
        ([T.OpticalFlow()], FRAMES),
    ],
)
def test_anything_but_a_uint8_clip_is_refused(before, pixels):
    with pytest.raises(ValueError, match=r"uint8 frames of shape \(T, H, W, 3 or 1\)"):
        T.Compose([*before, T.OpticalFlow()])(pixels)


@pytest.mark.parametrize(
    "step",
    [
        T.RandomRotation((20, 20)),
        T.RandomAffine(0, shear=(9, 9)),
        T.GaussianBlur(3),
        T.Grayscale(),
        T.ColorJitter(brightness=(2, 2)),
        T.RandAugment(),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_step_that_cannot_correct_vectors_is_refused(step):
    with pytest.raises(ValueError, match="cannot correct flow"):
        T.Compose([T.OpticalFlow(), step])(FRAMES, seed=0)


def test_a_bad_option_is_refused_at_construction():
    with pytest.raises(ValueError, match="preset must be one of"):
        T.OpticalFlow(preset="best")


def test_a_dataset_yields_rgb_and_its_flow_from_one_decode(tmp_path, monkeypatch):
    path = write_video(tmp_path / "pan.mp4", list(panning(*[(3, -1)] * 7)), height=96, width=128)
    reads, decode = [], VideoSource.decode
    monkeypatch.setattr(VideoSource, "decode", lambda *given: reads.append(decode(*given)))
    views = T.Branch({"rgb": T.Identity(), "flow": T.OpticalFlow()})
    transform = T.Compose([T.RandomCrop(80), T.RandomHorizontalFlip(1), views])
    (batch,) = ff.Loader(ff.VideoDataset([path], ff.RandomClip(4), transform), seed=0)
    (rgb,), (flow,) = batch["video"]["rgb"], batch["video"]["flow"]
    assert error(flow, ff.optical_flow(rgb)) < 1e-3
    assert error(flow, (-3, -1)) < 0.3
    assert len(reads) == 1
