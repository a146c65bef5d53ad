"""Operations on vectors in registers.

A scalar operand is converted to the vector's type and repeated. The named lane-wise operations
also take scalars alone, so that one formula serves a vector and a single value.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from .byte_products import add_byte_products
from .type import VectorType, call_lanewise, coerce, common_type, element_type, shuffle, vector_like


def _is_float(kind: Any) -> bool:
    return isinstance(element_type(kind), types.Float)


def _lanewise(kind: Any, build: Callable[..., Any]) -> Callable[..., Any]:
    """Code that brings all operands to `kind`, then calls ``build(builder, *operands)``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(coerce(context, builder, *pair, kind) for pair in pairs))

    return emit


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, *operands: call_lanewise(builder, name, *operands)


def _define_operator(function: Any, build: Callable[..., Any], compares: bool = False) -> None:
    def typer(a: Any, b: Any) -> Any:
        kind = common_type(a, b)
        if not isinstance(kind, VectorType):
            return None
        return VectorType(types.boolean, kind.lanes) if compares else kind

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = common_type(*signature.args)
        operation = _lanewise(kind, lambda builder, a, b: build(builder, _is_float(kind), a, b))
        return operation(context, builder, signature, values)

    type_callable(function)(lambda typing: typer)
    for pair in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *pair)(emit)


def _instruction(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: getattr(builder, on_floats if real else on_integers)(a, b)


def _comparison(sign: str) -> Callable[..., Any]:
    # As for scalars, NaN differs from everything and compares false otherwise.
    on_floats = "fcmp_unordered" if sign == "!=" else "fcmp_ordered"
    return lambda builder, real, a, b: getattr(builder, on_floats if real else "icmp_signed")(
        sign, a, b
    )


for _name, _on_floats, _on_integers in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "ashr"),
]:
    for _form in f"__{_name}__", f"__i{_name}__":
        _define_operator(getattr(operator, _form), _instruction(_on_floats, _on_integers))

for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_operator(getattr(operator, _name), _comparison(_sign), compares=True)


@type_callable(abs)
def _type_abs(typing: Any) -> Any:
    return lambda vector: vector if isinstance(vector, VectorType) else None


@lower_builtin(abs, VectorType)
def _emit_abs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _llvm("fabs")(builder, *values)


@intrinsic
def lanes(typing: Any, like: Any) -> Any:
    """The number of lanes in a vector, or in the vectors of an array or scalar type: a constant."""
    count = vector_like(like).lanes
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def splat(typing: Any, like: Any, scalar: Any) -> Any:
    """`scalar` in every lane of a vector like `like`, a vector, array or scalar type."""
    kind = vector_like(like)
    return kind(like, scalar), lambda context, builder, _, values: coerce(
        context, builder, values[1], scalar, kind
    )


@intrinsic
def lane_numbers(typing: Any, like: Any) -> Any:
    """0, 1, 2, ... as integers of the same width as the lanes of `like`."""
    vector = vector_like(like)
    kind = VectorType(types.Integer.from_bitwidth(vector.dtype.bitwidth), vector.lanes)
    return kind(like), lambda context, *_: context.get_value_type(kind)(list(range(kind.lanes)))


@intrinsic
def cast(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same lanes as `dtype`: a scalar type such as `np.float64`, or an array or vector's."""
    source = vector.dtype
    target = dtype.dtype
    kind = VectorType(target, vector.lanes)
    if _is_float(source) != _is_float(target):
        instruction = "fptosi" if _is_float(source) else "sitofp"
    elif source.bitwidth < target.bitwidth:
        instruction = "fpext" if _is_float(source) else "sext"
    else:
        instruction = "fptrunc" if _is_float(source) else "trunc"
    return kind(vector, dtype), lambda context, builder, _, values: getattr(builder, instruction)(
        values[0], context.get_value_type(kind)
    )


@intrinsic
def reinterpret(typing: Any, vector: Any) -> Any:
    """The bits of floats as integers, or the other way round."""
    width = vector.dtype.bitwidth
    other = getattr(types, f"int{width}" if _is_float(vector) else f"float{width}")
    kind = VectorType(other, vector.lanes)
    return kind(vector), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(kind)
    )


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, fused where the CPU can."""
    kind = common_type(a, b, c)
    return kind(a, b, c), _lanewise(kind, _llvm("fmuladd"))


@intrinsic
def exact_fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c`` with a single rounding on every CPU; slow where that takes software."""
    kind = common_type(a, b, c)
    return kind(a, b, c), _lanewise(kind, _llvm("fma"))


@intrinsic
def dot_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`fma` for floats. An int32 of `a` or `b` is read as two int16, whose products are added.

    A uint32 is read as four int8, and those of `a` must have had `BYTE_OFFSET` added.
    """
    kind = common_type(a, b, c)
    if kind.dtype == types.uint32:
        return kind(a, b, c), _lanewise(kind, add_byte_products)

    def on_halves(builder: Any, a: Any, b: Any, c: Any) -> Any:
        halves, wide = (ir.VectorType(ir.IntType(width), 2 * kind.lanes) for width in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(x, halves), wide) for x in (a, b)))
        even, odd = (shuffle(builder, products, products, range(i, wide.count, 2)) for i in (0, 1))
        return builder.add(c, builder.add(even, odd))

    return kind(a, b, c), _lanewise(kind, _llvm("fmuladd") if _is_float(kind) else on_halves)


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return a(a), _lanewise(a, _llvm("sqrt"))


def _selection(sign: str) -> Callable[..., Any]:
    compare = _comparison(sign)
    return lambda builder, real, a, b: builder.select(compare(builder, real, a, b), a, b)


def _extreme(sign: str, a: Any, b: Any) -> Any:
    kind, select = common_type(a, b), _selection(sign)
    return kind(a, b), _lanewise(kind, lambda builder, a, b: select(builder, _is_float(kind), a, b))


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The lesser in each lane; `b` where either is NaN."""
    return _extreme("<", a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The greater in each lane; `b` where either is NaN."""
    return _extreme(">", a, b)


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` where `mask` holds and `b` elsewhere, without a branch."""
    kind = common_type(a, b)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        then = coerce(context, builder, values[1], a, kind)
        return builder.select(values[0], then, coerce(context, builder, values[2], b, kind))

    return kind(mask, a, b), emit


@intrinsic
def extract(typing: Any, vector: Any, lane: Any) -> Any:
    return vector.dtype(vector, types.intp), lambda _, builder, __, values: builder.extract_element(
        *values
    )


@intrinsic
def shift_lanes(typing: Any, before: Any, vector: Any) -> Any:
    """`vector` moved up a lane, after the last lane of `before`."""
    order = range(vector.lanes - 1, 2 * vector.lanes - 1)
    return vector(vector, vector), lambda _, builder, __, pair: shuffle(
        builder, pair[0], pair[1], order
    )


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A comparison's result as an integer, with lane 0 in the lowest bit."""
    return types.intp(mask), lambda context, builder, _, values: builder.zext(
        builder.bitcast(values[0], ir.IntType(mask.lanes)), context.get_value_type(types.intp)
    )


@intrinsic
def popcount(typing: Any, a: Any) -> Any:
    """The number of set bits in an integer, or in each lane."""
    return a(a), _lanewise(a, _llvm("ctpop"))


@intrinsic
def trailing_zeros(typing: Any, a: Any) -> Any:
    """The position of an integer's lowest set bit."""
    return a(a), lambda context, builder, _, values: builder.cttz(values[0], ir.IntType(1)(0))


def _fold(vector: Any, combine: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value = values[0]
        while (half := value.type.count // 2) > 0:
            low = shuffle(builder, value, value, range(half))
            high = shuffle(builder, value, value, range(half, 2 * half))
            value = combine(builder, _is_float(vector), low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, added by halves."""
    return _fold(vector, _instruction("fadd", "add"))


@intrinsic
def lane_max(typing: Any, vector: Any) -> Any:
    return _fold(vector, _selection(">"))


@intrinsic
def lane_min(typing: Any, vector: Any) -> Any:
    return _fold(vector, _selection("<"))
