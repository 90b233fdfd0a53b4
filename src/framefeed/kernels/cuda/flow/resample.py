"""Moving a field from one grid to another, bilinearly and with its edges repeated."""

import torch
import triton.language as tl

from framefeed.kernels.cuda.flow.planes import BLOCK, blocks_of, cells, kernel, plane, read_between
from framefeed.kernels.cuda.launch import launch


def sample(field: torch.Tensor, step: float, gain: float, target: torch.Tensor) -> None:
    """Fill `target`, whose cells are `step` of the field's wide, with the field times `gain`."""
    launch(
        _sample,
        blocks_of(target, BLOCK),
        field,
        *field.shape[2:],
        step,
        gain,
        target,
        *target.stride(),
        *target.shape[2:],
        BLOCK,
    )


@kernel
def _sample(
    field,
    height,
    width,
    step,
    gain,
    target,
    item_stride,
    channel_stride,
    row_stride,
    cell_stride,
    rows,
    cols,
    BLOCK: tl.constexpr,
):
    y, x, exists = cells(rows, cols, BLOCK)
    target += tl.program_id(1).to(tl.int64) * item_stride
    target += y.to(tl.int64) * row_stride + x.to(tl.int64) * cell_stride
    centre_y, centre_x = (y + 0.5) * step - 0.5, (x + 0.5) * step - 0.5
    u = read_between(plane(field, 2, 0, height, width), centre_y, centre_x)
    v = read_between(plane(field, 2, 1, height, width), centre_y, centre_x)
    tl.store(target, u * gain, exists)
    tl.store(target + channel_stride, v * gain, exists)
