"""Small pictures, since the interpreter is slow, and comparing results with the CPU's."""

import numpy as np
import torch


def photo(height=24, width=40, channels=3, seed=0):
    """Smooth colours with an edge and some noise, as uint8 (H, W, C)."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:height, :width][..., None]
    waves = np.sin(
        rows / rng.uniform(2, 9, channels) + columns / rng.uniform(2, 9, channels) + seed
    )
    pixels = 120 + 80 * waves + 40 * (columns > width / 2) + rng.normal(0, 6, waves.shape)
    return pixels.clip(0, 255).astype(np.uint8)


def tensor(*arguments, **options):
    """`photo` as a contiguous (C, H, W) tensor on the host."""
    return torch.from_numpy(photo(*arguments, **options)).permute(2, 0, 1).contiguous()


def clip(frames=2, *arguments, **options):
    return torch.stack([tensor(*arguments, seed=seed, **options) for seed in range(frames)], 1)


def assert_same(on_gpu, on_cpu):
    """Bytes may fall on the other side of a half now and then; floats differ only by rounding."""
    if isinstance(on_cpu, dict):
        assert on_gpu.keys() == on_cpu.keys()
        on_gpu, on_cpu = [on_gpu[key] for key in on_cpu], list(on_cpu.values())
    if isinstance(on_cpu, list | tuple):
        for pair in zip(on_gpu, on_cpu, strict=True):
            assert_same(*pair)
        return
    if not isinstance(on_cpu, np.ndarray | torch.Tensor):
        assert on_gpu == on_cpu
        return
    on_cpu = torch.as_tensor(on_cpu)
    assert on_gpu.is_cuda
    assert (on_gpu.shape, on_gpu.dtype) == (on_cpu.shape, on_cpu.dtype)
    errors = (on_gpu.cpu().double() - on_cpu.double()).abs()
    if on_cpu.dtype is torch.uint8:
        assert errors.max() <= 1
        assert errors.mean() < 0.05
    elif on_cpu.is_floating_point():
        precision = max(torch.finfo(on_cpu.dtype).eps, 2e-5)
        assert errors.max() <= precision * max(on_cpu.abs().max(), 1)
    else:
        assert not errors.any()
