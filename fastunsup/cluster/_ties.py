"""HDBSCAN's tied rows: those that leave the hierarchy at a level that other edges share.

Each rule here reads only distances, so the answer depends neither on the order of the rows nor on
which minimal spanning tree was found.
"""

import numpy as np

from fastunsup_kernels.methods.density.hierarchy import Condensed, condense
from fastunsup_kernels.methods.density.ties import first_of_parts, nearest_cluster, order_ties
from fastunsup_kernels.methods.linkage.dendrogram import Edges, by_weight, dendrogram
from fastunsup_kernels.neighbors.listing import NeighborLister
from fastunsup_kernels.neighbors.source import Source, TreeSource
from fastunsup_kernels.runtime import Array, require_memory

# Levels within this factor differ only by rounding, as 0.3 - 0.2 and 0.2 - 0.1 do.
_SLACK = 1 + 2.0**-40
# For a dendrogram and its condensed tree together.
_BYTES_PER_ROW = 140


def _leveled(edges: Edges) -> Edges:
    """The edges in order, with weights that differ only by rounding made equal."""
    ends, weights = by_weight(edges)
    apart = weights[1:] > weights[:-1] * _SLACK
    if np.count_nonzero(apart) < np.count_nonzero(weights[1:] > weights[:-1]):
        weights = weights[np.append(apart, True)][np.append(0, np.cumsum(apart))]
    return Edges(ends, weights)


class Hierarchy:
    """The condensed tree of a spanning tree, with the search that settles its ties."""

    def __init__(self, source: Source, edges: Edges, alpha: float) -> None:
        self._edges = _leveled(edges)
        self._radius_per_level = alpha * _SLACK
        n = source.n_queries
        self._copies = np.ones(n, np.intp)
        self._has_copies = isinstance(source, TreeSource) and self._edges.weights[0] == 0
        if self._has_copies:
            # One row stands for each pile of copies, or searches beside piles would be quadratic.
            zeros = self._edges.weights.searchsorted(0, "right")
            self._copies = np.bincount(first_of_parts(self._edges.ends[:zeros], n), minlength=n)
        self._lister = NeighborLister(source, self._copies > 0 if self._has_copies else None)

    def _tied_rows(self, tree: Condensed, cores: Array, min_samples: int) -> Array:
        """The rows that leave in such numbers, at equal distances, that they could hide a cluster.

        Edges also tie where all distances differ, through the core distance of one row, or of two
        that are each other's farthest neighbour. Those need no order.
        """
        rows = np.flatnonzero(tree.crowded)
        rows = rows[(tree.exits[rows] > 0) & (tree.exits[rows] < np.inf)]
        if not len(rows):
            return rows
        levels, which = np.unique(tree.exits[rows], return_inverse=True)
        weights = self._edges.weights
        merges = weights.searchsorted(levels, "right") - weights.searchsorted(levels)
        by_core = np.bincount(which, cores[rows] * _SLACK >= tree.exits[rows])
        tied = (by_core > 2) | (merges > np.maximum(by_core * (min_samples - 1), 1))
        return rows[tied[which]]

    def condensed(self, cores: Array, min_samples: int, min_cluster_size: int) -> Condensed:
        """Tied rows enter in the order of how many rows lie within their level, the most first."""
        require_memory(_BYTES_PER_ROW * len(cores), f"The hierarchy of {len(cores):,} rows")
        tree = condense(dendrogram(self._edges), min_cluster_size)
        rows = self._tied_rows(tree, cores, min_samples)
        if not len(rows):
            return tree
        exits = tree.exits
        radii = exits[rows] * self._radius_per_level
        counts = self._lister.count(rows, radii)
        crowds = np.zeros(len(exits), np.intp)
        crowds[rows] = counts
        if self._has_copies:
            for lists in self._lister.lists(rows, radii, counts):
                totals = np.append(0, np.cumsum(self._copies[lists.neighbors]))
                crowds[lists.rows] = totals[lists.stops] - totals[lists.starts]
        ranking = np.lexsort([-crowds[rows], exits[rows]])
        tied = self._lister.lists(rows[ranking], radii[ranking], counts[ranking])
        edges, steps = order_ties(self._edges, tied, exits, crowds)
        tree = condense(dendrogram(edges._replace(weights=steps.astype(float))), min_cluster_size)
        levels = np.empty(steps[-1] + 1)
        levels[steps] = edges.weights
        births = np.append(np.inf, levels[tree.births[1:].astype(np.intp)])
        return tree._replace(births=births, exits=levels[tree.exits.astype(np.intp)])

    def nearest_clusters(self, tree: Condensed, keys: Array, rows: Array) -> Array:
        """For rows that leave just where clusters split off: the nearest of those, or -1."""
        votes = np.zeros(len(tree.births) + 1, np.intp)
        out = np.empty(len(keys), np.intp)
        radii = tree.exits[rows] * self._radius_per_level
        for lists in self._lister.lists(rows, radii, self._lister.count(rows, radii)):
            nearest_cluster(lists, keys, tree.births, tree.exits, self._copies, _SLACK, votes, out)
        return out[rows]
