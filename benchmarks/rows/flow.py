"""Each optical flow preset against the like preset of OpenCV's DIS, from RGB frames, one thread."""

import statistics
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import framefeed as ff
from benchmarks.harness import FRAMEFEED, Bench, Case, Figure, row

PEER_PRESETS = {"fast": "ULTRAFAST", "balanced": "FAST", "accurate": "MEDIUM"}

# The presets were tuned on the first hundred photos, at other sizes and with other fields.
UNSEEN_PHOTOS = slice(100, None)
SIZES = [(240, 320), (360, 640), (540, 720)]
CLIP_SIZES = [(96, 128), (144, 144), (200, 266)]
CROP_SIZES = [(112, 112), (128, 171), (224, 224)]
HD_SIZES = [(768, 1366), (1600, 900)]
SMALL_MOTIONS, LARGE_MOTIONS = (0.003, 0.02), (0.04, 0.12)  # as shares of the width


class Pair(NamedTuple):
    name: str
    frames: np.ndarray  # (T, H, W, 3); the first two have the flow below
    flow: np.ndarray  # NaN where unknown

    def error(self, fields: Any) -> float:
        return float(np.nanmean(np.linalg.norm(fields[0] - self.flow, axis=-1)))


@row("flow")
def flow(bench: Bench) -> Iterator[Case | Figure]:
    import cv2

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        real = [_read_pair(folder) for folder in sorted((bench.media / "flow").iterdir())]
        photos = sorted((bench.media / "photos").iterdir())[UNSEEN_PHOTOS]
        any_motions = SMALL_MOTIONS[0], LARGE_MOTIONS[1]
        groups = {
            # KITTI's truth is sparse, and so it is shown but left out of the mean.
            "real pairs": [pair for pair in real if pair.name != "kitti"],
            "warped photos, small motion": _warp_photos(photos[0:48:2], SIZES, SMALL_MOTIONS),
            "warped photos, large motion": _warp_photos(photos[1:48:2], SIZES, LARGE_MOTIONS),
            "warped photos, 1 to 1.4 MP": _warp_photos(photos[48:52], HD_SIZES, any_motions),
            "warped photos, small pairs": _warp_photos(photos[70:88], CROP_SIZES, any_motions),
            "warped photos, small clips of 16 frames": [
                pair._replace(frames=np.concatenate([pair.frames] * 8))
                for pair in _warp_photos(photos[52:70], CLIP_SIZES, any_motions)
            ],
        }
        for preset in PEER_PRESETS:
            for name, pairs in groups.items():
                yield from _compare(preset, name, pairs)
            yield from _errors_of_each(preset, real)
    finally:
        cv2.setNumThreads(threads)


def _contenders(preset: str) -> dict[str, Callable[[np.ndarray], Any]]:
    """Functions from a clip to its fields."""
    import cv2

    # OpenCV keeps its buffers from call to call, so each size has an instance of its own.
    instances: dict[tuple[int, ...], Any] = {}

    def dis(frames: np.ndarray) -> list[np.ndarray]:
        if frames.shape not in instances:
            number = getattr(cv2, f"DISOPTICAL_FLOW_PRESET_{PEER_PRESETS[preset]}")
            instances[frames.shape] = cv2.DISOpticalFlow_create(number)
        greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
        return [instances[frames.shape].calc(*pair, None) for pair in pairwise(greys)]

    return {
        FRAMEFEED: lambda frames: ff.optical_flow(frames, preset=preset, threads=1),
        "OpenCV": dis,
    }


def _compare(preset: str, name: str, pairs: list[Pair]) -> Iterator[Case | Figure]:
    contenders = _contenders(preset)
    errors = {
        who: statistics.geometric_mean(pair.error(estimate(pair.frames[:2])) for pair in pairs)
        for who, estimate in contenders.items()
    }

    def run(who: str) -> None:
        for pair in pairs:
            contenders[who](pair.frames)

    yield Case(
        f"{preset}, {name}",
        sum(len(pair.frames) - 1 for pair in pairs),
        "pair",
        framefeed=lambda: run(FRAMEFEED),
        peers={"OpenCV": lambda: run("OpenCV")},
        check=lambda who, _: errors[who],
    )
    label = f"{preset}, {name}: geometric mean end-point error"
    yield Figure(label, errors[FRAMEFEED], "px", at_most=errors["OpenCV"])


def _errors_of_each(preset: str, pairs: list[Pair]) -> Iterator[Figure]:
    contenders = _contenders(preset)
    for pair in pairs:
        ours, theirs = (pair.error(estimate(pair.frames)) for estimate in contenders.values())
        yield Figure(f"{preset}, {pair.name}: end-point error (OpenCV {theirs:.2f})", ours, "px")


def _read_pair(folder: Path) -> Pair:
    import cv2

    frames = np.stack([ff.read_image(folder / f"frame{number}.png") for number in (1, 2)])
    coded = cv2.imread(str(folder / "flow.png"), cv2.IMREAD_UNCHANGED)[..., ::-1]
    flow = (coded[..., :2].astype(np.float32) - 32768) / 64
    return Pair(folder.name, frames, np.where(coded[..., 2:] > 0, flow, np.nan))


def _warp_photos(
    paths: list[Path], sizes: list[tuple[int, int]], motions: tuple[float, float]
) -> list[Pair]:
    """Each photo under a shift, a turn, a zoom and a ripple, with a disc that moves by itself."""
    import cv2

    pairs = []
    for number, path in enumerate(paths):
        rng = np.random.default_rng([number, len(path.name)])
        height, width = sizes[number % len(sizes)]
        photo = cv2.resize(ff.read_image(path), (width * 5 // 4, height * 5 // 4))
        share = rng.uniform(*motions)
        shift, drift = share * width * np.exp(2j * np.pi * rng.random(2))
        twist = share * complex(*rng.normal(0, 0.5, 2))

        # Points and vectors are complex numbers, about the frame's centre.
        y, x = np.mgrid[:height, :width]
        points = x - width / 2 + 1j * (y - height / 2)
        ripple = np.sin(7 * y / height) + 1j * np.cos(9 * x / width)
        field = shift + twist * points + ripple * share * width / 10
        first, second = _look_up(photo, points + field), _look_up(photo, points)
        for frame, within in ((first, points), (second, points - drift)):
            disc = abs(within) < height / 5
            frame[disc] = _look_up(photo, within * 1j)[disc]
        field[abs(points) < height / 5] = drift

        noisy = np.stack([first, second]) + rng.normal(0, 1.5, (2, height, width, 3))
        frames = np.rint(noisy).clip(0, 255).astype(np.uint8)
        flow = np.stack([field.real, field.imag], -1).astype(np.float32)
        pairs.append(Pair(path.stem, frames, flow))
    return pairs


def _look_up(photo: np.ndarray, points: np.ndarray) -> np.ndarray:
    import cv2

    x = (points.real + photo.shape[1] / 2).astype(np.float32)
    y = (points.imag + photo.shape[0] / 2).astype(np.float32)
    return cv2.remap(photo, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
