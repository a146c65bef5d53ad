"""Chebyshev polynomials of a symmetric matrix, which draw its leading eigenvalues apart.

Zhou and Saad, "A Chebyshev-Davidson algorithm for large symmetric eigenproblems", 2007.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy

from fastunsup_kernels.runtime import Array, aligned_array

# From columns of vectors to the matrix times them.
Product = Callable[[Array], Array]
# From `now`, `slope`, `shift` and `before`, which it may overwrite, to
# ``slope * S @ now + shift * now - before``.
Recurrence = Callable[[Array, float, float, Array], Array]

# The polynomial lifts the greatest eigenvalue this far above the unwanted ones. Less takes fewer
# products in all, but more steps of Lanczos.
_AMPLIFICATION = 40
# Estimates of eigenvalues are not trusted to lie closer than this share.
_MIN_SPREAD = 0.01


def recur_by_product(
    product: Product, now: Array, slope: float, shift: float, before: Array
) -> Array:
    after = daxpy(product(now).ravel(), np.negative(before, out=before).ravel(), a=slope)
    return daxpy(now.ravel(), after, a=shift).reshape(now.shape)


def amplifying_degree(beyond: float) -> int:
    """For an eigenvalue this far past the unwanted ones, in half the width of their range."""
    return math.ceil(math.acosh(_AMPLIFICATION) / math.acosh(1 + beyond))


class Chebyshev(NamedTuple):
    """It stays within ±1 for the eigenvalues from `low` to `high`, and rises from there."""

    low: float
    high: float
    degree: int

    @classmethod
    def sharpening(cls, last: float, first: float) -> "Chebyshev":
        """For a semidefinite matrix, from estimates of the `last` wanted value and the `first`."""
        spread = max(first - last, _MIN_SPREAD * first)
        high = max(last - spread, last / 2)
        return cls(0.0, high, amplifying_degree(2 * (first - high) / high) if high > 0 else 0)

    def times(self, recur: Recurrence, V: Array) -> Array:
        slope = 2 / (self.high - self.low)
        shift = -(self.high + self.low) / (self.high - self.low)
        before = aligned_array(V.shape, np.float64)
        before[:] = V
        now = recur(before, slope, shift, aligned_array(V.shape, np.float64, np.zeros))
        for _ in range(self.degree - 1):
            before, now = now, recur(now, 2 * slope, 2 * shift, before)
        return now
