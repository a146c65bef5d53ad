"""The weighted centroid and medoid of each cluster. Rows labelled -1 belong to none."""

import math
from typing import Any

import numpy as np

from fastunsup_kernels.k_means.sums import sum_by_label, update_centers
from fastunsup_kernels.runtime import Array, read_only

from .._data.labels import members_of
from .._data.validation import ValidatedArray, as_floats
from .._distance.matrix import distance_matrix
from .._distance.metric import ResolvedMetric


def _means(X: Any, weights: Array, labels: Array, count: int) -> Array:
    centers = np.zeros((count, X.shape[1]), X.dtype)
    if count:
        sums = sum_by_label(X, read_only(weights), labels.astype(np.int32), count)
        update_centers(sums, centers)
    return centers


def centroids(rows: ValidatedArray, weights: Array, labels: Array, count: int) -> Array:
    """Each feature's mean is of its known values, and NaN if there is none."""
    clusters = weights, labels, count
    if not math.isnan(rows.largest):
        return _means(rows.X, *clusters)
    known = ~np.isnan(rows.X)
    shares = _means(as_floats(known, rows.X.dtype), *clusters)
    means = _means(read_only(np.where(known, rows.X, 0)), *clusters)
    return means / np.where(shares > 0, shares, np.nan)


def medoids(rows: ValidatedArray, weights: Array, labels: Array, metric: ResolvedMetric) -> Array:
    """Their row numbers."""
    found = []
    for members in members_of(labels + 1, np.bincount(labels + 1))[1:]:
        matrix = distance_matrix(rows.take(members).astype(np.float64), None, metric)
        costs = [np.einsum("ij,j->i", strip, weights[members]) for _, strip in matrix.strips()]
        found.append(members[np.concatenate(costs).argmin()])
    return np.array(found, np.intp)
