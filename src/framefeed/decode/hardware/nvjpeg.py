"""nvJPEG through nvImageCodec, on only the region that is needed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from framefeed.decode.hardware.refusal import Refusal
from framefeed.decode.image import markers
from framefeed.decode.image.jpeg import Jpeg
from framefeed.picture import Encoding, Need, Picture, Plane
from framefeed.plan.gpu import OnCard

if TYPE_CHECKING:
    import torch

# Chroma is interpolated, as by libjpeg. Before 13.2, nvJPEG gets that wrong in a region's outermost
# pixels, and so declines regions unless told otherwise. The margin keeps those pixels out of use.
_OPTIONS = ":fancy_upsampling=1 :enable_roi_fancy_upsampling=1"
_MARGIN = 2
_RGB = Encoding("rgb")

# For each GPU. A decoder serves one thread at a time, and is costly to make.
_idle_decoders: defaultdict[int, list[Any]] = defaultdict(list)


@cache
def what_is_missing() -> str | None:
    try:
        _library()
    except ImportError:
        return (
            'JPEGs need nvImageCodec: pip install "nvidia-nvimgcodec-cu13[nvjpeg]", '
            "or -cu12 if that is torch's CUDA"
        )
    return None


def decode(jpeg: Jpeg, need: Need, stream: "torch.cuda.Stream") -> Picture:
    """RGB on the card, for work on `stream`."""
    layout, library = jpeg.layout, _library()
    if not markers.has_end(jpeg.data, layout.scan):  # nvJPEG might make up the missing rows.
        raise Refusal("the JPEG has no end marker")
    top, left = (max(start - _MARGIN, 0) // 2 * 2 for start in (need.top, need.left))
    bottom = min(need.bottom + _MARGIN, layout.height)
    right = min(need.right + _MARGIN, layout.width)
    # Plans apply the orientation themselves.
    options = library.DecodeParams(apply_exif_orientation=False, color_spec=library.ColorSpec.SRGB)
    try:
        code = library.CodeStream(bytes(jpeg.data))
        if (bottom - top, right - left) != (layout.height, layout.width):
            code = code.get_sub_code_stream(region=library.Region(top, left, bottom, right))
        with _decoder(stream.device.index) as decoder:
            image = decoder.decode(code, params=options, cuda_stream=stream.cuda_stream)
    except RuntimeError as error:
        raise Refusal(f"nvJPEG failed ({error})") from error
    if image is None:
        raise Refusal("nvJPEG cannot decode it")

    described = image.__cuda_array_interface__
    height, width, channels = shape = tuple(described["shape"])
    if shape != (bottom - top, right - left, 3):
        raise Refusal(f"nvJPEG gave pixels of shape {shape}")
    row_stride = described["strides"][0] if described["strides"] else width * channels
    plane = Plane(described["data"][0], height, width, channels, row_stride)
    owner = OnCard(image, height * row_stride, on_default_stream=False)
    return Picture((plane,), owner, _RGB, origin=(top, left))


def _library() -> Any:
    return import_module("nvidia.nvimgcodec")


@contextmanager
def _decoder(gpu: int) -> Iterator[Any]:
    try:
        decoder = _idle_decoders[gpu].pop()
    except IndexError:
        library = _library()
        kinds = library.BackendKind  # All but the CPU's, whose use would go uncounted.
        backends = [kinds.HW_GPU_ONLY, kinds.GPU_ONLY, kinds.HYBRID_CPU_GPU]
        decoder = library.Decoder(
            device_id=gpu,
            max_num_cpu_threads=1,
            backends=[library.Backend(kind) for kind in backends],
            options=_OPTIONS,
        )
    yield decoder
    _idle_decoders[gpu].append(decoder)
