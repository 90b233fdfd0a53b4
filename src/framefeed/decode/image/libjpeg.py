"""Decoding a rectangle of a JPEG, through the C interface of the libjpeg-turbo that Pillow links.

No Python package offers the two calls that skip rows and columns. Made from Numba, they also need
no GIL, so that one call of a kernel can decode and resample a whole run of photos.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from struct import Struct
from typing import Any, NamedTuple

import llvmlite.binding
import numpy as np
from numba import types
from PIL import Image, features

from framefeed.decode.image.jpeg import Part
from framefeed.kernels.cpu import native, simd
from framefeed.kernels.jit import callback, inline, routine
from framefeed.memory import address_of_bytes

# How long a request took, and libjpeg's first warning or error, which ends it.
OUTCOME = np.dtype([("seconds", np.float64), ("complaint", "S200")])


class _Request(NamedTuple):
    """A native call. Its sizes are in the pixels that are left after the reduction."""

    function: int
    length: int  # of this record, in bytes
    version: int
    struct_bytes: int
    on_complaint: int
    data: int
    data_bytes: int
    top: int
    left: int  # where a coded unit starts
    height: int
    width: int
    channels: int  # 1 for grey, 3 for RGB
    reduction: int
    pixels: int  # with dense rows
    outcome: int


_PREFIX, _PART = Struct("5q"), Struct("10q")  # the fields before `data`, and the rest

# The version and the size of jpeg_decompress_struct, in the two interfaces that systems build.
_INTERFACES = {"6.2": (62, 632), "8.0": (80, 656)}
_JCS_GRAYSCALE, _JCS_RGB = 1, 2

# One block holds that struct, a jpeg_error_mgr, a jmp_buf and the arguments that go by address.
_ERRORS, _JUMP = 1024, 1280
_LEFT = _JUMP + native.JUMP_BYTES
_WIDTH, _ROWS = _LEFT + 4, _LEFT + 8
_ROWS_AT_ONCE = 4
_FIELDS: Any = {  # those that are used, which both interfaces have at these offsets
    "err": (np.int64, 0),
    "out_color_space": (np.int32, 64),
    "scale_denom": (np.int32, 72),
    "output_width": (np.int32, 136),
    "error_exit": (np.int64, _ERRORS),
    "output_message": (np.int64, _ERRORS + 16),
    "format_message": (np.int64, _ERRORS + 24),
    "left": (np.int32, _LEFT),
    "width": (np.int32, _WIDTH),
    "rows": ((np.int64, _ROWS_AT_ONCE), _ROWS),
}
_BLOCK = np.dtype(_FIELDS)

_FUNCTIONS: list[str] = []


def _function(name: str, arguments: int) -> Any:
    _FUNCTIONS.append(name)
    return native.external(f"framefeed_{name}", arguments)  # apart from any other libjpeg's


_std_error = _function("jpeg_std_error", 1)
_create = _function("jpeg_CreateDecompress", 3)
_mem_src = _function("jpeg_mem_src", 3)
_read_header = _function("jpeg_read_header", 2)
_start = _function("jpeg_start_decompress", 1)
_crop_scanline = _function("jpeg_crop_scanline", 3)
_skip_scanlines = _function("jpeg_skip_scanlines", 2)
_read_scanlines = _function("jpeg_read_scanlines", 3)
_destroy = _function("jpeg_destroy_decompress", 1)


@cache
def request_writer() -> Callable[[Part, int, int], bytes] | None:
    """What writes the call that decodes a part, given addresses for its pixels and its outcome.

    The part must outlive the call. None if Pillow is built on some other libjpeg.
    """
    interface = _INTERFACES.get(features.version("jpg") or "")
    library = ctypes.CDLL(Image.core.__file__)  # Its names include those of what it links.
    if not (interface and all(hasattr(library, name) for name in _FUNCTIONS)):
        return None
    for name in _FUNCTIONS:
        address = ctypes.cast(library[name], ctypes.c_void_p).value
        llvmlite.binding.add_symbol(f"framefeed_{name}", address)
    prefix = _PREFIX.pack(_serve.address, _PREFIX.size + _PART.size, *interface, _give_up.address)

    def write(part: Part, pixels: int, outcome: int) -> bytes:
        data, rows_cut, channels, (top, left, height, width, reduction) = part
        address, top = address_of_bytes(data), top - rows_cut
        return prefix + _PART.pack(
            address, len(data), top, left, height, width, channels, reduction, pixels, outcome
        )

    return write


def serve(request: bytes) -> None:
    _serve(address_of_bytes(request))


@callback(types.int64)
def _serve(address: int) -> None:
    started, request = native.seconds(), _request_at(address)
    block = np.zeros(1, _BLOCK)
    fields, info = block[0], simd.address(simd.advance(block, 0))
    _std_error(info + _ERRORS)
    fields.err = info + _ERRORS
    fields.error_exit = fields.output_message = request.on_complaint
    complaint = request.outcome + 8
    if not _attempt(request, fields, info):
        native.call(fields.format_message, (info, complaint))
    _destroy(info)
    simd.pointer(request.outcome, np.float64)[0] = native.seconds() - started
    simd.keep_alive(block)


@callback(types.int64)
def _give_up(info: int) -> None:
    """libjpeg allows no return from an error. After a warning, it would make up pixels."""
    native.long_jump(info + _JUMP, 1)


@routine
def _attempt(request: _Request, fields: Any, info: int) -> bool:
    if native.set_jump(info + _JUMP):
        return False
    return _decode(request, fields, info)


@routine
def _decode(request: _Request, fields: Any, info: int) -> bool:
    _create(info, request.version, request.struct_bytes)
    _mem_src(info, request.data, request.data_bytes)
    _read_header(info, 1)
    fields.out_color_space = _JCS_GRAYSCALE if request.channels == 1 else _JCS_RGB
    fields.scale_denom = request.reduction
    _start(info)
    fields.left, fields.width = request.left, request.width
    _crop_scanline(info, info + _LEFT, info + _WIDTH)
    if fields.output_width != request.width:  # Longer rows would overrun the pixels.
        return False
    _skip_scanlines(info, request.top)
    done = 0
    while done < request.height:
        count = min(_ROWS_AT_ONCE, request.height - done)
        for row in range(count):
            fields.rows[row] = request.pixels + (done + row) * request.width * request.channels
        done += _read_scanlines(info, info + _ROWS, count)  # It complains past the last row.
    return True


@inline
def _request_at(address: int) -> _Request:
    at = simd.pointer(address, np.int64)
    library, data = (at[0], at[1], at[2], at[3], at[4]), (at[5], at[6])
    return _Request(*library, *data, at[7], at[8], at[9], at[10], at[11], at[12], at[13], at[14])
