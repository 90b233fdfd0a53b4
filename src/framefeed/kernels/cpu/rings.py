"""The horizontal pass over planes of integers, by looking up bytes rather than by transposing.

Unless a picture shrinks about fivefold, the samples under four neighbouring outputs lie within 16
bytes, so one byte shuffle fetches a tap for each output in a vector. Rows take this pass once, a
few at a time, into a ring that holds just those which the vertical pass has still to blend.
"""

from typing import NamedTuple

import numpy as np

from framefeed.dtypes import Dtype
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.groups import Group, plane_of, reach
from framefeed.kernels.cpu.pixels import ITEM_BYTES
from framefeed.kernels.cpu.simd import CACHE_LINE, LANES, TABLE_BYTES, Memory, Vec
from framefeed.kernels.jit import inline, routine

BAND = 256  # the most output columns in a ring, so that it stays in the first-level cache
STEP = 32  # the pixels that a loop takes at once; a ring's columns are padded to a multiple
LINE_STRIDE = BAND + 16  # A power of two would thrash the cache.

_LINES = 6  # that take the pass together: whole rows of one, two or three channels
_QUAD = 4  # the outputs that share a table
_QUADS = LANES // _QUAD
_MOST_TAPS = 6  # whose weights and picks the registers hold at once
_MOST_SPREAD = 64  # the bytes that the taps of one output may cover
_SAMPLES_STRIDE = 6 * BAND + 3 * _MOST_SPREAD  # Outputs are under six bytes apart.
_TRIPLES = 3 * STEP
_first, _second, _third = (simd.shuffler(range(at, _TRIPLES, 3)) for at in range(3))


class Tables(NamedTuple):
    """The taps of a band's columns, laid out for `simd.look_up`."""

    taps: int  # of each output, padded with zero weights
    taps_at_once: int
    shared: bool  # whether one table serves all the quads of a vector
    offsets: Memory  # where in a line of samples each quad's first table starts
    picks: Memory  # the bytes of that table which are each output's first sample
    next_sample: int  # what moves a pick on by one
    weights: Memory  # for each vector of outputs, a vector for each tap


class Ring(NamedTuple):
    """The working memory for a band of a group's planes."""

    columns: int  # padded
    tables: Tables
    left: int  # the samples that are read
    right: int
    rows: int
    samples: Memory  # _LINES lines of bytes, copied from the planes
    lines: Memory  # the ring itself
    slots: Memory  # where in it each row that is read goes
    taken: Memory  # one number: how many of those the frame has had


@routine
def suit(group: Group) -> bool:
    plane, columns = plane_of(group, 0), group.columns
    of_bytes = plane.dtype == Dtype.UINT8 and plane.channels in (1, 3)
    of_words = plane.dtype == Dtype.UINT16 and plane.channels == 1
    item = ITEM_BYTES[plane.dtype]
    fits = _spread(columns.starts, columns.outputs, _QUAD) * item < TABLE_BYTES
    return (of_bytes or of_words) and fits and columns.weights_stride * item <= _MOST_SPREAD


@routine
def _spread(starts: Memory, count: int, neighbours: int) -> int:
    """How far apart any so many outputs in a row start."""
    last, spread = min(neighbours, count) - 1, 0
    for x in range(count - last):
        spread = max(spread, abs(starts[x + last] - starts[x]))
    return spread


@routine
def ring_for(group: Group, first: int, count: int) -> tuple[Ring, np.ndarray]:
    """A ring for some columns of rows that ascend, and the memory that must outlive it."""
    top, bottom, row_taps = reach(group.rows, 0, group.rows.outputs)
    left, right, taps = reach(group.columns, first, count)
    batch, columns = _LINES // group.channels, -(-count // STEP) * STEP
    size = (row_taps + 2 * batch - 2) // batch * _LINES * LINE_STRIDE

    samples_size, tables_size = _LINES * _SAMPLES_STRIDE // 4, (taps + 2) * columns
    memory = np.empty(
        size + samples_size + tables_size + 2 * (bottom - top + 4) + LANES, np.float32
    )
    lines = simd.aligned(memory)
    samples = simd.recast(simd.advance(lines, size), np.uint8)
    weights = simd.advance(lines, size + samples_size)
    taken = simd.recast(simd.advance(weights, tables_size), np.int64)
    slots = simd.advance(taken, 1)
    slot = 0
    for row in range(bottom - top):
        slots[row] = slot
        slot += group.channels * LINE_STRIDE
        slot = slot if slot < size else 0
    tables = _lay_out(group, first, count, columns, left, taps, weights)
    return Ring(columns, tables, left, right, bottom - top, samples, lines, slots, taken), memory


@inline
def _lay_out(
    group: Group, first: int, count: int, columns: int, left: int, taps: int, weights: Memory
) -> Tables:
    item, stride = ITEM_BYTES[plane_of(group, 0).dtype], group.columns.weights_stride
    starts = simd.advance(group.columns.starts, first)
    given = simd.advance(group.columns.weights, first * stride)
    room = TABLE_BYTES // item
    shared = taps <= min(room - _spread(starts, count, LANES), 4)
    sharers = LANES if shared else _QUAD
    picks = simd.recast(simd.advance(weights, taps * columns), np.int32)
    offsets = simd.advance(picks, columns)
    # A sample's bytes go to the bottom of a lane, and those above them are cleared.
    first_sample, next_sample = (0x80808000, 0x01) if item == 1 else (0x80800100, 0x0202)
    for head in range(0, columns, sharers):
        lowest = min(starts[min(head, count - 1)], starts[min(head + sharers, count) - 1])
        for x in range(head, head + sharers):
            output = min(x, count - 1)
            offsets[x // _QUAD] = (lowest - left) * item
            picks[x] = first_sample + (starts[output] - lowest) * next_sample
    for tap in range(taps):
        for x in range(0, columns, LANES):
            for lane in range(LANES):
                weights[x * taps + tap * LANES + lane] = given[
                    min(x + lane, count - 1) * stride + tap
                ]
    at_once = min(room - _spread(starts, count, _QUAD), _MOST_TAPS)
    return Tables(taps, at_once, shared, offsets, picks, next_sample, weights)


@inline
def slots_for(group: Group, ring: Ring, y: int) -> Memory:
    """Where in the ring the rows are that output row `y` blends."""
    return simd.advance(ring.slots, group.rows.starts[y] - group.rows.starts[0])


@inline
def fill(group: Group, ring: Ring, frame: int, y: int) -> None:
    """Bring in the rows that output row `y` blends. A frame's rows come in order, from 0."""
    if y == 0:
        ring.taken[0] = 0
    while ring.taken[0] < group.rows.starts[y] - group.rows.starts[0] + group.rows.counts[y]:
        ring.taken[0] = _take_rows(group, ring, frame, ring.taken[0])


@routine
def _take_rows(group: Group, ring: Ring, frame: int, done: int) -> int:
    if not done:
        _copy_rows(group, ring, frame, 0)
    tables, result = ring.tables, simd.advance(ring.lines, ring.slots[done])
    item = ITEM_BYTES[plane_of(group, 0).dtype]
    for tap in range(0, tables.taps, tables.taps_at_once):
        samples = simd.advance(ring.samples, tap * item)
        _blend_across(samples, result, ring.columns, tap, tables)
    # Copied early, since a load across two recent stores waits for all the stores before them.
    done += _LINES // group.channels
    _copy_rows(group, ring, frame, done)
    return done


@routine
def _copy_rows(group: Group, ring: Ring, frame: int, first: int) -> None:
    """To a line for each channel, where tables may pass its end."""
    batch = _LINES // group.channels
    for number in range(group.count):
        plane = plane_of(group, number)
        item = ITEM_BYTES[plane.dtype]
        address = plane.address + frame * plane.frame_stride + ring.left * plane.channels * item
        address += (group.rows.starts[0] + first) * plane.row_stride
        count, ahead = (ring.right - ring.left) * item, 2 * batch * plane.row_stride
        for y in range(min(batch, ring.rows - first)):
            row = simd.pointer(address + y * plane.row_stride, np.uint8)
            line = simd.advance(ring.samples, (y * group.channels + number) * _SAMPLES_STRIDE)
            _copy_row(row, count, plane.channels, ahead, line)


@inline
def _copy_row(row: Memory, count: int, channels: int, ahead: int, line: Memory) -> None:
    """Meanwhile fetch the bytes so far `ahead`: the hardware does not foresee a new row."""
    if count < STEP:
        for channel in range(channels):
            for x in range(count):
                line[channel * _SAMPLES_STRIDE + x] = row[x * channels + channel]
    elif channels == 1:
        for step in range(0, count, STEP):
            x = min(step, count - STEP)
            simd.prefetch(row, x + ahead)
            simd.store(line, x, simd.load(row, x, STEP))
    else:
        for step in range(0, count, STEP):
            x = min(step, count - STEP)
            simd.prefetch(row, 3 * x + ahead)
            simd.prefetch(row, 3 * x + ahead + CACHE_LINE)
            pixels = simd.load(row, 3 * x, _TRIPLES)
            simd.store(line, x, _first(pixels, pixels))
            simd.store(line, x + _SAMPLES_STRIDE, _second(pixels, pixels))
            simd.store(line, x + 2 * _SAMPLES_STRIDE, _third(pixels, pixels))


@routine
def _blend_across(samples: Memory, result: Memory, count: int, first: int, tables: Tables) -> None:
    taps, lines = min(tables.taps - first, tables.taps_at_once), (samples, result, count)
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
    lines: tuple[Memory, Memory, int], tables: Tables, first: int, taps: int, shared: bool
) -> None:
    """Add some taps to the lines of `result`, or start those if they are the first."""
    samples, result, count = lines
    for x in range(0, count, LANES):
        offsets = simd.load(tables.offsets, x // _QUAD, _QUADS)
        if shared:
            offsets = simd.splat(tables.offsets[x // _QUAD], _QUADS)
        picks = simd.load(tables.picks, x, LANES)
        weights = _six_vectors(simd.advance(tables.weights, x * tables.taps + first * LANES))
        for line in range(_LINES):
            octets = simd.load_tables(simd.advance(samples, line * _SAMPLES_STRIDE), offsets)
            total = simd.cast(simd.look_up(octets, picks), np.float32) * weights[0]
            for tap in range(1, taps):
                found = simd.look_up(octets, picks + tap * tables.next_sample)
                total += simd.cast(found, np.float32) * weights[tap]
            if first:
                total += simd.load(result, line * LINE_STRIDE + x, LANES)
            simd.store(result, line * LINE_STRIDE + x, total)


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
