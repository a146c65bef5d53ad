"""The nearest rows up to a total weight, where a row stands for that many copies."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastunsup_kernels.runtime import Array

from .._data.validation import ValidatedArray
from .index import NOT_FOUND, Index

# About this many neighbours are held at a time.
NEIGHBORS_PER_STEP = 2**20


class WeightedLists(NamedTuple):
    """As `Index.nearest` gives them, for the queries with these numbers."""

    queries: Array
    neighbors: Array
    distances: Array
    totals: Array  # the weight of each neighbour and of all before it

    def distances_to(self, totals: float | Array) -> Array:
        """How far each query must look to find so much weight; infinite if it cannot."""
        needed = np.broadcast_to(totals, len(self.queries))
        ranks = np.count_nonzero(self.totals < needed[:, None], axis=1)
        last = self.totals.shape[1] - 1
        found = self.distances[np.arange(len(ranks)), np.minimum(ranks, last)]
        return np.where(needed <= 0, 0, np.where(ranks > last, np.inf, found))


def nearest_by_weight(
    index: Index, queries: ValidatedArray | None, weights: Array, total: float
) -> Iterator[WeightedLists]:
    """Lists that reach the `total`, or that hold every row that can be found, each query's once.

    Where `queries` is None, a row's own weight is left out.
    """
    rows = queries or index.rows
    pending = np.arange(rows.X.shape[0])
    k = math.ceil(1.25 * total / weights.mean()) + 1
    while len(pending):
        k = min(k, index.size)
        left = []
        for first in range(0, len(pending), step := NEIGHBORS_PER_STEP // k + 1):
            some = pending[first : first + step]
            neighbors, distances = index.nearest(rows._replace(X=rows.take(some).X), k)
            counted = neighbors != NOT_FOUND
            ended = ~counted[:, -1] | (k == index.size)
            if queries is None:
                counted &= neighbors != some[:, None]
            totals = (counted * weights.take(neighbors, mode="clip")).cumsum(axis=1)
            done = ended | (totals[:, -1] >= total - (0 if queries else weights[some]))
            lists = WeightedLists(some, neighbors, distances, totals)
            yield lists if done.all() else WeightedLists._make(part[done] for part in lists)
            left.append(some[~done])
        pending = np.concatenate(left)
        k *= 3


def weighted_core_distances(index: Index, weights: Array, min_samples: int) -> Array:
    """Infinite for a row of no weight, so that it links no others."""
    cores = np.empty(index.size)
    for lists in nearest_by_weight(index, None, weights, min_samples):
        cores[lists.queries] = lists.distances_to(min_samples - weights[lists.queries])
    cores[weights == 0] = np.inf
    return cores
