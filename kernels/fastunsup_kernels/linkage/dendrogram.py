"""From the merges that a method found to the tree that they make."""

from typing import NamedTuple

import numpy as np

from ..runtime import Array, jit
from ..union_find import find


class Edges(NamedTuple):
    """A spanning tree of the rows."""

    ends: Array  # (n - 1, 2) int32
    weights: Array


class Dendrogram(NamedTuple):
    """Nodes are the n rows and then the n - 1 merges, in the order in which they are made."""

    above: Array  # (2n - 1,) the merge that takes in each node; the last one's is itself
    sizes: Array  # (2n - 1,)
    levels: Array  # (2n - 1,)
    children: Array  # (n - 1, 2), the lesser first


def no_edges(n: int) -> Edges:
    """Room for the merges of `n` rows."""
    return Edges(np.empty((n - 1, 2), np.int32), np.empty(n - 1))


def by_weight(edges: Edges) -> Edges:
    """Equal weights keep their order, so that a merge stays after those that it builds on."""
    ranking = np.argsort(edges.weights)  # four times as quick, and the same unless there are ties
    weights = edges.weights[ranking]
    if (weights[1:] == weights[:-1]).any():
        ranking = np.argsort(edges.weights, kind="stable")
    return Edges(edges.ends.take(ranking, axis=0), weights)


@jit(entry=True)
def _merge(ends: Array, sets: Array, tree: Dendrogram) -> None:
    n = len(ends) + 1
    for step in range(n - 1):
        a, b = find(sets, ends[step, 0]), find(sets, ends[step, 1])
        sets[a] = sets[b] = tree.above[a] = tree.above[b] = n + step
        tree.sizes[n + step] = tree.sizes[a] + tree.sizes[b]
        tree.children[step, 0], tree.children[step, 1] = min(a, b), max(a, b)


def dendrogram(edges: Edges) -> Dendrogram:
    """Merge along the edges in the order given."""
    n = len(edges.weights) + 1
    levels, children = np.concatenate([np.zeros(n), edges.weights]), np.empty((n - 1, 2), np.intp)
    tree = Dendrogram(np.arange(2 * n - 1), np.ones(2 * n - 1, np.intp), levels, children)
    _merge(edges.ends, tree.above.copy(), tree)
    return tree


@jit(entry=True)
def pass_down(children: Array, labels: Array) -> None:
    """Give every node below one that has a label, which is one not negative, that label."""
    n = len(children) + 1
    for step in range(n - 2, -1, -1):
        if labels[n + step] >= 0:
            labels[children[step, 0]] = labels[children[step, 1]] = labels[n + step]
