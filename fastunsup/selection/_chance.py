"""How likely random labels are to give a cluster what it has. Each chance is for one direction."""

from typing import Any

import numpy as np
from scipy.special import gammaln, ndtr

from fastunsup_kernels.methods.rank_sums import TAIL
from fastunsup_kernels.runtime import Array

# The chance of any false trait in a report, shared out by Bonferroni's rule. It is under the 1 in
# 20 that is promised, as the chance of a rank sum is approximate.
LEVEL = 0.04
# Ranks without ties have a variance of 1/12. Under this, their sums are far from normal.
_TIED_VARIANCE = 0.9 / 12


def _log_choose(n: Any, k: Any) -> Array:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def chance_of_hits(hits: Any, size: Any, total: Any, n: int) -> Array:
    """A close upper bound on `size` of `n` rows holding `hits` or more of `total` marked ones.

    The hypergeometric tail's terms fall ever faster, so a geometric series bounds it.
    """
    hits = np.clip(hits, np.maximum(size + total - n, 0), np.minimum(size, total)) * 1.0
    first = _log_choose(total, hits) + _log_choose(n - total, size - hits) - _log_choose(n, size)
    ratio = (total - hits) * (size - hits) / ((hits + 1) * (n - total - size + hits + 1))
    return np.where(ratio < 1, np.exp(first) / (1 - ratio).clip(1e-300), 1).clip(max=1)


def chance_of_ranks(sums: Array, sizes: Array, moments: Array, n: int) -> Array:
    """For rank sums of shape (columns, clusters), in the direction in which each departs.

    In a column of many ties it is no less than for two values with the same variance and skew.
    """
    variances = (moments[:, :1] / n).clip(1e-30)
    excess = sums - sizes / 2
    spreads = np.sqrt(variances * (sizes * (n - sizes) / max(n - 1, 1)).clip(1e-30))
    chances = ndtr((0.5 / n - np.abs(excess)) / spreads)
    tied = np.flatnonzero(variances < _TIED_VARIANCE)
    if len(tied):
        skews = np.sign(excess[tied]) * moments[tied, 1:] / n / variances[tied] ** 1.5
        share = (1 - skews / np.hypot(skews, 2)) / 2
        hits = sizes * share + np.abs(excess[tied]) * np.sqrt(share * (1 - share) / variances[tied])
        chances[tied] = np.maximum(chances[tied], chance_of_hits(hits, sizes, share * n, n))
    return chances


def chance_of_tier(within: Array, sizes: Array, n: int) -> Array:
    """Of a cluster's bulk spanning no more than `within` rows in all.

    The gaps between its sorted rows are exchangeable, so this is the chance that as many gaps,
    counted from the least row, span so few.
    """
    return chance_of_hits(sizes - 2 * (sizes // TAIL) - 1, (within - 1).clip(0), sizes, n)


def chance_of_sum(excess: Array, variance: Array, largest: Array) -> Array:
    """Bennett's bound on a sum's `excess` over its mean, where `largest` is that of one term."""
    chances = np.ones(len(excess))
    varied = (variance > 0) & (largest > 0) & (excess > 0)
    u = (excess * largest)[varied] / variance[varied]
    chances[varied] = np.exp(-excess[varied] / largest[varied] * ((1 + 1 / u) * np.log1p(u) - 1))
    return chances
