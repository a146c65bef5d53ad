"""k-means++ on its own."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastunsup_kernels.runtime import Array

from .._base.sklearn_internals import Interval, validate_params
from .._base.warm_up import warmed_up
from .._data.points import Points
from .._data.validation import check_rows
from .._kmeans.seeding import check_enough_rows, greedy_plusplus


@warmed_up(uses=("KMeans",))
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
    points = Points.of(check_rows(X, accept_sparse=True), sample_weight)
    check_enough_rows(len(points), n_clusters)
    if x_squared_norms is not None and np.shape(x_squared_norms) != (len(points),):
        raise ValueError(f"The length of x_squared_norms should be n_samples, {len(points)}.")
    indices = greedy_plusplus(points, n_clusters, check_random_state(random_state), n_local_trials)
    return points.take(indices), indices
