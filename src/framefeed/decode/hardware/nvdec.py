"""NVDEC through FFmpeg, which gets the same packets in the same order as on the CPU."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from framefeed.decode.hardware.refusal import Refusal
from framefeed.decode.video.pictures import layout_of
from framefeed.decode.video.source import VideoSource
from framefeed.errors import MediaError
from framefeed.picture import Picture, Plane, Sink
from framefeed.plan.gpu import OnCard

if TYPE_CHECKING:
    import torch

# Their standards fix every bit of a frame. Older codecs let each decoder round in its own way.
_EXACT_CODECS = {"h264", "hevc", "vp8", "vp9", "av1"}
_FORMATS = {"nv12", "p010le", "p012le", "p016le", "nv16", "p210le", "p212le", "p216le", "yuv444p"}
_RGB_MATRIX = 0  # NVDEC labels such planes as YUV.


@cache
def what_is_missing() -> str | None:
    if "cuda" not in hwdevices_available():
        return "videos need a build of PyAV whose FFmpeg has CUDA, as its wheels do"
    try:
        ctypes.CDLL("libnvcuvid.so.1")
    except OSError:
        return (
            "videos need the driver's libnvcuvid.so.1 (in a container, add video to "
            "NVIDIA_DRIVER_CAPABILITIES)"
        )
    return None


def read(
    source: VideoSource, frames: Sequence[int], sink: Sink, stream: "torch.cuda.Stream"
) -> None:
    """Give `sink` pictures that lie on the card. A `Refusal` may come after some of them."""
    if source.index.codec not in _EXACT_CODECS:
        raise Refusal(f"NVDEC would not give the CPU's pixels for {source.index.codec}")
    in_sink = False

    def deliver(frames: dict[int, av.VideoFrame]) -> None:
        nonlocal in_sink
        for number, frame in frames.items():
            picture = _picture_of(frame, source)
            in_sink = True
            sink(number, picture)
            in_sink = False

    stream.query()  # A thread is bound to torch's context only by its first call to CUDA.
    try:
        source.decode(frames, deliver, _accelerator(stream.device.index))
    except (MediaError, RuntimeError) as error:  # The second is PyAV's, for an unknown codec.
        if in_sink:
            raise
        raise Refusal(f"NVDEC failed ({getattr(error, 'cause', error)})") from error


@cache
def _accelerator(gpu: int) -> HWAccel:
    # Asking for the primary context would set flags on it that clash with torch's.
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    return HWAccel(
        "cuda", str(gpu), allow_software_fallback=False, options=options, is_hw_owned=True
    )


def _picture_of(frame: av.VideoFrame, source: VideoSource) -> Picture:
    if frame.format.name != "cuda" or frame.sw_format is None:
        raise Refusal("FFmpeg did not use NVDEC")
    name, index = frame.sw_format.name, source.index
    if name not in _FORMATS or (name == "yuv444p" and frame.colorspace == _RGB_MATRIX):
        raise Refusal(f"NVDEC gives its frames as {name}")
    channels, dtype, encoding = layout_of(frame, name, index.codec, source.tonemap)
    planes = tuple(
        Plane(plane.buffer_ptr, plane.height, plane.width, count, plane.line_size, dtype)
        for plane, count in zip(frame.planes, channels, strict=True)
    )
    size = sum(plane.height * plane.row_stride for plane in planes)
    coded_size = frame.height, frame.width
    return Picture(
        planes,
        OnCard(frame, size, on_default_stream=True),
        encoding,
        None if coded_size == (index.height, index.width) else coded_size,
    )
