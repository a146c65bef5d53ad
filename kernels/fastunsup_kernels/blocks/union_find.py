"""Disjoint sets in one int32 array of parents, safe to share among threads.

A parent is never greater than its child, so a set's root is its least member whatever the order
of the unions. Jayanti and Tarjan, "A randomized concurrent algorithm for disjoint set union", 2016.
"""

from ..runtime import Array, inline, jit
from ..vector import element
from .atomic import compare_and_set


@inline
def find(parents: Array, member: int) -> int:
    """The root, halving the path. Racing writes are harmless: each stores some ancestor."""
    parent = element(parents, member)
    while element(parents, parent) != parent:
        above = element(parents, parent)
        parents[member] = above
        member = above
        parent = element(parents, above)
    return parent


@inline
def union(parents: Array, a: int, b: int) -> bool:
    """Join two members' sets, and say whether they were apart."""
    while True:
        a, b = find(parents, a), find(parents, b)
        if a == b:
            return False
        if compare_and_set(parents, max(a, b), max(a, b), min(a, b)):
            return True


@jit(entry=True)
def flatten(parents: Array) -> None:
    """Point every member of `parents` (n,) at its root. Negative entries, in no set, stay."""
    for member in range(len(parents)):
        if parents[member] >= 0:
            parents[member] = element(parents, parents[member])
