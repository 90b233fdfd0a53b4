"""Arrays whose memory is reused once their last reference has died.

The system hands out large blocks as untouched pages, and faulting those in costs more than
filling them with pixels.
"""

import ctypes
import math
from collections import deque
from contextlib import suppress

import numpy as np

from framefeed.ceilings import limits

Bytes = bytes | memoryview  # the latter of a whole NumPy array

_SMALLEST_POOLED = 1 << 17
_MOST_IDLE_BYTES = 1 << 30
_ALIGNMENT = 64
_OBJECT_HEAD, _BYTES_HEAD = object.__basicsize__, bytes.__basicsize__ - 1

_pointer_at = ctypes.c_size_t.from_address


def address_of(array: np.ndarray) -> int:
    """`array.ctypes.data` in a tenth of the time, from where NumPy's C ABI keeps it."""
    return _pointer_at(id(array) + _OBJECT_HEAD).value


def address_of_bytes(data: Bytes) -> int:
    """CPython keeps a bytes object's own at its end, before a closing zero."""
    return id(data) + _BYTES_HEAD if isinstance(data, bytes) else address_of(data.obj)  # type: ignore[arg-type]


class _Block:
    __slots__ = ("address", "memory", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        self.memory = np.empty(size + _ALIGNMENT, np.uint8)
        self.address = -(-address_of(self.memory) // _ALIGNMENT) * _ALIGNMENT


# Most recent first. A lease can end on any thread, even inside this module, so there is no lock:
# each deque operation is atomic.
_idle: deque[_Block] = deque(maxlen=48)


class _Lease:
    """The base of an array, and so of each view or tensor made from it."""

    __slots__ = ("__array_interface__", "block")

    def __init__(self, block: _Block, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.block = block
        self.__array_interface__ = {
            "version": 3,
            "data": (block.address, False),
            "shape": shape,
            "typestr": dtype.str,
        }

    def __del__(self, idle: deque[_Block] = _idle) -> None:  # Globals may be gone at exit.
        idle.appendleft(self.block)


def empty(shape: tuple[int, ...], dtype: np.dtype | type) -> np.ndarray:
    """Like `np.empty`, within `limits.output_bytes`."""
    dtype = np.dtype(dtype)
    size = math.prod(shape) * dtype.itemsize
    limits.check_output(shape, size)
    if not _SMALLEST_POOLED <= size <= _MOST_IDLE_BYTES:
        return np.empty(shape, dtype)
    return np.asarray(_Lease(_take_block(size), shape, dtype))


def _take_block(size: int) -> _Block:
    blocks = _idle.copy()
    for block in blocks:
        if size <= block.size <= size + size // 2:
            with suppress(ValueError):  # Another thread took it first.
                _idle.remove(block)
                return block
    # The pool grows only here, so this is where it sheds the blocks that have idled longest.
    excess = size + sum(block.size for block in blocks) - _MOST_IDLE_BYTES
    with suppress(IndexError):
        while excess > 0:
            excess -= _idle.pop().size
    return _Block(size)
