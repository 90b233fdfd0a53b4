"""The peers' ways from a photo's file to its normalised pixels, channels first."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import albumentations
import cv2
import numpy as np
import spdl.io
import torch
import torchvision
from nvidia import dali
from PIL import Image

from benchmarks.harness import Run
from benchmarks.peers.steps import ffmpeg_view, opencv_view, torch_normalize, torch_view
from benchmarks.work import MEAN, SHORT_SIDE, SIZE, STD, View, last

Photo = tuple[str, View]

_OPENCV_REDUCED = {1: 0, 2: 16, 4: 32, 8: 64}  # the bits of IMREAD_REDUCED_*


def with_torchvision(photo: Photo) -> torch.Tensor:
    path, view = photo
    return torch_normalize(torch_view(torchvision.io.decode_image(path, "RGB"), view))


def with_albumentations(photo: Photo) -> np.ndarray:
    path, view = photo
    image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    return _albumentations_steps(view)(image=image)["image"].transpose(2, 0, 1)


def with_opencv(photo: Photo) -> torch.Tensor:
    path, view = photo
    image = cv2.imread(path, cv2.IMREAD_COLOR_RGB | _OPENCV_REDUCED[_reduction(photo)])
    return torch_normalize(torch.from_numpy(opencv_view(image, view)).permute(2, 0, 1))


def with_pillow(photo: Photo) -> torch.Tensor:
    path, view = photo
    reduction = _reduction(photo)
    with Image.open(path) as image:
        image.draft("RGB", (view.width // reduction, view.height // reduction))
        if view.box:
            view = view._replace(box=tuple(side // reduction for side in view.box))
        pixels = view.reference(image if image.mode == "RGB" else image.convert("RGB"))
    return torch_normalize(torch.from_numpy(pixels.copy()))


def with_spdl(photo: Photo) -> torch.Tensor:
    path, view = photo
    buffer = spdl.io.load_image(path, filter_desc=ffmpeg_view(view))
    return torch_normalize(spdl.io.to_torch(buffer).permute(2, 0, 1))


LOADS: dict[str, Callable[[Photo], Any]] = {
    "torchvision": with_torchvision,
    "Albumentations": with_albumentations,
    "OpenCV": with_opencv,
    "Pillow": with_pillow,
    "SPDL": with_spdl,
}


def dali_run(photos: Sequence[Photo], batch_size: int, threads: int) -> Run:
    """DALI on the CPU, decoding only the crop. Its source ends, so it cannot work between runs."""
    size, is_cropped = photos[0][1].size, photos[0][1].box is not None

    def batches() -> Iterator[tuple[Any, ...]]:
        for start in range(0, len(photos), batch_size):
            paths, views = zip(*photos[start : start + batch_size], strict=True)
            boxes = np.array([view.box or (0, 0, 0, 0) for view in views], np.int32)
            flips = np.array([view.flip for view in views], np.int32)
            files = [np.fromfile(path, np.uint8) for path in paths]
            yield files, boxes[:, :2].copy(), boxes[:, 2:].copy(), flips

    @dali.pipeline_def(batch_size=batch_size, num_threads=threads, device_id=None)
    def graph() -> Any:
        fn = dali.fn
        files, corners, shapes, flips = fn.external_source(batches, num_outputs=4, cycle="raise")
        if is_cropped:
            images = fn.decoders.image_slice(files, start=corners, shape=shapes, axis_names="HW")
            images = fn.resize(images, size=[size, size])
        else:
            images = fn.resize(fn.decoders.image(files), resize_shorter=SHORT_SIDE)
        mean, std = ([255 * value for value in values] for values in (MEAN, STD))
        return fn.crop_mirror_normalize(images, crop=[size, size], mean=mean, std=std, mirror=flips)

    pipeline = cache(graph)

    def run() -> np.ndarray:
        for _ in range(len(photos) // batch_size):
            (batch,) = pipeline().run()
        pixels = batch.as_array()
        try:
            pipeline().run()
        except StopIteration:
            pipeline().reset()
        return pixels

    return run


def in_dataloader(dataset: Any, batch_size: int, workers: int) -> Run:
    """torch's DataLoader, with workers that are started once, by the untimed run."""
    loader = torch.utils.data.DataLoader(
        dataset, batch_size, num_workers=workers, persistent_workers=True
    )
    return lambda: last(loader)


class Loaded(torch.utils.data.Dataset):
    def __init__(self, load: Callable[[Photo], Any], photos: Sequence[Photo]) -> None:
        self.load, self.photos = load, photos

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: int) -> Any:
        return self.load(self.photos[index])


@cache
def _albumentations_steps(view: View) -> albumentations.Compose:
    """Built by the untimed run."""
    A = albumentations
    if view.box is None:
        steps = [A.SmallestMaxSize(SHORT_SIDE), A.CenterCrop(SIZE, SIZE)]
    else:
        top, left, height, width = view.box
        steps = [A.Crop(left, top, left + width, top + height), A.Resize(view.size, view.size)]
    return A.Compose([*steps, A.HorizontalFlip(p=view.flip), A.Normalize(MEAN, STD)])


def _reduction(photo: Photo) -> int:
    """The most that a JPEG can shrink by in decoding and still cover the result."""
    path, view = photo
    if not path.lower().endswith((".jpg", ".jpeg")):
        return 1
    shrink = min(view.box[2:]) / view.size if view.box else min(view[:2]) / SHORT_SIDE
    return 2 ** min(int(math.log2(max(shrink, 1))), 3)
