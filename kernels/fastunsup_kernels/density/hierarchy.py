"""From a spanning tree to HDBSCAN's clusters. Campello, Moulavi, Zimek and Sander, 2015.

As in the paper, edges of equal weight are removed together. So the result depends neither on the
order of the rows nor on which of several minimal trees was found. A *level* is a distance; the
paper's density λ is its inverse.
"""

from typing import NamedTuple

import numpy as np

from ..runtime import Array, jit
from ..union_find import find
from ..vector import minimum
from .spanning_tree import Edges


class Dendrogram(NamedTuple):
    """Nodes are the n rows and then the n - 1 merges, from the lowest."""

    above: Array  # (2n - 1,) the merge that takes in each node; the last one's is itself
    sizes: Array  # (2n - 1,)
    levels: Array  # (2n - 1,)


class Condensed(NamedTuple):
    """Clusters, each after its parent; cluster 0 is all rows."""

    parents: Array
    sizes: Array
    births: Array  # the level at which each splits off
    homes: Array  # (n,) the last cluster that each row is in
    exits: Array  # (n,) the level at which it leaves that one


@jit(entry=True)
def _merge(ends: Array, ranking: Array, sets: Array, above: Array, sizes: Array) -> None:
    n = len(ends) + 1
    for step in range(n - 1):
        for side in range(2):
            node = find(sets, ends[ranking[step], side])
            sets[node] = above[node] = n + step
            sizes[n + step] += sizes[node]


def dendrogram(edges: Edges) -> Dendrogram:
    n, ranking = len(edges.weights) + 1, np.argsort(edges.weights)
    above, sizes = np.arange(2 * n - 1), np.zeros(2 * n - 1, np.intp)
    sizes[:n] = 1
    _merge(edges.ends, ranking, above.copy(), above, sizes)
    return Dendrogram(above, sizes, np.append(np.zeros(n), edges.weights[ranking]))


@jit(entry=True)
def _condense(tree: Dendrogram, least: int, split: Array, branches: Array, out: Condensed) -> int:
    above, sizes, levels = tree
    root, count = len(above) - 1, 1
    # Merges at one level act as one split: `split` names it, and `branches` counts its large parts.
    split[root] = root
    for node in range(root - 1, -1, -1):
        same = node > root // 2 and levels[node] == levels[above[node]]
        split[node] = split[above[node]] if same else node
        branches[split[above[node]]] += not same and sizes[node] >= least
    out.parents[0], out.sizes[0], out.births[0] = 0, sizes[root], np.inf
    out.homes[root], out.exits[root] = 0, levels[root]
    for node in range(root - 1, -1, -1):
        parent = split[above[node]]
        out.homes[node] = out.homes[parent]
        out.exits[node] = levels[parent] if sizes[parent] >= least else out.exits[parent]
        if split[node] == node and sizes[node] >= least and branches[parent] > 1:
            out.parents[count], out.sizes[count] = out.homes[parent], sizes[node]
            out.births[count], out.homes[node], count = levels[parent], count, count + 1
    return count


def condense(tree: Dendrogram, min_cluster_size: int) -> Condensed:
    """Keep only the splits into two or more parts of at least `min_cluster_size` rows."""
    nodes = len(tree.above)
    n, most = nodes // 2 + 1, nodes // min_cluster_size + 2
    parents, sizes, births = np.empty(most, np.intp), np.empty(most, np.intp), np.empty(most)
    out = Condensed(parents, sizes, births, np.empty(nodes, np.intp), np.empty(nodes))
    count = _condense(
        tree, min_cluster_size, np.empty(nodes, np.intp), np.zeros(nodes, np.intp), out
    )
    return Condensed(parents[:count], sizes[:count], births[:count], out.homes[:n], out.exits[:n])


@jit(entry=True)
def choose_by_mass(
    parents: Array, stability: Array, allowed: Array, below: Array, chosen: Array
) -> None:
    """Mark each cluster that is at least as stable as the best choice among its descendants."""
    for cluster in range(len(parents) - 1, -1, -1):
        chosen[cluster] = allowed[cluster] and stability[cluster] >= below[cluster]
        below[parents[cluster]] += stability[cluster] if chosen[cluster] else below[cluster]


@jit(entry=True)
def inherit(parents: Array, values: Array) -> None:
    """Overwrite each value with that of the highest ancestor that has one: one not negative."""
    for node in range(len(parents)):
        if values[parents[node]] >= 0:
            values[node] = values[parents[node]]


@jit(entry=True)
def pass_least_up(parents: Array, values: Array) -> None:
    for node in range(len(parents) - 1, 0, -1):
        values[parents[node]] = minimum(values[parents[node]], values[node])
