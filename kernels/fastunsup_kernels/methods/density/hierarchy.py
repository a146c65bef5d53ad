"""From a spanning tree to HDBSCAN's clusters. Campello, Moulavi, Zimek and Sander, 2015.

As in the paper, edges of equal weight are removed together. So the result depends neither on the
order of the rows nor on which of several minimal trees was found. A *level* is a distance; the
paper's density λ is its inverse.
"""

from typing import NamedTuple

import numpy as np

from ...runtime import Array, jit
from ...vector import minimum
from ..linkage.dendrogram import Dendrogram


class Condensed(NamedTuple):
    """Clusters, each after its parent; cluster 0 is all rows."""

    parents: Array
    sizes: Array
    births: Array  # the level at which each splits off
    homes: Array  # (n,) the last cluster that each row is in
    exits: Array  # (n,) the level at which it leaves that one
    crowded: Array  # (n,) whether enough rows leave with it to make a further cluster


@jit(entry=True)
def _condense(
    tree: Dendrogram, least: float, split: Array, branches: Array, loose: Array, out: Condensed
) -> int:
    """`condense`, which returns the number of clusters.

    Reads `tree`. `split`, `branches` and `loose` (2n - 1,) are working space, the last two zeros.
    Writes `out`, whose arrays by row have an entry for every node.
    """
    above, sizes, levels, _ = tree
    root = len(above) - 1
    count = 1
    # Merges at one level act as one split: `split` names it, and `branches` counts its large parts.
    # `loose` counts the rows in its small ones.
    split[root] = root
    for node in range(root - 1, -1, -1):
        same = node > root // 2 and levels[node] == levels[above[node]]
        split[node] = split[above[node]] if same else node
        large = node > root // 2 and sizes[node] >= least
        branches[split[above[node]]] += large and not same
        loose[split[above[node]]] += sizes[node] * (not (same or large))
    out.parents[0], out.sizes[0], out.births[0] = 0, sizes[root], np.inf
    out.homes[root], out.exits[root] = 0, levels[root]
    out.crowded[root] = False
    for node in range(root - 1, -1, -1):
        parent = split[above[node]]
        out.homes[node] = out.homes[parent]
        out.exits[node] = levels[parent] if sizes[parent] >= least else out.exits[parent]
        crowded = loose[parent] >= (least if branches[parent] else 2 * least)
        out.crowded[node] = crowded if sizes[parent] >= least else out.crowded[parent]
        large = node > root // 2 and sizes[node] >= least
        if split[node] == node and large and branches[parent] > 1:
            out.parents[count], out.sizes[count] = out.homes[parent], sizes[node]
            out.births[count] = levels[parent]
            out.homes[node] = count
            count = count + 1
    return count


@jit(entry=True)
def _add_up(children: Array, sizes: Array) -> None:
    """Reads `children` (n - 1, 2). In `sizes` (2n - 1,), writes the merges' from the rows'."""
    for step in range(len(children)):
        sizes[len(children) + 1 + step] = sizes[children[step, 0]] + sizes[children[step, 1]]


def condense(tree: Dendrogram, min_cluster_size: int, masses: Array | None = None) -> Condensed:
    """Keep only the splits into two or more parts of at least `min_cluster_size` rows.

    Each row counts as its entry in `masses`, but is never such a part by itself.
    """
    tree = tree._replace(sizes=tree.sizes.astype(np.float64))
    if masses is not None:
        tree.sizes[: len(masses)] = masses
        _add_up(tree.children, tree.sizes)
    nodes = len(tree.above)
    n = nodes // 2 + 1
    most = min(int(2 * tree.sizes[-1] / min_cluster_size), n) + 2
    parents = np.empty(most, np.intp)
    sizes = np.empty(most)
    births = np.empty(most)
    by_node = np.empty(nodes, np.intp), np.empty(nodes), np.empty(nodes, bool)
    out = Condensed(parents, sizes, births, *by_node)
    space = np.empty(nodes, np.intp), np.zeros(nodes, np.int32), np.zeros(nodes)
    count = _condense(tree, float(min_cluster_size), *space, out)
    return Condensed(
        parents[:count], sizes[:count], births[:count], *(part[:n] for part in by_node)
    )


@jit(entry=True)
def choose_by_mass(
    parents: Array, stability: Array, allowed: Array, below: Array, chosen: Array
) -> None:
    """Mark each cluster that is at least as stable as the best choice among its descendants.

    Reads `parents`, `stability` and `allowed`, adds to `below`, which starts as zeros, and writes
    `chosen`: all (clusters,).
    """
    for cluster in range(len(parents) - 1, -1, -1):
        chosen[cluster] = allowed[cluster] and stability[cluster] >= below[cluster]
        below[parents[cluster]] += stability[cluster] if chosen[cluster] else below[cluster]


@jit(entry=True)
def inherit(parents: Array, values: Array) -> None:
    """Overwrite each value with that of the highest ancestor that has one: one not negative.

    Reads `parents` (clusters,). Updates `values` (clusters,).
    """
    for node in range(len(parents)):
        if values[parents[node]] >= 0:
            values[node] = values[parents[node]]


@jit(entry=True)
def propagate_min(parents: Array, values: Array) -> None:
    """Reads `parents` (clusters,). Lowers each of `values` (clusters,) to the least below it."""
    for node in range(len(parents) - 1, 0, -1):
        values[parents[node]] = minimum(values[parents[node]], values[node])
