"""The strided video readers of Ego4D's research code, with their parameters and result keys."""

import operator
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import framefeed.transforms as T
from framefeed.arguments import size_pair, whole_number
from framefeed.decode.files import File, FileLike
from framefeed.decode.video.cache import index_of
from framefeed.draws import Draws
from framefeed.plan.plan import Plan
from framefeed.readers.video import Video

__all__ = ["PyAvReader", "StridedReader", "TorchAudioStreamReader", "get_video_meta"]


def get_video_meta(path: FileLike) -> dict[str, Any]:
    """The main video stream's "all_pts", "tb", "codec", "codec_long_name", "width" and "height".

    `all_pts` has a timestamp for each frame, in units of `tb` seconds. The size is as displayed.
    """
    index = index_of(File.of(path), None)
    size = index.height, index.width
    height, width = size[::-1] if index.orientation.transpose else size
    return {
        "all_pts": index.ticks.tolist(),
        "codec": index.codec,
        "codec_long_name": index.codec_long_name,
        "tb": index.time_base,
        "width": width,
        "height": height,
    }


class StridedReader:
    """The windows of a video: item i is `frame_window_size` frames from frame `i * stride`.

    A stride of 0 makes the windows abut. A subclass defines `__getitem__`.
    """

    def __init__(
        self, path: FileLike, stride: int, frame_window_size: int, axis_order: str = "cthw"
    ) -> None:
        if not isinstance(axis_order, str) or sorted(axis_order) != sorted("cthw"):
            raise ValueError(f'axis_order must be an order of "cthw", not {axis_order!r}')
        self.frame_window_size = whole_number(frame_window_size, "frame_window_size")
        self.stride = whole_number(stride, "stride", least=0) or self.frame_window_size
        self.axis_order = axis_order
        self.path = path
        self.meta = get_video_meta(path)
        self.all_pts = self.meta["all_pts"]

    def __len__(self) -> int:
        return max((len(self.all_pts) - self.frame_window_size) // self.stride + 1, 0)

    def __getitem__(self, idx: int) -> dict[str, Any]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))


class TorchAudioStreamReader(StridedReader):
    """Windows as dicts of "video", "frame_start_idx" and "frame_end_idx", which is inclusive.

    Args:
        resize: Scale the short side to this, without antialiasing.
        crop: Then crop the centre, to one size or (height, width).
        mean, std: Then normalise the float32 pixels, which are in 0..1. Give both or neither.
        gpu_idx: The CUDA device on which to decode and transform, or -1 for the CPU.
        uint8_scale: Give uint8 pixels in 0..255 instead.
        resize_with_hardware: Before `resize`, scale the short side to this on that device.
    """

    def __init__(
        self,
        path: FileLike,
        resize: int | None,
        crop: int | Sequence[int] | None,
        mean: Any,
        std: Any,
        frame_window_size: int,
        stride: int,
        gpu_idx: int,
        axis_order: str = "cthw",
        uint8_scale: bool = False,
        resize_with_hardware: int | None = None,
    ) -> None:
        on_gpu = whole_number(gpu_idx, "gpu_idx", least=-1) >= 0
        if resize_with_hardware is not None and not on_gpu:
            raise ValueError("resize_with_hardware needs a gpu_idx of 0 or more")
        self.resize, self.crop, self.mean, self.std = resize, crop, mean, std
        self.gpu_idx, self.uint8_scale = gpu_idx, uint8_scale
        self._transform = T.Compose(
            _geometry(resize_with_hardware, resize, crop) + _values(mean, std, uint8_scale)
        )
        super().__init__(path, stride, frame_window_size, axis_order)
        self._video = Video(
            path,
            output="torch",
            layout=axis_order,
            device=gpu_idx if on_gpu else None,
            decoder="hardware" if on_gpu else "cpu",
        )

    def __getitem__(self, idx: int) -> dict[str, Any]:
        if not -len(self) <= operator.index(idx) < len(self):
            raise IndexError(f"window {idx} is out of range for {len(self)} windows")
        start = int(idx) % len(self) * self.stride
        frames = range(start, start + self.frame_window_size)
        return {
            "video": self._video.read(frames, self._transform, seed=0),
            "frame_start_idx": frames[0],
            "frame_end_idx": frames[-1],
        }


class PyAvReader(TorchAudioStreamReader):
    """`TorchAudioStreamReader` on the CPU, whatever `gpu_idx` says."""

    def __init__(
        self,
        path: FileLike,
        resize: int | None,
        crop: int | Sequence[int] | None,
        mean: Any,
        std: Any,
        frame_window_size: int,
        stride: int,
        gpu_idx: int,
        axis_order: str = "cthw",
        uint8_scale: bool = False,
    ) -> None:
        if gpu_idx >= 0:
            warnings.warn(
                "PyAvReader ignores gpu_idx; TorchAudioStreamReader decodes on a GPU", stacklevel=2
            )
        super().__init__(
            path, resize, crop, mean, std, frame_window_size, stride, -1, axis_order, uint8_scale
        )


class _CenterCropVideo(T.Transform):
    """`T.CenterCrop`, but a picture that is too small is an error."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = size_pair(size, "crop")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        top, left = (
            round((full - kept) / 2) for full, kept in zip(plan.size, self.size, strict=True)
        )
        return plan.crop(top, left, *self.size)


def _geometry(
    resize_with_hardware: int | None, resize: int | None, crop: int | Sequence[int] | None
) -> list[T.Transform]:
    steps: list[T.Transform] = []
    if resize_with_hardware is not None:
        steps.append(T.Resize(whole_number(resize_with_hardware, "resize_with_hardware")))
    if resize is not None:
        steps.append(T.Resize(whole_number(resize, "resize"), antialias=False))
    if crop is not None:
        steps.append(_CenterCropVideo(crop))
    return steps


def _values(mean: Any, std: Any, uint8_scale: bool) -> list[T.Transform]:
    if (mean is None) != (std is None):
        raise ValueError("give both mean and std, or neither")
    if mean is None:
        return [] if uint8_scale else [T.Div255()]
    if uint8_scale:
        raise ValueError("normalised pixels do not fit in uint8: drop uint8_scale, or mean and std")
    return [T.Normalize(mean, std)]
