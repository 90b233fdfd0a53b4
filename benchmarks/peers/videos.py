"""The peers' ways from a video's file to a clip's uint8 pixels, as (T, C, H, W).

Each opens a clip and returns a function that reads runs of its frames, in order.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
import spdl.io
import torch
from torchcodec import transforms
from torchcodec.decoders import VideoDecoder
from torchvision.transforms.v2 import functional as F

from benchmarks.peers.steps import ffmpeg_view, opencv_view, torch_view
from benchmarks.work import MEAN, STD, View

Read = Callable[[Sequence[int]], torch.Tensor]


class Clip(NamedTuple):
    path: str
    frames: list[int]
    view: View
    times: list[float]  # of the frames, by the container's own clock
    is_spread: bool  # whether some keyframe between two of the frames is worth seeking to


def with_torchcodec(clip: Clip) -> Read:
    decoder = VideoDecoder(clip.path, seek_mode="approximate")
    return lambda frames: torch_view(decoder.get_frames_at(frames).data, clip.view)


def with_torchcodec_transforms(clip: Clip) -> Read:
    view = clip.view
    if view.box:
        steps = [_CropAt(view), transforms.Resize([view.size] * 2)]
    else:
        steps = [transforms.Resize(view.scaled), transforms.CenterCrop([view.size] * 2)]
    decoder = VideoDecoder(clip.path, seek_mode="approximate", transforms=steps)

    def read(frames: Sequence[int]) -> torch.Tensor:
        pixels = decoder.get_frames_at(frames).data
        return F.horizontal_flip(pixels.contiguous()) if view.flip else pixels

    return read


def with_spdl(clip: Clip) -> Read:
    filters = ffmpeg_view(clip.view)
    if clip.is_spread:
        packets = spdl.io.demux_video(clip.path)
        decoded = spdl.io.sample_decode_video(packets, clip.frames, filter_desc=filters)
    else:
        start, end = clip.times[0] - 1e-3, clip.times[-1] + 1e-3
        if clip.frames[-1] - clip.frames[0] >= len(clip.frames):  # drop frames before scaling
            wanted = "+".join(f"lt(abs(t-{time}),1e-3)" for time in clip.times)
            filters = f"select='{wanted}',{filters}"
        # It stops reading about 0.3 s past the end, which loses B-frames where eight take longer.
        end += max(8 * (end - start) / (clip.frames[-1] - clip.frames[0]) - 0.3, 0)
        packets = spdl.io.demux_video(clip.path, timestamp=(max(start, 0), end))
        decoded = spdl.io.decode_packets(packets, filter_desc=filters)
    pixels = spdl.io.to_torch(spdl.io.convert_frames(decoded)).permute(0, 3, 1, 2)
    return lambda frames: pixels[clip.frames.index(frames[0]) :][: len(frames)]


def with_decord(clip: Clip) -> Read:
    import decord

    view = clip.view
    height, width = (-1, -1) if view.box else view.scaled
    reader = decord.VideoReader(clip.path, height=height, width=width, num_threads=1)
    return lambda frames: torch_view(
        torch.from_dlpack(reader.get_batch(frames).to_dlpack()).permute(0, 3, 1, 2), view
    )


def with_opencv(clip: Clip) -> Read:
    capture = cv2.VideoCapture(clip.path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    position = 0

    def frame(number: int) -> np.ndarray:
        nonlocal position
        if number > position and (position == 0 or clip.is_spread):
            capture.set(cv2.CAP_PROP_POS_FRAMES, number)
        else:
            for _ in range(number - position):
                capture.grab()
        position = number + 1
        return cv2.cvtColor(opencv_view(capture.read()[1], clip.view), cv2.COLOR_BGR2RGB)

    return lambda frames: torch.from_numpy(np.stack([*map(frame, frames)])).permute(0, 3, 1, 2)


OPENERS: dict[str, Callable[[Clip], Read]] = {
    "torchcodec": with_torchcodec,
    "torchcodec (decoder transforms)": with_torchcodec_transforms,
    "SPDL": with_spdl,
    "decord": with_decord,
    "OpenCV": with_opencv,
}


def torchcodec_sequence(path: str, threads: int) -> Any:
    options = {"num_ffmpeg_threads": threads, "seek_mode": "approximate"}
    return VideoDecoder(path, dimension_order="NHWC", **options)


def decord_sequence(path: str, threads: int) -> Any:
    import decord

    return decord.VideoReader(path, num_threads=threads)


# Each opens a video as a sequence of (H, W, C) frames.
SEQUENCES = {"torchcodec": torchcodec_sequence, "decord": decord_sequence}


def seeking_in_float(clip: Clip) -> torch.Tensor:
    """Ego4D's way with a window: seek, convert whole frames to float, then transform."""
    frames = []
    with av.open(clip.path) as container:
        stream = container.streams.video[0]
        stream.thread_count = 1
        container.seek(round(clip.times[0] / stream.time_base), stream=stream)
        for frame in container.decode(stream):
            if frame.time > clip.times[0] - 1e-3:
                frames.append(frame.to_ndarray(format="rgb24", threads=1))
            if len(frames) == len(clip.frames):
                break
    pixels = torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2).float() / 255
    pixels = F.resize(pixels, list(clip.view.scaled), antialias=False)
    return F.normalize(F.center_crop(pixels, [clip.view.size]), list(MEAN), list(STD))


class _CropAt(transforms.RandomCrop):
    """torchcodec's random crop, told where to land."""

    def __init__(self, view: View) -> None:
        self.top, self.left, *size = view.box
        super().__init__(size)

    def _make_transform_spec(self, input_dims: object) -> str:
        return f"crop, {self.size[0]}, {self.size[1]}, {self.left}, {self.top}"
