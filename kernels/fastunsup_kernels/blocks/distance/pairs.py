"""The distances along the edges of a graph, in any metric."""

import math
from typing import Any

import numpy as np

from ...runtime import Array, block_range, count_blocks, kernel
from ...vector import empty, gather, lanes, store_lanes
from .metrics import COSINE, EUCLIDEAN, JACCARD, TileMetric
from .sparse import Csr, direct_cost, jaccard, row_norm
from .tiles import distance_tile, pack, row_numbers

_ROWS_PER_BLOCK = 256


@kernel
def _dense_edges(block: int, metric: TileMetric, X: Array, graph: Csr, out: Array) -> None:
    """Reads `X` (n, d) and `graph` (n, n). Writes a block of rows' edges to `out` (nnz,)."""
    d = X.shape[1]
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(X))
    panel = empty((d * lanes(X),), X)
    for i in range(first, stop):
        end = graph.indptr[i + 1]
        for at in range(graph.indptr[i], end, lanes(X)):
            pack(X, gather(graph.indices, row_numbers(panel, at, end), 0), panel, 0, None, 1.0)
            distances = distance_tile(metric, panel, 0, X, (i * d, i * d, i * d, i * d))[0]
            store_lanes(out, at, distances, 0, end - at)


@kernel
def _sparse_edges(block: int, metric: TileMetric, X: Csr, graph: Csr, out: Array) -> None:
    """As `_dense_edges`, for a sparse `X` (n, d)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(X.indptr) - 1)
    for i in range(first, stop):
        for at in range(graph.indptr[i], graph.indptr[i + 1]):
            j = np.intp(graph.indices[at])
            cost = direct_cost(metric.kind, X, i, X, j)
            if metric.kind == COSINE:
                zero_norm = X.indptr[i] == X.indptr[i + 1] or X.indptr[j] == X.indptr[j + 1]
                cost = 1.0 if zero_norm else cost / 2
            if metric.kind == JACCARD:
                cost = jaccard(cost, row_norm(JACCARD, X, i) + row_norm(JACCARD, X, j))
            out[at] = math.sqrt(cost) if metric.kind == EUCLIDEAN else cost


def edge_distances(metric: TileMetric, X: Any, graph: Any) -> Array:
    """For each entry of a square CSR matrix, the distance between those two embedded rows."""
    n = X.shape[0]
    out = np.empty(graph.nnz, X.dtype)
    blocks = count_blocks(n, _ROWS_PER_BLOCK)
    cost = graph.nnz * (10 + X.size / n)
    if isinstance(X, np.ndarray):
        _dense_edges(blocks, cost, metric, X, Csr.of(graph), out)
    else:
        _sparse_edges(blocks, 10 * cost, metric, Csr.of(X), Csr.of(graph), out)
    return out
