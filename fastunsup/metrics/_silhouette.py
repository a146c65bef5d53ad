"""The silhouette of a clustering, in memory linear in the rows."""

from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastunsup_kernels.blocks.distance.silhouette import cluster_means, stored_cluster_means
from fastunsup_kernels.runtime import Array, limit_threads, read_only

from .._base.warm_up import METRICS, forms, sample_rows, warmed_up
from .._data.labels import encode_labels
from .._data.validation import ValidatedArray, as_floats
from .._distance.matrix import (
    ByTile,
    DistanceMatrix,
    Precomputed,
    distance_matrix,
    warm_up_formulas,
)
from .._distance.metric import ResolvedMetric, resolve_metric

# Smaller clusters fill too few lanes to be summed a cluster at a time.
_MIN_MEAN_SIZE = 24


def _mean_distances(matrix: DistanceMatrix, labels: Array, sizes: Array) -> tuple[Array, Array]:
    """Each row's mean distance within its own cluster, and to the nearest other one."""
    own, other = np.empty((2, len(labels)))
    large = len(labels) >= _MIN_MEAN_SIZE * len(sizes)
    if isinstance(matrix, ByTile) and matrix.dense and large:
        order = np.argsort(labels, kind="stable")
        own[order], other[order] = cluster_means(matrix.tile, read_only(matrix.X[order]), sizes)
        matrix.check_range(own + other)
        return own, other
    zero = 100 * np.finfo(matrix.dtype).eps
    if isinstance(matrix, Precomputed) and matrix.X.diagonal().max() > zero:
        raise ValueError(
            "The precomputed distance matrix contains non-zero elements on the diagonal. "
            "Use np.fill_diagonal(X, 0)."
        )
    for top, strip in matrix.strips():
        stored_cluster_means(strip, top, labels, sizes, own, other)
    return own, other


def _resolve(metric: Any, options: dict[str, Any]) -> tuple[ResolvedMetric, int | None]:
    """The metric, and `n_jobs`."""
    options.pop("working_memory", None)  # sizes scikit-learn's chunks; cannot change the answer
    n_jobs = options.pop("n_jobs", None)
    return resolve_metric(metric, options), n_jobs


def _silhouettes(
    rows: ValidatedArray, labels: Any, metric: ResolvedMetric, n_jobs: int | None
) -> Array:
    codes, sizes = encode_labels(labels, rows.X.shape[0])
    with limit_threads(n_jobs):
        own, other = _mean_distances(distance_matrix(rows, None, metric), codes, sizes)
    larger = np.maximum(own, other)
    defined = (sizes[codes] > 1) & (larger != 0)
    return np.divide(other - own, larger, out=np.zeros_like(own), where=defined)


def _warm_up() -> None:
    warm_up_formulas()
    for X, metric, n_clusters in product(forms(sample_rows()), METRICS, (3, 40)):
        silhouette_samples(X, np.arange(80) % n_clusters, metric=metric)


@warmed_up(_warm_up)
def silhouette_samples(
    X: ArrayLike, labels: ArrayLike, *, metric: Any = "euclidean", **kwds: Any
) -> Array:
    """Compute each row's silhouette, from -1 (in the wrong cluster) to 1 (well inside its own).

    It is ``(b - a) / max(a, b)``, where `a` is the row's mean distance to the rest of its cluster
    and `b` that to the nearest other cluster. A row that is alone in its cluster scores 0.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
        Or of shape (n, n) with ``metric="precomputed"``.
    labels : array-like of shape (n,)
        From 2 to ``n - 1`` distinct values.
    metric, **kwds
        As for `pairwise_distances`, `n_jobs` included.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> silhouette_samples([[0], [2], [10]], [0, 0, 1])
    array([0.8 , 0.75, 0.  ])
    """
    metric, n_jobs = _resolve(metric, kwds)
    rows = metric.check_rows(X)
    return _silhouettes(rows, labels, metric, n_jobs).astype(rows.X.dtype, copy=False)


@warmed_up(_warm_up)
def silhouette_score(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **kwds: Any,
) -> float:
    """Compute the mean of `silhouette_samples`.

    Parameters
    ----------
    X, labels, metric, **kwds
        As for `silhouette_samples`.
    sample_size : int, optional
        Score a random subset of this many rows. By default all rows count.
    random_state : int or RandomState, optional
        Chooses that subset.

    Returns
    -------
    score : float
        From -1 to 1; higher is better.

    Examples
    --------
    >>> round(silhouette_score([[0], [2], [10]], [0, 0, 1]), 3)
    0.517
    """
    metric, n_jobs = _resolve(metric, kwds)
    rows = metric.check_rows(X)
    if sample_size is not None:
        if not isinstance(sample_size, Integral) or sample_size < 1:
            raise ValueError(f"sample_size must be a positive integer, got {sample_size!r}.")
        codes, _ = encode_labels(labels, rows.X.shape[0])
        chosen = check_random_state(random_state).permutation(len(codes))[:sample_size]
        if metric.precomputed:
            subset = Precomputed(rows, None).X[np.ix_(chosen, chosen)]
        else:
            subset = rows.X[chosen]
        rows = rows._replace(X=as_floats(subset, subset.dtype))
        labels = codes[chosen]
    return float(_silhouettes(rows, labels, metric, n_jobs).mean())
