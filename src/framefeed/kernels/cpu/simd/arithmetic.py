"""Operators and functions that work lane by lane, and the sum across lanes."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable

from framefeed.kernels.cpu.simd.vector import (
    Vec,
    Vector,
    as_vector,
    call,
    common_vector,
    instruction,
)


def _define_lanewise(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    """Teach Numba a function of two vectors, or of a vector and a scalar."""

    def result_type(left: Any, right: Any) -> Any:
        vectors = {operand for operand in (left, right) if isinstance(operand, Vector)}
        if len(vectors) != 1:
            return None
        (vector,) = vectors
        return Vector(types.boolean, vector.lanes) if gives_mask else vector

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = common_vector(*signature.args)
        a = as_vector(context, builder, values[0], signature.args[0], vector)
        b = as_vector(context, builder, values[1], signature.args[1], vector)
        return emit(builder, vector.element, a, b)

    type_callable(function)(lambda context: result_type)
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *operands)(generate)


def _arithmetic(for_floats: str, for_signed: str, for_unsigned: str = "") -> Callable[..., Any]:
    def emit(builder: Any, element: Any, a: Any, b: Any) -> Any:
        if isinstance(element, types.Float):
            return getattr(builder, for_floats)(a, b, flags=["contract"])  # allows multiply-add
        unsigned = for_unsigned and not element.signed
        return getattr(builder, for_unsigned if unsigned else for_signed)(a, b)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, element: Any, a: Any, b: Any) -> Any:
        if isinstance(element, types.Float):
            return builder.fcmp_ordered(symbol, a, b)
        return (builder.icmp_signed if element.signed else builder.icmp_unsigned)(symbol, a, b)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    compare = _comparison(symbol)
    return lambda builder, element, a, b: builder.select(compare(builder, element, a, b), a, b)


def minimum(a: Vec, b: Vec) -> Vec:
    """The lesser in each lane, or `b` where either is NaN."""


def maximum(a: Vec, b: Vec) -> Vec:
    """The greater in each lane, or `b` where either is NaN."""


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", ""),
    "and_": ("", "and_"),
    "or_": ("", "or_"),
    "xor": ("", "xor"),
    "lshift": ("", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    _define_lanewise(getattr(operator, _name), _arithmetic(*_instructions))
    _define_lanewise(getattr(operator, f"i{_name.rstrip('_')}"), _arithmetic(*_instructions))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_lanewise(getattr(operator, _name), _comparison(_symbol), gives_mask=True)
_define_lanewise(minimum, _extreme("<"))
_define_lanewise(maximum, _extreme(">"))


@instruction
def where(mask: Any, if_true: Any, if_false: Any) -> Any:
    """Choose lane by lane. One of the choices may be a scalar."""
    vector = common_vector(if_true, if_false)
    return vector, lambda context, builder, mask, a, b: builder.select(
        mask,
        as_vector(context, builder, a, if_true, vector),
        as_vector(context, builder, b, if_false, vector),
    )


def _call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call an LLVM intrinsic that is overloaded on the type of its last argument."""
    vector = values[-1].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    return call(builder, f"llvm.{name}.{suffix}", result, *values)


def _float_function(name: str) -> Any:
    @instruction
    def function(vector: Any) -> Any:
        return vector, lambda context, builder, value: _call_llvm(builder, name, value.type, value)

    return function


floor = _float_function("floor")
rint = _float_function("rint")
sqrt = _float_function("sqrt")
absolute = _float_function("fabs")


def polynomial(coefficients: Sequence[float]) -> Any:
    """An instruction that evaluates this polynomial, given from its constant term up."""

    @instruction
    def evaluate(vector: Any) -> Any:
        def emit(context: Any, builder: Any, value: Any) -> Any:
            result, *others = (value.type([term] * vector.lanes) for term in coefficients[::-1])
            for term in others:
                product = builder.fmul(result, value, flags=["contract"])
                result = builder.fadd(product, term, flags=["contract"])
            return result

        return vector, emit

    return evaluate


@instruction
def total(vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, value: Any) -> Any:
        element = value.type.element
        if isinstance(vector.element, types.Float):
            return _call_llvm(builder, "vector.reduce.fadd", element, element(-0.0), value)
        return _call_llvm(builder, "vector.reduce.add", element, value)

    return vector.element, emit
