"""`framefeed demo`: augmented batches from a first dataset, their rate and a picture of them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from framefeed import atomic
from framefeed.cli.bench import BATCH_SIZES, NOUNS, measure
from framefeed.cli.chains import parse_sampler, parse_transform
from framefeed.cli.inputs import Inputs
from framefeed.cli.movies import write_movie
from framefeed.cli.preview import preview
from framefeed.cli.terminal import counted, fields, note
from framefeed.data.loader import Loader

# Each class is a way to move, as (x, y), so no single frame tells the label and a flip keeps it.
_MOTIONS = {"falling": (0, 1), "rising": (0, -1), "sliding": (1, 0)}
_VIDEOS_PER_CLASS, _FRAMES, _FPS, _HEIGHT, _WIDTH = 6, 90, 30, 240, 320
_BALLS = 9


def demo(data: str | None, output: Path, clips: str, seconds: float) -> None:
    if data is None:
        data = str(output / "videos")
        note(f"Generating videos in {data}...")
        generate_videos(Path(data))
    inputs = Inputs.of([data], None, None)
    dataset = inputs.dataset(parse_sampler(clips), parse_transform("train"))
    note("Loading augmented batches. The first run compiles the kernels, which takes a while...")
    sheet = output / f"{NOUNS[inputs.kind]}s.png"
    preview(inputs, sheet, "train", clips, count=None, seed=0)

    loader = Loader(dataset, BATCH_SIZES[inputs.kind], shuffle=True, seed=0, on_error="skip")
    measured = measure(loader, seconds)
    pixels = next(iter(loader))[inputs.kind]
    rate = f"{measured.rate:,.0f} {NOUNS[inputs.kind]}s/s"
    if inputs.kind == "video":
        rate += f" ({measured.rate * pixels.shape[1]:,.0f} frames/s)"
    fields(
        {
            "dataset": f"{counted(len(dataset.listing), inputs.kind)} in {data}",
            "batch": f"{pixels.shape} {pixels.dtype}: cropped, flipped and normalised",
            "rate": f"{rate} on {counted(measured.threads, 'thread')}",
            "picture": str(sheet),
        }
    )


def generate_videos(folder: Path) -> None:
    """Write those that are missing, in a folder for each class."""
    for label, (name, motion) in enumerate(_MOTIONS.items()):
        for number in range(_VIDEOS_PER_CLASS):
            path = folder / name / f"{number}.mp4"
            if not path.exists():
                with atomic.writing(path) as file:
                    write_movie(
                        file.name, _scene(motion, np.random.default_rng([label, number])), _FPS
                    )


def _scene(motion: tuple[int, int], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Balls that cross a soft background, and come back in at the other side."""
    corners = Image.fromarray(rng.integers(10, 120, (3, 4, 3), np.uint8))
    background = corners.resize((_WIDTH, _HEIGHT), Image.Resampling.BICUBIC)
    radii = rng.uniform(12, 28, (_BALLS, 1))
    field = np.array([_WIDTH, _HEIGHT]) + 2 * radii
    starts = rng.uniform(0, field)
    velocities = rng.uniform(1, 2.5, (_BALLS, 1)) * motion
    colors = rng.integers(110, 256, (_BALLS, 3)).tolist()
    for time in range(_FRAMES):
        frame = background.copy()
        far_corners = (starts + time * velocities) % field
        boxes = np.hstack([far_corners - 2 * radii, far_corners]).tolist()
        for box, color in zip(boxes, colors, strict=True):
            ImageDraw.Draw(frame).ellipse(box, tuple(color), "white", 2)
        yield np.asarray(frame)
