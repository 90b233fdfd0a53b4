"""Optical flow on CUDA tensors."""

from framefeed.kernels.cuda.flow.solver import adopt, empty, solve, solve_each

__all__ = ["adopt", "empty", "solve", "solve_each"]
