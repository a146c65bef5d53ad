"""How far new rows lie from each of HDBSCAN's clusters, and the shares that follow from that."""

import numpy as np
from scipy import sparse

from fastunsup_kernels.neighbors.tree import MIN_FILTERED_FEATURES
from fastunsup_kernels.runtime import Array, allocate

from .._data.labels import members_of
from .._data.validation import ValidatedArray
from .._distance.matrix import distance_matrix
from .._search.index import NOT_FOUND, Index

# A share falls with this power of the distance. A lower one would let many far clusters outweigh a
# near one.
_POWER = 4
# Fewer queries than this do not repay a tree for each cluster.
_MIN_QUERIES = 256


def _least_given(rows: ValidatedArray, labels: Array, out: Array) -> None:
    if sparse.issparse(rows.X):
        entries = rows.X.tocoo()
        kept = labels[entries.col] >= 0
        out[:] = np.inf
        np.minimum.at(out, (entries.row[kept], labels[entries.col[kept]]), entries.data[kept])
        return
    for label in range(out.shape[1]):
        out[:, label] = rows.X[:, labels == label].min(axis=1)
    out[out > rows.largest] = np.inf


def cluster_distances(index: Index, labels: Array, rows: ValidatedArray) -> Array:
    """From each row to the nearest member of each cluster; infinite where that is unknown."""
    m, d = rows.X.shape
    sizes = np.bincount(labels + 1)
    clusters = members_of(labels + 1, sizes)[1:]
    out = allocate((m, len(clusters)), np.float64)
    if index.metric.precomputed:
        _least_given(rows, labels, out)
    elif m >= _MIN_QUERIES and d < MIN_FILTERED_FEATURES:
        for label, members in enumerate(clusters):
            found, distances = Index(index.rows.take(members), index.metric).nearest(rows, 1)
            out[:, label] = np.where(found == NOT_FOUND, np.inf, distances)[:, 0]
    elif clusters:
        targets = index.rows.take(np.concatenate(clusters)).astype(np.float64)
        starts = np.cumsum(sizes[1:]) - sizes[1:]
        for top, strip in distance_matrix(rows, targets, index.metric).strips():
            np.minimum.reduceat(strip, starts, axis=1, out=out[top : top + len(strip)])
    return out


def shares_by_distance(distances: Array, own_cores: Array, labels: Array) -> Array:
    """It overwrites `distances`. A row that has a label is taken to be nearest to that cluster."""
    if not distances.size:
        return distances
    np.hypot(distances, np.where(own_cores < np.inf, own_cores, 0)[:, None], out=distances)
    least = distances.min(axis=1, keepdims=True)
    nearest = distances == least
    shares = np.divide(least, distances, out=distances, where=~nearest)
    shares[nearest] = 1
    shares **= _POWER
    placed = np.flatnonzero(labels >= 0)
    shares[placed, labels[placed]] = 1 + 1e-9
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
