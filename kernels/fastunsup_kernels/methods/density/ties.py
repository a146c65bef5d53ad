"""An order for the edges of equal weight in HDBSCAN's hierarchy, taken from the data alone.

Where many edges weigh the same, the radius cannot tell which rows are denser, but the number of
rows within it can. So the rows that enter the hierarchy at such a level do so in the order of that
number, as if `min_samples` fell while the radius stood still.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...blocks.union_find import flatten, union
from ...neighbors.listing import NeighborLists
from ...runtime import Array, jit
from ..linkage.dendrogram import Edges, empty_edges

# The fields of `_Merges.state`: the merges made, and the spanning tree's edges used up.
_MADE, _USED = range(2)
# Stands for the crowd of an edge that comes after all the tied rows of its level.
_LAST = 0.0


class _Merges(NamedTuple):
    edges: Edges
    crowds: Array  # (n - 1,) that of the row that made each merge
    parents: Array  # (n,) int32: a union-find forest
    state: Array


@jit
def _merge(merges: _Merges, a: int, b: int, level: float, crowd: float) -> None:
    if union(merges.parents, a, b):
        at = merges.state[_MADE]
        merges.edges.ends[at, 0] = a
        merges.edges.ends[at, 1] = b
        merges.edges.weights[at] = level
        merges.crowds[at] = crowd
        merges.state[_MADE] += 1


@jit
def _merge_below(merges: _Merges, tree: Edges, level: float) -> None:
    """Take the edges of `tree` that are lighter than `level`."""
    for at in range(merges.state[_USED], len(tree.weights)):
        if tree.weights[at] >= level:
            break
        _merge(merges, tree.ends[at, 0], tree.ends[at, 1], tree.weights[at], _LAST)
        merges.state[_USED] += 1


@jit(entry=True)
def _merge_rest(merges: _Merges, tree: Edges) -> None:
    """Reads the edges of `tree` that are not used up, and adds them to `merges`."""
    for at in range(merges.state[_USED], len(tree.weights)):
        _merge(merges, tree.ends[at, 0], tree.ends[at, 1], tree.weights[at], _LAST)


@jit(entry=True)
def _enter(
    merges: _Merges, tree: Edges, lists: NeighborLists, exits: Array, crowds: Array, twins: Array
) -> None:
    """Link each row to those of its neighbours that enter no later than it does.

    Reads `tree`, `lists`, and `exits`, `crowds` and `twins` (n,). Adds to `merges`.
    """
    for at in range(len(lists.rows)):
        i = lists.rows[at]
        _merge_below(merges, tree, exits[i])
        _merge(merges, i, twins[i], exits[i], crowds[i])
        for j in lists.neighbors[lists.starts[at] : lists.stops[at]]:
            if exits[j] < exits[i] or (exits[j] == exits[i] and crowds[j] >= crowds[i]):
                _merge(merges, i, j, exits[i], crowds[i])


def order_ties(
    tree: Edges, tied: Iterator[NeighborLists], exits: Array, crowds: Array, twins: Array
) -> tuple[Edges, Array]:
    """Kruskal's algorithm: a tree of the same weights, and a step number for each of its edges.

    `tree` is sorted. `tied` lists the rows within each tied row's level in `exits`, by rising level
    and then falling number in `crowds`. Edges share a step if they tie in both. Each row enters
    with its entry in `twins`, which may be itself.
    """
    n = len(exits)
    parents = np.arange(n, dtype=np.int32)
    merges = _Merges(empty_edges(n), np.empty(n - 1), parents, np.zeros(2, np.intp))
    for lists in tied:
        _enter(merges, tree, lists, exits, crowds, twins)
    _merge_rest(merges, tree)
    weights = merges.edges.weights
    changes = (weights[1:] != weights[:-1]) | (merges.crowds[1:] != merges.crowds[:-1])
    return merges.edges, np.append(0, np.cumsum(changes))


@jit(entry=True)
def _join(parents: Array, ends: Array) -> None:
    """Reads `ends` (edges, 2). Unites each pair in `parents` (n,)."""
    for at in range(len(ends)):
        union(parents, ends[at, 0], ends[at, 1])


def first_of_parts(ends: Array, n: int) -> Array:
    """For each of `n` rows, the first row that the int32 pairs in `ends` connect it to."""
    parents = np.arange(n, dtype=np.int32)
    _join(parents, ends)
    flatten(parents)
    return parents


@jit(entry=True)
def nearest_cluster(
    lists: NeighborLists,
    keys: Array,
    births: Array,
    exits: Array,
    copies: Array,
    slack: float,
    votes: Array,
    out: Array,
) -> None:
    """Find the cluster, of those that split off at its own level, that lies nearest each row.

    Distances within a factor `slack` tie, and then the cluster with more rows listed wins. The
    result is -1 if that ties too, or if a part that is no cluster wins.

    Reads `births` (clusters,), and each row's cluster or -1 in `keys` (n,), its level in
    `exits` (n,) and how many rows it stands for in `copies` (n,). `votes` (clusters + 1,) is zeros
    before and after. Writes `out` (n,) at `lists.rows`.
    """
    for at in range(len(lists.rows)):
        i = lists.rows[at]
        listed = range(lists.starts[at], lists.stops[at])
        least = np.inf
        for slot in listed:
            j = lists.neighbors[slot]
            if exits[j] < exits[i] or (exits[j] == exits[i] and keys[j] >= 0):
                least = min(least, lists.distances[slot])
                votes[_candidate(keys, births, j, exits[i])] += copies[j]
        winner = -1
        most = 0.0
        for slot in listed:
            j = lists.neighbors[slot]
            inside = exits[j] < exits[i] or (exits[j] == exits[i] and keys[j] >= 0)
            if inside and lists.distances[slot] <= least * slack:
                key = _candidate(keys, births, j, exits[i])
                if votes[key] > most:
                    winner = key
                    most = votes[key]
                elif votes[key] == most and key != winner:
                    winner = -1
        out[i] = winner
        for slot in listed:
            votes[_candidate(keys, births, lists.neighbors[slot], exits[i])] = 0


@jit
def _candidate(keys: Array, births: Array, row: int, level: float) -> int:
    return keys[row] if keys[row] >= 0 and births[keys[row]] == level else -1
