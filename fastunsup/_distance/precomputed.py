"""Precomputed distances. In a sparse matrix a stored zero is a distance, and a gap is unknown."""

from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.pairwise import asymmetry
from fastunsup_kernels.runtime import Array

from .._data.validation import Checked

# Distances computed through dot products can differ by this share of the largest, either way round.
_ASYMMETRY = {"float32": 1e-3, "float64": 1e-7}


def is_precomputed(metric: Any) -> bool:
    return isinstance(metric, str) and metric == "precomputed"


def _extended(graph: Any, rows: Array, columns: Array, distances: Array) -> Any:
    """A square graph with more entries. Of two for one pair, the lesser stays."""
    n, entries = graph.shape[0], graph.tocoo()
    keys = np.append(entries.row, rows).astype(np.int64) * n + np.append(entries.col, columns)
    ranking = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[ranking], prepend=-1))
    least = np.minimum.reduceat(np.append(entries.data, distances)[ranking], firsts)
    keys = keys[ranking[firsts]]
    return sparse.csr_array((least, keys % n, np.searchsorted(keys, np.arange(n + 1) * n)), (n, n))


def with_zero_diagonal(graph: Any) -> Any:
    own = np.arange(graph.shape[0])
    return _extended(graph, own, own, np.zeros(len(own), graph.dtype))


def check_symmetric(distances: Checked) -> Checked:
    """Distances fit for clustering. A sparse matrix knows a pair if it lists it either way."""
    table = distances.X
    if table.shape[0] != table.shape[1]:
        raise ValueError(f"Precomputed distances must be square, got shape {table.shape}.")
    if sparse.issparse(table):
        entries = table.tocoo()
        return distances._replace(X=_extended(table, entries.col, entries.row, entries.data))
    if asymmetry(table) > _ASYMMETRY[table.dtype.name] * distances.largest:
        raise ValueError("Precomputed distances must be symmetric.")
    return distances
