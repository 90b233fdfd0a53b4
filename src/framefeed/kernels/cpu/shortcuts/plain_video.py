"""The short cut for the commonest read of all: 8-bit 4:2:0 frames to RGB bytes, at their own size.

It works in 16-bit integers, with five bits of fraction, and keeps them in registers from the planes
to the result. Before rounding, it is within a tenth of a level of the fused kernel.
"""

from functools import lru_cache

import numpy as np
from numba import types

from framefeed.dtypes import Dtype
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.shuffles import join, weave, weave_three
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.jit import inline, kernel
from framefeed.picture import Encoding, Plane
from framefeed.plan.color import Affine, ColorStep, to_rgb
from framefeed.plan.job import Job, Target

_SHORTS = 2 * LANES  # in a vector
_STEP = 2 * _SHORTS  # the pixels that one vector of chroma covers
_FRACTION_BITS = 5
_LUMA_SCALE, _CHROMA_SCALE = 128, 256  # which fill 16 bits with a sample
_PLANE = types.NamedUniTuple(types.int64, len(Plane._fields), Plane)
_TARGET = types.NamedUniTuple(types.int64, len(Target._fields), Target)

# The weight of Y; those of V in red, U and V in green, and U in blue; the offset of all three.
Weights = tuple[int, ...]


def convert(job: Job) -> bool:
    """Execute a job if it is of this kind, and say whether it was."""
    picture, rows, columns, target = job.picture, job.rows, job.columns, job.target
    if rows.filter or columns.filter or target.dtype is not Dtype.UINT8:
        return False
    if (
        (len(picture.planes), picture.planes[0].dtype) != (3, Dtype.UINT8)
        or (picture.origin, picture.reduction) != ((0, 0), 1)
        or (rows.mirrored or columns.mirrored)
        or (columns.start % 2 or columns.count % 2 or columns.count < _STEP)
        or (target.column_stride != 1 and (target.column_stride, target.channel_stride) != (3, 1))
        or not (weights := _weights(picture.encoding, job.color))
    ):
        return False
    y, u, v = picture.planes
    window = rows.start, rows.count, columns.start, columns.count
    for _, frame in job.frames:
        _convert(y, u, v, window, weights, target, frame)
    return True


@lru_cache(64)
def _weights(encoding: Encoding, color: tuple[ColorStep, ...]) -> Weights | None:
    form = encoding.components, encoding.depth, encoding.subsampling, encoding.siting, encoding.hdr
    if form != ("yuv", 8, (2, 2), (0.5, 0.0), None) or color != to_rgb(encoding):
        return None
    assert isinstance(color[0], Affine)
    red, green, blue = color[0].rows
    one = 1 << _FRACTION_BITS
    luma = round(red[0] * one * 65536 / _LUMA_SCALE)
    chroma = (round(w * one * 65536 / _CHROMA_SCALE) for w in (red[2], *green[1:3], blue[1]))
    # Half a level makes the last shift round, and one unit makes up for the products' truncation.
    return luma, *chroma, round((red[3] + 128 * red[2] + 0.5) * one) + 1


@kernel(
    _PLANE,
    _PLANE,
    _PLANE,
    types.UniTuple(types.int64, 4),
    types.UniTuple(types.int16, 6),
    _TARGET,
    types.int64,
)
def _convert(
    y: Plane,
    u: Plane,
    v: Plane,
    window: tuple[int, int, int, int],
    weights: Weights,
    target: Target,
    frame: int,
) -> None:
    top, height, left, width = window
    scratch = np.empty(width + 2, np.int16)
    u_line, v_line = simd.advance(scratch, 0), simd.advance(scratch, width // 2 + 1)
    for row in range(top, top + height):
        _blend_chroma(u, row, left // 2, width // 2, u_line)
        _blend_chroma(v, row, left // 2, width // 2, v_line)
        luma = simd.pointer(y.address + row * y.row_stride + left, np.uint8)
        address = target.address + frame * target.frame_stride + (row - top) * target.row_stride
        result = simd.pointer(address, np.uint8)
        for step in range(0, width, _STEP):
            x = min(step, width - _STEP)
            samples = simd.cast(simd.load(luma, x, _STEP), np.int16) * _LUMA_SCALE
            grey = _weigh(samples, weights[0]) + weights[5]
            blueness, redness = _widen(u_line, x // 2), _widen(v_line, x // 2)
            red = _levels(grey + _weigh(redness, weights[1]))
            green = _levels(grey + _weigh(blueness, weights[2]) + _weigh(redness, weights[3]))
            blue = _levels(grey + _weigh(blueness, weights[4]))
            if target.column_stride == 1:
                simd.store(result, x, red)
                simd.store(result, x + target.channel_stride, green)
                simd.store(result, x + 2 * target.channel_stride, blue)
            else:
                simd.store(result, 3 * x, weave_three(join(red, green), join(blue, blue)))
    simd.keep_alive(scratch)


@inline
def _blend_chroma(plane: Plane, row: int, first: int, count: int, line: Memory) -> None:
    """Half the chroma at the height of a row of pixels, centred and scaled: `count` + 1 samples."""
    other = min(max(row // 2 + row % 2 * 2 - 1, 0), plane.height - 1)
    near = simd.pointer(plane.address + row // 2 * plane.row_stride + first, np.uint8)
    far = simd.pointer(plane.address + other * plane.row_stride + first, np.uint8)
    for step in range(0, count, _SHORTS):
        at = min(step, count - _SHORTS)
        quarters = simd.cast(simd.load(near, at, _SHORTS), np.int16) * 3
        quarters += simd.cast(simd.load(far, at, _SHORTS), np.int16)
        simd.store(line, at, (quarters - 4 * 128) * (_CHROMA_SCALE // 8))
    last = min(count, plane.width - 1 - first)
    line[count] = (3 * np.int64(near[last]) + far[last] - 4 * 128) * (_CHROMA_SCALE // 8)


@inline
def _widen(line: Memory, at: int) -> Vec:
    """Even pixels lie on a sample, and odd ones halfway to the next."""
    halves = simd.load(line, at, _SHORTS)
    return weave(halves + halves, halves + simd.load(line, at + 1, _SHORTS))


@inline
def _weigh(samples: Vec, weight: int) -> Vec:
    """The upper halves of the products, which is one instruction."""
    weights = simd.cast(simd.splat(weight, _STEP), np.int32)
    return simd.cast(simd.cast(samples, np.int32) * weights >> 16, np.int16)


@inline
def _levels(values: Vec) -> Vec:
    return simd.cast(simd.minimum(simd.maximum(values >> _FRACTION_BITS, 0), 255), np.uint8)
