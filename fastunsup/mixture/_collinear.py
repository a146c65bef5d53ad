"""Covariances of columns that cancel, as a total does with its parts.

Along such a direction the rows vary only by rounding. In large units that outweighs `reg_covar`,
so it would decide which component is likeliest, or make a variance negative.
"""

from typing import Any

import numpy as np

from fastunsup_kernels.blocks.linear.moments import Moments
from fastunsup_kernels.runtime import Array

# A variance under this share of those that it is computed from is lost in a scatter's rounding.
_UNRESOLVED = 1e-13
# A lost variance becomes this many times its rounding, which then moves a log-likelihood by less
# than the usual `tol`. More would blur the covariances.
_MARGIN = 1e3
# Columns cancel if they leave under this share of their variance.
_CANCELLED = 1e-4


def _rounding(found: Moments, dtype: Any) -> tuple[Array, Array]:
    """For each column, the variance due to its values' last bit, and its variance over all rows."""
    shares = found.weight / found.weight.sum()
    mean = shares @ found.mean
    within = found.scatter.diagonal(0, 1, 2).sum(axis=0) / found.weight.sum()
    variances = np.maximum(within, 0) + shares @ np.square(found.mean - mean)
    return float(np.finfo(dtype).eps) ** 2 * (mean**2 + variances), variances


def may_cancel(covariances: Array, factors: Array, found: Moments, dtype: Any) -> bool:
    """A quick test, from the `factors` of the precisions."""
    precisions = np.einsum("...ij,...ij->...i", factors, factors)
    inflation = precisions * covariances.diagonal(0, -2, -1)
    if inflation.max() < 0.1 / _CANCELLED:
        return False
    last_bits, variances = _rounding(found, dtype)
    swamped = _MARGIN * (last_bits + _UNRESOLVED * variances) * precisions > 1
    return bool((swamped & (inflation >= 0.1 / _CANCELLED)).any())


def _shared_floor(found: Moments, dtype: Any) -> Array:
    """A covariance along the directions in which no component varies.

    It depends on the rows alone. So it favours no component, start or number of components.
    """
    pooled = found.scatter.sum(axis=0) / found.weight.sum()
    floor = np.zeros_like(pooled)
    varying = np.flatnonzero(pooled.diagonal() > np.finfo(float).tiny / _UNRESOLVED)
    if not len(varying):
        return floor
    block = np.ix_(varying, varying)
    last_bits, variances = (values[varying] for values in _rounding(found, dtype))
    within = pooled.diagonal()[varying]
    errors = np.sqrt(np.minimum(last_bits, _CANCELLED * within) + _UNRESOLVED * within)
    values, vectors = np.linalg.eigh(pooled[block] / errors / errors[:, None])
    lost = vectors[:, values < 1 + 1e-15 * values[-1]] / errors[:, None]
    units = np.sqrt(_MARGIN * (last_bits + _UNRESOLVED * variances))[:, None]
    root = np.linalg.qr(lost * units)[0] * units
    floor[block] = root @ root.T
    return floor


def with_floors(covariances: Array, found: Moments, dtype: Any) -> Array:
    """`covariances`, (k, d, d) or (d, d), with no variance that rounding could decide."""
    covariances = covariances + _shared_floor(found, dtype)
    # Columns can also cancel in one component alone, as they do if it has few rows.
    for matrix in covariances.reshape(-1, *covariances.shape[-2:]):
        try:
            np.linalg.cholesky(matrix - np.diag(0.1 * _UNRESOLVED * matrix.diagonal()))
        except np.linalg.LinAlgError:
            matrix += np.diag(_MARGIN * _UNRESOLVED * matrix.diagonal())
    return covariances
