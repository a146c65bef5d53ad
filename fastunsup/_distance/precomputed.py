"""Precomputed distances. If sparse, a stored zero is a distance and an absent entry is unknown."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.pairwise import asymmetry
from fastunsup_kernels.runtime import Array, allocate, read_only

from .._data.validation import ValidatedArray, check_rows

# Distances computed through dot products can differ by this share of the largest, either way round.
_ASYMMETRY = {"float32": 1e-3, "float64": 1e-7}
# A given distance may lie below zero by this share of the largest, or by so many last places of 1.
_ROUNDING = {"float32": 1e-5, "float64": 1e-10}
_MAX_LAST_PLACES = 64


def with_entries(graph: Any, rows: Array, columns: Array, distances: Array) -> Any:
    """A square graph with more entries. Of two for one pair, the lesser stays."""
    n = graph.shape[0]
    entries = graph.tocoo()
    keys = np.append(entries.row, rows).astype(np.int64) * n + np.append(entries.col, columns)
    ranking = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[ranking], prepend=-1))
    least = np.minimum.reduceat(np.append(entries.data, distances)[ranking], firsts)
    keys = keys[ranking[firsts]]
    return sparse.csr_array((least, keys % n, np.searchsorted(keys, np.arange(n + 1) * n)), (n, n))


def with_zero_diagonal(graph: Any) -> Any:
    own = np.arange(graph.shape[0])
    return with_entries(graph, own, own, np.zeros(len(own), graph.dtype))


def check_symmetric(distances: ValidatedArray) -> ValidatedArray:
    """Distances fit for clustering. A sparse matrix knows a pair if it lists it either way."""
    table = distances.X
    if table.shape[0] != table.shape[1]:
        raise ValueError(f"Precomputed distances must be square, got shape {table.shape}.")
    if sparse.issparse(table):
        entries = table.tocoo()
        return distances._replace(X=with_entries(table, entries.col, entries.row, entries.data))
    if asymmetry(table) > _ASYMMETRY[table.dtype.name] * distances.largest:
        raise ValueError("Precomputed distances must be symmetric.")
    return distances


def _is_rounding(negative: float, distances: ValidatedArray) -> bool:
    if -negative <= _ROUNDING[distances.X.dtype.name] * distances.largest:
        return True
    # 1 - cosine errs by whole last places of 1, however small the distances are, and by those of
    # float32 if it was widened afterwards.
    places = [-negative / float(np.finfo(dtype).eps) for dtype in _ROUNDING]
    return any(count <= _MAX_LAST_PLACES and count.is_integer() for count in places)


def check_distances(distances: ValidatedArray) -> ValidatedArray:
    """Refuse negative distances. Those that are only rounding become zeros, in a copy."""
    table = distances.X
    lowest = float((table.data if sparse.issparse(table) else table).min(initial=0))
    if lowest == 0:
        return distances
    if not _is_rounding(lowest, distances):
        raise ValueError(
            f"Negative values in data: precomputed distances must be zero or more, got {lowest:g}."
        )
    if sparse.issparse(table):
        table = table.copy()
        np.maximum(table.data, 0, out=table.data)
        return distances._replace(X=table)
    return distances._replace(
        X=read_only(np.maximum(table, 0, out=allocate(table.shape, table.dtype)))
    )


def read_with_unknown(X: Any) -> ValidatedArray:
    """Infinity in a dense matrix marks an unknown pair. It becomes a distance beyond all others."""
    rows = check_rows(X, accept_sparse=True, keep_zeros=True, allow="all")
    if not math.isnan(rows.largest):
        return rows
    if sparse.issparse(rows.X):
        raise ValueError("Sparse distances must hold no NaN or infinity: leave unknown pairs out.")
    unknown = np.isposinf(rows.X)
    largest = check_rows(np.where(unknown, 0, rows.X)).largest
    far = np.finfo(rows.X.dtype).max ** 0.9  # leaves room to divide by alpha
    return ValidatedArray(read_only(np.where(unknown, max(far, largest), rows.X)), largest)
