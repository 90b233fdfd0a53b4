"""The short cut for crops and flips that change no value: moving rows without converting them."""

from typing import Any

import numpy as np

from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.pixels import ITEM_BYTES
from framefeed.kernels.cpu.resample import Group, plane_at
from framefeed.kernels.cpu.simd import LANES
from framefeed.kernels.jit import inline, routine
from framefeed.plan.job import Target

_VECTOR_BYTES = 4 * LANES


def _mover(item: Any, mirrored: bool) -> Any:
    lanes = _VECTOR_BYTES // np.dtype(item).itemsize
    arrange = simd.shuffler(range(lanes)[:: -1 if mirrored else 1])

    @inline
    def move(source: int, target: int, count: int) -> None:
        for step in range(0, count, lanes):
            index = min(step, count - lanes)
            at = count - lanes - index if mirrored else index
            values = simd.load(simd.pointer(source, item), at, lanes)
            simd.store(simd.pointer(target, item), index, arrange(values, values))

    return move


_move_bytes = _mover(np.uint8, mirrored=False)
_mirror_bytes, _mirror_words = _mover(np.uint8, mirrored=True), _mover(np.uint32, mirrored=True)


@routine
def copy_frames(group: Group, height: int, target: Target, frames: np.ndarray) -> bool:
    """Copy a direct group whose rows are not resampled, if the target stores pixels as it does."""
    plane = plane_at(group.planes, 0)
    item = ITEM_BYTES[plane.dtype]
    width, pixel = group.right - group.left, plane.channels * item
    mirrored = group.columns.starts[0] != group.left
    if (
        (target.dtype, target.column_stride) != (plane.dtype, pixel)
        or (plane.channels > 1 and target.channel_stride != item)
        or (mirrored and pixel not in (1, 4))
        or width * pixel < _VECTOR_BYTES
    ):
        return False
    for pair in range(len(frames)):
        address = target.address + frames[pair, 1] * target.frame_stride
        for number in range(group.count):
            plane = plane_at(group.planes, number)
            corner = plane.address + frames[pair, 0] * plane.frame_stride + group.left * pixel
            for y in range(height):
                source = corner + group.rows.starts[y] * plane.row_stride
                row = address + number * target.channel_stride + y * target.row_stride
                if not mirrored:
                    _move_bytes(source, row, width * pixel)
                elif pixel == 1:
                    _mirror_bytes(source, row, width)
                else:
                    _mirror_words(source, row, width)
    return True
