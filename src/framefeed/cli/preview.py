"""`framefeed preview`: samples as the model will see them."""

import posixpath
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import framefeed.transforms as T
from framefeed import arrays
from framefeed.cli.chains import parse_sampler, parse_transform, steps_in
from framefeed.cli.inputs import Inputs, names_in, protect
from framefeed.cli.sampling import random_samples
from framefeed.cli.sheets import Strip, format_of, is_sheet, save_sheet
from framefeed.cli.terminal import printable
from framefeed.draws import Draws
from framefeed.flow import flow_to_rgb
from framefeed.plan.plan import Plan

_DEFAULT_COUNTS = {"image": 20, "video": 6}
_LONGEST_SIDE = 320  # of a picture on the sheet


def preview(
    inputs: Inputs, output: Path, transform: str, clips: str, count: int | None, seed: int
) -> None:
    format_of(output)
    dataset = inputs.dataset(parse_sampler(clips), viewable(parse_transform(transform)))
    protect(names_in(dataset.listing), output)
    inputs.require_outside(output)
    if output.exists() and not is_sheet(output):
        raise ValueError(f"{output} is not an earlier preview; move it, or choose another --output")
    samples = random_samples(dataset, count or _DEFAULT_COUNTS[inputs.kind], seed)
    strips = [
        Strip(_caption(sample, dataset.classes) + view, list(frames))
        for sample in samples
        for view, frames in views_of(sample[inputs.kind])
    ]
    steps = np.concatenate([np.diff(sample.get("timestamps", [])) for sample in samples])
    save_sheet(strips, output, float(np.median(steps)) if len(steps) else 0.0)


def viewable(chain: T.Transform) -> T.Transform:
    """`chain`, and then a step that turns whatever it gives into uint8 (T, H, W, 3)."""
    found = set(_normalizations(chain))
    return T.Compose([chain, _ToPictures(found.pop() if len(found) == 1 else None)])


def views_of(pixels: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Each array in a transform's result, with the keys or positions that lead to it."""
    if isinstance(pixels, np.ndarray):
        yield name, pixels
        return
    for key, view in pixels.items() if isinstance(pixels, Mapping) else enumerate(pixels):
        yield from views_of(view, f"{name}  [{key}]")


class _Normalization(NamedTuple):
    """scale * (x - mean) / std + shift"""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: float
    shift: float

    def undo(self, frames: np.ndarray) -> np.ndarray:
        return (frames - self.shift) / self.scale * self.std[:3] + self.mean[:3]


def _normalizations(chain: T.Transform) -> Iterator[_Normalization]:
    """Those with fixed statistics."""
    for given in map(vars, steps_in(chain)):
        if (mean := given.get("mean")) and (std := given.get("std")):
            yield _Normalization(mean, std, given.get("scale") or 1, given.get("shift", 0))


class _ToPictures(T.Transform):
    def __init__(self, normalization: _Normalization | None) -> None:
        self.normalization = normalization

    def extend(self, plan: Plan, draws: Draws) -> Any:
        paint = partial(self._paint, layout=plan.layout, is_flow=plan.content != "pixels")
        scale = min(_LONGEST_SIDE / max(plan.size), 1)
        height, width = (max(round(side * scale), 1) for side in plan.size)
        # Shrunk as pixels, since only the directions and relative lengths of flow are shown.
        small = plan._replace(content="pixels").resize(height, width)
        return T.Lambda(paint).extend(small, draws)

    def _paint(self, pixels: np.ndarray, layout: str, is_flow: bool) -> np.ndarray:
        frames = arrays.as_tchw(pixels, layout).transpose(0, 2, 3, 1)
        if is_flow:
            return flow_to_rgb(frames[..., :2])
        frames = frames[..., :3]  # Any further channels are padding.
        if frames.dtype != np.uint8:
            frames = frames.astype(np.float32)
            frames = _to_bytes(self.normalization.undo(frames) if self.normalization else frames)
        return np.broadcast_to(frames, (*frames.shape[:3], 3))


def _to_bytes(frames: np.ndarray) -> np.ndarray:
    """Floats in 0..1 or 0..255 keep their brightness. Any others are stretched to fit."""
    low, high = frames.min(), frames.max()
    for white in (1, 255):
        overshoot = white / 4  # as a sharp filter gives
        if low >= -overshoot and high <= white + overshoot:
            return np.rint(frames.clip(0, white) * (255 / white)).astype(np.uint8)
    return np.rint((frames - low) * (255 / (high - low or 1))).astype(np.uint8)


def _caption(sample: dict[str, Any], classes: list[Any] | None) -> str:
    parts = [posixpath.basename(sample.get("path", ""))]
    if (label := sample.get("label", -1)) != -1:
        parts.insert(0, f"{classes[label] if classes else label}:")
    if "frame_indices" in sample:
        parts.append("frames {}-{}".format(*sample["frame_indices"][[0, -1]]))
    return printable("  ".join(parts))
