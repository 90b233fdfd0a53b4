"""Image and video files to model-ready batches."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from framefeed.ceilings import limits
from framefeed.errors import MediaError

if TYPE_CHECKING:
    from framefeed.data.datasets import ImageDataset, VideoDataset
    from framefeed.data.loader import Loader
    from framefeed.data.prepare import prepare
    from framefeed.data.ray import to_ray
    from framefeed.flow import optical_flow
    from framefeed.readers.apply import apply
    from framefeed.readers.image import read_image
    from framefeed.readers.samplers import RandomClip, UniformFrames, Windows
    from framefeed.readers.video import Video

# Each name is imported on first use, so that a program loads only the libraries it needs.
_MODULES = {
    "ImageDataset": "data.datasets",
    "Loader": "data.loader",
    "RandomClip": "readers.samplers",
    "UniformFrames": "readers.samplers",
    "Video": "readers.video",
    "VideoDataset": "data.datasets",
    "Windows": "readers.samplers",
    "apply": "readers.apply",
    "prepare": "data.prepare",
    "optical_flow": "flow",
    "read_image": "readers.image",
    "to_ray": "data.ray",
}

__all__ = [
    "ImageDataset",
    "Loader",
    "MediaError",
    "RandomClip",
    "UniformFrames",
    "Video",
    "VideoDataset",
    "Windows",
    "apply",
    "limits",
    "optical_flow",
    "prepare",
    "read_image",
    "to_ray",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
