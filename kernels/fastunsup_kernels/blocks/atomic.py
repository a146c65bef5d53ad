"""Updates that threads may race to make."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    checked = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, kind, view, [index], boundscheck=checked)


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
