"""The fused kernel: resample, recolour and store, within the first-level cache."""

import numpy as np
from numba import types

from framefeed.kernels.cpu import bands, native, simd, strips
from framefeed.kernels.cpu.blocks import writer_for
from framefeed.kernels.cpu.groups import group_of
from framefeed.kernels.cpu.orders import Order, plane_at, read_order
from framefeed.kernels.jit import inline, kernel
from framefeed.kernels.taps import Grid, place, weigh
from framefeed.plan.axis import Axis
from framefeed.plan.job import Target


@kernel(types.Bytes(types.uint8, 1, "C"))
def run_orders(orders: bytes) -> None:
    """Execute each of these orders and native calls, laid end to end."""
    octets = np.frombuffer(orders, np.uint8)
    at = 0
    while at < len(octets):
        words = simd.recast(simd.advance(octets, at), np.int64)
        if words[0]:
            native.call(words[0], (simd.address(words),))
            at += words[1]
        else:
            order, count = read_order(words)
            _run(order)
            at += 8 * count


@inline
def _run(order: Order) -> None:
    rows, target = _top_down(order.rows, order.target)
    (columns, origin, reduction), (subsampling, siting) = order[1:4], order[5:7]
    planes, count = order.planes, order.plane_count
    first, last = plane_at(planes, 0), plane_at(planes, count - 1)
    alike = count == 1 or (subsampling == (1, 1) and first.channels == last.channels == 1)
    leading = count if alike else 1

    vertical, horizontal = weigh(rows, reduction), weigh(columns, reduction)
    down = place(vertical, Grid(first.height, origin[0], reduction, 1, 0.0))
    across = place(horizontal, Grid(first.width, origin[1], reduction, 1, 0.0))
    chroma_down, chroma_across = down, across
    if not alike:
        (tall, wide), (top, left) = subsampling, origin
        chroma_down = place(vertical, Grid(last.height, top // tall, reduction, tall, siting[0]))
        chroma_across = place(
            horizontal, Grid(last.width, left // wide, reduction, wide, siting[1])
        )
    main = group_of(planes, 0, leading, down, across)
    chroma = group_of(planes, leading % count, count - leading, chroma_down, chroma_across)

    writer, memory = writer_for(order, target, main.channels + chroma.channels)
    # Strips read plain runs of columns at once, with no pass across them.
    resamples = columns.filter or chroma.count
    if resamples and bands.suit(main, chroma, rows.box_length / rows.size / reduction):
        bands.run(main, chroma, order.frames, order.frame_count, writer)
    else:
        copies = not columns.filter, not columns.filter and subsampling[1] == 1
        strips.run(main, chroma, copies, order.frames, order.frame_count, writer)
    simd.keep_alive((down, across, chroma_down, chroma_across, memory))


@inline
def _top_down(rows: Axis, target: Target) -> tuple[Axis, Target]:
    """The same work in the order of the planes' own rows."""
    first, step, count = rows[-3:]
    address, row_stride = target.address, target.row_stride
    if (step < 0) != (rows.mirrored != 0):
        first, step = first + (count - 1) * step, -step
        address, row_stride = address + (count - 1) * row_stride, -row_stride
    ordered = Axis(*rows[:-3], first, step, count)
    return ordered, Target(address, *target[1:-2], row_stride, target.column_stride)
