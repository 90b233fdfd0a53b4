"""Resizing and colour in float64, written from the definitions and sharing no code with framefeed.

Pictures are (..., H, W, C).
"""

import numpy as np


def _cubic(x, a):
    x = abs(x)
    near = (a + 2) * x**3 - (a + 3) * x**2 + 1
    return np.where(x < 1, near, np.where(x < 2, a * (x**3 - 5 * x**2 + 8 * x - 4), 0))


def _kernel(name, x, antialias):
    if name == "bilinear":
        return np.maximum(1 - abs(x), 0)
    if name == "bicubic":
        return _cubic(x, -0.5 if antialias else -0.75)
    if name == "hamming":
        return (abs(x) < 1) * np.sinc(x) * (0.54 + 0.46 * np.cos(np.pi * x))
    lobes = {"lanczos": 3, "lanczos4": 4}[name]
    return (abs(x) < lobes) * np.sinc(x) * np.sinc(x / lobes)


def resize_matrix(length, size, name, antialias):
    if length == size:
        return np.eye(size)
    scale = length / size
    centres = (np.arange(size) + 0.5) * scale
    pixels = np.arange(length) if antialias else np.arange(-5, length + 5)
    offsets = (pixels + 0.5 - centres[:, None]) / (max(scale, 1) if antialias else 1)
    weights = _kernel(name, offsets, antialias) @ np.eye(length)[pixels.clip(0, length - 1)]
    return weights / weights.sum(axis=1, keepdims=True)


def _apply_matrices(rows, columns, pixels):
    down = np.einsum("yh,...hwc->...ywc", rows, np.asarray(pixels, float))
    return np.einsum("xw,...ywc->...yxc", columns, down)


def resize(pixels, height, width, name="bilinear", antialias=True):
    rows = resize_matrix(pixels.shape[-3], height, name, antialias)
    return _apply_matrices(rows, resize_matrix(pixels.shape[-2], width, name, antialias), pixels)


def upsample_chroma(chroma, size, subsampling, siting):
    def matrix(samples, count, factor, offset):
        positions = (np.arange(count) - offset) / factor
        return np.stack([np.interp(positions, np.arange(samples), e) for e in np.eye(samples)], 1)

    rows, columns = map(matrix, chroma.shape[-3:-1], size, subsampling, siting)
    return _apply_matrices(rows, columns, chroma)


def yuv_to_signal(yuv, shares, depth=8, full_range=False):
    """R'G'B' in 0..1, unclamped."""
    y, u, v = np.moveaxis(np.asarray(yuv, float), -1, 0)
    half, step = 2 ** (depth - 1), 2 ** (depth - 8)
    if full_range:
        y, u, v = y / (2**depth - 1), (u - half) / (2**depth - 1), (v - half) / (2**depth - 1)
    else:
        y, u, v = (y / step - 16) / 219, (u / step - 128) / 224, (v / step - 128) / 224
    kr, kb = shares
    red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    return np.stack([red, (y - kr * red - kb * blue) / (1 - kr - kb), blue], -1)


def _rgb_to_xyz(primaries):
    xyz = np.array([[x / y, 1, (1 - x - y) / y] for x, y in [*primaries, (0.3127, 0.3290)]]).T
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])


def hdr_to_sdr(signal, transfer):
    """BT.2100 signal in 0..1 to SDR BT.709 in 0..255, by the curve that the manual states."""
    signal = signal.clip(0, 1)
    if transfer == "pq":
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10000 * ratio ** (1 / 0.1593017578125)
    else:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, upper)
        nits = 1000 * scene * (scene @ [0.2627, 0.6780, 0.0593])[..., None] ** 0.2
    wide = _rgb_to_xyz([(0.708, 0.292), (0.170, 0.797), (0.131, 0.046)])
    narrow = _rgb_to_xyz([(0.64, 0.33), (0.30, 0.60), (0.15, 0.06)])
    light = (nits / 203 @ np.linalg.solve(narrow, wide).T).clip(0)
    brightest = light.max(axis=-1, keepdims=True).clip(0.5)
    excess, room = brightest.clip(max=1000 / 203) - 0.5, 1000 / 203 - 0.5
    mapped = 0.5 + 1 / (1 / np.maximum(excess, 1e-12) + 1 / 0.5 - 1 / room)
    return 255 * (light * mapped / brightest) ** (1 / 2.4)


def natural_picture(height, width, seed=0, channels=3):
    """uint8 with the falling spectrum of a photograph."""
    rng = np.random.default_rng(seed)
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width)) + 0.01
    noise = rng.normal(size=(channels + 1, height, width))
    fields = np.fft.ifft2(np.fft.fft2(noise) / frequency**1.3).real
    picture = np.moveaxis(fields[0] + 0.3 * fields[1:], 0, -1)
    picture = (picture - picture.mean()) / (picture.std() + 1e-9)
    return np.ascontiguousarray((128 + 48 * picture).clip(0, 255).round().astype(np.uint8))


def assert_close(actual, expected, mean, largest):
    assert tuple(actual.shape) == tuple(expected.shape)
    error = abs(np.asarray(actual, float) - np.asarray(expected, float))
    assert error.mean() <= mean, f"the mean error is {error.mean()}"
    assert error.max() <= largest, f"the largest error is {error.max()}"
