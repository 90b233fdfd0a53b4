"""Optical flow on NumPy arrays."""

from framefeed.kernels.cpu.flow.clips import adopt, empty, solve

__all__ = ["adopt", "empty", "solve"]
