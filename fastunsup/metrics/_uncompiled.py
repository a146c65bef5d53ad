"""Metrics without a kernel, as functions from two blocks of rows to their distances."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array

BOOLEAN = "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"
# The options that each takes.
UNCOMPILED = dict.fromkeys([*BOOLEAN, "braycurtis", "canberra"], ("w",)) | {
    "seuclidean": ("V",),
    "mahalanobis": ("V", "VI"),
    "nan_euclidean": (),
}
_WEIGHTED = {
    "minkowski": ("w", "p"),
    **dict.fromkeys(["euclidean", "sqeuclidean", "cityblock", "chebyshev", "hamming"], ("w",)),
}
# These are 0 / 0 between two rows of zeros.
_RATIOS = "braycurtis", "dice", "sokalsneath"


def is_uncompiled(metric: Any, options: dict[str, Any]) -> bool:
    return isinstance(metric, str) and (
        metric in UNCOMPILED or (metric in _WEIGHTED and options.get("w") is not None)
    )


def allows_nan(metric: Any) -> bool:
    return isinstance(metric, str) and metric == "nan_euclidean"


def _nan_euclidean(A: Array, B: Array) -> Array:
    """Each column with a gap counts as the mean of those without one. Dixon, 1979."""
    squares = np.empty((len(A), len(B)))
    for out, row in zip(squares, A, strict=True):
        np.fmax(np.square(B - row), 0).sum(axis=1, out=out)  # fmax turns NaN into 0
    shared = np.isfinite(A).astype(float) @ np.isfinite(B).astype(float).T
    if not shared.all():
        raise ValueError("Some pair of rows has no column without NaN, and so no distance.")
    return np.sqrt(squares * A.shape[1] / shared)


def _by_scipy(metric: str, options: dict[str, Any], A: Array, B: Array) -> Array:
    from scipy.spatial.distance import cdist  # a slow import

    if metric in BOOLEAN:
        A, B = A != 0, B != 0
    distances = cdist(A, B, metric, **options)
    if metric in _RATIOS:
        distances[np.ix_(~A.any(axis=1), ~B.any(axis=1))] = 0
    return distances


def _spread(metric: str, options: dict[str, Any], X: Array, learn: bool) -> dict[str, Array]:
    """SciPy would otherwise learn the variances anew from each block."""
    n, d = X.shape
    if not (options or learn):
        raise ValueError(f"The option 'V' is required for the {metric} metric here.")
    if not options and n <= (d if metric == "mahalanobis" else 1):
        raise ValueError(f"{n} rows are too few to estimate 'V' for the {metric} metric.")
    if metric == "seuclidean":
        name, shape = "V", X.shape[1:]
        values = options["V"] if options else X.var(axis=0, ddof=1)
    else:
        name, shape = "VI", (d, d)
        values = options.get("VI")
        if values is None:
            values = np.linalg.inv(np.atleast_2d(options["V"] if options else np.cov(X.T)))
    if np.shape(values) != shape:
        raise ValueError(f"{name} must have shape {shape}, got {np.shape(values)}.")
    return {name: np.array(values, np.float64)}


def block_function(
    metric: str, options: dict[str, Any], X: Array, learn: bool
) -> Callable[[Array, Array], Array]:
    """With `learn`, any variances that `options` lack are those of `X`."""
    options = {name: value for name, value in options.items() if value is not None}
    if unknown := set(options) - set((UNCOMPILED | _WEIGHTED)[metric]):
        raise ValueError(f"Metric {metric!r} does not support the options {sorted(unknown)}.")
    if metric in ("seuclidean", "mahalanobis"):
        options = _spread(metric, options, X, learn)
    return _nan_euclidean if allows_nan(metric) else partial(_by_scipy, metric, options)
