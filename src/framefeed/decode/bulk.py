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
from framefeed.kernels.jit import inline, kernel
from framefeed.memory import Bytes

_FLAGS = OPEN_FLAGS | os.O_CLOEXEC
_MOST_BYTES = 1 << 24  # With larger files, there is nothing to gain.

_open, _close = native.external("open", 2), native.external("close", 1)
_lseek, _pread = native.external("lseek", 3, types.int64), native.external("pread", 4, types.int64)


def read_all(files: Sequence[File]) -> list[Bytes]:
    """Each file's content. One that is not local, or is odd in any way, is left to `File.read`."""
    paths, starts, sizes = zip(*[file.location() for file in files], strict=True)
    try:
        names = os.fsencode("\0".join(paths) + "\0")
    except UnicodeError:
        names = b""
    if names.count(0) != len(files):  # One has a name that no file can have.
        return [file.read() for file in files]
    arrays = _read_all(names, np.array([starts, sizes]), min(_MOST_BYTES, limits.output_bytes))
    return [
        array.data if array.size else file.read() for array, file in zip(arrays, files, strict=True)
    ]


@kernel(types.Bytes(types.uint8, 1, "C"), types.int64[:, ::1], types.int64)
def _read_all(names: bytes, spans: np.ndarray, most_bytes: int) -> list[np.ndarray]:
    octets = np.frombuffer(names, np.uint8)
    arrays, at = [], 0
    for file in range(spans.shape[1]):
        descriptor = _open(simd.address(simd.advance(octets, at)), _FLAGS)
        arrays.append(_read(descriptor, spans[0, file], spans[1, file], most_bytes))
        if descriptor >= 0:
            _close(descriptor)
        while octets[at]:
            at += 1
        at += 1
    return arrays


@inline
def _read(descriptor: int, start: int, size: int, most_bytes: int) -> np.ndarray:
    """Empty if anything fails. A negative size stands for the whole file."""
    size = _lseek(descriptor, 0, os.SEEK_END) if size < 0 else size
    array = np.empty(size if 0 < size <= most_bytes else 0, np.uint8)
    count = _pread(descriptor, array.ctypes.data, len(array), start)
    return array if count == len(array) else array[:0]
