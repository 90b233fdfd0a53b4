"""Kernels for common stages so light that the fused kernel's floats would be most of their cost.

Each declines what it does not suit, which then goes to the fused kernel. None changes a result by
more than rounding does.
"""
