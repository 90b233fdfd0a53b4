"""The operations and direct copies run between forbidden pages, so a stray access ends the run."""

import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import framefeed.transforms as T
from framefeed.draws import Draws
from framefeed.execute import evaluate
from framefeed.plan.plan import Plan
from framefeed.threads import allow_threads
from tests.core.test_bounds import evaluate_into, guarded

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")

OPERATIONS = [
    T.GaussianBlur(9, 2),
    T.Pad(3, padding_mode="reflect"),
    T.RandomAdjustSharpness(2, 1),
    T.RandomAffine(180, (1, 1), (0.01, 5), 80),
    T.RandomAffine(180, (1, 1), (0.01, 5), 80, "bilinear"),
    T.RandomAutocontrast(1),
    T.RandomEqualize(1),
    T.RandomErasing(1),
    T.RandomRotation(180, "bilinear", expand=True),
    T.Standardize("hw"),
]
MOVES = [
    T.Identity(),
    T.RandomHorizontalFlip(1),
    T.RandomVerticalFlip(1),
    T.Pad((2, 0, 1, 3), 9),
    T.RandomRotate90(),
]
RECOLORINGS = [
    T.Identity(),
    T.ColorJitter(brightness=0.5),
    T.Normalize(0.5, 0.25),
    T.RandomInvert(1),
    T.RandomPosterize(3, 1),
    T.ToDtype("uint8", scale=True),
]

sides = st.sampled_from([1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 129])
clips = st.fixed_dictionaries(
    {
        "t": st.integers(1, 2),
        "c": st.sampled_from([1, 3]),
        "h": sides,
        "w": sides,
        "dtype": st.sampled_from(["uint8", "float32"]),
        "at_end": st.booleans(),
        "seed": st.integers(0, 99),
    }
)


def run_guarded(transform, clip, layout, result_layout):
    pixels = guarded([clip[axis] for axis in layout], clip["dtype"], clip["at_end"])
    pixels[:] = np.random.default_rng(0).integers(0, 256, pixels.shape)
    if pixels.dtype.kind == "f":
        pixels /= 255
    plan = transform.plan(Plan.of_array(pixels, layout), Draws(clip["seed"])).arrange(result_layout)
    result = guarded(plan.shape, plan.dtype.storage, clip["at_end"])
    evaluate_into(result, plan)
    return plan, result


@settings(max_examples=400)
@given(st.sampled_from(OPERATIONS), clips)
def test_operations(transform, clip):
    plan, result = run_guarded(transform, clip, "tchw", "tchw")
    np.testing.assert_array_equal(result, evaluate(plan))


@settings(max_examples=600)
@given(
    st.sampled_from(MOVES),
    st.sampled_from(RECOLORINGS),
    st.booleans(),
    clips,
    st.tuples(*[st.sampled_from(["tchw", "thwc"])] * 2),
)
def test_direct_copies_equal_the_fused_kernels(move, recoloring, move_first, clip, layouts):
    steps = T.Compose([move, recoloring] if move_first else [recoloring, move])
    plan, result = run_guarded(steps, clip, *layouts)
    # No direct copy can write this layout, unless there is nothing to tell it from another.
    fused = evaluate(plan.arrange("wtch")).transpose(["wtch".index(a) for a in layouts[1]])
    np.testing.assert_allclose(result, fused, atol=1e-5)


@pytest.mark.parametrize("transform", [*OPERATIONS[:4], *MOVES, T.Div255()])
def test_large_pictures_are_the_same_on_several_threads(transform):
    picture = np.random.default_rng(0).random((3, 801, 900), np.float32)
    results = []
    for threads in (1, 3):
        with allow_threads(threads):
            results.append(transform(picture, seed=0, layout="chw"))
    assert np.array_equal(*results)
