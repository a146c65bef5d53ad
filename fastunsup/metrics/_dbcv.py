"""The density-based validity index of a clustering, in memory linear in the rows."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.methods.density.validity import Prim, all_points_cores, join, least_reach
from fastunsup_kernels.runtime import Array, read_only

from .._base.sklearn_internals import Interval, validate_params
from .._base.warm_up import forms, sample_rows, warmed_up
from .._data.labels import distinct_labels, members_of
from .._data.validation import ValidatedArray
from .._distance.matrix import DistanceMatrix, matrix_among
from .._distance.metric import ResolvedMetric, resolve_metric
from .._distance.precomputed import check_symmetric


def _core_distances(matrix: DistanceMatrix, d: int) -> Array:
    cores = np.empty(matrix.shape[0])
    for rows, strip in matrix.strips_of(np.arange(len(cores))):
        all_points_cores(len(strip), 2 * strip.size, read_only(strip), d, cores[rows[0] :])
    return cores


def _inner_tree(matrix: DistanceMatrix, cores: Array) -> tuple[Array, float]:
    """The rows that are no leaves of the minimum spanning tree, and its longest edge among them."""
    n = len(cores)
    prim = Prim(cores, np.full(n, np.inf), np.zeros(n, np.intp), np.ones(n, bool))
    distances_from = matrix.row_reader()
    row = 0
    while row >= 0:
        row = join(prim, row, distances_from(row))
    parents, weights = prim.parents[1:], prim.weights[1:]
    inner = np.bincount(parents, minlength=n) + (np.arange(n) > 0) > 1
    between = inner[1:] & inner[parents]
    sparseness = weights[between].max() if between.any() else weights.max()
    return np.flatnonzero(inner) if inner.any() else np.zeros(1, np.intp), float(sparseness)


def _separations(matrix: DistanceMatrix, cores: Array, sizes: Array) -> Array:
    """Each cluster's least mutual reachability to another. The rows come cluster by cluster."""
    stops = np.cumsum(sizes)
    spans = np.column_stack([stops - sizes, stops]).repeat(sizes, axis=0)
    least = np.empty(len(cores))
    for top, strip in matrix.strips():
        least_reach(len(strip), 0.5 * strip.size, read_only(strip), top, cores, spans, least)
    return np.minimum.reduceat(least, stops - sizes)


def _validities(
    rows: ValidatedArray, clusters: list[Array], metric: ResolvedMetric, d: int
) -> Array:
    inner_rows, inner_cores, sparseness = [], [], []
    for members in clusters:
        matrix = matrix_among(rows, members, metric)
        cores = _core_distances(matrix, d)
        inner, longest = _inner_tree(matrix, cores)
        inner_rows.append(members[inner])
        inner_cores.append(cores[inner])
        sparseness.append(longest)
    matrix = matrix_among(rows, np.concatenate(inner_rows), metric)
    sizes = np.array(list(map(len, inner_rows)))
    separations = _separations(matrix, np.concatenate(inner_cores), sizes)
    larger = np.maximum(separations, sparseness)
    return (separations - sparseness) / np.where(larger > 0, larger, 1)


def _warm_up() -> None:
    for X in forms(sample_rows()):
        dbcv_score(X, np.arange(X.shape[0]) % 3)


@warmed_up(_warm_up, uses=("pairwise_distances",))
@validate_params(
    {"d": [Interval(Integral, 1, None, closed="left"), None]}, prefer_skip_nested_validation=True
)
def dbcv_score(
    X: ArrayLike, labels: ArrayLike, *, metric: Any = "euclidean", d: int | None = None, **kwds: Any
) -> float:
    """Compute DBCV: whether clusters of any shape are denser within than between them.

    It sets each cluster's sparsest link against its densest link to another, and takes the mean
    over all rows. Noise, and a row alone in its cluster, count as zero. Time is quadratic in the
    rows, and memory linear. Where links tie, the order of the rows can move the score a little.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,)
        A negative number marks noise. There must be two clusters of at least two rows.
    metric, **kwds
        As for `pairwise_distances`.
    d : int, optional
        The dimension by which densities are judged; by default the number of features. It is needed
        with "precomputed".

    Returns
    -------
    score : float
        From -1 to 1; higher is better.

    References
    ----------
    Moulavi, Jaskowiak, Campello, Zimek and Sander, "Density-based clustering validation", 2014.

    Examples
    --------
    >>> round(dbcv_score([[0], [1], [2], [20], [21], [22]], [0, 0, 0, 1, 1, 1]), 2)
    0.93
    """
    resolved = resolve_metric(metric, kwds)
    rows = resolved.check_rows(X).astype(np.float64)
    if resolved.precomputed:
        if d is None or not isinstance(rows.X, np.ndarray):
            raise ValueError("Precomputed distances must be dense, and need the dimension d.")
        rows = check_symmetric(rows)
    names, codes, sizes = distinct_labels(labels, rows.X.shape[0])
    scored = sizes > 1
    if names.dtype.kind in "ifO":
        scored &= [isinstance(name, str) or name >= 0 for name in names.tolist()]
    if scored.sum() < 2:
        raise ValueError(f"DBCV needs 2 clusters of at least 2 rows each, got {scored.sum()}.")
    clusters = [part for part, kept in zip(members_of(codes, sizes), scored, strict=True) if kept]
    validities = _validities(rows, clusters, resolved, int(d or rows.X.shape[1]))
    return float(validities @ sizes[scored] / len(codes))
