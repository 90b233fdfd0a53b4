import subprocess
import sys

import numpy as np
import pytest
import torch

from framefeed.draws import Draws, resolve_seed, seeds_from


def test_the_stream_is_splitmix64():
    draws = Draws(1234567)
    assert [draws.bits(), draws.bits()] == [6457827717110365317, 3203168211198807973]


def test_a_child_depends_only_on_the_seed_and_its_path():
    used = Draws(5)
    used.bits()
    assert used.child(1).child(2).bits() == Draws(5).child(1, 2).bits()


@pytest.mark.parametrize(
    "number", [0, -1, 2**63 - 1, 2**63, 2**70, -(2**63) - 5, np.uint8(255), np.uint64(2**63)]
)
def test_a_path_may_hold_any_whole_number(number):
    """The key is the mix of this sum, which is the first number of a stream one step behind it."""
    step = 0x9E3779B97F4A7C15
    total = ~3 * 0xD1342543DE82EF95 + (int(number) + 1) * step
    assert Draws(3).child(number).key() == Draws(total - step).bits()


def test_neighbouring_seeds_and_paths_give_unrelated_uniform_numbers():
    grid = np.array(
        [
            [[Draws(s).child(e, i).uniform() for i in range(50)] for e in range(20)]
            for s in range(20)
        ]
    )
    assert len(np.unique(grid)) == grid.size
    assert abs(np.histogram(grid, 10, (0, 1))[0] - 2000).max() < 170
    for axis in range(3):
        assert abs(np.corrcoef(grid.ravel(), np.roll(grid, 1, axis).ravel())[0, 1]) < 0.03


def test_integers_include_both_ends_and_normals_have_their_moments():
    draws = Draws(0)
    assert {draws.integer(-1, 2) for _ in range(200)} == {-1, 0, 1, 2}
    normals = np.array([draws.normal(3, 2) for _ in range(10000)])
    assert abs(normals.mean() - 3) < 0.07
    assert abs(normals.std() - 2) < 0.07


def test_with_both_libraries_seeded_each_output_follows_its_own():
    for output, reseed in (("numpy", np.random.seed), ("torch", torch.manual_seed)):
        np.random.seed(1)
        torch.manual_seed(1)
        first, second = resolve_seed(None, output), resolve_seed(None, output)
        reseed(1)
        assert resolve_seed(None, output) == first != second


def test_seeding_either_library_alone_repeats_draws_for_any_output():
    program = """
import numpy, torch
from framefeed.draws import resolve_seed
def twice(reseed, output):
    reseed()
    first = resolve_seed(None, output)
    reseed()
    return first == resolve_seed(None, output)
print(twice(lambda: torch.manual_seed(3), "numpy"))
torch.seed()
print(twice(lambda: numpy.random.seed(3), "torch"))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["True", "True"], done.stderr


def test_a_loader_can_seed_unseeded_calls():
    with seeds_from(Draws(7)):
        assert resolve_seed(None) == Draws(7).bits()
        assert resolve_seed(4) == 4
