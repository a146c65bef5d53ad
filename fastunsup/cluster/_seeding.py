"""Choosing the first centres of k-means."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, validate_params

from fastunsup_kernels.distance.metrics import SQEUCLIDEAN, Measure
from fastunsup_kernels.distance.pairwise import FULL, store_distances
from fastunsup_kernels.distance.sparse import index_targets, store_sparse_distances
from fastunsup_kernels.kmeans.seeding import draw_rows, score_candidates
from fastunsup_kernels.runtime import Array

from .._progress import SILENT, Task
from .._validation import as_floats, check_rows
from ..metrics._measure import working_dtype
from ._points import Points

_SQUARED = Measure(SQEUCLIDEAN)


def check_enough_rows(n: int, n_clusters: int) -> None:
    if n < n_clusters:
        raise ValueError(f"n_samples={n} should be >= n_clusters={n_clusters}.")


def _squares_from(points: Points, most: int) -> Callable[[Array], Array]:
    """A function from a few row numbers to those rows' squared distances to all rows."""
    dtype = working_dtype(_SQUARED, points.X.dtype, points.largest)
    X, buffer = as_floats(points.X, dtype), np.empty((most, len(points)), dtype)
    targets = None if points.dense else index_targets(SQEUCLIDEAN, X)

    def squares_from(rows: Array) -> Array:
        out = buffer[: len(rows)]
        if targets is None:
            store_distances(_SQUARED, as_floats(X[rows], dtype), X, FULL, out)
        else:
            store_sparse_distances(SQEUCLIDEAN, X[rows], targets, FULL, out)
        return out

    return squares_from


def random_rows(points: Points, count: int, random: Any) -> Array:
    """Distinct rows drawn by weight. If too few have any weight, those are repeated."""
    if not len(points.weights):
        return random.choice(len(points), count, replace=False)
    chances = points.weights / points.total_weight
    distinct = min(count, np.count_nonzero(chances))
    return np.resize(random.choice(len(points), distinct, replace=False, p=chances), count)


def greedy_plusplus(
    points: Points, count: int, random: Any, n_trials: int | None = None, task: Task = SILENT
) -> Array:
    """The rows that greedy k-means++ picks: each is the best of `n_trials` draws."""
    n_trials, weights = n_trials or 2 + int(math.log(count)), points.weights
    squares_from, chosen = _squares_from(points, n_trials), np.empty(count, np.intp)
    candidates = (
        random_rows(points, 1, random) if len(weights) else random.randint(len(points), size=1)
    )
    closest = None
    for c in range(count):
        step = task.begin("center")
        squares = squares_from(candidates)
        closest = squares[0].copy() if closest is None else closest
        potentials = score_candidates(squares, closest, weights)
        costs = potentials.sum(axis=1)
        best = costs.argmin()
        chosen[c] = candidates[best]
        step.end()
        if costs[best] == 0:  # every row that counts is on a centre: any others will do
            unused = np.flatnonzero(weights) if len(weights) else np.arange(len(points))
            unused = np.append(np.setdiff1d(unused, chosen[: c + 1]), chosen[: c + 1])
            chosen[c + 1 :] = np.resize(unused, count - c - 1)
            break
        np.minimum(closest, squares[best], out=closest)
        candidates = np.empty(n_trials, np.intp)
        draw_rows(closest, weights, potentials[best], random.random_sample(n_trials), candidates)
    return chosen


@validate_params(
    {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "n_local_trials": [Interval(Integral, 1, None, closed="left"), None],
    },
    prefer_skip_nested_validation=True,
)
def kmeans_plusplus(
    X: ArrayLike,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    x_squared_norms: ArrayLike | None = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Array, Array]:
    """Pick well-spread rows to start k-means from, by greedy k-means++.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
    n_clusters : int
    sample_weight : array-like of shape (n,), optional
        A row of weight zero is never picked.
    x_squared_norms : array-like of shape (n,), optional
        A speed hint in scikit-learn. It is not needed here and cannot change the answer.
    random_state : int or RandomState, optional
    n_local_trials : int, optional
        Candidates for each centre; by default ``2 + log(n_clusters)``. 1 gives plain k-means++.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    indices : ndarray of shape (n_clusters,)
        Their positions in `X`.

    Examples
    --------
    >>> centers, _ = kmeans_plusplus([[0], [0], [9], [9]], 2, random_state=0)
    >>> sorted(centers.tolist())
    [[0.0], [9.0]]
    """
    points = Points.of(check_rows(X, accept_sparse=True), sample_weight, "euclidean")
    check_enough_rows(len(points), n_clusters)
    if x_squared_norms is not None and np.shape(x_squared_norms) != (len(points),):
        raise ValueError(f"The length of x_squared_norms should be n_samples, {len(points)}.")
    indices = greedy_plusplus(points, n_clusters, check_random_state(random_state), n_local_trials)
    return points.take(indices), indices
