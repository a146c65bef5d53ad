"""A sparse stand-in for all distances, on which a spanning tree takes near linear time.

It has each row's neighbours. The lightest edge out of a dense group is often in no row's list, so
it also has what Borůvka's rounds find when they search beyond each group.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.methods.density.spanning_tree import grow_spanning_tree
from fastunsup_kernels.methods.density.ties import first_of_parts
from fastunsup_kernels.neighbors.queries import Neighbors
from fastunsup_kernels.neighbors.source import PrecomputedSource
from fastunsup_kernels.runtime import Array

from .._base.progress import SILENT, Task
from .._data.validation import ValidatedArray
from .._distance.metric import PRECOMPUTED_DISTANCE
from .index import NOT_FOUND, Index
from .spanning_tree import reachability_tree

# The nearest row outside a group need not give the lightest edge, if it lies in a sparse place.
_OUTSIDERS = 8
# Groups that share no cell are joined by an exact spanning tree: of a row each, and this many more.
_SAMPLE = 2048
# Stands for a distance of zero while SciPy would drop it.
_TINY = np.finfo(float).smallest_subnormal


def _graph(rows: Array, columns: Array, distances: Array, shape: tuple[int, int]) -> Any:
    rows, columns = np.broadcast_arrays(rows, columns)
    found = columns != NOT_FOUND
    entries = np.maximum(distances[found], _TINY), (rows[found], columns[found])
    return sparse.csr_array(entries, shape)


class _Outside(PrecomputedSource):
    """Gives each query its nearest rows in other groups, and adds them to `graph`."""

    def __init__(self, index: Index, k: int, graph: Any) -> None:
        super().__init__(self._search, graph.shape, _OUTSIDERS)
        self._index = index
        self._k = k
        self.graph = graph

    def run(self, kernel: Any, queries: Array | None, *args: Any) -> None:
        self._parts = args[0].parents
        super().run(kernel, queries, *args)

    def _search(self, rows: Array) -> Any:
        found = self._index.nearest_outside(rows, self._parts, _OUTSIDERS, self._k)
        graph = _graph(rows[:, None], *found, self.graph.shape)
        self.graph = self.graph.maximum(graph)
        return graph[rows]


def sketch_distances(
    index: Index, k: int, min_samples: int, task: Task, cores: Array | None = None
) -> Index:
    """Precomputed distances, from an index that approximates its search for `k` neighbours."""
    n = index.size
    indices, distances = index.neighbors(None, k, task)
    if cores is None:
        cores = distances[:, min_samples - 2].copy() if min_samples > 1 else np.zeros(n)
    source = _Outside(index, k, _graph(np.arange(n)[:, None], indices, distances, (n, n)))
    listed = Neighbors(indices, distances, cores)
    forest = task.follow("links", grow_spanning_tree(source, listed, cores))
    graph = source.graph
    if len(forest.ends) < n - 1:
        sample = np.union1d(
            first_of_parts(forest.ends, n),
            np.random.default_rng(index.seed).choice(n, _SAMPLE, replace=False),
        )
        few = Index(index.rows.take(sample), index.metric)
        ends, lengths = reachability_tree(few, 1, 1, SILENT)[1]
        graph = graph.maximum(_graph(sample[ends[:, 0]], sample[ends[:, 1]], lengths, (n, n)))
    graph = graph.maximum(graph.T)
    graph.data[graph.data == _TINY] = 0
    return Index(ValidatedArray(graph, float(graph.data.max())), PRECOMPUTED_DISTANCE)
