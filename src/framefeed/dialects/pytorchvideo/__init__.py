"""pytorchvideo's `transforms` and `data`, under the same names. Needs the `torch` extra."""

from framefeed.dialects.pytorchvideo import data, transforms

__all__ = ["data", "transforms"]
