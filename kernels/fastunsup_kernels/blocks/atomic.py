"""Updates that threads may race to make."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from ..runtime.numba_internals import array_parts, bounds_checked, check_indices


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """Into a contiguous array of one dimension."""
    data, _, size = array_parts(context, builder, kind, array)
    if bounds_checked(context):
        check_indices(context, builder, [index], size)
    return builder.gep(data, [index])


@intrinsic
def compare_and_set(typing: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Set ``array[index] = new`` if it is still `old`, and say whether it was."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, array, *values[:2])
        return builder.extract_value(builder.cmpxchg(pointer, *values[2:], "seq_cst"), 1)

    return types.boolean(array, types.intp, array.dtype, array.dtype), emit


@intrinsic
def fetch_add(typing: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to ``array[index]``, and return what it was."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, array, *values[:2])
        return builder.atomic_rmw("add", pointer, values[2], "monotonic")

    return array.dtype(array, types.intp, array.dtype), emit


@intrinsic
def publish(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Set ``array[index]``, after all this thread's earlier writes: it releases a lock."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, array, *values[:2])
        builder.store_atomic(values[2], pointer, "release", array.dtype.bitwidth // 8)

    return types.void(array, types.intp, array.dtype), emit
