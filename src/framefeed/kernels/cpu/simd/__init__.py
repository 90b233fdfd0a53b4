"""Explicit vectors for Numba, on LLVM's generic vector types, which suit any processor.

Vectors take Python's arithmetic, comparison and bit operators, with another vector of their type
or with a scalar. Lane counts are compile-time constants. Memory is a C-contiguous array, indexed
as if flat, or a `pointer`; nothing checks bounds.
"""

from framefeed.kernels.cpu.simd.access import (
    address,
    advance,
    aligned,
    gather,
    gather_pairs,
    keep_alive,
    load,
    load_square,
    load_tables,
    pointer,
    prefetch,
    recast,
    store,
    store_square,
    stream,
    transpose_tile,
)
from framefeed.kernels.cpu.simd.arithmetic import (
    absolute,
    floor,
    maximum,
    minimum,
    polynomial,
    rint,
    sqrt,
    total,
    where,
)
from framefeed.kernels.cpu.simd.lanes import cast, iota, lane, look_up, reinterpret, shuffler, splat
from framefeed.kernels.cpu.simd.processor import CACHE_LINE, LANES, TABLE_BYTES
from framefeed.kernels.cpu.simd.vector import Memory, Vec

__all__ = [
    "CACHE_LINE",
    "LANES",
    "TABLE_BYTES",
    "Memory",
    "Vec",
    "absolute",
    "address",
    "advance",
    "aligned",
    "cast",
    "floor",
    "gather",
    "gather_pairs",
    "iota",
    "keep_alive",
    "lane",
    "load",
    "load_square",
    "load_tables",
    "look_up",
    "maximum",
    "minimum",
    "pointer",
    "polynomial",
    "prefetch",
    "recast",
    "reinterpret",
    "rint",
    "shuffler",
    "splat",
    "sqrt",
    "store",
    "store_square",
    "stream",
    "total",
    "transpose_tile",
    "where",
]
