"""One model for each group of rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state, get_tags

import fastunsup
from fastunsup_kernels.runtime import Array, limit_threads

from .._base.estimator import draw_seed
from .._base.sklearn_internals import is_callback_attribute
from .._base.warm_up import forms, sample_rows, warmed_up
from .._data.frames import is_frame, is_sparse_frame, take_rows
from .._data.groups import GroupedRows
from .._data.validation import refuse_dask, refuse_mapping


def _fit_in_one_call(estimator: Any, groups: GroupedRows) -> None:
    """For the groups that the estimator's compiled driver can take."""
    # A subclass may fit in another way, and progress is reported only by `fit`.
    if "_fit_predict_groups" not in vars(type(estimator)) or getattr(estimator, "verbose", False):
        return
    if sparse.issparse(groups.X) or is_sparse_frame(groups.X):
        return
    if any(map(is_callback_attribute, vars(estimator))):
        return
    model = clone(estimator)
    model._validate_params()
    if getattr(model, "random_state", 0) is None:
        model.random_state = draw_seed(check_random_state(None))
    with limit_threads(getattr(model, "n_jobs", None)):
        model._fit_predict_groups(groups)


def _fit_alone(estimator: Any, groups: GroupedRows, group: int) -> None:
    members = groups.members(group)
    rows = take_rows(groups.X, members)
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise:
        rows = (rows if sparse.issparse(rows) else np.asarray(rows))[:, members]
    try:
        groups.labels[members] = clone(estimator).fit_predict(rows)
    except ValueError as error:
        size = f"{len(members):,} row{'s' * (len(members) > 1)}"
        raise ValueError(f"Group {groups.keys[group]!r}, of {size}: {error}") from error


def _warm_up() -> None:
    for X in forms(sample_rows(), False):
        for model in fastunsup.KMeans(2), fastunsup.DBSCAN(), fastunsup.IsolationForest():
            fit_predict_groups(model, X, np.arange(len(X)) % 2)


@warmed_up(_warm_up, uses=("KMeans", "DBSCAN", "IsolationForest"))
def fit_predict_groups(estimator: Any, X: Any, groups: Any) -> Array:
    """Fit a model to each group of rows, and return the labels that each gives its own rows.

    The result is that of ``clone(estimator).fit_predict`` on each group in turn. For `KMeans`,
    `DBSCAN` and `IsolationForest`, small groups of dense rows are all fitted in one parallel call.

    Parameters
    ----------
    estimator : anything with `fit_predict`
        It is not changed.
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)
    groups : sequence of shape (n_samples,), or a frame or array of several key columns
        Any hashable key for each row, matched by position. A group's rows need not be adjacent.
        Rows whose key is missing form one group.

    Returns
    -------
    labels : ndarray of shape (n_samples,)
        In the rows' order. Each group numbers its clusters from 0.

    Raises
    ------
    ValueError
        If a group cannot be fitted, as when it has fewer rows than clusters. It names the group.

    Examples
    --------
    >>> from fastunsup import DBSCAN
    >>> X = [[0.0], [5.0], [0.1], [5.1], [5.05]]
    >>> fit_predict_groups(DBSCAN(0.5, min_samples=2), X, ["a", "b", "a", "b", "a"])
    array([ 0,  0,  0,  0, -1])
    """
    if isinstance(estimator, type) or not hasattr(estimator, "fit_predict"):
        raise TypeError(f"Expected an estimator with fit_predict, got {estimator!r}.")
    refuse_dask(X, "fit_predict_groups")
    if sparse.issparse(X):
        X = X.tocsr()
    elif not is_frame(X):
        refuse_mapping(X)
    grouped = GroupedRows(X, X.shape[0] if hasattr(X, "shape") else len(X), groups)
    _fit_in_one_call(estimator, grouped)
    left = np.flatnonzero(~grouped.done)
    for group in left[grouped.sizes[left].argsort(kind="stable")]:  # small ones fail soonest
        _fit_alone(estimator, grouped, group)
    return grouped.labels
