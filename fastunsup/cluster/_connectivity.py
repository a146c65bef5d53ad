"""The tree of merges when only clusters that a graph connects may merge."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fastunsup_kernels.methods.linkage.dendrogram import Edges, by_weight, empty_edges
from fastunsup_kernels.methods.linkage.graph import merge_in_graph
from fastunsup_kernels.methods.linkage.methods import SINGLE, WARD
from fastunsup_kernels.runtime import Array, require_memory

from .._base.progress import Task
from .._base.warn import warn
from .._data.validation import ValidatedArray, check_rows, densified
from .._distance.matrix import DistanceMatrix, distance_matrix
from .._distance.metric import PRECOMPUTED_DISTANCE, SQUARED_DISTANCE, ResolvedMetric
from .._search.index import symmetric_index
from .._search.spanning_tree import reachability_tree
from ._linkage import finish

_BYTES_PER_EDGE = 100


def _upper(rows: Array, columns: Array, n: int) -> Any:
    """Each pair once, as a CSR matrix, without loops."""
    apart = rows != columns
    ends = np.minimum(rows, columns)[apart], np.maximum(rows, columns)[apart]
    return sparse.csr_array((np.ones(len(ends[0]), bool), ends), (n, n))


def _bridges(matrix: DistanceMatrix, parts: Array, count: int) -> Any:
    """The closest pair between every two parts of a graph. The largest need not search."""
    require_memory(count * count // 2 * _BYTES_PER_EDGE, f"Joining {count:,} parts of the graph")
    n = len(parts)
    sizes = np.bincount(parts)
    order = np.argsort(parts, kind="stable")
    starts = np.cumsum(sizes) - sizes
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    ends = []
    for part in np.flatnonzero(rank):
        least = np.full(n, np.inf)
        sources = np.zeros(n, np.intp)
        for rows, strip in matrix.strips_of(order[starts[part] : starts[part] + sizes[part]]):
            distances = strip.min(axis=0)
            sources = np.where(distances < least, rows[strip.argmin(axis=0)], sources)
            least = np.minimum(distances, least)
        tied = np.flatnonzero(
            least[order] == np.repeat(np.minimum.reduceat(least[order], starts), sizes)
        )
        targets = order[tied[np.searchsorted(tied, starts[rank < rank[part]])]]
        ends.append([sources[targets], targets])
    rows, columns = np.hstack(ends)
    return _upper(rows, columns, n)


def agglomerate_in_graph(
    method: int, rows: ValidatedArray, metric: ResolvedMetric, connectivity: Any, task: Task
) -> tuple[Edges, int]:
    """The merges in order, and the number of parts that the graph had."""
    n = rows.X.shape[0]
    given = check_rows(connectivity, accept_sparse=True, keep_zeros=True, name="connectivity").X
    if given.shape != (n, n):
        raise ValueError(f"Wrong shape for connectivity matrix: {given.shape} for {n} rows.")
    pairs = sparse.coo_array(given)
    wide = rows.astype(np.float64)
    graph = _upper(pairs.row, pairs.col, n)
    matrix = distance_matrix(wide, None, SQUARED_DISTANCE if method == WARD else metric)
    count, parts = connected_components(graph, directed=False)
    if count > 1:
        warn(
            f"The number of connected components of the connectivity matrix is {count} > 1: "
            "every two are joined by their closest pair."
        )
        graph = graph + _bridges(matrix, parts, count)
    graph.data = matrix.along(graph)
    if method == SINGLE:
        index = symmetric_index(ValidatedArray(graph, 0), PRECOMPUTED_DISTANCE)
        return by_weight(reachability_tree(index, 1, 1, task)[1]), count
    pairs = graph.tocoo()
    edges = empty_edges(n)
    links = Edges(np.column_stack([pairs.row, pairs.col]).astype(np.int32), pairs.data)
    centers = densified(rows.X, np.float64).copy() if method == WARD else np.empty((n, 0))
    return finish(method, merge_in_graph(method, links, centers, edges), edges, task), count
