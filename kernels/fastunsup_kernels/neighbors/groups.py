"""Groups of indexed rows, so that a search can pass over those in the query's own group."""

from typing import NamedTuple

import numpy as np

from ..blocks.union_find import find
from ..runtime import Array, driver, inline, jit
from ..vector import element
from .tree import RIGHT, START, STOP

# ABSENT marks a row that no search finds, or a node with only such rows.
ABSENT = -1
MIXED = -2
NO_GROUP = -3


class Groups(NamedTuple):
    parents: Array  # (n,) int32 by position: a union-find forest, or ABSENT
    of_node: Array  # (nodes,) int32: a member of the one group in the node, MIXED or ABSENT


@driver
def no_groups() -> Groups:
    none = np.empty(0, np.int32)
    return Groups(none, none)


UNGROUPED = no_groups()


@driver
def make_groups(parents: Array, nodes: Array) -> Groups:
    groups = Groups(parents, np.full(len(nodes), MIXED, np.int32))
    review_nodes(groups, nodes)
    return groups


@inline
def _root(groups: Groups, member: int) -> int:
    return member if member < 0 else find(groups.parents, member)


@inline
def group_of_row(groups: Groups, position: int) -> int:
    return _root(groups, element(groups.parents, position))


@inline
def _common(a: int, b: int) -> int:
    return b if a == ABSENT else a if (b == ABSENT) | (a == b) else MIXED


@inline
def group_of_node(groups: Groups, nodes: Array, node: int) -> int:
    """A node's one group, if it has come to have one. Groups only merge, so that stays true."""
    group = element(groups.of_node, node)
    if group != MIXED:
        return _root(groups, group)
    right = nodes[node, RIGHT]
    if right:
        sides = element(groups.of_node, node + 1), element(groups.of_node, right)
        group = _common(_root(groups, sides[0]), _root(groups, sides[1]))
    else:
        group = ABSENT
        for position in range(nodes[node, START], nodes[node, STOP]):
            group = _common(group, group_of_row(groups, position))
            if group == MIXED:
                break
    if group != MIXED:
        groups.of_node[node] = group
    return group


@jit(entry=True)
def review_nodes(groups: Groups, nodes: Array) -> None:
    """Reads `nodes` (nodes, 5). Marks in `groups` each node whose rows are now one group."""
    for node in range(len(nodes) - 1, -1, -1):
        group_of_node(groups, nodes, node)
