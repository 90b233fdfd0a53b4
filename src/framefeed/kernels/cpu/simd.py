"""Explicit vectors for Numba, on LLVM's generic vector types, which suit any processor.

Vectors take Python's arithmetic, comparison and bit operators, with another vector of their type
or with a scalar. Lane counts are compile-time constants. Memory is a C-contiguous array, indexed
as if flat, or a `pointer`; nothing checks bounds.
"""

import math
import operator
import platform
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# The float32 lanes that kernels work in: one register, or two on NEON and SSE.
LANES = 16 if "+avx512f" in _FEATURES else 8
CACHE_LINE = 64  # bytes
TABLE_BYTES = 16  # the reach of a byte shuffle

# The one instruction that is named, since LLVM does not find it in generic code, and its bytes.
if platform.machine().lower() in ("aarch64", "arm64"):
    _SHUFFLE, _SHUFFLE_BYTES = "llvm.aarch64.neon.tbl1.v16i8", 16
elif "+avx512bw" in _FEATURES and LANES == 16:
    _SHUFFLE, _SHUFFLE_BYTES = "llvm.x86.avx512.pshuf.b.512", 64
elif "+avx2" in _FEATURES:
    _SHUFFLE, _SHUFFLE_BYTES = "llvm.x86.avx2.pshuf.b", 32
else:
    _SHUFFLE, _SHUFFLE_BYTES = "llvm.x86.ssse3.pshuf.b.128" if "+ssse3" in _FEATURES else "", 16

_INT8, _INT32 = ir.IntType(8), ir.IntType(32)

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


def _instruction(define: Callable[..., Any]) -> Any:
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


def _shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, mask)


def _spread(builder: Any, scalar: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT32(0))
    return _shuffle(builder, single, single, [0] * lanes)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    return _spread(builder, context.cast(builder, value, given, vector.element), vector.lanes)


def _common_vector(*operands: Any) -> Vector:
    (vector,) = {operand for operand in operands if isinstance(operand, Vector)}
    return vector


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, values, fastmath=["reassoc"] if "fadd" in name else [])


def _call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call an LLVM intrinsic that is overloaded on the type of its last argument."""
    vector = values[-1].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    return _call(builder, f"llvm.{name}.{suffix}", result, *values)


# Memory


def _element_address(context: Any, builder: Any, memory: Any, value: Any, index: Any) -> Any:
    if isinstance(memory, types.Array):
        value = context.make_array(memory)(context, builder, value).data
    return builder.gep(value, [index])


def _load(builder: Any, address: Any, vector_type: Any) -> Any:
    return builder.load(builder.bitcast(address, vector_type.as_pointer()), align=1)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


@_instruction
def pointer(address: Any, element: Any) -> Any:
    """Memory of `element`s, such as `np.uint8`, at an integer address."""
    result = types.CPointer(element.instance_type)
    return result, lambda context, builder, address, _: builder.inttoptr(
        address, context.get_value_type(result)
    )


@_instruction
def advance(memory: Any, index: Any) -> Any:
    """A pointer to `memory[index]`. Unlike a slice, it does not keep an array alive."""
    return types.CPointer(memory.dtype), lambda context, builder, value, index: _element_address(
        context, builder, memory, value, index
    )


@_instruction
def address(memory: Any) -> Any:
    """The reverse of `pointer`."""
    return types.int64, lambda context, builder, value: builder.ptrtoint(value, ir.IntType(64))


@_instruction
def recast(memory: Any, element: Any) -> Any:
    """A pointer to the same bytes as another's, as `element`s."""
    result = types.CPointer(element.instance_type)
    return result, lambda context, builder, value, _: builder.bitcast(
        value, context.get_value_type(result)
    )


@_instruction
def aligned(array: Any) -> Any:
    """A pointer to the first element of an array whose address is a multiple of a vector's size."""

    def emit(context: Any, builder: Any, value: Any) -> Any:
        start = context.make_array(array)(context, builder, value).data
        address = builder.ptrtoint(start, cgutils.intp_t)
        skipped = builder.and_(builder.neg(address), address.type(4 * LANES - 1))
        return cgutils.pointer_add(builder, start, skipped)

    return types.CPointer(array.dtype), emit


@_instruction
def prefetch(memory: Any, index: Any) -> Any:
    """Start to fetch `memory[index]` into the cache. It need not exist."""

    def emit(context: Any, builder: Any, value: Any, index: Any) -> None:
        address = _element_address(context, builder, memory, value, index)
        arguments = [builder.bitcast(address, cgutils.voidptr_t), *map(_INT32, (0, 3, 1))]
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), *arguments)

    return types.none, emit


@_instruction
def keep_alive(array: Any) -> Any:
    """Count as a use of an array, so that Numba does not free it under a pointer before here."""
    return types.none, lambda context, builder, value: None


@_instruction
def load(memory: Any, index: Any, lanes: Any) -> Any:
    """`memory[index : index + lanes]`."""
    result = Vector(memory.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, value: Any, index: Any, _: Any) -> Any:
        address = _element_address(context, builder, memory, value, index)
        return _load(builder, address, context.get_value_type(result))

    return result, emit


@_instruction
def store(memory: Any, index: Any, vector: Any) -> Any:
    """`memory[index : index + lanes] = vector`."""
    if vector.element != memory.dtype:
        raise TypeError(f"cannot store {vector} in {memory}")
    return types.none, lambda context, builder, value, index, vector: _store(
        builder, _element_address(context, builder, memory, value, index), vector
    )


@_instruction
def stream(memory: Any, vector: Any) -> Any:
    """Store aligned float32 past the cache. That is quick if whole lines are filled in turn.

    Other threads may see the values late, until this one takes a lock such as the GIL.
    """

    def emit(context: Any, builder: Any, address: Any, value: Any) -> None:
        address = builder.bitcast(address, value.type.as_pointer())
        instruction = builder.store(value, address, align=min(vector.lanes * 4, CACHE_LINE))
        instruction.set_metadata("nontemporal", builder.module.add_metadata([_INT32(1)]))

    return types.none, emit


@_instruction
def gather(memory: Any, indices: Any) -> Any:
    """`memory[indices]`, for a vector of int32 indices."""
    result = Vector(memory.dtype, indices.lanes)

    def emit(context: Any, builder: Any, value: Any, indices: Any) -> Any:
        gathered = context.get_value_type(result)(None)
        for lane in map(_INT32, range(result.lanes)):
            index = builder.extract_element(indices, lane)
            element = builder.load(_element_address(context, builder, memory, value, index))
            gathered = builder.insert_element(gathered, element, lane)
        return gathered

    return result, emit


def _load_runs(builder: Any, addresses: Sequence[Any], run_type: Any) -> Any:
    return _joined(builder, [_load(builder, address, run_type) for address in addresses])


def _joined(builder: Any, runs: list[Any]) -> Any:
    """A power of two of short vectors, laid end to end."""
    while len(runs) > 1:
        both = range(2 * runs[0].type.count)
        runs = [_shuffle(builder, a, b, both) for a, b in zip(runs[::2], runs[1::2], strict=True)]
    return runs[0]


@_instruction
def gather_pairs(memory: Any, indices: Any) -> Any:
    """`memory[i], memory[i + 1]` for each i in a vector of int32 indices, at one load a pair."""

    def emit(context: Any, builder: Any, value: Any, vector: Any) -> Any:
        starts = [builder.extract_element(vector, _INT32(lane)) for lane in range(indices.lanes)]
        addresses = [_element_address(context, builder, memory, value, at) for at in starts]
        return _load_runs(builder, addresses, context.get_value_type(Vector(memory.dtype, 2)))

    return Vector(memory.dtype, 2 * indices.lanes), emit


@_instruction
def load_tables(octets: Any, offsets: Any) -> Any:
    """A table for each four of LANES lanes: the bytes at each of so many int32 offsets."""

    def emit(context: Any, builder: Any, value: Any, offsets: Any) -> Any:
        starts = [builder.extract_element(offsets, _INT32(at)) for at in range(LANES // 4)]
        addresses = [builder.gep(value, [start]) for start in starts]
        return _load_runs(builder, addresses, ir.VectorType(_INT8, TABLE_BYTES))

    return Vector(types.uint8, 4 * LANES), emit


def _row_addresses(builder: Any, corner: Any, stride: Any, rows: int) -> list[Any]:
    return [builder.gep(corner, [builder.mul(stride, stride.type(y))]) for y in range(rows)]


@_instruction
def load_square(corner: Any, stride: Any, side: Any) -> Any:
    """The `side` x `side` elements at a pointer, row after row in one vector."""
    row = Vector(corner.dtype, side.literal_value)
    return Vector(
        row.element, row.lanes**2
    ), lambda context, builder, corner, stride, _: _load_runs(
        builder, _row_addresses(builder, corner, stride, row.lanes), context.get_value_type(row)
    )


@_instruction
def store_square(corner: Any, stride: Any, square: Any) -> Any:
    """The reverse of `load_square`."""
    side = math.isqrt(square.lanes)

    def emit(context: Any, builder: Any, corner: Any, stride: Any, value: Any) -> None:
        for y, address in enumerate(_row_addresses(builder, corner, stride, side)):
            _store(
                builder, address, _shuffle(builder, value, value, range(y * side, (y + 1) * side))
            )

    return types.none, emit


@_instruction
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
                    rows[y] = _shuffle(builder, *pair, upper)
                    rows[y + block] = _shuffle(builder, *pair, lower)
        for y in range(LANES):
            _store(builder, row(values[2], values[3], y), rows[y])

    return types.none, emit


# Making and rearranging vectors


@_instruction
def splat(scalar: Any, lanes: Any) -> Any:
    """A vector of the scalar's type with that value in every lane."""
    result = Vector(types.unliteral(scalar), lanes.literal_value)
    return result, lambda context, builder, value, _: _spread(builder, value, result.lanes)


@_instruction
def iota(lanes: Any) -> Any:
    """0, 1, 2, ... as int32."""
    count = lanes.literal_value
    constant = ir.Constant(ir.VectorType(_INT32, count), list(range(count)))
    return Vector(types.int32, count), lambda context, builder, _: constant


def shuffler(pattern: Sequence[int] | Callable[[int], Sequence[int]]) -> Any:
    """An instruction that picks lanes from two vectors laid end to end.

    `pattern` lists them, or is a function of the lanes in each vector that does.
    """

    @_instruction
    def shuffle(first: Any, second: Any) -> Any:
        vector = _common_vector(first, second)
        lanes = pattern(vector.lanes) if callable(pattern) else pattern
        result = Vector(vector.element, len(lanes))
        return result, lambda context, builder, a, b: _shuffle(builder, a, b, lanes)

    return shuffle


@_instruction
def look_up(tables: Any, picks: Any) -> Any:
    """Replace each byte of `picks` by that byte of its table, or by zero if its top bit is set."""

    def emit(context: Any, builder: Any, tables: Any, picks: Any) -> Any:
        indices, parts = builder.bitcast(picks, tables.type), []
        for first in range(0, tables.type.count, _SHUFFLE_BYTES):
            lanes = range(first, first + _SHUFFLE_BYTES)
            table, own = (_shuffle(builder, whole, whole, lanes) for whole in (tables, indices))
            parts.append(_shuffle_bytes(builder, table, own))
        return builder.bitcast(_joined(builder, parts), picks.type)

    return picks, emit


def _shuffle_bytes(builder: Any, table: Any, indices: Any) -> Any:
    if _SHUFFLE:
        return _call(builder, _SHUFFLE, table.type, table, indices)
    found = table.type(None)
    for at in map(_INT32, range(TABLE_BYTES)):
        index = builder.and_(builder.extract_element(indices, at), _INT8(TABLE_BYTES - 1))
        found = builder.insert_element(found, builder.extract_element(table, index), at)
    cleared = builder.icmp_signed("<", indices, indices.type(None))
    return builder.select(cleared, table.type(None), found)


@_instruction
def lane(vector: Any, index: Any) -> Any:
    """One lane, as a scalar."""
    return vector.element, lambda context, builder, value, at: builder.extract_element(value, at)


@_instruction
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


@_instruction
def reinterpret(vector: Any, element: Any) -> Any:
    """The same bits as lanes of another type."""
    lanes = vector.lanes * vector.element.bitwidth // element.instance_type.bitwidth
    result = Vector(element.instance_type, lanes)
    return result, lambda context, builder, value, _: builder.bitcast(
        value, context.get_value_type(result)
    )


# Arithmetic


def _define_lanewise(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    """Teach Numba a function of two vectors, or of a vector and a scalar."""

    def result_type(left: Any, right: Any) -> Any:
        vectors = {operand for operand in (left, right) if isinstance(operand, Vector)}
        if len(vectors) != 1:
            return None
        (vector,) = vectors
        return Vector(types.boolean, vector.lanes) if gives_mask else vector

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _common_vector(*signature.args)
        a = _as_vector(context, builder, values[0], signature.args[0], vector)
        b = _as_vector(context, builder, values[1], signature.args[1], vector)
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


@_instruction
def where(mask: Any, if_true: Any, if_false: Any) -> Any:
    """Choose lane by lane. One of the choices may be a scalar."""
    vector = _common_vector(if_true, if_false)
    return vector, lambda context, builder, mask, a, b: builder.select(
        mask,
        _as_vector(context, builder, a, if_true, vector),
        _as_vector(context, builder, b, if_false, vector),
    )


def _float_function(name: str) -> Any:
    @_instruction
    def function(vector: Any) -> Any:
        return vector, lambda context, builder, value: _call_llvm(builder, name, value.type, value)

    return function


floor = _float_function("floor")
rint = _float_function("rint")
sqrt = _float_function("sqrt")
absolute = _float_function("fabs")


def polynomial(coefficients: Sequence[float]) -> Any:
    """An instruction that evaluates this polynomial, given from its constant term up."""

    @_instruction
    def evaluate(vector: Any) -> Any:
        def emit(context: Any, builder: Any, value: Any) -> Any:
            result, *others = (value.type([term] * vector.lanes) for term in coefficients[::-1])
            for term in others:
                product = builder.fmul(result, value, flags=["contract"])
                result = builder.fadd(product, term, flags=["contract"])
            return result

        return vector, emit

    return evaluate


@_instruction
def total(vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, value: Any) -> Any:
        element = value.type.element
        if isinstance(vector.element, types.Float):
            return _call_llvm(builder, "vector.reduce.fadd", element, element(-0.0), value)
        return _call_llvm(builder, "vector.reduce.add", element, value)

    return vector.element, emit
