"""The horizontal pass over planes of integers, by looking up bytes rather than by transposing.

Unless a picture shrinks over fourfold, the samples under four neighbouring outputs lie within 16
bytes, so one byte shuffle fetches a tap for each output in a vector. Rows take this pass once, a
few at a time, into a ring that holds just those which the vertical pass has still to blend.
"""

from typing import NamedTuple

import numpy as np

from framefeed.dtypes import Dtype
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.groups import Group, plane_of, reach
from framefeed.kernels.cpu.orders import start_of
from framefeed.kernels.cpu.pixels import ITEM_BYTES, RUN, split_bytes
from framefeed.kernels.cpu.simd import LANES, TABLE_BYTES, Memory, Vec
from framefeed.kernels.jit import inline, routine

BAND = 384  # the most columns in a ring, so that it stays in the first-level cache
STEP = RUN  # the pixels that a loop takes at once; a ring's lines are padded to a multiple
LINE_STRIDE = BAND + 16  # so that lines do not share the cache's sets

_LINES = 6  # that take the pass together: whole rows of one, two or three channels
_QUAD = 4  # the outputs that share a table
_QUADS = LANES // _QUAD
_MOST_TAPS = 6  # whose weights and picks the registers hold at once
_MOST_REACH = 64  # the bytes that one output may weigh
_SAMPLES_STRIDE = 5 * (BAND + _MOST_REACH)  # Outputs are at most five bytes apart.


class Tables(NamedTuple):
    """The taps of a band's columns, laid out for `simd.look_up`."""

    count: int  # type: ignore[assignment]  # of outputs in a line, padded
    taps: int  # of each, padded with zero weights
    taps_at_once: int
    shared: bool  # whether one table serves all the quads of a vector
    item: int  # the bytes in a sample
    offsets: Memory  # where in a line of samples each quad's first table starts
    picks: Memory  # the bytes of that table which are each output's first sample
    next_pick: int  # what moves a pick on by a tap
    weights: Memory  # for each vector of outputs, a vector for each tap


class Ring(NamedTuple):
    """The working memory for a band of a group's planes."""

    tables: Tables
    left: int  # the columns and rows that are read
    right: int
    rows: int
    samples: Memory  # _LINES lines of bytes, copied from the planes
    coming: Memory  # for each of those, the address of bytes that it will hold soon
    lines: Memory  # the ring itself
    slots: Memory  # where in it each row that is read goes
    taken: Memory  # one number: how many of those the frame has had


@routine
def suit(group: Group) -> bool:
    plane, columns = plane_of(group, 0), group.columns
    of_bytes = plane.dtype == Dtype.UINT8 and plane.channels in (1, 3)
    of_words = plane.dtype == Dtype.UINT16 and plane.channels == 1
    item = ITEM_BYTES[plane.dtype]
    room = TABLE_BYTES // item - _spread(columns.starts, columns.outputs, _QUAD)
    # With few of many taps in each table, transposing is quicker.
    fits = room * item >= min(columns.longest, 3) and columns.weights_stride * item <= _MOST_REACH
    return (of_bytes or of_words) and fits


@routine
def _spread(starts: Memory, count: int, neighbours: int) -> int:
    """How far apart any so many outputs in a row start."""
    last, spread = min(neighbours, count) - 1, np.int32(0)
    for x in range(count - last):
        spread = max(spread, abs(np.int32(starts[x + last] - starts[x])))
    return int(spread)


@routine
def ring_for(group: Group, first: int, count: int) -> tuple[Ring, np.ndarray]:
    """A ring for some columns of rows that ascend, and the memory that must outlive it."""
    top, bottom, row_taps = reach(group.rows, 0, group.rows.outputs)
    left, right, taps = reach(group.columns, first, count)
    batch, padded = _LINES // group.channels, -(-count // STEP) * STEP
    size = (row_taps + 2 * batch - 2) // batch * _LINES * LINE_STRIDE

    samples_size, tables_size = _LINES * _SAMPLES_STRIDE // 4, (taps + 2) * padded
    numbers_size = 2 * (_LINES + 1 + bottom - top + _MOST_TAPS)
    memory = np.empty(size + samples_size + tables_size + numbers_size + LANES, np.float32)
    lines = simd.aligned(memory)
    samples = simd.recast(simd.advance(lines, size), np.uint8)
    weights = simd.advance(lines, size + samples_size)
    coming = simd.recast(simd.advance(weights, tables_size), np.int64)
    taken, slots = simd.advance(coming, _LINES), simd.advance(coming, _LINES + 1)
    slot = 0
    for row in range(bottom - top):
        slots[row] = slot
        slot += group.channels * LINE_STRIDE
        slot = slot if slot < size else 0
    tables = _lay_out(group, (first, count, padded), left, taps, weights)
    return Ring(tables, left, right, bottom - top, samples, coming, lines, slots, taken), memory


@inline
def _lay_out(
    group: Group, band: tuple[int, int, int], left: int, taps: int, weights: Memory
) -> Tables:
    (first, count, padded), stride = band, group.columns.weights_stride
    item = ITEM_BYTES[plane_of(group, 0).dtype]
    starts = simd.advance(group.columns.starts, first)
    room = TABLE_BYTES // item
    at_once = min(room - _spread(starts, count, _QUAD), _MOST_TAPS)
    shared = taps <= min(room - _spread(starts, count, LANES), 4)
    sharers = LANES if shared else _QUAD

    picks = simd.recast(simd.advance(weights, taps * padded), np.int32)
    offsets = simd.advance(picks, padded)
    # A sample's bytes go to the bottom of a lane, and those above them are cleared.
    first_pick, next_pick = (0x80808000, 0x01) if item == 1 else (0x80800100, 0x0202)
    for quad in range(0, padded, _QUAD):
        head = quad & -sharers
        lowest = min(starts[min(head, count - 1)], starts[min(head + sharers, count) - 1])
        offsets[quad // _QUAD] = (lowest - left) * item
        own = simd.gather(starts, simd.minimum(simd.iota(_QUAD) + quad, count - 1))
        simd.store(picks, quad, (own - lowest) * next_pick + first_pick)
    for x in range(0, padded, LANES):
        places = (simd.minimum(simd.iota(LANES) + x, count - 1) + first) * stride
        for tap in range(taps):
            shares = simd.gather(simd.advance(group.columns.weights, tap), places)
            simd.store(weights, x * taps + tap * LANES, shares)
    return Tables(padded, taps, at_once, shared, item, offsets, picks, next_pick, weights)


@inline
def slots_for(group: Group, ring: Ring, y: int) -> Memory:
    """Where in the ring the rows are that output row `y` blends."""
    return simd.advance(ring.slots, group.rows.starts[y] - group.rows.starts[0])


@inline
def fill(group: Group, ring: Ring, frame: int, y: int) -> None:
    """Bring in the rows that output row `y` blends. A frame's rows come in order, from 0."""
    batch, tables, taken = _LINES // group.channels, ring.tables, ring.taken
    if y == 0:
        taken[0] = 0
        _copy_rows(group, ring, frame, 0)
    while taken[0] < group.rows.starts[y] - group.rows.starts[0] + group.rows.counts[y]:
        result = simd.advance(ring.lines, ring.slots[taken[0]])
        tap = 0
        while tap < tables.taps:
            _blend_across((ring.samples, ring.coming, result), tap, tables)
            tap += tables.taps_at_once
        # Copied early, since a load across two recent stores waits for all the stores before them.
        taken[0] += batch
        _copy_rows(group, ring, frame, taken[0])


@inline
def _copy_rows(group: Group, ring: Ring, frame: int, first: int) -> None:
    """Into lines of samples, where tables may pass their ends."""
    batch, item = _LINES // group.channels, ring.tables.item
    for number in range(group.count):
        plane = plane_of(group, number)
        address = start_of(plane, frame) + ring.left * plane.channels * item
        address += (group.rows.starts[0] + first) * plane.row_stride
        count = (ring.right - ring.left) * item
        for y in range(batch):
            row, line = address + y * plane.row_stride, y * group.channels + number
            for channel in range(plane.channels):
                ring.coming[line + channel] = row + 2 * batch * plane.row_stride + channel * count
            if first + y < ring.rows:
                samples = simd.advance(ring.samples, line * _SAMPLES_STRIDE)
                _copy_row(simd.pointer(row, np.uint8), count, plane.channels, samples)


@routine
def _copy_row(row: Memory, count: int, channels: int, line: Memory) -> None:
    if count < STEP:
        for channel in range(channels):
            for x in range(count):
                line[channel * _SAMPLES_STRIDE + x] = row[x * channels + channel]
    elif channels == 1:
        for step in range(0, count, STEP):
            x = min(step, count - STEP)
            simd.store(line, x, simd.load(row, x, STEP))
    else:
        for step in range(0, count, STEP):
            x = min(step, count - STEP)
            red, green, blue = split_bytes(row, x)
            simd.store(line, x, red)
            simd.store(line, x + _SAMPLES_STRIDE, green)
            simd.store(line, x + 2 * _SAMPLES_STRIDE, blue)


@routine
def _blend_across(lines: tuple[Memory, Memory, Memory], first: int, tables: Tables) -> None:
    """Add the taps from `first` on that one table holds, given (samples, coming, result)."""
    taps = min(tables.taps - first, tables.taps_at_once)
    # With a constant count, the taps stay in registers.
    if tables.shared:
        if taps == 1:
            _add_taps(lines, tables, 0, 1, True)
        elif taps == 2:
            _add_taps(lines, tables, 0, 2, True)
        elif taps == 3:
            _add_taps(lines, tables, 0, 3, True)
        else:
            _add_taps(lines, tables, 0, 4, True)
    elif taps == 1:
        _add_taps(lines, tables, first, 1, False)
    elif taps == 2:
        _add_taps(lines, tables, first, 2, False)
    elif taps == 3:
        _add_taps(lines, tables, first, 3, False)
    elif taps == 4:
        _add_taps(lines, tables, first, 4, False)
    elif taps == 5:
        _add_taps(lines, tables, first, 5, False)
    else:
        _add_taps(lines, tables, first, _MOST_TAPS, False)


@inline
def _add_taps(
    lines: tuple[Memory, Memory, Memory], tables: Tables, first: int, taps: int, shared: bool
) -> None:
    samples, coming, result = lines
    samples = simd.advance(samples, first * tables.item)
    for x in range(0, tables.count, LANES):
        offset = tables.offsets[x // _QUAD]
        offsets = (
            simd.splat(offset, _QUADS) if shared else simd.load(tables.offsets, x // _QUAD, _QUADS)
        )
        picks = simd.load(tables.picks, x, LANES)
        weights = _six_vectors(simd.advance(tables.weights, x * tables.taps + first * LANES))
        for line in range(_LINES):
            # Spread over this loop, fetching takes no time. The hardware cannot foresee a new row.
            simd.prefetch(simd.pointer(coming[line], np.uint8), np.int64(offset))
            octets = simd.load_tables(simd.advance(samples, line * _SAMPLES_STRIDE), offsets)
            sums = simd.advance(result, line * LINE_STRIDE + x)
            # The sum has one order however its taps are grouped, so that it rounds alike.
            total = simd.load(sums, 0, LANES) if first else simd.splat(np.float32(0), LANES)
            for tap in range(taps):
                found = simd.look_up(octets, picks + tap * tables.next_pick)
                total += simd.cast(found, np.float32) * weights[tap]
            simd.store(sums, 0, total)


@inline
def _six_vectors(memory: Memory) -> tuple[Vec, ...]:
    """Those that go unused are not loaded."""
    return (
        simd.load(memory, 0, LANES),
        simd.load(memory, LANES, LANES),
        simd.load(memory, 2 * LANES, LANES),
        simd.load(memory, 3 * LANES, LANES),
        simd.load(memory, 4 * LANES, LANES),
        simd.load(memory, 5 * LANES, LANES),
    )
