"""Inputs for both sides, and a test of whether two random transforms draw alike."""

import numpy as np
import torch

from tests.reference import natural_picture

DRAWS = 1500


def picture(height=75, width=110, seed=0):
    """An HWC uint8 array."""
    return natural_picture(height, width, seed)


def clip(frames=5, height=75, width=110):
    """A CTHW uint8 tensor."""
    stack = np.stack([picture(height, width, seed) for seed in range(frames)])
    return torch.from_numpy(stack).permute(3, 0, 1, 2).contiguous()


def ramps(height, width):
    """An HWC array whose first two channels hold each pixel's row and column, times four."""
    rows, columns = np.mgrid[:height, :width] * 4
    return np.stack([rows, columns, np.full_like(rows, 200)], -1).astype(np.uint8)


def features(pixels):
    """Numbers that tell draws apart, from an array whose last three axes are C, H and W."""
    pixels = np.asarray(pixels, np.float32)
    height, width = pixels.shape[-2:]
    corners = pixels[..., [0, height // 2, -1], [0, width // 3, -1]]
    spans = corners[..., -1] - corners[..., 0]
    moments = pixels.mean((-2, -1)), pixels.std((-2, -1))
    return np.concatenate([[4 * height, 4 * width], *map(np.ravel, (corners, spans, *moments))])


def assert_same_distribution(ours, theirs, slack):
    """Kolmogorov and Smirnov's test on each column, allowing values to be off by `slack`.

    Equal distributions fail a column less than once in 20,000 times.
    """
    ours, theirs = np.sort(ours, axis=0), np.sort(theirs, axis=0)
    assert ours.shape == theirs.shape
    count = len(ours)
    for column, pair in enumerate(zip(ours.T, theirs.T, strict=True)):
        for one, other in (pair, pair[::-1]):
            lead = np.arange(1, count + 1) - other.searchsorted(one + slack, "right")
            assert lead.max() / count < 2.33 * (2 / count) ** 0.5, (
                f"feature {column} has the deciles {np.quantile(pair[0], np.arange(11) / 10)}, "
                f"not {np.quantile(pair[1], np.arange(11) / 10)}"
            )


def assert_draw_alike(ours, theirs, pixels, slack, measure=features, draws=DRAWS):
    samples = ([measure(side(pixels)) for _ in range(draws)] for side in (ours, theirs))
    assert_same_distribution(*samples, slack)
