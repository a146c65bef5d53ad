"""The steps of NMF. Both factors have a row for each row or column of the data, and are padded."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.methods.factors.descent import descend
from fastunsup_kernels.methods.factors.least_squares import best_amounts, normal_equations
from fastunsup_kernels.methods.factors.multiplicative import Divergence, multiply
from fastunsup_kernels.methods.factors.narrow import Penalty
from fastunsup_kernels.methods.factors.rows import (
    Banded,
    gram_matrix,
    product,
    stored_reconstruction,
    zero_factor,
)
from fastunsup_kernels.runtime import Array

from .._base.blas import blas_threads
from .._data.validation import as_floats
from .._linalg.products import dense_chunks
from ._counts import compressed

# Values under this, in data whose largest is 1 or more, count as zero in a divergence.
_FLOOR = float(np.finfo(np.float32).eps)
# Where a sum of squares cancels to under this share, it is taken from the differences.
_CANCELLED = 1e-6


class Side:
    """The data as one factor sees it: by rows for `W`, and transposed for `H`."""

    def __init__(self, X: Any, k: int, beta: float, penalty: Penalty, largest: float) -> None:
        self.k = k
        self.penalty = penalty
        self.X = compressed(X) if beta != 2 or sparse.issparse(X) else as_floats(X, X.dtype)
        self.loss = Divergence(beta, _FLOOR * min(largest or 1.0, 1.0), *penalty)
        self._rows: Any = self.X
        if sparse.issparse(self.X):
            self._rows = (Banded if beta == 2 else Csr).of(self.X)

    def _normal_equations(self, other: Array) -> tuple[Array, Array]:
        return normal_equations(self._rows, other, self.k, self.loss.l2)

    def descend(self, own: Array, other: Array, order: Array) -> float:
        """One sweep of coordinate descent. Returns the sum of the projected gradients."""
        return descend(*self._normal_equations(other), self.loss.l1, order, own)

    def multiply(self, own: Array, other: Array) -> None:
        """One multiplicative update."""
        if self.loss.beta != 2:
            return multiply(self._rows, other, self.k, self.loss, own)
        gram, gains = self._normal_equations(other)
        factor = own[:, : self.k]
        with blas_threads():
            losses = factor @ gram[:, : self.k] + self.loss.l1
        factor *= gains[:, : self.k] / np.where(losses > 0, losses, np.inf)
        factor[factor < 1e-150] = 0  # subnormal numbers are slow

    def solve(self, other: Array, steps: int, tol: float) -> Array:
        """The best factor for the `other`. Each row converges alone."""
        n, k = self.X.shape[0], self.k
        if self.loss.beta == 2:
            return best_amounts(self._rows, n, other, k, self.penalty)
        own = zero_factor(n, k)
        own[:, :k] = self.X.sum(axis=1)[:, None] / (other.sum() or 1)
        multiply(self._rows, other, k, self.loss, own, steps, tol)
        return own

    def _squared_error(self, own: Array, other: Array) -> float:
        values = self.X.data if sparse.issparse(self.X) else self.X.ravel()
        total = np.einsum("i,i", values, values, dtype=float)
        if sparse.issparse(self.X) or self.X.dtype == np.float64:
            cross = np.einsum("ij,ij", product(self._rows, other, self.k), own)
            error = (
                total - 2 * cross + (gram_matrix(own, self.k) * gram_matrix(other, self.k)).sum()
            )
            if error > _CANCELLED * total:
                return float(error)
        with blas_threads():
            chunks = dense_chunks(self.X)
            return float(sum(np.square(X - own[rows] @ other.T).sum() for rows, X in chunks))

    def error(self, own: Array, other: Array) -> float:
        """The root of twice the divergence: for squares, the Frobenius norm."""
        beta, floor = self.loss[:2]
        if beta == 2:
            return math.sqrt(self._squared_error(own, other))
        kept = self.X.data > floor
        x = self.X.data[kept]
        y = np.maximum(stored_reconstruction(self._rows, own, other)[kept], floor)
        if beta == 1:
            total = (x * np.log(x / y) - x).sum() + (own.sum(axis=0) * other.sum(axis=0)).sum()
        elif beta == 0:
            total = (x / y - np.log(x / y) - 1).sum()
        else:
            step = 2**20 // len(other) + 1
            with blas_threads():
                strips = (own[top : top + step] @ other.T for top in range(0, len(own), step))
                powers = sum((strip**beta).sum() for strip in strips)
            total = (x**beta - beta * x * y ** (beta - 1)).sum() / (beta - 1) / beta + powers / beta
        return math.sqrt(max(2 * total, 0))
