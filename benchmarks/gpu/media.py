"""Generated photos and videos that compress about as well as real ones."""

from pathlib import Path

import av
import numpy as np
from PIL import Image


def scene(height: int, width: int, seed: int) -> np.ndarray:
    """Noise at every scale, the fainter the finer, as (H, W, 3) uint8."""
    rng, pixels = np.random.default_rng(seed), np.full((height, width, 3), 128.0)
    for cell, strength in ((128, 90), (32, 45), (8, 25), (2, 12)):
        channels = 3 if cell > 8 else 1
        noise = rng.integers(0, 256, (height // cell + 2, width // cell + 2, channels), np.uint8)
        smooth = Image.fromarray(noise.squeeze()).resize((width, height), Image.Resampling.BICUBIC)
        pixels += (np.atleast_3d(smooth) / 128 - 1) * strength
    return pixels.clip(0, 255).astype(np.uint8)


def photos(folder: Path, count: int) -> list[str]:
    """JPEGs of about ImageNet's sizes."""
    rng, canvas = np.random.default_rng(0), scene(1500, 1500, 0)
    paths = [str(folder / f"{number}.jpg") for number in range(count)]
    for path in paths:
        (height, width), (top, left) = rng.integers(330, 520, 2), rng.integers(0, 980, 2)
        Image.fromarray(canvas[top : top + height, left : left + width]).save(path, quality=92)
    return paths


def videos(folder: Path, count: int, height: int, width: int, frames: int = 120) -> list[str]:
    """Copies of one panning H.264 shot, so that no index or decoder is shared between samples."""
    paths = [folder / f"{height}-{number}.mp4" for number in range(count)]
    canvas = scene(height + frames, width + 2 * frames, 1)
    with av.open(str(paths[0]), "w") as container:
        stream = container.add_stream("libx264", 30, options={"preset": "veryfast", "g": "60"})
        stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
        for at in range(frames):
            view = np.ascontiguousarray(canvas[at : at + height, 2 * at : 2 * at + width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view, format="rgb24")))
        container.mux(stream.encode())
    for path in paths[1:]:
        path.write_bytes(paths[0].read_bytes())
    return [str(path) for path in paths]
