"""The vector type, and the means to define instructions on it."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

INT8, INT32 = ir.IntType(8), ir.IntType(32)

Vec = Any  # annotates a vector in a kernel
Memory = Any  # annotates an array or a pointer


class Vector(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element = element
        self.lanes = lanes
        super().__init__(f"Vector({element}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def instruction(define: Callable[..., Any]) -> Any:
    """An intrinsic from a function of argument types that returns (result type, emitter).

    The emitter takes Numba's context, an LLVM builder and the arguments' values.
    """

    def typer(typing_context: Any, *argument_types: Any) -> Any:
        result, emit = define(*argument_types)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(context, builder, *values)
            return context.get_dummy_value() if result is types.none else value

        return result(*argument_types), generate

    # Numba reads the argument count from the signature, and folds *args into one tuple.
    fixed_arity = [
        lambda context, a: typer(context, a),
        lambda context, a, b: typer(context, a, b),
        lambda context, a, b, c: typer(context, a, b, c),
        lambda context, a, b, c, d: typer(context, a, b, c, d),
        lambda context, a, b, c, d, e: typer(context, a, b, c, d, e),
        lambda context, a, b, c, d, e, f: typer(context, a, b, c, d, e, f),
    ][define.__code__.co_argcount - 1]
    fixed_arity.__name__, fixed_arity.__doc__ = define.__name__, define.__doc__
    return intrinsic(prefer_literal=True)(fixed_arity)


def pick_lanes(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, mask)


def joined(builder: Any, runs: list[Any]) -> Any:
    """A power of two of short vectors, laid end to end."""
    while len(runs) > 1:
        both = range(2 * runs[0].type.count)
        runs = [pick_lanes(builder, a, b, both) for a, b in zip(runs[::2], runs[1::2], strict=True)]
    return runs[0]


def spread(builder: Any, scalar: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, INT32(0))
    return pick_lanes(builder, single, single, [0] * lanes)


def as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    return spread(builder, context.cast(builder, value, given, vector.element), vector.lanes)


def common_vector(*operands: Any) -> Vector:
    (vector,) = {operand for operand in operands if isinstance(operand, Vector)}
    return vector


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, values, fastmath=["reassoc"] if "fadd" in name else [])
