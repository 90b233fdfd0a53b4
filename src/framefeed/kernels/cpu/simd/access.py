"""Pointers, and moving vectors to and from memory."""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from framefeed.kernels.cpu.simd.processor import (
    CACHE_LINE,
    LANES,
    TABLE_BYTES,
)
from framefeed.kernels.cpu.simd.vector import (
    INT8,
    INT32,
    Vector,
    call,
    instruction,
    joined,
    pick_lanes,
)


def _element_address(context: Any, builder: Any, memory: Any, value: Any, index: Any) -> Any:
    if isinstance(memory, types.Array):
        value = context.make_array(memory)(context, builder, value).data
    return builder.gep(value, [index])


def _load(builder: Any, address: Any, vector_type: Any) -> Any:
    return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=1)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


@instruction
def pointer(address: Any, element: Any) -> Any:
    """Memory of `element`s, such as `np.uint8`, at an integer address."""
    result = types.CPointer(element.instance_type)
    return result, lambda context, builder, address, _: builder.inttoptr(
        address, context.get_value_type(result)
    )


@instruction
def advance(memory: Any, index: Any) -> Any:
    """A pointer to `memory[index]`. Unlike a slice, it does not keep an array alive."""
    return types.CPointer(memory.dtype), lambda context, builder, value, index: _element_address(
        context, builder, memory, value, index
    )


@instruction
def address(memory: Any) -> Any:
    """The reverse of `pointer`."""
    return types.int64, lambda context, builder, value: builder.ptrtoint(value, ir.IntType(64))


@instruction
def recast(memory: Any, element: Any) -> Any:
    """A pointer to the same bytes as another's, as `element`s."""
    result = types.CPointer(element.instance_type)
    return result, lambda context, builder, value, _: builder.bitcast(
        value, context.get_value_type(result)
    )


@instruction
def aligned(array: Any) -> Any:
    """A pointer to the first element of an array whose address is a multiple of a vector's size."""

    def emit(context: Any, builder: Any, value: Any) -> Any:
        start = context.make_array(array)(context, builder, value).data
        address = builder.ptrtoint(start, cgutils.intp_t)
        skipped = builder.and_(builder.neg(address), address.type(4 * LANES - 1))
        return cgutils.pointer_add(builder, start, skipped)

    return types.CPointer(array.dtype), emit


@instruction
def prefetch(memory: Any, index: Any) -> Any:
    """Start to fetch `memory[index]` into the cache. It need not exist."""

    def emit(context: Any, builder: Any, value: Any, index: Any) -> None:
        address = _element_address(context, builder, memory, value, index)
        arguments = [builder.bitcast(address, cgutils.voidptr_t), *map(INT32, (0, 3, 1))]
        call(builder, "llvm.prefetch.p0", ir.VoidType(), *arguments)

    return types.none, emit


@instruction
def keep_alive(array: Any) -> Any:
    """Count as a use of an array, so that Numba does not free it under a pointer before here."""
    return types.none, lambda context, builder, value: None


@instruction
def load(memory: Any, index: Any, lanes: Any) -> Any:
    """`memory[index : index + lanes]`."""
    result = Vector(memory.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, value: Any, index: Any, _: Any) -> Any:
        address = _element_address(context, builder, memory, value, index)
        return _load(builder, address, context.get_value_type(result))

    return result, emit


@instruction
def store(memory: Any, index: Any, vector: Any) -> Any:
    """`memory[index : index + lanes] = vector`."""
    if vector.element != memory.dtype:
        raise TypeError(f"cannot store {vector} in {memory}")
    return types.none, lambda context, builder, value, index, vector: _store(
        builder, _element_address(context, builder, memory, value, index), vector
    )


@instruction
def stream(memory: Any, vector: Any) -> Any:
    """Store aligned float32 past the cache. That is quick if whole lines are filled in turn.

    Other threads may see the values late, until this one takes a lock such as the GIL.
    """

    def emit(context: Any, builder: Any, address: Any, value: Any) -> None:
        address = builder.bitcast(address, value.type.as_pointer())
        stored = builder.store(value, address, align=min(vector.lanes * 4, CACHE_LINE))
        stored.set_metadata("nontemporal", builder.module.add_metadata([INT32(1)]))

    return types.none, emit


@instruction
def gather(memory: Any, indices: Any) -> Any:
    """`memory[indices]`, for a vector of int32 indices."""
    result = Vector(memory.dtype, indices.lanes)

    def emit(context: Any, builder: Any, value: Any, indices: Any) -> Any:
        gathered = context.get_value_type(result)(None)
        for lane in map(INT32, range(result.lanes)):
            index = builder.extract_element(indices, lane)
            element = builder.load(_element_address(context, builder, memory, value, index))
            gathered = builder.insert_element(gathered, element, lane)
        return gathered

    return result, emit


def _load_runs(builder: Any, addresses: Sequence[Any], run_type: Any) -> Any:
    return joined(builder, [_load(builder, address, run_type) for address in addresses])


@instruction
def gather_pairs(memory: Any, indices: Any) -> Any:
    """`memory[i], memory[i + 1]` for each i in a vector of int32 indices, at one load a pair."""

    def emit(context: Any, builder: Any, value: Any, vector: Any) -> Any:
        starts = [builder.extract_element(vector, INT32(lane)) for lane in range(indices.lanes)]
        addresses = [_element_address(context, builder, memory, value, at) for at in starts]
        return _load_runs(builder, addresses, context.get_value_type(Vector(memory.dtype, 2)))

    return Vector(memory.dtype, 2 * indices.lanes), emit


@instruction
def load_tables(octets: Any, offsets: Any) -> Any:
    """A table for each four of LANES lanes: the bytes at each of so many int32 offsets."""

    def emit(context: Any, builder: Any, value: Any, offsets: Any) -> Any:
        starts = [builder.extract_element(offsets, INT32(at)) for at in range(LANES // 4)]
        addresses = [builder.gep(value, [start]) for start in starts]
        return _load_runs(builder, addresses, ir.VectorType(INT8, TABLE_BYTES))

    return Vector(types.uint8, 4 * LANES), emit


def _row_addresses(builder: Any, corner: Any, stride: Any, rows: int) -> list[Any]:
    return [builder.gep(corner, [builder.mul(stride, stride.type(y))]) for y in range(rows)]


@instruction
def load_square(corner: Any, stride: Any, side: Any) -> Any:
    """The `side` x `side` elements at a pointer, row after row in one vector."""
    row = Vector(corner.dtype, side.literal_value)
    return Vector(
        row.element, row.lanes**2
    ), lambda context, builder, corner, stride, _: _load_runs(
        builder, _row_addresses(builder, corner, stride, row.lanes), context.get_value_type(row)
    )


@instruction
def store_square(corner: Any, stride: Any, square: Any) -> Any:
    """The reverse of `load_square`."""
    side = math.isqrt(square.lanes)

    def emit(context: Any, builder: Any, corner: Any, stride: Any, value: Any) -> None:
        for y, address in enumerate(_row_addresses(builder, corner, stride, side)):
            _store(
                builder, address, pick_lanes(builder, value, value, range(y * side, (y + 1) * side))
            )

    return types.none, emit


@instruction
def transpose_tile(source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """Transpose LANES x LANES elements from one pointer to another. Strides count elements."""

    def emit(context: Any, builder: Any, *values: Any) -> None:
        def row(base: Any, stride: Any, number: int) -> Any:
            return builder.gep(base, [builder.mul(stride, stride.type(number))])

        vector = context.get_value_type(Vector(source.dtype, LANES))
        rows = [_load(builder, row(values[0], values[1], y), vector) for y in range(LANES)]
        # Each round swaps the off-diagonal blocks of one size.
        for block in (1 << bit for bit in range(LANES.bit_length() - 1)):
            upper = [x - block + LANES if x & block else x for x in range(LANES)]
            lower = [x + LANES if x & block else x + block for x in range(LANES)]
            for y in range(LANES):
                if not y & block:
                    pair = rows[y], rows[y + block]
                    rows[y] = pick_lanes(builder, *pair, upper)
                    rows[y + block] = pick_lanes(builder, *pair, lower)
        for y in range(LANES):
            _store(builder, row(values[2], values[3], y), rows[y])

    return types.none, emit
