"""Short cuts for the commonest frames of all: 8-bit 4:2:0, at their own size.

Chroma is upsampled exactly in 16-bit integers, and pixels stay in registers from there to the
result. Bytes are worked out with five bits of fraction, within a tenth of a level of the fused
kernel before rounding. Floats are the very same as that kernel's.
"""

from array import array
from functools import lru_cache
from itertools import chain

import numpy as np
from numba import types

from framefeed.dtypes import Dtype
from framefeed.kernels.color_program import HEAD, LENGTH, Code, assemble
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.bands import Lines, mix_channel
from framefeed.kernels.cpu.color import MIX_ROW, scale_row
from framefeed.kernels.cpu.orders import start_of
from framefeed.kernels.cpu.pixels import UNSCALED
from framefeed.kernels.cpu.shuffles import join, weave, weave_three
from framefeed.kernels.cpu.simd import CACHE_LINE, LANES, Memory, Vec
from framefeed.kernels.jit import inline, kernel, routine
from framefeed.picture import Encoding, Plane
from framefeed.plan.color import Affine, ColorStep, to_rgb
from framefeed.plan.job import Job, Target

_SHORTS = 2 * LANES  # in a vector
_STEP = 2 * _SHORTS  # the pixels that one vector of chroma covers
_FRACTION_BITS = 5
_LUMA_SCALE, _CHROMA_SCALE = 128, 256  # which fill 16 bits with a sample
_SCALING = [Code.SCALE, HEAD + 6, 3, 3, -np.inf, np.inf]  # the head of that instruction
_PLANES = types.UniTuple(types.NamedUniTuple(types.int64, len(Plane._fields), Plane), 3)
_FRAMES = types.Bytes(types.uint8, 1, "C")
_PAIR_BYTES = 16  # in those: a frame of the picture and its place in the target, as int64
_WINDOW = types.UniTuple(types.int64, 4)
_TARGET = types.NamedUniTuple(types.int64, len(Target._fields), Target)

# The weight of Y; those of V in red, U and V in green, and U in blue; the offset of all three.
Weights = tuple[int, ...]
Planes = tuple[Plane, ...]
Window = tuple[int, int, int, int]  # top, height, left and width


def convert(job: Job, uncached: bool) -> bool:
    """Do a job, if it is of this kind."""
    picture, rows, columns, color, target, frames, _ = job
    planes, _, encoding, _, reduction, origin = picture
    if rows.filter or columns.filter or rows.mirrored or columns.mirrored:
        return False
    if (len(planes), planes[0].dtype, origin, reduction) != (3, Dtype.UINT8, (0, 0), 1):
        return False
    if columns.count < _STEP + 2:
        return False
    window = rows.start, rows.count, columns.start, columns.count
    strides, pairs = (target.column_stride, target.channel_stride), array("q", chain(*frames))
    if target.dtype is Dtype.FLOAT32 and strides[0] == 4:
        if (program := _program(encoding, color)) is not None:
            _to_floats(planes, window, program, target, bytes(pairs), uncached)
            return True
    elif target.dtype is Dtype.UINT8 and (strides[0] == 1 or strides == (3, 1)):
        is_even = not (columns.start % 2 or columns.count % 2)
        if is_even and (weights := _weights(encoding, color)):
            _to_bytes(planes, window, weights, target, bytes(pairs))
            return True
    return False


def _is_plain(encoding: Encoding) -> bool:
    form = encoding.components, encoding.depth, encoding.subsampling, encoding.siting, encoding.hdr
    return form == ("yuv", 8, (2, 2), (0.5, 0.0), None)


@lru_cache(64)
def _program(encoding: Encoding, color: tuple[ColorStep, ...]) -> np.ndarray | None:
    """The conversion to RGB and then a scaling, if that is all that these steps are."""
    if not _is_plain(encoding):
        return None
    program, conversion = assemble(color, 3), assemble(to_rgb(encoding), 3)
    if not np.array_equal(program[: len(conversion)], conversion):
        return None
    rest = program[len(conversion) :].tolist() or [*_SCALING, *UNSCALED * 3]
    scales = len(rest) == _SCALING[LENGTH] and rest[:HEAD] == _SCALING
    return np.array([*conversion, *rest[HEAD:]], np.float32) if scales else None


@lru_cache(64)
def _weights(encoding: Encoding, color: tuple[ColorStep, ...]) -> Weights | None:
    if not _is_plain(encoding) or color != to_rgb(encoding):
        return None
    assert isinstance(color[0], Affine)
    red, green, blue = color[0].rows
    one = 1 << _FRACTION_BITS
    luma = round(red[0] * one * 65536 / _LUMA_SCALE)
    chroma = (round(w * one * 65536 / _CHROMA_SCALE) for w in (red[2], *green[1:3], blue[1]))
    # Half a level makes the last shift round, and one unit makes up for the products' truncation.
    return luma, *chroma, round((red[3] + 128 * red[2] + 0.5) * one) + 1


@kernel(_PLANES, _WINDOW, types.float32[::1], _TARGET, _FRAMES, types.boolean)
def _to_floats(
    planes: Planes,
    window: Window,
    program: np.ndarray,
    target: Target,
    frames: bytes,
    uncached: bool,
) -> None:
    top, height, _, width = window
    matrix = np.empty((3, MIX_ROW), np.float32)
    for channel in range(3):
        at, row = len(program) - 6 + 2 * channel, simd.advance(matrix, channel * MIX_ROW)
        scale_row(simd.advance(program, 0), channel, (program[at], program[at + 1]), row)
        row[1], row[2] = row[1] / _CHROMA_SCALE, row[2] / _CHROMA_SCALE
    scratch = np.empty(2 * (width + _STEP), np.int16)
    edges = target.frame_stride | target.row_stride | target.channel_stride | 4 * width
    streams = uncached and not (target.address | edges) % CACHE_LINE
    for pair in range(len(frames) // _PAIR_BYTES):
        own, corner = _ends_of(planes, target, frames, pair)
        for y in range(height):
            lines = _lines(own, window, top + y, 0, scratch)
            outlet = corner + y * target.row_stride, target.channel_stride, streams
            _mix_floats(lines, width, simd.advance(matrix, 0), outlet)
    simd.keep_alive((matrix, scratch))


@routine
def _mix_floats(lines: Lines, width: int, matrix: Memory, outlet: tuple[int, int, bool]) -> None:
    address, apart, streams = outlet
    red, green, blue = matrix, simd.advance(matrix, MIX_ROW), simd.advance(matrix, 2 * MIX_ROW)
    # One plane at a time: streaming to all three in turn takes twice as long.
    mix_channel(lines, (False, True), width, red, address, streams)
    mix_channel(lines, (True, True), width, green, address + apart, streams)
    mix_channel(lines, (True, False), width, blue, address + 2 * apart, streams)


@kernel(_PLANES, _WINDOW, types.UniTuple(types.int16, 6), _TARGET, _FRAMES)
def _to_bytes(
    planes: Planes, window: Window, weights: Weights, target: Target, frames: bytes
) -> None:
    top, height, _, width = window
    scratch = np.empty(2 * (width + _STEP), np.int16)
    for pair in range(len(frames) // _PAIR_BYTES):
        own, corner = _ends_of(planes, target, frames, pair)
        for y in range(height):
            lines = _lines(own, window, top + y, 128, scratch)
            _mix_bytes(lines, width, weights, target, corner + y * target.row_stride)
    simd.keep_alive(scratch)


@inline
def _mix_bytes(lines: Lines, width: int, weights: Weights, target: Target, address: int) -> None:
    (luma, u_line, v_line), result = lines, simd.pointer(address, np.uint8)
    for step in range(0, width, _STEP):
        x = min(step, width - _STEP)
        samples = simd.cast(simd.load(luma, x, _STEP), np.int16) * _LUMA_SCALE
        grey = _weigh(samples, weights[0]) + weights[5]
        blueness = simd.reinterpret(simd.load(u_line, x, _STEP), np.int16)
        redness = simd.reinterpret(simd.load(v_line, x, _STEP), np.int16)
        red = _levels(grey + _weigh(redness, weights[1]))
        green = _levels(grey + _weigh(blueness, weights[2]) + _weigh(redness, weights[3]))
        blue = _levels(grey + _weigh(blueness, weights[4]))
        if target.column_stride == 1:
            simd.store(result, x, red)
            simd.store(result, x + target.channel_stride, green)
            simd.store(result, x + 2 * target.channel_stride, blue)
        else:
            simd.store(result, 3 * x, weave_three(join(red, green), join(blue, blue)))


@inline
def _ends_of(planes: Planes, target: Target, frames: bytes, pair: int) -> tuple[Planes, int]:
    """For one of a job's pairs of frames, the planes to read and the address to write to."""
    (y, u, v), numbers = planes, np.frombuffer(frames, np.int64)
    frame, place = numbers[2 * pair], numbers[2 * pair + 1]
    own = (
        Plane(start_of(y, frame), *y[1:]),
        Plane(start_of(u, frame), *u[1:]),
        Plane(start_of(v, frame), *v[1:]),
    )
    return own, target.address + place * target.frame_stride


@inline
def _lines(planes: Planes, window: Window, row: int, zero: int, scratch: np.ndarray) -> Lines:
    """The luma of a row of a window, and its chroma less `zero` and times _CHROMA_SCALE."""
    (y, u, v), (_, _, left, width) = planes, window
    luma = simd.pointer(y.address + row * y.row_stride + left, np.uint8)
    for x in range(0, width + CACHE_LINE - 1, CACHE_LINE):
        simd.prefetch(luma, x + 4 * y.row_stride)
    u_line = simd.recast(simd.advance(scratch, 0), np.uint16)
    v_line = simd.advance(u_line, width + _STEP)
    first, count = left // 2, (left + width + 1) // 2 - left // 2
    _widen(u, row, first, count, zero, u_line)
    _widen(v, row, first, count, zero, v_line)
    return luma, simd.advance(u_line, left % 2), simd.advance(v_line, left % 2)


@inline
def _widen(plane: Plane, row: int, first: int, count: int, zero: int, line: Memory) -> None:
    """Even pixels lie on a sample, and odd ones halfway to the next."""
    other = min(max(row // 2 + row % 2 * 2 - 1, 0), plane.height - 1)
    near = simd.pointer(plane.address + row // 2 * plane.row_stride + first, np.uint8)
    far = simd.pointer(plane.address + other * plane.row_stride + first, np.uint8)
    followed = min(count, plane.width - 1 - first)  # The last in the plane has no next.
    for step in range(0, followed, _SHORTS):
        at = min(step, followed - _SHORTS)
        simd.prefetch(far, at + 3 * plane.row_stride)
        here, following = _half(near, far, at, zero), _half(near, far, at + 1, zero)
        simd.store(line, 2 * at, weave(here + here, here + following))
    if followed < count:
        last = (3 * np.int64(near[followed]) + far[followed] - 4 * zero) * (_CHROMA_SCALE // 4)
        line[2 * followed] = line[2 * followed + 1] = last


@inline
def _half(near: Memory, far: Memory, at: int, zero: int) -> Vec:
    """Half the chroma at the height of a row of pixels."""
    quarters = simd.cast(simd.load(near, at, _SHORTS), np.uint16) * 3
    quarters += simd.cast(simd.load(far, at, _SHORTS), np.uint16)
    return (quarters - 4 * zero) * (_CHROMA_SCALE // 8)


@inline
def _weigh(samples: Vec, weight: int) -> Vec:
    """The upper halves of the products, which is one instruction."""
    weights = simd.cast(simd.splat(weight, _STEP), np.int32)
    return simd.cast(simd.cast(samples, np.int32) * weights >> 16, np.int16)


@inline
def _levels(values: Vec) -> Vec:
    return simd.cast(simd.minimum(simd.maximum(values >> _FRACTION_BITS, 0), 255), np.uint8)
