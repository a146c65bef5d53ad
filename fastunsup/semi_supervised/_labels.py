"""Choosing the rows whose labels would help most."""

from numbers import Integral
from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array

from .._base.sklearn_internals import Interval, validate_params
from .._base.warm_up import warmed_up
from .._data.points import Points
from .._data.targets import UNKNOWN, read_labels
from .._data.validation import check_rows
from .._distance.metric import resolve_metric
from ..cluster import KMeans

_STARTS = 3


@warmed_up(uses=("KMeans",))
@validate_params(
    {"n": [Interval(Integral, 1, None, closed="left")]}, prefer_skip_nested_validation=False
)
def suggest_labels(
    X: Any, n: int, y: Any = None, *, metric: str = "euclidean", random_state: Any = None
) -> Array:
    """Return the positions of the `n` rows most worth labelling, those that stand for most first.

    Each is the row nearest the centre of a k-means cluster that has no label yet.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    n : int
    y : array-like of shape (n_samples,), optional
        The labels so far, with -1, a missing value or blank text for the other rows.
    metric : {"euclidean", "cosine"}, default="euclidean"
    random_state : int or RandomState, optional

    Returns
    -------
    positions : ndarray of int

    Examples
    --------
    >>> suggest_labels([[0], [1], [2], [3], [4], [50], [51], [52]], 2, random_state=0)
    array([2, 6])
    """
    rows = check_rows(X, accept_sparse=True)
    n = int(n)
    known = (
        np.zeros(rows.X.shape[0], bool)
        if y is None
        else read_labels(y, rows.X.shape[0])[1] != UNKNOWN
    )
    if n > (free := np.count_nonzero(~known)):
        raise ValueError(f"n={n} is more than the {free} rows without a label.")
    model = KMeans(
        n + int(known.sum()), n_init=_STARTS, metric=metric, random_state=random_state
    ).fit(rows.X)
    points = Points.of(rows, None, resolve_metric(metric).angular)
    squares = points.squares(model.cluster_centers_, model.labels_)
    nearest_first = np.lexsort((squares, model.labels_))
    sizes = np.bincount(model.labels_)
    leads = np.zeros(len(known), bool)
    leads[nearest_first[(np.cumsum(sizes) - sizes)[sizes > 0]]] = True
    leads &= ~np.isin(model.labels_, model.labels_[known])
    # If repeated rows leave too few clusters, any other unlabelled rows follow.
    return np.lexsort((-sizes[model.labels_], ~leads, known))[:n]
