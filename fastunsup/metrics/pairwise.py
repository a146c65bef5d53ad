"""Distances between all pairs of rows, and the nearest of them."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from fastunsup_kernels.runtime import Array, allocate, limit_threads

from .._base.mirror import scikit_learn_names
from .._base.warm_up import METRICS, forms, sample_places, sample_rows, warmed_up
from .._base.warn import warn
from .._distance.matrix import (
    DistanceMatrix,
    distance_matrix,
    warm_up_formulas,
)
from .._distance.metric import ResolvedMetric, resolve_metric
from .._distance.reading import read_pair
from ._cosine import cosine_similarity

__all__ = [
    "cosine_distances",
    "cosine_similarity",
    "euclidean_distances",
    "haversine_distances",
    "manhattan_distances",
    "pairwise_distances",
    "pairwise_distances_argmin",
    "pairwise_distances_argmin_min",
    "pdist",
]
__getattr__ = scikit_learn_names(__name__)


def _output(out: Any, shape: tuple[int, ...], matrix: DistanceMatrix, *inputs: Any) -> Array:
    if out is None:
        return allocate(shape, matrix.dtype)
    if not (isinstance(out, np.ndarray) and out.shape == shape and out.dtype == matrix.dtype):
        raise ValueError(f"out must be a {matrix.dtype} array of shape {shape}.")
    if not out.flags.carray:
        raise ValueError("out must be C-contiguous, aligned and writable.")
    arrays = (rows.X.data if sparse.issparse(rows.X) else rows.X for rows in inputs if rows)
    if any(np.may_share_memory(out, array) for array in arrays):
        raise ValueError("out must not share memory with the input.")
    return out


def _warn_unless_binary(metric: ResolvedMetric, *inputs: Any) -> None:
    values = (rows.X.data if sparse.issparse(rows.X) else rows.X for rows in inputs if rows)
    if metric.binary and any(((part != 0) & (part != 1)).any() for part in values):
        message = f"Values other than 0 and 1 count as true for metric {metric.given!r}."
        warn(message, DataConversionWarning)


def _warm_up() -> None:
    warm_up_formulas()
    for X in sample_places():
        pdist(X, "haversine")
    tables = forms(sample_rows())
    for X, Y, metric in product(tables, tables, METRICS):
        pairwise_distances(X, Y, metric)
        pairwise_distances_argmin_min(X, Y, metric=metric)
    for X, scale, metric in product(forms(sample_rows(d=300)), (1, 1e16), METRICS):
        pairwise_distances(X * scale, metric=metric)
        pdist(X * scale, metric)


@warmed_up(_warm_up)
def pairwise_distances(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    metric: Any = "euclidean",
    *,
    n_jobs: int | None = None,
    ensure_all_finite: bool = True,
    out: Array | None = None,
    **kwds: Any,
) -> Array:
    """Compute the distance from each row of `X` to each row of `Y`.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
    Y : array-like or sparse matrix of shape (m, n_features), optional
        By default `X`; the result is then exactly symmetric, with a zero diagonal.
    metric : str or callable
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine",
        "correlation", "hamming", "jaccard" or "haversine", in SciPy's or scikit-learn's spelling;
        "precomputed", which returns `X`; or a function of two rows. Sparse input takes the first
        three, "cosine", "jaccard", and "minkowski" with `p` 1 or 2.
        "gower" takes mixed tables, with missing values: see Notes.
        There are also "braycurtis", "canberra", "mahalanobis", "seuclidean", "dice",
        "rogerstanimoto", "russellrao", "sokalsneath" and "yule". "nan_euclidean"
        scales up the distance over the columns in which neither row has NaN.
    n_jobs : int, optional
        The most threads to use. By default, all.
    ensure_all_finite : bool
        Only True is supported, except with "nan_euclidean", where it has no effect.
    out : ndarray of shape (n, m), optional
        Where to write the result: C-contiguous and of the result's dtype.
    **kwds
        The metric's options: `p` for "minkowski", `squared` for "euclidean", and for "gower"
        `weights`, `ordered`, `categorical` and `missing`: see Notes.
        `V` is the variances for "seuclidean" and the covariance for "mahalanobis", or `VI` its
        inverse; without `Y`, by default those of `X`. Feature weights `w` go with "minkowski",
        "euclidean", "sqeuclidean", "cityblock", "chebyshev", "hamming", "braycurtis", "canberra"
        and those from "dice" to "yule".

    Returns
    -------
    ndarray of shape (n, m)
        float32 if all input is float32, else float64.

    Notes
    -----
    Gower's distance is the mean, over the columns, of a distance from 0 to 1. For text, booleans
    and categories, that is whether they differ. For numbers and dates, it is their difference as a
    share of the column's range in `Y`, capped at 1. Where either value is missing, it is the mean
    distance between two known values of that column in `Y`. With ``missing="skip"`` such columns
    are left out, as in Gower's paper, and rows that share none are at distance 1. The result is
    float64. Its other options name columns, or give their positions:

    - `weights` has a number for each column, or maps some columns to theirs and leaves the rest 1.
    - `ordered` maps columns to their categories, the lowest first, whose ranks then count as
      numbers. Ordered categoricals of pandas and pyarrow need no entry, and a polars Enum only
      its name in a list.
    - `categorical` lists columns to compare only for equality, such as numbers that are codes.

    Examples
    --------
    >>> pairwise_distances([[0, 0], [3, 4]], [[0, 0], [6, 8]])
    array([[ 0., 10.],
           [ 5.,  5.]])
    >>> pairwise_distances([[20, "rent"], [30, "own"], [60, None]], metric="gower")[0]
    array([0.   , 0.625, 0.75 ])
    """
    metric = resolve_metric(metric, kwds)
    if (not ensure_all_finite or isinstance(ensure_all_finite, str)) and not metric.allows_nan:
        raise ValueError("Only ensure_all_finite=True is supported: impute missing values first.")
    with limit_threads(n_jobs):
        pair = read_pair(X, None if Y is X else Y, metric)
        matrix = distance_matrix(*pair, metric)
        _warn_unless_binary(metric, *pair)
        if metric.precomputed and out is None:
            return matrix.X
        out = _output(out, matrix.shape, matrix, *pair)
        matrix.fill(np.asarray(out))
    return out


@warmed_up(_warm_up)
def pdist(
    X: ArrayLike, metric: Any = "euclidean", *, out: Array | None = None, **kwds: Any
) -> Array:
    """Compute the distances among the rows of `X`, condensed as SciPy's `pdist` returns them.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
    metric, out, **kwds
        As for `pairwise_distances`.

    Returns
    -------
    ndarray of shape (n * (n - 1) / 2,)
        The upper triangle of the distance matrix, row by row.

    Examples
    --------
    >>> pdist([[0], [1], [5]])
    array([1., 5., 4.])
    """
    metric = resolve_metric(metric, kwds)
    rows = metric.check_rows(X)
    matrix = distance_matrix(rows, None, metric)
    n = rows.X.shape[0]
    out = _output(out, (n * (n - 1) // 2,), matrix, rows)
    matrix.fill_condensed(np.asarray(out))
    return out


@warmed_up(_warm_up)
def pairwise_distances_argmin_min(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    axis: int = 1,
    metric: Any = "euclidean",
    metric_kwargs: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """Find the nearest row of `Y` to each row of `X`, without storing the distance matrix.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
    Y : array-like or sparse matrix of shape (m, n_features)
    axis : {1, 0}
        With 0, find the nearest row of `X` to each row of `Y`.
    metric, metric_kwargs
        The metric and its options, as for `pairwise_distances`.

    Returns
    -------
    indices : ndarray of shape (n,)
        Of equally near rows, the first.
    distances : ndarray of shape (n,)

    Examples
    --------
    >>> pairwise_distances_argmin_min([[0], [9]], [[10], [2]])
    (array([1, 0]), array([2., 1.]))
    """
    if axis not in (0, 1):
        raise ValueError(f"axis must be 0 or 1, got {axis!r}.")
    if Y is None:
        raise TypeError("Y must be a table of rows, got None.")
    rows, targets = (X, Y) if axis == 1 else (Y, X)
    metric = resolve_metric(metric, metric_kwargs)
    return distance_matrix(*read_pair(rows, targets, metric), metric).nearest()


@warmed_up(_warm_up)
def pairwise_distances_argmin(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    axis: int = 1,
    metric: Any = "euclidean",
    metric_kwargs: dict[str, Any] | None = None,
) -> Array:
    """Return the indices of `pairwise_distances_argmin_min` alone.

    Returns
    -------
    indices : ndarray of shape (n_samples_X,)
        Or one for each row of `Y`, with ``axis=0``.

    Examples
    --------
    >>> pairwise_distances_argmin([[0], [9]], [[10], [2]])
    array([1, 0])
    """
    return pairwise_distances_argmin_min(
        X, Y, axis=axis, metric=metric, metric_kwargs=metric_kwargs
    )[0]


@warmed_up(_warm_up)
def euclidean_distances(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    *,
    Y_norm_squared: Any = None,
    squared: bool = False,
    X_norm_squared: Any = None,
) -> Array:
    """`pairwise_distances` for that metric. Direct differences need no norms, so those are unused.

    Returns
    -------
    ndarray of shape (n, m)

    Examples
    --------
    >>> euclidean_distances([[0, 0]], [[3, 4]], squared=True)
    array([[25.]])
    """
    return pairwise_distances(X, Y, "euclidean", squared=squared)


@warmed_up(_warm_up)
def manhattan_distances(X: ArrayLike, Y: ArrayLike | None = None) -> Array:
    """`pairwise_distances` for that metric: the sum of the absolute differences.

    Returns
    -------
    ndarray of shape (n, m)

    Examples
    --------
    >>> manhattan_distances([[0, 0]], [[3, 4]])
    array([[7.]])
    """
    return pairwise_distances(X, Y, "manhattan")


@warmed_up(_warm_up)
def cosine_distances(X: ArrayLike, Y: ArrayLike | None = None) -> Array:
    """`pairwise_distances` for that metric: 1 less `cosine_similarity`.

    Returns
    -------
    ndarray of shape (n, m)

    Examples
    --------
    >>> cosine_distances([[1, 0]], [[0, 2], [-3, 0]]).round(9)
    array([[1., 2.]])
    """
    return pairwise_distances(X, Y, "cosine")


@warmed_up(_warm_up)
def haversine_distances(X: ArrayLike, Y: ArrayLike | None = None) -> Array:
    """Angles between places on a sphere, each given as latitude and longitude in radians.

    Returns
    -------
    ndarray of shape (n, m)

    Examples
    --------
    >>> haversine_distances([[0, 0]], [[0, 0.5]]).round(9)
    array([[0.5]])
    """
    return pairwise_distances(X, Y, "haversine")
