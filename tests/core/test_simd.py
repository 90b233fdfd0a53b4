import subprocess
import sys

import numpy as np
from numba import njit

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.simd import LANES

_reverse = simd.shuffler(range(LANES - 1, -1, -1))


@njit
def _exercise(octets, floats, indices, results):
    a = simd.cast(simd.load(octets, 1, LANES), np.float32)
    b = simd.load(floats, 0, LANES)
    at = simd.load(indices, 0, LANES)
    product = a * b
    product += 2
    simd.store(results, 0 * LANES, 1 - product / 4)
    simd.store(results, 1 * LANES, simd.where((a > 100) & (b < 0), a, -1))
    simd.store(results, 2 * LANES, simd.minimum(simd.maximum(b, -0.5), 0.5))
    simd.store(results, 3 * LANES, simd.floor(b) + simd.sqrt(simd.absolute(b)))
    simd.store(results, 4 * LANES, simd.gather(floats, at))
    simd.store(results, 5 * LANES, _reverse(b, b))
    simd.store(results, 6 * LANES, simd.cast((at << 3) - simd.iota(LANES) >> 1, np.float32))
    simd.store(results, 7 * LANES, simd.splat(simd.total(b) + simd.lane(b, 2), LANES))


@njit
def _transpose(source, target):
    simd.transpose_tile(simd.advance(source, 1), source.shape[1], simd.advance(target, 0), LANES)


def test_vector_operations_equal_numpys():
    rng = np.random.default_rng(0)
    octets = rng.integers(0, 256, LANES + 1, dtype=np.uint8)
    b = rng.normal(size=LANES).astype(np.float32)
    at = rng.integers(0, LANES, LANES, dtype=np.int32)
    results = np.zeros((8, LANES), np.float32)
    _exercise(octets, b, at, results)
    a = octets[1:].astype(np.float32)
    expected = [
        1 - (a * b + 2) / 4,
        np.where((a > 100) & (b < 0), a, -1),
        b.clip(-0.5, 0.5),
        np.floor(b) + np.sqrt(abs(b)),
        b[at],
        b[::-1],
        (at << 3) - np.arange(LANES) >> 1,
        np.full(LANES, b.sum() + b[2]),
    ]
    np.testing.assert_allclose(results, expected, atol=1e-4)


def test_tile_is_transposed():
    source = np.arange(LANES * (LANES + 3), dtype=np.float32).reshape(LANES, -1)
    target = np.zeros((LANES, LANES), np.float32)
    _transpose(source, target)
    np.testing.assert_array_equal(target, source[:, 1 : LANES + 1].T)


def test_the_fused_kernel_compiles_to_neon():
    command = [sys.executable, "-m", "tests.core.neon", "run_orders"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert int(report.split()[1]) > 1000
