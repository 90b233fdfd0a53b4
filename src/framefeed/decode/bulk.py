"""Reading many local files in one call.

Python gives up the GIL at each of a file's four system calls. While other threads plan their
samples, getting it back can take a hundred times as long as the call.
"""

import os
from collections.abc import Sequence

import numpy as np
from numba import types

from framefeed.ceilings import limits
from framefeed.decode.files import File
from framefeed.decode.stores import OPEN_FLAGS
from framefeed.kernels.cpu import native, simd
from framefeed.kernels.jit import kernel
from framefeed.memory import Bytes

_FLAGS = OPEN_FLAGS | os.O_CLOEXEC
_MOST_BYTES = 1 << 24  # at one time, unless they are one file

_open, _close = native.external("open", 2), native.external("close", 1)
_lseek, _pread = native.external("lseek", 3, types.int64), native.external("pread", 4, types.int64)


def read_some(files: Sequence[File]) -> list[Bytes]:
    """The content of the first file, and of as many after it as are little to hold.

    One that is not local, or is odd in any way, is left to `File.read`.
    """
    paths, starts, sizes = zip(*[file.location() for file in files], strict=True)
    try:
        names = os.fsencode("\0".join(paths) + "\0")
    except UnicodeError:
        names = b""
    are_valid = names.count(0) == len(files)  # or else one has a name that no file can have
    room = min(_MOST_BYTES, limits.output_bytes)
    if not (are_valid and (arrays := _read_some(names, np.array([starts, sizes]), room))):
        return [files[0].read()]
    contents = zip(arrays, files, strict=False)
    return [array.data if array.size else file.read() for array, file in contents]


@kernel(types.Bytes(types.uint8, 1, "C"), types.int64[:, ::1], types.int64)
def _read_some(names: bytes, spans: np.ndarray, room: int) -> list[np.ndarray]:
    """An array for each file that there is room for, which is empty if anything has failed."""
    octets = np.frombuffer(names, np.uint8)
    arrays, at = [], 0
    for file in range(spans.shape[1]):
        descriptor = _open(simd.address(simd.advance(octets, at)), _FLAGS)
        size = spans[1, file] if spans[1, file] >= 0 else _lseek(descriptor, 0, os.SEEK_END)
        if size <= room:
            array = np.empty(max(size, 0), np.uint8)
            count = _pread(descriptor, array.ctypes.data, len(array), spans[0, file])
            arrays.append(array if count == size else array[:0])
        if descriptor >= 0:
            _close(descriptor)
        room -= max(size, 0)
        if room < 0:
            break
        while octets[at]:
            at += 1
        at += 1
    return arrays
