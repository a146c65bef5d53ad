"""HDBSCAN's tied rows: those that leave the hierarchy at a level that other edges share.

Each rule here reads only distances, so the answer depends neither on the order of the rows nor on
which minimal spanning tree was found.
"""

from collections.abc import Iterator

import numpy as np

from fastunsup_kernels.methods.density.hierarchy import Condensed, condense
from fastunsup_kernels.methods.density.ties import (
    Lists,
    first_of_parts,
    nearest_cluster,
    order_ties,
)
from fastunsup_kernels.methods.linkage.dendrogram import Edges, by_weight, dendrogram
from fastunsup_kernels.neighbors.groups import ABSENT, UNGROUPED, make_groups
from fastunsup_kernels.neighbors.queries import within_block
from fastunsup_kernels.runtime import Array

from .._search.index import Search

# Levels within this factor differ only by rounding, as 0.3 - 0.2 and 0.2 - 0.1 do.
_SLACK = 1 + 2.0**-40
# Neighbours are listed this many at a time, or as many as there are rows.
_PAIRS_PER_STEP = 2**21


def _leveled(edges: Edges) -> Edges:
    """The edges in order, with weights that differ only by rounding made equal."""
    ends, weights = by_weight(edges)
    apart = weights[1:] > weights[:-1] * _SLACK
    if np.count_nonzero(apart) < np.count_nonzero(weights[1:] > weights[:-1]):
        weights = weights[np.append(apart, True)][np.append(0, np.cumsum(apart))]
    return Edges(ends, weights)


class Hierarchy:
    """The condensed tree of a spanning tree, with the search that settles its ties."""

    def __init__(self, search: Search, edges: Edges, alpha: float) -> None:
        self._search = search
        self._edges = _leveled(edges)
        self._alpha = alpha
        tree = search.source.tree
        n = len(tree.order)
        self._positions = search.by_row(np.arange(n, dtype=np.int32))
        self._copies = np.ones(n, np.intp)
        self._groups = UNGROUPED
        if len(tree.nodes) and self._edges.weights[0] == 0:
            # One row stands for each pile of copies, or searches beside piles would be quadratic.
            zeros = self._edges.weights.searchsorted(0, "right")
            self._copies = np.bincount(first_of_parts(self._edges.ends[:zeros], n), minlength=n)
            parents = np.where(self._copies[tree.order], np.arange(n), ABSENT)
            self._groups = make_groups(parents.astype(np.int32), tree.nodes)

    def _find(self, rows: Array, levels: Array, room: Array) -> tuple[Lists, Array]:
        """As many of the rows within each row's level as it has room for, and their number."""
        n = len(levels)
        positions = self._positions[rows]
        reaches = np.empty(n)
        reaches[positions] = self._search.units(levels[rows] * (self._alpha * _SLACK))
        starts = np.zeros(n + 1, np.intp)
        if room.any():
            starts[positions + 1] = room
            starts.cumsum(out=starts)
        counts = np.empty(n, np.intp)
        found = np.empty(starts[-1], np.intp), np.empty(starts[-1])
        self._search.source.run(
            within_block, np.sort(positions), self._groups, reaches, starts, counts, *found
        )
        return Lists(rows, starts[positions], starts[positions + 1], *found), counts[positions]

    def _count(self, rows: Array, levels: Array) -> Array:
        return self._find(rows, levels, np.zeros_like(rows))[1]

    def _lists(self, rows: Array, levels: Array, counts: Array) -> Iterator[Lists]:
        steps = np.cumsum(counts) // max(_PAIRS_PER_STEP, len(levels))
        bounds = np.flatnonzero(np.diff(steps)) + 1
        for some, room in zip(np.split(rows, bounds), np.split(counts, bounds), strict=True):
            yield self._find(some, levels, room)[0]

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
        tree = condense(dendrogram(self._edges), min_cluster_size)
        rows = self._tied_rows(tree, cores, min_samples)
        if not len(rows):
            return tree
        exits = tree.exits
        counts = self._count(rows, exits)
        crowds = np.zeros(len(exits), np.intp)
        crowds[rows] = counts
        if self._groups is not UNGROUPED:
            for lists in self._lists(rows, exits, counts):
                totals = np.append(0, np.cumsum(self._copies[lists.neighbors]))
                crowds[lists.rows] = totals[lists.stops] - totals[lists.starts]
        ranking = np.lexsort([-crowds[rows], exits[rows]])
        tied = self._lists(rows[ranking], exits, counts[ranking])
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
        for lists in self._lists(rows, tree.exits, self._count(rows, tree.exits)):
            nearest_cluster(lists, keys, tree.births, tree.exits, self._copies, _SLACK, votes, out)
        return out[rows]
