"""Working space that is not allocated: on the stack, or carved from an array that the caller has.

These arrays count no references, so none may outlive the memory that it views.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..runtime.numba_internals import (
    CACHE_LINE_BYTES,
    array_parts,
    bounds_checked,
    check_indices,
    new_array,
    unpack_tuple,
)

# An *arena* is an int64 array. Its first entry says where the next array starts, at first here.
ARENA_START = CACHE_LINE_BYTES // 8


@intrinsic
def on_stack(typing: Any, size: Any, dtype: Any) -> Any:
    """A row that lasts until the calling function returns, so never ask for one in a loop."""
    kind = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = builder.alloca(context.get_data_type(kind.dtype), values[0])
        data.align = CACHE_LINE_BYTES
        return new_array(context, builder, kind, [values[0]], data)

    return kind(types.intp, dtype), emit


def _check_room(context: Any, builder: Any, needed: Any, size: Any) -> None:
    if bounds_checked(context):
        check_indices(context, builder, [needed], builder.add(size, size.type(1)))


@intrinsic
def first_row(typing: Any, array: Any, length: Any) -> Any:
    """The start of a contiguous array, as a table of shape ``(1, length)``."""
    kind = array.copy(ndim=2)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data, _, size = array_parts(context, builder, array, values[0])
        _check_room(context, builder, values[1], size)
        return new_array(context, builder, kind, [size.type(1), values[1]], data)

    return kind(array, types.intp), emit


@intrinsic
def carve(typing: Any, arena: Any, shape: Any, dtype: Any) -> Any:
    """The next whole cache lines of an arena, as an array. With None for an arena, `empty`."""
    kind = types.Array(dtype.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        sizes = unpack_tuple(builder, values[1])
        if not isinstance(arena, types.Array):
            return new_array(context, builder, kind, sizes)
        whole = ir.IntType(64)
        data, _, room = array_parts(context, builder, arena, values[0])
        length = whole(kind.dtype.bitwidth // 8)
        for size in sizes:
            length = builder.mul(length, size)
        lines = builder.udiv(
            builder.add(length, whole(CACHE_LINE_BYTES - 1)), whole(CACHE_LINE_BYTES)
        )
        start = builder.load(data)
        stop = builder.add(start, builder.mul(lines, whole(ARENA_START)))
        _check_room(context, builder, stop, room)
        builder.store(stop, data)
        return new_array(context, builder, kind, sizes, builder.gep(data, [start]))

    return kind(arena, types.UniTuple(types.intp, len(shape)), dtype), emit
