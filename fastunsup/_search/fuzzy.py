"""UMAP's graph of neighbours, whose weights adapt to each row's own density."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.methods.layout.affinities import calibrated_weights
from fastunsup_kernels.runtime import Array, read_only

from .._data.validation import ValidatedArray
from .index import Index

# A distance within this share of the farthest possible one is that one.
_ROUNDING = 1e-12


def related_neighbors(
    index: Index, queries: ValidatedArray | None, distances: Array
) -> Array | None:
    """Which of the listed neighbours have anything in common with their row; None if all do.

    An empty document is equally far from all others, so its list is filled with the first rows of
    the table, as is that of every other such document. Links to those would drag them together.
    """
    table = (queries or index.rows).X
    if distances.shape[1] >= index.size - (queries is None):
        return None
    if index.metric.measures_overlap:
        farthest = np.ones((len(distances), 1))
    elif index.metric.precomputed and not sparse.issparse(table):
        farthest = table.max(axis=1, keepdims=True).astype(np.float64)
    else:
        return None
    padded = np.abs(distances[:, -1:] - farthest) < _ROUNDING * farthest
    if not padded.any():
        return None
    related = ~padded | (distances < (1 - _ROUNDING) * farthest)
    # Where no fitted rows at all are related, there is nothing to drag.
    return related if queries or related.any() else None


def linked_rows(indices: Array, related: Array | None) -> Array:
    """The rows that list a related one, or are listed as one."""
    if related is None:
        return np.arange(len(indices))
    linked = np.asarray(related.any(axis=1))
    linked[indices[related]] = True
    return np.flatnonzero(linked)


def memberships(distances: Array, n_neighbors: int, connectivity: float) -> Array:
    """1 for the nearest `connectivity` rows that are not copies, and then falling with distance."""
    copies = np.count_nonzero(distances == 0, axis=1)
    last = distances.shape[1] - 1
    whole = int(connectivity)
    part = connectivity % 1
    low, high = (
        distances[np.arange(len(copies)), np.clip(copies + rank, 0, last)]
        for rank in (whole - 1, whole)
    )
    offset = low + part * (high - low) if whole else part * high
    return calibrated_weights(
        np.maximum(distances - offset[:, None], 0), math.log2(n_neighbors), False
    )


def as_graph(indices: Array, weights: Array) -> Csr:
    """Equally many edges for each row, left in their order."""
    starts = np.arange(len(indices) + 1, dtype=np.int64) * indices.shape[1]
    return Csr(*map(read_only, (weights.ravel(), indices.astype(np.uint32).ravel(), starts)))


def graph_of_lists(indices: Array, weights: Array) -> Any:
    n, k = indices.shape
    return sparse.csr_array((weights.ravel(), indices.flatten(), np.arange(n + 1) * k), (n, n))


def fuzzy_graph(
    indices: Array, distances: Array, related: Array | None, connectivity: float = 1, mix: float = 1
) -> Any:
    """A symmetric float32 matrix: the union of both directions at `mix` 1, their product at 0."""
    weights = memberships(distances, indices.shape[1] + 1, connectivity)
    listed = graph_of_lists(indices, weights if related is None else weights * related)
    listed.sort_indices()
    return fuzzy_union(listed, mix)


def fuzzy_union(listed: Any, mix: float = 1) -> Any:
    share = np.float32(mix)
    reverse = listed.T.tocsr()
    return (listed + reverse) * share + listed * reverse * (1 - 2 * share)
