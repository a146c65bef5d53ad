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


def leveled(edges: Edges) -> Edges:
    """The edges in order, with weights that differ only by rounding made equal."""
    ends, weights = by_weight(edges)
    apart = weights[1:] > weights[:-1] * _SLACK
    if np.count_nonzero(apart) < np.count_nonzero(weights[1:] > weights[:-1]):
        weights = weights[np.append(apart, True)][np.append(0, np.cumsum(apart))]
    return Edges(ends, weights)


class Hierarchy:
    """The condensed tree of a spanning tree, with the search that settles its ties.

    The copies of a row would join one another at its core distance. So a row that weighs more than
    1 gets a *twin* of no weight, which joins it there. Arrays by row have the twins at their end.
    """

    def __init__(
        self, source: Source, edges: Edges, cores: Array, weights: Array, alpha: float
    ) -> None:
        n = source.n_queries
        self._heavy = np.flatnonzero(weights > 1)
        self._twins = np.arange(n)
        self._twins[self._heavy] = n + np.arange(len(self._heavy))
        self._masses = (
            np.append(weights, np.zeros(len(self._heavy))) if len(weights) else np.ones(n)
        )
        if len(self._heavy):
            ends = np.column_stack([self._heavy, self._twins[self._heavy]]).astype(np.int32)
            edges = Edges(
                np.vstack([edges.ends, ends]), np.append(edges.weights, cores[self._heavy])
            )
        self._edges = leveled(edges)
        self.weights = self._masses[:n]
        self._cores = cores
        self._weighted = len(weights) > 0
        self._radius_per_level = alpha * _SLACK
        self._copies = self._masses[:n]
        findable = None
        if isinstance(source, TreeSource) and self._edges.weights[0] == 0:
            # One row stands for each pile of copies, or searches beside piles would be quadratic.
            zeros = self._edges.weights.searchsorted(0, "right")
            firsts = first_of_parts(self._edges.ends[:zeros], len(self._masses))[:n]
            self._copies = np.bincount(firsts, self._copies, n)
            findable = self._copies > 0
        self._counts_differ = self._weighted or findable is not None
        self._lister = NeighborLister(source, findable)

    def _count_merges(self, levels: Array) -> Array:
        """At each of these levels. The edge to a twin stands for those among its row's copies."""
        ends, weights = self._edges
        starts, stops = weights.searchsorted(levels), weights.searchsorted(levels, "right")
        if not len(self._heavy):
            return stops - starts
        merges = np.where(ends[:, 1] < len(self._cores), 1, self._masses[ends[:, 0]] - 1)
        totals = np.append(0, np.cumsum(merges))
        return totals[stops] - totals[starts]

    def _tied_rows(self, tree: Condensed, min_samples: int) -> Array:
        """The rows that leave in such numbers, at equal distances, that they could hide a cluster.

        Edges also tie where all distances differ, through the core distance of one row, or of two
        that are each other's farthest neighbour. Those need no order.
        """
        rows = np.flatnonzero(tree.crowded[: len(self._cores)])
        rows = rows[(tree.exits[rows] > 0) & (tree.exits[rows] < np.inf)]
        if not len(rows):
            return rows
        levels, which = np.unique(tree.exits[rows], return_inverse=True)
        at_core = self._cores[rows] * _SLACK >= tree.exits[rows]
        by_core = np.bincount(which, at_core * self._masses[rows])
        tied = (by_core > 2) | (
            self._count_merges(levels) > np.maximum(by_core * (min_samples - 1), 1)
        )
        return rows[tied[which]]

    def _condense(self, edges: Edges, min_cluster_size: int) -> Condensed:
        return condense(
            dendrogram(edges), min_cluster_size, self._masses if self._weighted else None
        )

    def condensed(self, min_samples: int, min_cluster_size: int) -> Condensed:
        """Tied rows enter in the order of how many rows lie within their level, the most first."""
        require_memory(
            _BYTES_PER_ROW * len(self._masses), "The hierarchy of {:,} rows", len(self._cores)
        )
        tree = self._condense(self._edges, min_cluster_size)
        rows = self._tied_rows(tree, min_samples)
        if not len(rows):
            return self._without_twins(tree)
        exits = tree.exits
        radii = exits[rows] * self._radius_per_level
        counts = self._lister.count(rows, radii)
        crowds = np.zeros(len(exits))
        crowds[rows] = counts
        if self._counts_differ:
            for lists in self._lister.lists(rows, radii, counts):
                order = lists.starts.argsort()  # each list holds at least its own row, or a copy
                sums = np.add.reduceat(self._copies[lists.neighbors], lists.starts[order])
                crowds[lists.rows[order]] = sums
        ranking = np.lexsort([-crowds[rows], exits[rows]])
        tied = self._lister.lists(rows[ranking], radii[ranking], counts[ranking])
        edges, steps = order_ties(self._edges, tied, exits, crowds, self._twins)
        tree = self._condense(edges._replace(weights=steps.astype(float)), min_cluster_size)
        levels = np.empty(steps[-1] + 1)
        levels[steps] = edges.weights
        births = np.append(np.inf, levels[tree.births[1:].astype(np.intp)])
        exits = levels[tree.exits.astype(np.intp)]
        return self._without_twins(tree._replace(births=births, exits=exits))

    def _without_twins(self, tree: Condensed) -> Condensed:
        n = len(self._cores)
        return tree._replace(homes=tree.homes[:n], exits=tree.exits[:n], crowded=tree.crowded[:n])

    def nearest_clusters(self, tree: Condensed, keys: Array, rows: Array) -> Array:
        """For rows that leave just where clusters split off: the nearest of those, or -1."""
        votes = np.zeros(len(tree.births) + 1)
        out = np.empty(len(keys), np.intp)
        radii = tree.exits[rows] * self._radius_per_level
        for lists in self._lister.lists(rows, radii, self._lister.count(rows, radii)):
            nearest_cluster(lists, keys, tree.births, tree.exits, self._copies, _SLACK, votes, out)
        return out[rows]
