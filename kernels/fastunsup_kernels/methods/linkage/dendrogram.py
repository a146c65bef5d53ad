"""From the merges that a method found to the tree that they make."""

import heapq
from typing import NamedTuple

import numpy as np

from ...blocks.union_find import find
from ...runtime import Array, jit
from ...vector import element, empty, prefetch

# The sets of an edge's ends are fetched this many merges ahead.
_LOOKAHEAD = 16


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


def empty_edges(n: int) -> Edges:
    """Room for the merges of `n` rows."""
    return Edges(np.empty((n - 1, 2), np.int32), np.empty(n - 1))


def by_weight(edges: Edges) -> Edges:
    """Equal weights keep their order, so that a merge stays after those that it builds on."""
    ranking = np.argsort(edges.weights)  # four times as quick, and the same unless there are ties
    weights = edges.weights[ranking]
    if (weights[1:] == weights[:-1]).any():
        ranking = np.argsort(edges.weights, kind="stable")
    return Edges(edges.ends.take(ranking, axis=0), weights)


@jit(entry=True, allocates=True)
def linkage_matrix(edges: Edges) -> Array:
    """Merge along the edges in the order given: SciPy's two parts, level and size for each.

    Reads `edges`. Returns an array (n - 1, 4).
    """
    n = len(edges.weights) + 1
    ends = edges.ends
    out = empty((n - 1, 4), np.float64)
    sets = empty((n,), np.int32)
    roots = empty((n, 2), np.int64)  # the node that each set has become, and its size
    for row in range(n):
        sets[row] = row
        roots[row, 0] = row
        roots[row, 1] = 1
    for step in range(n - 1):
        for end in range(2 * (step + _LOOKAHEAD), min(2 * (step + _LOOKAHEAD + 1), ends.size)):
            prefetch(sets, element(ends, end))
            prefetch(roots, 2 * element(ends, end))
        a, b = find(sets, ends[step, 0]), find(sets, ends[step, 1])
        if roots[a, 1] < roots[b, 1]:
            a, b = b, a
        out[step, 0], out[step, 1] = min(roots[a, 0], roots[b, 0]), max(roots[a, 0], roots[b, 0])
        sets[b], roots[a, 0], roots[a, 1] = a, n + step, roots[a, 1] + roots[b, 1]
        out[step, 2], out[step, 3] = edges.weights[step], roots[a, 1]
    return out


def dendrogram(edges: Edges) -> Dendrogram:
    Z = linkage_matrix(edges)
    n = len(edges.weights) + 1
    above = np.full(2 * n - 1, 2 * n - 2)
    children = Z[:, :2].astype(np.intp)
    above[children] = np.arange(n, 2 * n - 1)[:, None]
    sizes = np.concatenate([np.ones(n, np.intp), Z[:, 3].astype(np.intp)])
    return Dendrogram(above, sizes, np.concatenate([np.zeros(n), edges.weights]), children)


@jit(entry=True)
def propagate_labels(children: Array, labels: Array) -> None:
    """Give every node below one that has a label, which is one not negative, that label.

    Reads `children` (n - 1, 2). Updates `labels` (2n - 1,).
    """
    n = len(children) + 1
    for step in range(n - 2, -1, -1):
        if labels[n + step] >= 0:
            labels[children[step, 0]] = labels[children[step, 1]] = labels[n + step]


def top_clusters(children: Array, count: int) -> Array:
    """Undo the last merges. Clusters are numbered as they lie in a heap, like scikit-learn's."""
    n = len(children) + 1
    heap = [2 - 2 * n]
    for first, second in children[n - count :][::-1].tolist():
        heapq.heappush(heap, -first)
        heapq.heapreplace(heap, -second)
    labels = np.full(2 * n - 1, -1)
    labels[np.negative(heap)] = np.arange(count)
    propagate_labels(children, labels)
    return labels[:n].copy()
