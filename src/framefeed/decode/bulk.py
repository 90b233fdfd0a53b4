"""Reading many local files in one call.

Python gives up the GIL at each of a file's four system calls. While other threads plan their
samples, getting it back can take a hundred times as long as the call.
"""

import os
from collections.abc import Sequence

import numpy as np
from numba import types

from framefeed import memory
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
    if names.count(0) != len(files):  # One has a name that no file can have.
        return [files[0].read()]
    room = memory.empty((min(_MOST_BYTES, limits.output_bytes),), np.uint8)
    ends = _read_some(names, np.array([starts, sizes]), room).tolist()
    return [
        room[start:end].data if start < end else file.read()
        for file, start, end in zip(files, [0, *ends], ends or [0], strict=False)
    ]


@kernel(types.Bytes(types.uint8, 1, "C"), types.int64[:, ::1], types.uint8[::1])
def _read_some(names: bytes, spans: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Lay files end to end while they fit, and say where each ends. One that fails is empty."""
    octets, ends = np.frombuffer(names, np.uint8), np.empty(spans.shape[1], np.int64)
    name = end = 0
    for file in range(len(ends)):
        descriptor = _open(simd.address(simd.advance(octets, name)), _FLAGS)
        start, size = spans[0, file], spans[1, file]
        size = size if size >= 0 else _lseek(descriptor, 0, os.SEEK_END)
        fits, place = size <= len(room) - end, simd.address(simd.advance(room, end))
        if fits and size > 0 and _pread(descriptor, place, size, start) == size:
            end += size
        if descriptor >= 0:
            _close(descriptor)
        if not fits:
            return ends[:file]
        ends[file] = end
        while octets[name]:
            name += 1
        name += 1
    return ends
