"""Each column's mean and spread, for dense or sparse rows wherever they are."""

from typing import Any

import numpy as np

from fastunsup_kernels.blocks.linear.moments import Moments, merge, moments
from fastunsup_kernels.runtime import Array

from .._data.blocks import Rows
from .._data.points import Points
from .._data.validation import check_result

# The rounding of a mean shows in a variance that is under this share of its square.
_ROUNDED_MEAN = 1e-18


def column_moments(X: Any, weights: Array) -> Moments:
    """Each column's weighted mean, and sum of squares about it."""
    if isinstance(X, np.ndarray):
        return moments(X, weights, False)
    n, d = X.shape
    columns = X.indices
    weight = weights.sum() if len(weights) else np.float64(n)
    if not weight:
        return Moments(weight, np.zeros(d), np.zeros(d))
    shares = np.repeat(weights, np.diff(X.indptr)) if len(weights) else None
    columns = columns.astype(np.intp)

    def by_column(values: Array) -> Array:
        return np.bincount(columns, values if shares is None else shares * values, d)

    present = counts = np.bincount(columns, shares, d)
    if shares is not None:
        counts = np.bincount(columns, shares > 0, d)
        n = np.count_nonzero(weights)
    absent = np.where(counts == n, 0, np.maximum(weight - present, 0))
    mean = by_column(X.data) / weight
    # This corrects the rounding, so that a constant column has no variance at all.
    mean += (by_column(X.data - mean[columns]) - absent * mean) / weight
    offsets = X.data - mean[columns]
    squares = by_column(np.square(offsets)) + absent * mean**2
    if (_ROUNDED_MEAN * weight * mean**2 > squares).any():
        squares = np.maximum(squares - np.square(by_column(offsets) - absent * mean) / weight, 0)
    return Moments(weight, mean, squares)


def _block_moments(points: Points) -> Moments:
    return column_moments(points.X, points.weights)


def total_moments(points: Rows) -> Moments:
    """`column_moments` of rows wherever they are."""
    return points.total(_block_moments, merge=merge)


def check_variances(values: Array, dtype: Any) -> Array:
    """As `check_result`, for squares, which can also underflow where the data does not."""
    if 0 < values.max(initial=0) < float(np.finfo(dtype).tiny / np.finfo(dtype).eps):
        raise ValueError(f"The variances are too small for {np.dtype(dtype)}: rescale the data.")
    return check_result(values, dtype)
