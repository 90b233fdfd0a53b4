"""The peers on a device, given framefeed's own crops. Each is imported when it first runs."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks.harness import Run
from benchmarks.work import MEAN, SIZE, STD, View, last


class Sample(NamedTuple):
    path: str
    view: View
    frames: list[int] | None = None  # None for a photo


def torchvision_views(pictures: Sequence[torch.Tensor], views: Sequence[View]) -> torch.Tensor:
    """Each (..., C, H, W) is cropped and flipped as uint8, and the batch normalised at once."""
    from torchvision.transforms.v2 import functional as F

    crops = []
    for picture, view in zip(pictures, views, strict=True):
        crop = F.resized_crop(picture, *view.box, [SIZE, SIZE])
        crops.append(F.horizontal_flip(crop) if view.flip else crop)
    mean, std = ([255 * value for value in values] for values in (MEAN, STD))
    return F.normalize(torch.stack(crops).float(), mean, std, inplace=True)


def torchvision_photos(batches: Sequence[Sequence[Sample]], device: str) -> Run:
    def load(batch: Sequence[Sample]) -> torch.Tensor:
        from torchvision import io

        files = [io.read_file(sample.path) for sample in batch]
        pictures = io.decode_jpeg(files, io.ImageReadMode.RGB, device=device)
        return torchvision_views(pictures, [sample.view for sample in batch])

    return _in_threads(load, batches, 2)  # One reads files and queues work while the other waits.


def torchcodec_clips(batches: Sequence[Sequence[Sample]], device: str, threads: int) -> Run:
    def load(sample: Sample) -> torch.Tensor:
        from torchcodec.decoders import VideoDecoder

        decoder = VideoDecoder(sample.path, device=device, seek_mode="approximate")
        return torchvision_views([decoder.get_frames_at(sample.frames).data], [sample.view])

    def run() -> torch.Tensor:
        with ThreadPoolExecutor(threads) as pool:
            clips = pool.map(load, [sample for batch in batches for sample in batch])
            return last(torch.cat([next(clips) for _ in batch]) for batch in batches)

    return run


def dali(batches: Sequence[Sequence[Sample]], device: str, threads: int) -> Run:
    """Its source ends, so it cannot work between runs."""
    is_video, gpu = batches[0][0].frames is not None, None if device == "cpu" else 0

    def inputs() -> Iterator[tuple[Any, ...]]:
        for batch in batches:
            files = [np.fromfile(sample.path, np.uint8) for sample in batch]
            boxes = np.array([sample.view.box for sample in batch], np.int32)
            flips = np.array([sample.view.flip for sample in batch], np.int32)
            frames = [np.array([sample.frames for sample in batch], np.int32)] if is_video else []
            yield files, boxes[:, :2].copy(), boxes[:, 2:].copy(), flips, *frames

    @cache
    def pipeline() -> Any:
        from nvidia.dali import fn, pipeline_def

        @pipeline_def(batch_size=len(batches[0]), num_threads=threads, device_id=gpu)
        def graph() -> Any:
            given = fn.external_source(inputs, 4 + is_video, cycle="raise")
            files, corners, shapes, flips = given[:4]
            box = {"start": corners, "shape": shapes, "axis_names": "HW"}
            where = "cpu" if gpu is None else "mixed"
            if is_video:
                pixels = fn.slice(fn.decoders.video(files, frames=given[4], device=where), **box)
            else:
                pixels = fn.decoders.image_slice(files, device=where, **box)
            mean, std = ([255 * value for value in values] for values in (MEAN, STD))
            layout = "FCHW" if is_video else "CHW"
            pixels = fn.resize(pixels, size=[SIZE, SIZE])
            return fn.crop_mirror_normalize(
                pixels, mean=mean, std=std, mirror=flips, output_layout=layout
            )

        return graph()

    def run() -> torch.Tensor:
        (batch,) = last(pipeline().run() for _ in batches)
        pixels = torch.from_dlpack(batch.as_tensor()).clone()
        try:
            pipeline().run()
        except StopIteration:
            pipeline().reset()
        return pixels

    return run


def _in_threads(load: Callable[[Any], Any], items: Sequence[Any], threads: int) -> Run:
    def run() -> Any:
        with ThreadPoolExecutor(threads) as pool:
            return last(pool.map(load, items))

    return run
