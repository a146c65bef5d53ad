"""Partly missing labels, and choosing the rows whose labels would help most."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastunsup_kernels.runtime import Array

from .._base.sklearn_internals import Interval, validate_params
from .._base.warm_up import warmed_up
from .._data.columns import is_missing
from .._data.frames import python_values
from .._data.points import Points
from .._data.validation import check_rows, refuse_dask
from .._distance.metric import resolve_metric
from ..cluster import KMeans
from ._spreading import UNKNOWN

_STARTS = 3


def _is_unlabelled(value: Any) -> bool:
    if isinstance(value, str | bytes):  # NumPy turns a -1 among strings into "-1"
        return value.strip() in ("", "-1", "-1.0", b"", b"-1")
    return is_missing(value) or value == -1


def read_labels(y: Any, n: int) -> tuple[Array, Array]:
    """The classes in order, and each row's number among them; `UNKNOWN` if it is -1 or missing."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    refuse_dask(y)
    if getattr(y, "null_count", 0):
        y = python_values(y)
    if np.ma.is_masked(y) or (hasattr(y, "to_list") and np.asarray(y).dtype.kind == "f"):
        y = y.to_list() if hasattr(y, "to_list") else y.tolist()  # keeps nulls and whole numbers
    values = np.asarray(y, object if isinstance(y, list | tuple) else None)
    values = values if values.ndim == 1 else column_or_1d(values, warn=True)
    if len(values) != n:
        raise ValueError(f"Found inconsistent numbers of samples: {n} in X and {len(values)} in y.")
    if values.dtype.kind in "fiub":
        known = (values == values) & (values != -1)
        given = values[known]
    else:
        known = ~np.fromiter(map(_is_unlabelled, values.tolist()), bool, n)
        if values.dtype.kind == "U":  # which can hold NaN only as text
            known &= values != "nan"
        if len({isinstance(value, str) for value in values[known]}) > 1:
            raise ValueError("y mixes text and numbers.")
        given = np.array(values[known].tolist())
    if given.dtype.kind == "f" and np.isinf(given).any():
        raise ValueError("Input y contains infinity.")
    if given.dtype.kind == "f" or given.dtype.kind == "O":
        check_classification_targets(given)
    classes = np.unique(given)
    codes = np.full(n, UNKNOWN)
    codes[known] = classes.searchsorted(given)
    return classes, codes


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
