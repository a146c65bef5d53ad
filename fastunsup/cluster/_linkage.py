"""The tree of merges, for rows or for their distances."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.blocks.distance.metrics import EUCLIDEAN
from fastunsup_kernels.blocks.distance.pairwise import condensed_row
from fastunsup_kernels.methods.linkage.closest_pair import merge_by_centers, merge_by_matrix
from fastunsup_kernels.methods.linkage.dendrogram import (
    Edges,
    by_weight,
    empty_edges,
    linkage_matrix,
)
from fastunsup_kernels.methods.linkage.few_rows import are_few, link_few
from fastunsup_kernels.methods.linkage.methods import GEOMETRIC, METHODS, SINGLE, WARD
from fastunsup_kernels.methods.linkage.ward import merge_by_ward
from fastunsup_kernels.runtime import Array, allocate, require_memory

from .._base.progress import SILENT, Task
from .._base.warm_up import METRICS, NARROW, WIDE, forms, sample_distances, sample_rows, warmed_up
from .._base.warn import warn
from .._data.validation import (
    ValidatedArray,
    as_floats,
    check_magnitude,
    check_rows,
    densified,
    refuse_dask,
)
from .._distance.matrix import check_square, distance_matrix, warm_up_formulas
from .._distance.metric import SQUARED_DISTANCE, ResolvedMetric, resolve_metric
from .._distance.precomputed import check_distances
from .._search.index import Index
from .._search.spanning_tree import reachability_tree

# Up to this many rows, a condensed matrix is a megabyte at most, and quicker than any index.
_FEW_ROWS = 512
# Up to this many features, measuring centres is quicker than fetching from even that matrix.
_FEW_FEATURES = 12


def finish(method: int, merging: Iterator[int], edges: Edges, task: Task) -> Edges:
    """Run a method to its end, and turn any squared distances into distances."""
    task.follow("merges", merging)
    return edges._replace(weights=np.sqrt(edges.weights)) if method in GEOMETRIC else edges


def check_euclidean(method: int, metric: ResolvedMetric) -> None:
    if not (metric.by_tile and metric.tile.kind == EUCLIDEAN):
        raise ValueError(
            f"{METHODS[method].title()} can only work with euclidean distances, "
            f"got metric={metric.given!r}."
        )


def _from_condensed(method: int, distances: Array, task: Task) -> Edges:
    """`distances` are float64, squared for a geometric method, and are overwritten."""
    edges = empty_edges((1 + math.isqrt(1 + 8 * len(distances))) // 2)
    return finish(method, merge_by_matrix(method, distances, edges), edges, task)


def _condensed(method: int, rows: ValidatedArray, metric: ResolvedMetric) -> Array:
    n = rows.X.shape[0]
    out = allocate((n * (n - 1) // 2,), np.float64)
    if not metric.precomputed:
        metric = SQUARED_DISTANCE if method in GEOMETRIC else metric
        distance_matrix(rows.astype(np.float64), None, metric).fill_condensed(out)
        return out
    for i, row in enumerate(rows.X[:-1]):
        out[condensed_row(i, n)] = row[i + 1 :]
    return np.square(out, out=out) if method in GEOMETRIC else out


def _merges(method: int, rows: ValidatedArray, metric: ResolvedMetric, task: Task) -> Edges:
    n, d = rows.X.shape
    # With this many features, the matrix is no larger than the centres would be.
    wide = n <= 2 * d and (isinstance(rows.X, np.ndarray) or method in GEOMETRIC)
    small = wide or (n <= _FEW_ROWS and (method not in GEOMETRIC or d > _FEW_FEATURES))
    if method == SINGLE and not small and (metric.fits_tree or metric.precomputed):
        return by_weight(reachability_tree(Index(rows, metric), 1, 1, task)[1])
    if small or method not in GEOMETRIC or metric.precomputed:
        return _from_condensed(method, _condensed(method, rows, metric), task)
    check_magnitude(rows.largest)
    X = densified(rows.X, np.float64)
    # The clusters' centres before and after a round of merges, and their neighbours and edges.
    require_memory(n * (16 * d + 120), f"Merging {n:,} rows")
    edges = empty_edges(n)
    if method == WARD:
        return by_weight(finish(method, merge_by_ward(X, edges), edges, task))
    return finish(method, merge_by_centers(method, X, np.arange(n), np.ones(n), edges), edges, task)


def agglomerate(method: int, rows: ValidatedArray, metric: ResolvedMetric, task: Task) -> Array:
    """The linkage matrix, for at least two rows whose metric suits the method."""
    plain = metric.by_tile and metric.tile.kind == EUCLIDEAN and isinstance(rows.X, np.ndarray)
    if not (plain and are_few(*rows.X.shape)):
        return linkage_matrix(_merges(method, rows, metric, task))
    check_magnitude(rows.largest)
    step = task.begin("merges")
    Z = link_few(method, as_floats(rows.X, np.float64))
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
    return np.multiply(
        distances, distances if method in GEOMETRIC else 1, out=out, dtype=np.float64
    )


def _looks_like_distances(X: Any) -> bool:
    square = isinstance(X, np.ndarray) and X.shape[0] == X.shape[1]
    return square and not X.diagonal().any() and X.min() >= 0 and np.allclose(X, X.T)


def _warm_up() -> None:
    warm_up_formulas()
    methods = "single", "average", "ward", "centroid"
    shapes = (20, WIDE), (200, 300), (1500, NARROW), (1500, WIDE)
    for shape, method in product(shapes, methods):
        for X in forms(sample_rows(*shape)):
            linkage(X, method)
    for X, metric in product(forms(sample_rows(1500)), METRICS[1:]):
        linkage(X, "single", metric)
    for distances in sample_distances(False):
        linkage(distances, "single", "precomputed")
    linkage(np.ones(3), "average")


@warmed_up(_warm_up)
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
    code = METHODS.index(method)
    metric = resolve_metric(metric, kwds)
    flat = len(y.shape) == 1 if hasattr(y, "shape") else np.asarray(y, object).ndim == 1
    if flat:
        Z = linkage_matrix(_from_condensed(code, _copy_condensed(code, y), SILENT))
    else:
        rows = metric.check_rows(y)
        if rows.X.shape[0] < 2:
            raise ValueError("A linkage needs at least 2 rows, got 1 sample.")
        if metric.precomputed:
            rows = check_square(rows, metric)
        elif code in GEOMETRIC:
            check_euclidean(code, metric)
        if not metric.precomputed and _looks_like_distances(rows.X):
            warn("These rows look like a square distance matrix; if so, pass metric='precomputed'.")
        Z = agglomerate(code, rows, metric, SILENT)
    if not optimal_ordering:
        return Z
    from scipy.cluster.hierarchy import optimal_leaf_ordering  # a slow import

    distances = _copy_condensed(SINGLE, y) if flat else _condensed(SINGLE, rows, metric)
    return optimal_leaf_ordering(Z, distances)
