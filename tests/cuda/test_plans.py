"""Random plans, and decoders' planes of every kind."""

import numpy as np
import pytest
import torch

from framefeed.execute import Gpu, evaluate, evaluate_on
from framefeed.execute.batch import Batch
from framefeed.kernels.cuda import backend
from framefeed.picture import BT709, BT2020, Encoding
from framefeed.plan.plan import Plan
from tests.core.sources import FakeVideo, picture, rgb_video
from tests.core.test_chains import LAYOUTS, assert_rounded, random_step
from tests.cuda.compare import assert_same, photo

GPU = Gpu(0)
HEIGHT, WIDTH = 19, 27
HALVED = {"subsampling": (2, 2), "siting": (0.5, 0.0), "full_range": False}


def planes(*channels, bits=8, shift=0, subsampling=(2, 2)):
    """A plane with each number of channels. Those after the first are subsampled."""
    small = -(-HEIGHT // subsampling[0]), -(-WIDTH // subsampling[1])
    sizes = [(HEIGHT, WIDTH), *[small] * 2]
    made = [photo(*sizes[at], count, seed=at) for at, count in enumerate(channels)]
    return made if bits == 8 else [plane.astype(np.uint16) << bits - 8 + shift for plane in made]


PICTURES = {
    "yuv420p": picture(planes(1, 1, 1), encoding=Encoding("yuv", **HALVED)),
    "nv12": picture(planes(1, 2), encoding=Encoding("yuv", luma_shares=BT709, **HALVED)),
    "p010": picture(planes(1, 2, bits=10, shift=6), encoding=Encoding("yuv", 10, 6, **HALVED)),
    "yuv422p12": picture(
        planes(1, 1, 1, bits=12, subsampling=(1, 2)),
        encoding=Encoding("yuv", 12, subsampling=(1, 2)),
    ),
    "gbrp": picture(planes(1, 1, 1, subsampling=(1, 1)), encoding=Encoding("gbr")),
    "bgra": picture(planes(4), encoding=Encoding("bgra")),
    "grey": picture(planes(1), encoding=Encoding("y")),
    "another size": picture([photo(10, 14)], encoding=Encoding("rgb"), coded_size=(10, 14)),
    "reduced": picture([photo(10, 14)], encoding=Encoding("rgb"), reduction=2),
    **{
        hdr: picture(
            planes(1, 1, 1, bits=10),
            encoding=Encoding("yuv", 10, luma_shares=BT2020, hdr=hdr, **HALVED),
        )
        for hdr in ("pq", "hlg")
    },
}


@pytest.mark.parametrize("name", PICTURES)
def test_every_kind_of_picture(name):
    whole = Plan.of(FakeVideo([PICTURES[name]], HEIGHT, WIDTH))
    plans = [whole.crop(3, 5, 16, 22).flip(), whole.crop(1, 1, 15, 21).resize(12, 24)]
    assert_same(evaluate_on(GPU, plans), evaluate(plans))


@pytest.mark.parametrize("seed", range(40))
def test_random_chains_match_float64_and_the_cpu(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 3), rng.integers(1, 20), rng.integers(1, 40), rng.choice([1, 3, 3, 4])
    clip = rng.integers(0, 256, shape, dtype=np.uint8)
    given = torch.from_numpy(clip).cuda() if seed % 2 else clip
    plan, on_cpu, expected = Plan.of_array(given, "thwc"), Plan.of_array(clip), clip.astype(float)
    for step in range(8):
        stepped, pixels = random_step(np.random.default_rng([seed, step]), plan, expected)
        # The interpreter takes long over many tiles, and over filters that shrink by much.
        shrinks = np.divide(expected.shape[1:3], pixels.shape[1:3]).max()
        if pixels[..., 0].size < 1500 and shrinks < 2.5:
            on_cpu, _ = random_step(np.random.default_rng([seed, step]), on_cpu, expected)
            plan, expected = stepped, pixels
    layout = rng.choice(LAYOUTS)
    result = evaluate_on(GPU, plan.arrange(layout))
    assert_rounded(result.cpu().numpy(), layout, expected)
    errors = result.cpu().numpy().astype(float) - evaluate(on_cpu.arrange(layout))
    assert abs(errors).mean() < 0.5


def test_only_the_needed_region_goes_up_and_only_once(simulated):
    video = rgb_video(np.stack([photo(200, 300, seed=seed) for seed in range(3)]))
    windows = [Plan.of(video, frames).crop(50, 60, 10, 20) for frames in ([0, 1], [1, 2])]
    assert_same(evaluate_on(GPU, windows), evaluate(windows))
    *frames, _table = simulated.uploads
    assert frames == [10 * 20 * 3] * 3


def test_a_long_clip_is_launched_in_parts(launches, monkeypatch):
    monkeypatch.setattr(backend, "MOST_QUEUED_BYTES", 500)
    video = rgb_video(np.stack([photo(8, 8, seed=seed) for seed in range(6)]))
    plan = Plan.of(video).resize(6, 6).resize(7, 7)
    assert_same(evaluate_on(GPU, plan), evaluate(plan))
    assert 2 < len(launches()) <= 12


def test_a_second_try_at_a_slot_follows_the_first():
    shared, broken = GPU.backend(), rgb_video(np.stack([photo(6, 6, seed=1)] * 2))
    broken.pictures = {1: broken.pictures[1]}  # One frame arrives, and the other raises.
    batch, whole = Batch(1, shared), np.stack([photo(4, 4)] * 2)
    with pytest.raises(KeyError):
        evaluate([Plan.of(broken).resize(5, 5).resize(4, 4)], batch.slot([0]), shared)
    (sample,) = evaluate([Plan.of(rgb_video(whole))], batch.slot([0]), shared)
    shared.flush()
    assert_same(batch.stack([sample]), whole[None])


def test_a_failed_launch_fails_all_who_shared_it(monkeypatch):
    def run_out_of_memory(*arguments):
        raise MemoryError("out of memory")

    shared = GPU.backend()
    evaluate(Plan.of_array(photo(4, 4)), None, shared)
    with monkeypatch.context() as patch:
        patch.setattr("framefeed.kernels.cuda.table.launch", run_out_of_memory)
        with pytest.raises(MemoryError):
            shared.flush()
    with pytest.raises(RuntimeError, match="work on the GPU failed: out of memory"):
        shared.flush()
