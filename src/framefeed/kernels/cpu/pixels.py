"""Moving runs of values between memory of any pixel type and float32 scratch.

No access passes the end of a run in the pixels' memory: its last vector overlaps the one before,
and a run shorter than a vector goes value by value. Scratch is padded, so it needs no such care.
"""

from typing import Any

import numpy as np

from framefeed.dtypes import Dtype
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.shuffles import join, mirror, split_three, weave_three
from framefeed.kernels.cpu.simd import LANES, Memory, Vec
from framefeed.kernels.jit import inline, routine

WIDE = 4 * LANES  # enough independent sums to hide the latency of a multiply-add
RUN = 32  # the pixels of packed bytes that are split or woven at once
_TRIPLES, _THREE_VECTORS = 3 * RUN, 3 * LANES
ITEM_BYTES = tuple(dtype.storage.itemsize for dtype in Dtype)
_FLOATS_IN_A_LINE = simd.CACHE_LINE // 4

Pixels = tuple[Vec, Vec, Vec]
Scaling = tuple[np.float32, np.float32]  # a factor, and then an offset
UNSCALED = np.float32(1.0), np.float32(-0.0)

# Halves are converted with integer arithmetic, since not every x86 has instructions for them.
_REBIAS = np.float32(2.0**112)  # from the exponent bias of float16 to that of float32
_FLOAT32_INFINITY = 0x7F800000


@inline
def _from_float16(bits: Vec) -> Vec:
    magnitude = (bits & 0x7FFF) << 13
    finite = simd.reinterpret(simd.reinterpret(magnitude, np.float32) * _REBIAS, np.int32)
    value = simd.where(magnitude >= 0x7C00 << 13, magnitude | _FLOAT32_INFINITY, finite)
    return simd.reinterpret(value | (bits & 0x8000) << 16, np.float32)


@inline
def _to_float16(values: Vec) -> Vec:
    bits = simd.reinterpret(values, np.int32)
    magnitude = bits & 0x7FFFFFFF
    normal = (magnitude - (112 << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13  # ties to even
    # Adding 0.5 leaves a subnormal half's bits, rounded, at the bottom of the mantissa.
    subnormal = simd.reinterpret(simd.absolute(values) + 0.5, np.int32) - (126 << 23)
    half = simd.where(magnitude < 113 << 23, subnormal, simd.minimum(normal, 0x7C00))
    return simd.where(magnitude > _FLOAT32_INFINITY, 0x7E00, half) | bits >> 16 & 0x8000


@inline
def _to_bfloat16(values: Vec) -> Vec:
    bits = simd.reinterpret(values, np.int32)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return simd.where(bits & 0x7FFFFFFF > _FLOAT32_INFINITY, 0x7FC0, rounded)


def _blender(lanes: int) -> Any:
    @inline
    def load(address: int, index: int, dtype: int) -> Vec:
        if dtype == Dtype.UINT8:
            return simd.cast(simd.load(simd.pointer(address, np.uint8), index, lanes), np.float32)
        if dtype == Dtype.FLOAT32:
            return simd.load(simd.pointer(address, np.float32), index, lanes)
        bits = simd.cast(simd.load(simd.pointer(address, np.uint16), index, lanes), np.int32)
        if dtype == Dtype.UINT16:
            return simd.cast(bits, np.float32)
        if dtype == Dtype.FLOAT16:
            return _from_float16(bits)
        return simd.reinterpret(bits << 16, np.float32)

    @inline
    def blend(
        address: int, stride: int, dtype: int, weights: Memory, taps: int, count: int, line: Memory
    ) -> None:
        for step in range(0, count, lanes):
            index = min(step, count - lanes)
            total = load(address, index, dtype) * weights[0]
            for tap in range(1, taps):
                total += load(address + tap * stride, index, dtype) * weights[tap]
            simd.store(line, index, total)

    return blend


@inline
def to_bytes(values: Vec) -> Vec:
    """NaN and vast negatives convert to the least int32 or to zero, and so end as zero."""
    whole = simd.cast(simd.minimum(255, values + 0.5), np.int32)
    return simd.cast(simd.minimum(simd.maximum(whole, 0), 255), np.uint8)  # one saturating pack


def _writer(lanes: int) -> Any:
    @inline
    def write(
        line: Memory, count: int, scaling: Scaling, address: int, stride: int, dtype: int
    ) -> None:
        scale, offset = scaling
        for step in range(0, count, lanes):
            index = min(step, count - lanes)
            values, at = simd.load(line, index, lanes) * scale + offset, address + index * stride
            if dtype == Dtype.FLOAT32:
                simd.store(simd.pointer(at, np.float32), 0, values)
            elif dtype == Dtype.UINT8:
                simd.store(simd.pointer(at, np.uint8), 0, to_bytes(values))
            else:
                bits = _to_float16(values) if dtype == Dtype.FLOAT16 else _to_bfloat16(values)
                simd.store(simd.pointer(at, np.uint16), 0, simd.cast(bits, np.uint16))

    return write


_blend_wide, _blend_vectors, _blend_singly = _blender(WIDE), _blender(LANES), _blender(1)
_write_wide, _write_vectors, _write_singly = _writer(WIDE), _writer(LANES), _writer(1)


@inline
def blend_rows(
    address: int, stride: int, dtype: int, weights: Memory, taps: int, count: int, line: Memory
) -> None:
    """Fill `line` with the weighted sum of `taps` runs of `count` values, `stride` bytes apart."""
    if count >= WIDE and dtype == Dtype.UINT8:  # With a constant dtype, the loop has no branches.
        _blend_wide(address, stride, Dtype.UINT8.value, weights, taps, count, line)
    elif count >= WIDE and dtype == Dtype.UINT16:
        _blend_wide(address, stride, Dtype.UINT16.value, weights, taps, count, line)
    elif count >= WIDE and dtype == Dtype.FLOAT32:
        _blend_wide(address, stride, Dtype.FLOAT32.value, weights, taps, count, line)
    elif count >= LANES:
        _blend_vectors(address, stride, dtype, weights, taps, count, line)
    else:
        _blend_singly(address, stride, dtype, weights, taps, count, line)


@inline
def write_values(
    line: Memory, count: int, scaling: Scaling, address: int, stride: int, dtype: int
) -> None:
    """Store `count` values `stride` bytes apart, rounded and saturated. Bytes take no scaling."""
    if count < LANES or stride != ITEM_BYTES[dtype]:
        _write_singly(line, count, scaling, address, stride, dtype)
    elif count >= WIDE and dtype == Dtype.UINT8:
        _write_wide(line, count, UNSCALED, address, 1, Dtype.UINT8.value)
    elif count >= WIDE and dtype == Dtype.FLOAT32:
        _write_wide(line, count, scaling, address, 4, Dtype.FLOAT32.value)
    else:
        _write_vectors(line, count, scaling, address, stride, dtype)


@inline
def store_floats(values: Vec, address: int, streams: bool) -> None:
    if streams:
        simd.stream(simd.pointer(address, np.float32), values)
    else:
        simd.store(simd.pointer(address, np.float32), 0, values)


@inline
def stream_floats(line: Memory, count: int, scaling: Scaling, address: int) -> None:
    """Store scaled values that fill whole cache lines, past the cache."""
    scale, offset = scaling
    for index in range(0, count, _FLOATS_IN_A_LINE):
        values = simd.load(line, index, _FLOATS_IN_A_LINE) * scale + offset
        store_floats(values, address + 4 * index, True)


@inline
def split_bytes(row: Memory, x: int) -> Pixels:
    """The channels of RUN three-byte pixels, from pixel `x` on."""
    return split_three(simd.load(row, 3 * x, _TRIPLES))


@routine
def unpack_bytes(row: Memory, count: int, planes: Memory, plane_stride: int) -> None:
    """Spread RUN or more three-byte pixels over planes."""
    for step in range(0, count, RUN):
        x = min(step, count - RUN)
        red, green, blue = split_bytes(row, x)
        simd.store(planes, x, simd.cast(red, np.float32))
        simd.store(planes, x + plane_stride, simd.cast(green, np.float32))
        simd.store(planes, x + 2 * plane_stride, simd.cast(blue, np.float32))


@routine
def unpack(
    line: Memory, count: int, channels: int, mirrored: bool, planes: Memory, plane_stride: int
) -> None:
    """Spread pixels of one or three channels over planes. Mirrored, it reads before `line`."""
    for index in range(0, count, LANES):
        at = (count - LANES - index if mirrored else index) * channels
        if channels == 1:
            a = simd.load(line, at, LANES)
            simd.store(planes, index, mirror(a, a) if mirrored else a)
            continue
        a, b, c = split_three(simd.load(line, at, _THREE_VECTORS))
        if mirrored:
            a, b, c = mirror(a, a), mirror(b, b), mirror(c, c)
        simd.store(planes, index, a)
        simd.store(planes, index + plane_stride, b)
        simd.store(planes, index + 2 * plane_stride, c)


@inline
def load_three(planes: Memory, stride: int, index: int) -> Pixels:
    return (
        simd.load(planes, index, LANES),
        simd.load(planes, index + stride, LANES),
        simd.load(planes, index + 2 * stride, LANES),
    )


def _within_quads(a: int, b: int, c: int, d: int) -> Any:
    """From each four lanes, two of one vector and two of another: a single instruction."""
    lanes = a, b, LANES + c, LANES + d
    return simd.shuffler([quad + lane for quad in range(0, LANES, 4) for lane in lanes])


_both_evens, _both_odds = _within_quads(0, 2, 0, 2), _within_quads(1, 3, 1, 3)
_evens_and_odds = _within_quads(0, 2, 1, 3)
_QUADS_IN_TURN = [at // 4 % 3 * LANES + at // 12 * 4 + at % 4 for at in range(3 * LANES)]
_front, _middle, _back = (simd.shuffler(_QUADS_IN_TURN[at * LANES :][:LANES]) for at in range(3))


@inline
def store_woven(pixels: Pixels, address: int, streams: bool) -> None:
    """Interleave LANES pixels. LLVM's own way to do so moves much more between quads."""
    red, green, blue = pixels
    rrgg, ggbb, bbrr = _both_evens(red, green), _both_odds(green, blue), _evens_and_odds(blue, red)
    rgbr, gbrg, brgb = _both_evens(rrgg, bbrr), _evens_and_odds(ggbb, rrgg), _both_odds(bbrr, ggbb)
    front, back = join(rgbr, gbrg), join(brgb, brgb)
    store_floats(_front(front, back), address, streams)
    store_floats(_middle(front, back), address + 4 * LANES, streams)
    store_floats(_back(front, back), address + 8 * LANES, streams)


@inline
def pack(
    planes: Memory,
    plane_stride: int,
    channels: int,
    count: int,
    scalings: Memory,
    address: int,
    streams: bool,
) -> None:
    """Scale and interleave the channels of `count` pixels, and write nothing beyond them."""
    if channels == 3 and count >= LANES:
        scales, offsets = (
            (scalings[0], scalings[2], scalings[4]),
            (scalings[1], scalings[3], scalings[5]),
        )
        for step in range(0, count, LANES):
            index = min(step, count - LANES)
            a, b, c = load_three(planes, plane_stride, index)
            scaled = (
                a * scales[0] + offsets[0],
                b * scales[1] + offsets[1],
                c * scales[2] + offsets[2],
            )
            store_woven(scaled, address + 12 * index, streams)
    else:
        line = simd.pointer(address, np.float32)
        for channel in range(channels):
            scale, offset = scalings[2 * channel], scalings[2 * channel + 1]
            for at in range(count):
                value = simd.load(planes, channel * plane_stride + at, 1)  # to round as vectors do
                simd.store(line, at * channels + channel, value * scale + offset)


def _rgb_writer(lanes: int) -> Any:
    @inline
    def write(planes: Memory, plane_stride: int, count: int, address: int) -> None:
        for step in range(0, count, lanes):
            x = min(step, count - lanes)
            red = to_bytes(simd.load(planes, x, lanes))
            green = to_bytes(simd.load(planes, x + plane_stride, lanes))
            blue = to_bytes(simd.load(planes, x + 2 * plane_stride, lanes))
            pixels = weave_three(join(red, green), join(blue, blue))
            simd.store(simd.pointer(address, np.uint8), 3 * x, pixels)

    return write


_write_rgb_runs, _write_rgb_vectors = _rgb_writer(RUN), _rgb_writer(LANES)


@inline
def write_rgb_bytes(planes: Memory, plane_stride: int, count: int, address: int) -> None:
    """`pack` and `write_values` at once, for LANES or more three-byte pixels."""
    if count >= RUN:
        _write_rgb_runs(planes, plane_stride, count, address)
    else:
        _write_rgb_vectors(planes, plane_stride, count, address)
