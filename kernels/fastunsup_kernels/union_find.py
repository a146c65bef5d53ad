"""Disjoint sets in one int32 array of parents, safe to share among threads.

A parent is never greater than its child, so a set's root is its least member whatever the order
of the unions. Jayanti and Tarjan, "A randomized concurrent algorithm for disjoint set union", 2016.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .runtime import Array, inline, jit
from .vector import element


@intrinsic
def _replace(typing: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Atomically set ``array[index] = new`` if it is still `old`, and say whether it was."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        pointer = cgutils.get_item_pointer(
            context, builder, array, view, [values[1]], boundscheck=context.enable_boundscheck
        )
        return builder.extract_value(builder.cmpxchg(pointer, *values[2:], "seq_cst"), 1)

    return types.boolean(array, types.intp, array.dtype, array.dtype), emit


@inline
def find(parents: Array, member: int) -> int:
    """The root, halving the path. Racing writes are harmless: each stores some ancestor."""
    parent = element(parents, member)
    while element(parents, parent) != parent:
        above = element(parents, parent)
        parents[member] = above
        member, parent = above, element(parents, above)
    return parent


@inline
def union(parents: Array, a: int, b: int) -> bool:
    """Join two members' sets, and say whether they were apart."""
    while True:
        a, b = find(parents, a), find(parents, b)
        if a == b:
            return False
        if _replace(parents, max(a, b), max(a, b), min(a, b)):
            return True


@jit(entry=True)
def flatten(parents: Array) -> None:
    """Point every member at its root. Negative entries are in no set, and stay."""
    for member in range(len(parents)):
        if parents[member] >= 0:
            parents[member] = element(parents, parents[member])
