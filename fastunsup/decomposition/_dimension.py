"""Choosing how many principal components to keep, from all of their variances."""

import numpy as np
from scipy.special import gammaln

from fastunsup_kernels.runtime import Array

from .._linalg.rounding import NOISE


def count_for_share(squares: Array, share: float) -> int:
    """The fewest that hold more than this share of the variance."""
    # Summed as users sum `explained_variance_ratio_`, so that a share read from it rounds alike.
    totals = np.cumsum(squares / (squares.sum() or 1))
    return min(int(np.searchsorted(totals, share, "right")) + 1, len(squares))


def likeliest_count(squares: Array, n: float) -> int:
    """Minka, "Automatic choice of dimensionality for PCA", 2000, for every rank at once.

    `squares` that are mere rounding must be zero.
    """
    d = len(squares)
    if d == 1 or not squares[0]:
        return 1
    values = squares / squares[0]
    floor = np.clip(1e-6 * values[values > 0][-1], 1e-280, NOISE)
    values = np.maximum(values, floor)
    ranks = np.arange(1, d)
    kept = values[:-1]
    halves = (d + 1 - ranks) / 2
    noise = np.cumsum(values[::-1])[::-1][1:] / (d - ranks)
    free = ranks * (d - (ranks + 1) / 2)

    def log_gaps(larger: Array, smaller: Array) -> Array:
        return np.log(np.maximum(larger - smaller, 1e-16 * larger))

    # The log-determinant of the Hessian has a term for each pair of a kept axis and a later one.
    to_later = np.triu(log_gaps(kept[:, None], values), 1).sum(axis=1)
    to_earlier = np.tril(log_gaps(1 / kept[:, None], 1 / kept), -1).sum(axis=1)
    to_noise = np.tril(log_gaps(1 / noise[:, None], 1 / kept)).sum(axis=1)
    hessian = np.cumsum(to_later + to_earlier) + (d - ranks) * to_noise + free * np.log(n)
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    fit = -n / 2 * (np.cumsum(np.log(kept)) + (d - ranks) * np.log(noise))
    evidence = prior + fit + ((free + ranks) * np.log(2 * np.pi) - hessian - ranks * np.log(n)) / 2
    return int(np.where(kept > floor, evidence, -np.inf).argmax()) + 1
