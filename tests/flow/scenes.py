"""Clips whose flow is known: a texture with a formula, evaluated where each pixel came from."""

import numpy as np

PRESETS = ["fast", "balanced", "accurate"]


def texture(x, y, seed=0, wavelengths=(14, 140)):
    """RGB at any real coordinates."""
    rng = np.random.default_rng(seed)
    lengths = np.geomspace(*wavelengths, 32)
    value = np.zeros((*np.shape(x), 3), np.float32)
    for length, angle, phase in zip(lengths, *rng.uniform(0, 2 * np.pi, (2, 32)), strict=True):
        along = (x * np.cos(angle) + y * np.sin(angle)) * (2 * np.pi / length) + phase
        value += np.sin(along.astype(np.float32))[..., None] * rng.uniform(4, 14, 3)
    return np.rint(value + 128).clip(0, 255).astype(np.uint8)


def panning(*shifts, size=(96, 128), **options):
    """A clip whose content moves by each (x, y) in turn."""
    y, x = np.indices(size)
    places = np.cumsum([(0, 0), *shifts], axis=0)
    return np.stack([texture(x - dx, y - dy, **options) for dx, dy in places])


def turning(degrees, zoom, size=(128, 160)):
    """Two frames that turn and zoom about their centre, and the flow between them."""
    y, x = np.indices(size) - (np.reshape(size, (2, 1, 1)) - 1) / 2
    before = x + 1j * y
    after = before * zoom * np.exp(1j * np.radians(degrees))
    frames = np.stack([texture(after.real, after.imag), texture(x, y)])
    return frames, np.stack([(after - before).real, (after - before).imag], axis=-1)


def error(flow, expected):
    """Mean end-point error."""
    return np.linalg.norm(np.asarray(flow) - expected, axis=-1).mean()
