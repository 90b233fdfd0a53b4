"""Making, rearranging and converting vectors."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types

from framefeed.kernels.cpu.simd.processor import SHUFFLE, SHUFFLE_BYTES, TABLE_BYTES
from framefeed.kernels.cpu.simd.vector import (
    INT8,
    INT32,
    Vector,
    call,
    common_vector,
    instruction,
    joined,
    pick_lanes,
    spread,
)


@instruction
def splat(scalar: Any, lanes: Any) -> Any:
    """A vector of the scalar's type with that value in every lane."""
    result = Vector(types.unliteral(scalar), lanes.literal_value)
    return result, lambda context, builder, value, _: spread(builder, value, result.lanes)


@instruction
def iota(lanes: Any) -> Any:
    """0, 1, 2, ... as int32."""
    count = lanes.literal_value
    constant = ir.Constant(ir.VectorType(INT32, count), list(range(count)))
    return Vector(types.int32, count), lambda context, builder, _: constant


def shuffler(pattern: Sequence[int] | Callable[[int], Sequence[int]]) -> Any:
    """An instruction that picks lanes from two vectors laid end to end.

    `pattern` lists them, or is a function of the lanes in each vector that does.
    """

    @instruction
    def shuffle(first: Any, second: Any) -> Any:
        vector = common_vector(first, second)
        lanes = pattern(vector.lanes) if callable(pattern) else pattern
        result = Vector(vector.element, len(lanes))
        return result, lambda context, builder, a, b: pick_lanes(builder, a, b, lanes)

    return shuffle


@instruction
def look_up(tables: Any, picks: Any) -> Any:
    """Replace each byte of `picks` by that byte of its table, or by zero if its top bit is set."""

    def emit(context: Any, builder: Any, tables: Any, picks: Any) -> Any:
        indices, parts = builder.bitcast(picks, tables.type), []
        for first in range(0, tables.type.count, SHUFFLE_BYTES):
            lanes = range(first, first + SHUFFLE_BYTES)
            table, own = (pick_lanes(builder, whole, whole, lanes) for whole in (tables, indices))
            parts.append(_shuffle_bytes(builder, table, own))
        return builder.bitcast(joined(builder, parts), picks.type)

    return picks, emit


def _shuffle_bytes(builder: Any, table: Any, indices: Any) -> Any:
    if SHUFFLE:
        return call(builder, SHUFFLE, table.type, table, indices)
    found = table.type(None)
    for at in map(INT32, range(TABLE_BYTES)):
        index = builder.and_(builder.extract_element(indices, at), INT8(TABLE_BYTES - 1))
        found = builder.insert_element(found, builder.extract_element(table, index), at)
    cleared = builder.icmp_signed("<", indices, indices.type(None))
    return builder.select(cleared, table.type(None), found)


@instruction
def lane(vector: Any, index: Any) -> Any:
    """One lane, as a scalar."""
    return vector.element, lambda context, builder, value, at: builder.extract_element(value, at)


@instruction
def cast(vector: Any, element: Any) -> Any:
    """Convert each lane as C does: floats truncate and must fit, and integers wrap."""
    source, result = vector.element, Vector(element.instance_type, vector.lanes)

    def emit(context: Any, builder: Any, value: Any, _: Any) -> Any:
        target = context.get_value_type(result)
        if source == result.element:
            return value
        if isinstance(source, types.Float):
            return builder.fptosi(value, target)
        signed = getattr(source, "signed", False)
        if isinstance(result.element, types.Float):
            return builder.sitofp(value, target) if signed else builder.uitofp(value, target)
        if value.type.element.width > target.element.width:
            return builder.trunc(value, target)
        return builder.sext(value, target) if signed else builder.zext(value, target)

    return result, emit


@instruction
def reinterpret(vector: Any, element: Any) -> Any:
    """The same bits as lanes of another type."""
    lanes = vector.lanes * vector.element.bitwidth // element.instance_type.bitwidth
    result = Vector(element.instance_type, lanes)
    return result, lambda context, builder, value, _: builder.bitcast(
        value, context.get_value_type(result)
    )
