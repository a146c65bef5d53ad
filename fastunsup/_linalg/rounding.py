"""Telling a small variance from a rounding error, by the columns that its axis draws on."""

from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array

from .._data.constant import relative_rounding
from .summary import GRADED, Summary

# A variance under this share of the one that it is computed from is rounding.
NOISE = 1e-26


def column_variances(summary: Summary) -> Array | None:
    if summary.root is not None:
        return np.einsum("ij,ij->j", summary.root, summary.root) / summary.weight
    return None if summary.scatter is None else summary.scatter.diagonal() / summary.weight


def is_real(
    variances: Array, axes: Array, summary: Summary, scale: Any, dtype: Any, share: float = NOISE
) -> Array:
    """Whether the rows vary along each axis. Above `share` of the largest variance, they do.

    Beside a timestamp, other columns vary far less than that, and are still known to many digits.
    """
    variances = variances.astype(float)
    real = variances > share * variances[:1]
    doubtful = ~real & (variances > 0)
    if not doubtful.any():
        return real
    shares = np.square(axes, dtype=float)
    columns = column_variances(summary)
    floor = 0.0
    if columns is None:
        columns = variances @ shares
    else:
        columns = columns / np.square(scale, dtype=float)
        # Only Jacobi's method, which graded columns get, resolves less than this.
        least = columns.min(initial=np.inf, where=columns > 0)
        floor = NOISE * min(variances[0], GRADED**2 * least)
    levels = np.square(summary.mean / scale) + columns
    rounding = NOISE * columns + relative_rounding(dtype) ** 2 * levels
    real[doubtful] = variances[doubtful] > np.maximum(shares[doubtful] @ rounding, floor)
    return real


def variance_floors(variances: Array, axes: Array, mean: Array) -> tuple[Array, float]:
    """Along each axis, and along the others, the least that a density can use.

    Where columns cancel, as a total does with its parts, the rows vary only by rounding. That
    would decide their scores, unless the model's variance is well above it.
    """
    k, d = axes.shape
    shares = np.square(axes, dtype=float)
    columns = variances.astype(float) @ shares
    eps = float(np.finfo(axes.dtype).eps)
    # The cap spares columns that have few digits, but cancel with no others.
    rounding = np.minimum(
        (30 * eps) ** 2 * (columns + np.square(mean, dtype=float)), 1e-4 * columns
    )
    rounding = np.maximum(rounding, 1e4 * NOISE * columns)
    outside = 1 - shares.sum(axis=0)
    return shares @ rounding, float(outside @ np.where(outside > 1e-4, rounding, 0)) / max(d - k, 1)
