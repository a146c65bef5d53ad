"""The tree of merges, for rows or for their distances."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fastunsup_kernels.blocks.distance.metrics import EUCLIDEAN
from fastunsup_kernels.blocks.distance.pairwise import condensed_row
from fastunsup_kernels.methods.linkage.closest_pair import merge_by_centers, merge_by_matrix
from fastunsup_kernels.methods.linkage.dendrogram import Edges, by_weight, linkage_matrix, no_edges
from fastunsup_kernels.methods.linkage.few_rows import are_few, link_few
from fastunsup_kernels.methods.linkage.methods import METHODS, SINGLE, WARD
from fastunsup_kernels.methods.linkage.ward import merge_by_ward
from fastunsup_kernels.runtime import Array

from .._base.memory import allocate
from .._base.progress import SILENT, Task
from .._data.validation import (
    Checked,
    as_floats,
    check_magnitude,
    check_rows,
    densified,
    refuse_dask,
)
from .._distance.coordinates import resolve_metric
from .._distance.formulas import is_formula
from .._distance.gower import is_gower, rows_for
from .._distance.matrix import check_distances, distance_matrix
from .._distance.precomputed import check_symmetric, is_precomputed
from .._search.index import Index
from .._search.spanning_tree import reachability_tree

# Up to this many rows, a condensed matrix is a megabyte at most, and quicker than any index.
_FEW_ROWS = 512
# Up to this many features, measuring centres is quicker than fetching from even that matrix.
_FEW_FEATURES = 12


def finish(method: int, merging: Iterator[int], edges: Edges, task: Task) -> Edges:
    """Run a method to its end, and turn any squared distances into distances."""
    task.follow("merges", merging)
    return edges._replace(weights=np.sqrt(edges.weights)) if method >= WARD else edges


def _is_plainly_euclidean(metric: Any, options: dict[str, Any]) -> bool:
    return isinstance(metric, str) and metric == "euclidean" and not options


def check_euclidean(method: int, metric: Any, options: dict[str, Any]) -> None:
    if _is_plainly_euclidean(metric, options):
        return
    other = is_precomputed(metric) or is_gower(metric) or is_formula(metric, options)
    named = isinstance(metric, str) and not other
    if not (named and resolve_metric(metric, options).kind == EUCLIDEAN):
        raise ValueError(
            f"{METHODS[method].title()} can only work with euclidean distances, "
            f"got metric={metric!r}."
        )


def _from_condensed(method: int, distances: Array, task: Task) -> Edges:
    """`distances` are float64, squared for a geometric method, and are overwritten."""
    edges = no_edges((1 + math.isqrt(1 + 8 * len(distances))) // 2)
    return finish(method, merge_by_matrix(method, distances, edges), edges, task)


def _condensed(method: int, rows: Checked, metric: Any, options: dict[str, Any]) -> Array:
    n = rows.X.shape[0]
    out = allocate((n * (n - 1) // 2,), np.float64)
    if not is_precomputed(metric):
        metric, options = ("sqeuclidean", {}) if method >= WARD else (metric, options)
        wide = rows._replace(X=as_floats(rows.X, np.float64))
        distance_matrix(wide, None, metric, options).fill_condensed(out)
        return out
    for i, row in enumerate(rows.X[:-1]):
        out[condensed_row(i, n)] = row[i + 1 :]
    return np.square(out, out=out) if method >= WARD else out


def check_square(rows: Checked, options: dict[str, Any]) -> Checked:
    """A dense symmetric matrix of distances, none of them below zero."""
    if sparse.issparse(rows.X):
        raise TypeError("Precomputed distances must be dense here: a gap has no distance.")
    matrix = distance_matrix(check_symmetric(rows), None, "precomputed", options)
    check_magnitude(rows.largest)
    return rows._replace(X=matrix.X)


def _merges(method: int, rows: Checked, metric: Any, options: dict[str, Any], task: Task) -> Edges:
    n, d = rows.X.shape
    # With this many features, the matrix is no larger than the centres would be.
    wide = n <= 2 * d and (isinstance(rows.X, np.ndarray) or method >= WARD)
    small = wide or (n <= _FEW_ROWS and (method < WARD or d > _FEW_FEATURES))
    unindexed = is_gower(metric) or callable(metric) or is_formula(metric, options)
    if method == SINGLE and not (small or unindexed):
        return by_weight(reachability_tree(Index(rows, metric, options).search(), 1, 1, task)[1])
    if small or method < WARD or is_precomputed(metric):
        return _from_condensed(method, _condensed(method, rows, metric, options), task)
    check_magnitude(rows.largest)
    X, edges = densified(rows.X, np.float64), no_edges(n)
    if method == WARD:
        return by_weight(finish(method, merge_by_ward(X, edges), edges, task))
    return finish(method, merge_by_centers(method, X, np.arange(n), np.ones(n), edges), edges, task)


def agglomerate(
    method: int, rows: Checked, metric: Any, options: dict[str, Any], task: Task
) -> Array:
    """The linkage matrix, for at least two rows whose metric suits the method."""
    plain = _is_plainly_euclidean(metric, options) and isinstance(rows.X, np.ndarray)
    if not (plain and are_few(*rows.X.shape)):
        return linkage_matrix(_merges(method, rows, metric, options, task))
    check_magnitude(rows.largest)
    step, Z = task.begin("merges"), link_few(method, as_floats(rows.X, np.float64))
    step.end()
    return Z


def _copy_condensed(method: int, y: Any) -> Array:
    count = len(y)
    if not count or math.isqrt(1 + 8 * count) ** 2 != 1 + 8 * count:
        raise ValueError(
            f"One-dimensional input is a condensed distance matrix, of length n(n - 1)/2 for some "
            f"n from 2; got length {count}. For one feature, pass X.reshape(-1, 1)."
        )
    (distances,), largest = check_distances(check_rows(np.reshape(np.asanyarray(y), (1, -1))))
    check_magnitude(largest)
    out = allocate((count,), np.float64)
    return np.multiply(distances, distances if method >= WARD else 1, out=out, dtype=np.float64)


def _looks_like_distances(X: Any) -> bool:
    square = isinstance(X, np.ndarray) and X.shape[0] == X.shape[1]
    return square and not X.diagonal().any() and X.min() >= 0 and np.allclose(X, X.T)


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: Any = "euclidean",
    optimal_ordering: bool = False,
    **kwds: Any,
) -> Array:
    """Merge the two closest clusters until one is left, and return SciPy's linkage matrix.

    On rows, "single", "ward", "centroid" and "median" take linear memory. The others hold one
    condensed matrix, of ``4 * n**2`` bytes.

    Parameters
    ----------
    y : array-like or sparse matrix of shape (n, n_features), or (n * (n - 1) / 2,)
        Rows, or their condensed distances as `pdist` returns them.
    method : {"single", "complete", "average", "weighted", "ward", "centroid", "median"}
        The last three need Euclidean distances.
    metric, **kwds
        As for `pairwise_distances`; "precomputed" takes a square matrix. Not used for condensed
        distances.
    optimal_ordering : bool, default=False
        Flip branches so that neighbouring leaves are alike. SciPy does this, in cubic time.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        Row ``i`` makes cluster ``n + i``: its two parts, their distance, and its size. SciPy's
        `fcluster` and `dendrogram` take it.

    Examples
    --------
    >>> linkage([[0], [1], [5]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}; got {method!r}.")
    refuse_dask(y, "linkage")
    code, given = METHODS.index(method), is_precomputed(metric)
    flat = len(y.shape) == 1 if hasattr(y, "shape") else np.asarray(y, object).ndim == 1
    if flat:
        Z = linkage_matrix(_from_condensed(code, _copy_condensed(code, y), SILENT))
    else:
        rows = rows_for(metric, kwds, y)
        if rows.X.shape[0] < 2:
            raise ValueError("A linkage needs at least 2 rows, got 1 sample.")
        if given:
            rows = check_square(rows, kwds)
        elif code >= WARD:
            check_euclidean(code, metric, kwds)
        if not given and _looks_like_distances(rows.X):
            warnings.warn(
                "These rows look like a square distance matrix; if so, pass metric='precomputed'.",
                stacklevel=2,
            )
        Z = agglomerate(code, rows, metric, kwds, SILENT)
    if not optimal_ordering:
        return Z
    from scipy.cluster.hierarchy import optimal_leaf_ordering  # a slow import

    distances = _copy_condensed(SINGLE, y) if flat else _condensed(SINGLE, rows, metric, kwds)
    return optimal_leaf_ordering(Z, distances)
