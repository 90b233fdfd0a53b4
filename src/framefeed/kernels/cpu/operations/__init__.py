"""The kernels of `plan.operations`. Each is imported and compiled when it is first needed."""

import numpy as np

from framefeed.plan.nodes import Operation
from framefeed.plan.operations import Convolve, Equalize, Paste, Remap, Rescale, Warp


def run_operation(operation: Operation, source: np.ndarray, target: np.ndarray) -> None:
    match operation:
        case Warp():
            from framefeed.kernels.cpu.operations.warp import warp

            warp(operation, source, target)
        case Convolve():
            from framefeed.kernels.cpu.operations.convolve import convolve

            convolve(operation, source, target)
        case Rescale():
            from framefeed.kernels.cpu.operations.rescale import rescale

            rescale(operation, source, target)
        case Equalize():
            from framefeed.kernels.cpu.operations.equalize import equalize

            equalize(operation, source, target)
        case Remap():
            from framefeed.kernels.cpu.operations.remap import remap

            remap(operation, source, target)
        case Paste(top, left, height, width, values):
            if target is not source:
                target[...] = source
            # Across packed channels, NumPy spreads one number ten times as fast as a colour.
            plain = values.shape[1:] == (1, 1) and len(set(values.flat)) == 1
            box = target[..., top : top + height, left : left + width]
            box[...] = values.flat[0] if plain else values
        case _:
            operation.run(source, target)
