"""The `Formula` of a metric that is weighted or rare, with any variances that it needs."""

import math
from typing import Any

import numpy as np

from fastunsup_kernels.blocks.distance.formulas import Formula
from fastunsup_kernels.blocks.distance.metrics import EUCLIDEAN, MAHALANOBIS
from fastunsup_kernels.runtime import Array, read_only

from .._base.blas import lapack_threads
from .._data.constant import is_constant, relative_rounding
from .metric import SEUCLIDEAN, ResolvedMetric

# An eigenvalue of a correlation matrix under this share of the greatest is rounding.
_UNRESOLVED = 1e-14


def _shaped(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    if np.shape(values) != shape:
        raise ValueError(f"{name} must have shape {shape}, got {np.shape(values)}.")
    return np.array(values, np.float64, order="C")


def _check_variances(variances: Array, metric: str) -> Array:
    if not variances.min() >= np.finfo(float).tiny:
        raise ValueError(f"Column {variances.argmin()} has no variance, so {metric} is not finite.")
    return variances


def _column_variances(X: Array, metric: str) -> Array:
    # A long sum of the values themselves would round by more than a constant column varies.
    variances = np.subtract(X, X[0], dtype=float).var(axis=0, ddof=1)
    constant = is_constant(np.sqrt(variances), X[0], X.dtype)
    return _check_variances(np.where(constant, 0, variances), metric)


def _precision(covariance: Array, rounding: Array) -> Array:
    """The inverse, without directions in which columns cancel to within their `rounding`."""
    spreads = np.sqrt(_check_variances(covariance.diagonal(), "mahalanobis"))
    values, vectors = np.linalg.eigh(covariance / spreads / spreads[:, None])
    noise = np.square(rounding / spreads) @ np.square(vectors)
    kept = np.abs(values) > _UNRESOLVED * values[-1] + noise
    if kept.all():
        return np.linalg.inv(covariance)
    directions = vectors[:, kept] / spreads[:, None]
    return directions / values[kept] @ directions.T


def _inverse_spread(resolved: ResolvedMetric, X: Array, learn: bool) -> Array:
    n, d = X.shape
    metric = resolved.given
    options = resolved.formula_options()
    diagonal = resolved.kind == SEUCLIDEAN
    if not (options or learn):
        raise ValueError(f"The option 'V' is required for the {metric} metric here.")
    if not options and n <= (1 if diagonal else d):
        raise ValueError(f"{n} rows are too few to estimate 'V' for the {metric} metric.")
    if diagonal:
        if options:
            return 1 / _check_variances(_shaped(options["V"], "V", (d,)), metric)
        return 1 / _column_variances(X, metric)
    if "VI" in options:
        return _shaped(options["VI"], "VI", (d, d))
    with lapack_threads(d**3 if options else n * d * d):
        if options:
            return _precision(_shaped(np.atleast_2d(options["V"]), "V", (d, d)), np.zeros(d))
        levels = np.hypot(X.mean(axis=0, dtype=float), np.sqrt(_column_variances(X, metric)))
        covariance = np.atleast_2d(np.cov(np.subtract(X, X[0], dtype=float).T))
        return _precision(covariance, relative_rounding(X.dtype) * levels)


def resolve_formula(metric: ResolvedMetric, X: Array, learn: bool) -> tuple[Formula, Array | None]:
    """The formula, and the columns that it takes if some have no weight.

    With `learn`, any variances that its options lack are those of `X`.
    """
    options = metric.formula_options()
    d = X.shape[1]
    p = metric.exponent
    columns = None
    if metric.kind in (SEUCLIDEAN, MAHALANOBIS):
        weights = _inverse_spread(metric, X, learn)
    elif "w" in options:
        weights = _shaped(options["w"], "w", (d,))
        if not (weights.min() >= 0 and 0 < weights.max() < math.inf):
            raise ValueError("The weights w must be finite and not negative, and not all zero.")
        if not weights.all():
            columns = np.flatnonzero(weights)
            weights = weights[columns]
            d = len(columns)
    else:
        weights = np.ones(d)
    kind = EUCLIDEAN if metric.kind == SEUCLIDEAN else metric.kind
    total = float(weights.sum()) if "w" in options else float(d)
    return Formula(kind, p, read_only(weights.reshape(-1, d)), total), columns
