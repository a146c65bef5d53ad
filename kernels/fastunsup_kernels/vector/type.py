"""The vector type, and the conversions that its operations share.

A vector spans two registers, which LLVM splits for any CPU. Two give each instruction an
independent twin to overlap with, and make four vectors a full register tile.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from ..runtime.numba_internals import FEATURES, REGISTER_BYTES, declare_function

VECTOR_BYTES = 2 * REGISTER_BYTES
# Whether the CPU multiplies pairs of int16 in one instruction, for `dot_add`.
HAS_DOT_HALVES = "+sse2" in FEATURES

# For annotations. Vectors exist only inside compiled code.
Vector: TypeAlias = Any


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def vector_like(kind: Any) -> VectorType:
    """A vector's own type, or that of the vectors which an array holds."""
    if isinstance(kind, VectorType):
        return kind
    return VectorType(kind.dtype, 8 * VECTOR_BYTES // kind.dtype.bitwidth)


def common_type(*kinds: Any) -> Any:
    """The type in which operands meet: the first vector's, or else the first scalar's."""
    return next((k for k in kinds if isinstance(k, VectorType)), types.unliteral(kinds[0]))


def element_type(kind: Any) -> Any:
    return getattr(kind, "dtype", kind)


def shuffle(builder: Any, low: Any, high: Any, order: Any) -> Any:
    """Lanes picked from two vectors, numbered as if they were one."""
    picks = [ir.IntType(32)(lane) for lane in order]
    return builder.shuffle_vector(low, high, ir.VectorType(ir.IntType(32), len(picks))(picks))


def concatenate(builder: Any, pieces: list[Any]) -> Any:
    while len(pieces) > 1:
        order = range(2 * pieces[0].type.count)
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [shuffle(builder, low, high, order) for low, high in pairs]
    return pieces[0]


def coerce(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Repeat a scalar in every lane. Vectors of different types never meet without a `cast`."""
    if isinstance(source, VectorType):
        if source != target:
            raise TypeError(f"{source} must be cast to {target}.")
        return value
    scalar = context.cast(builder, value, source, element_type(target))
    if not isinstance(target, VectorType):
        return scalar
    undefined = context.get_value_type(target)(ir.Undefined)
    first = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    return shuffle(builder, first, undefined, [0] * target.lanes)


def type_suffix(kind: Any) -> str:
    """How LLVM spells a type in the name of an intrinsic."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return kind.intrinsic_name


def call_llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call one of LLVM's portable intrinsics."""
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(declare_function(builder, f"llvm.{name}", kind), operands)


def call_lanewise(builder: Any, name: str, *operands: Any) -> Any:
    kind = operands[0].type
    return call_llvm(builder, f"{name}.{type_suffix(kind)}", kind, *operands)
