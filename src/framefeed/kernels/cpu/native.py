"""Calls between kernels and C libraries, in which every argument is an integer or an address."""

import time
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from framefeed.kernels.cpu.simd.vector import INT32, instruction
from framefeed.kernels.jit import inline

JUMP_BYTES = 512  # more than any system's jmp_buf

_WORD = ir.IntType(64)
_MONOTONIC = getattr(time, "CLOCK_MONOTONIC", 0)


def external(symbol: str, arguments: int, result: Any = types.int32) -> Any:
    """The C function of this name in the process."""
    return types.ExternalFunction(symbol, result(*[types.int64] * arguments))


@instruction
def call(function: Any, arguments: Any) -> Any:
    """Call the C function at an address, such as that of a `callback`, on a tuple of int64."""

    def emit(context: Any, builder: Any, function: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_WORD] * len(arguments))
        target = builder.inttoptr(function, kind.as_pointer())
        builder.call(target, cgutils.unpack_tuple(builder, values))

    return types.none, emit


@instruction
def set_jump(buffer: Any) -> Any:
    """C's setjmp. The routines that a `long_jump` abandons must hold no arrays."""

    def emit(context: Any, builder: Any, buffer: Any) -> Any:
        kind = ir.FunctionType(INT32, [_WORD])
        function = cgutils.get_or_insert_function(builder.module, kind, "_setjmp")
        function.attributes.add("returns_twice")
        return builder.call(function, [buffer])

    return types.int32, emit


long_jump = external("_longjmp", 2)
_clock_gettime = external("clock_gettime", 2)


@inline
def seconds() -> float:
    """`time.monotonic`."""
    now = np.empty(2, np.int64)
    _clock_gettime(_MONOTONIC, now.ctypes.data)
    return now[0] + now[1] * 1e-9
