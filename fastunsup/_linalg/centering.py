"""Centred, scaled and weighted rows, as something to multiply by. Sparse rows stay sparse."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.linear.project import sparse_product
from fastunsup_kernels.runtime import Array, allocate

from .._data.blocks import Rows
from .._data.points import Points
from .._data.validation import densified
from .summary import centered_copy

# Centring after a product loses the ratio of a column's mean to its standard deviation. Past this
# ratio it is centred first, which costs little: under 1e-4 of its weight is on zeros.
_MAX_IMPLICIT_RATIO = 100
# Past this ratio, the rounding of the mean itself shows in the variance.
_MAX_ROUNDED_RATIO = 1e9


def root_weights(points: Points) -> Array:
    return np.sqrt(points.row_weights)


def _offset_sums(points: Points, columns: Array, origin: Array) -> Array:
    return np.einsum("i,ij->j", points.row_weights, densified(points.X[:, columns], float) - origin)


class Centering(NamedTuple):
    """Rows become ``(X - origin - residue) / scale``. An infinite scale removes a column."""

    origin: Array
    residue: Array  # what `origin` cannot hold of the mean
    scale: Array
    far: Array  # the columns that are centred before any product

    @classmethod
    def about_zero(cls, scale: Array) -> "Centering":
        return cls(np.zeros(len(scale)), np.zeros(len(scale)), scale, np.empty(0, np.intp))

    @classmethod
    def about_mean(cls, points: Rows, mean: Array, variances: Array, scale: Array) -> "Centering":
        spreads = np.sqrt(variances)
        residue = np.zeros(len(mean))
        rounded = np.flatnonzero((np.abs(mean) > _MAX_ROUNDED_RATIO * spreads) & (spreads > 0))
        if len(rounded):
            sums = points.total(_offset_sums, rounded, mean[rounded])
            residue[rounded] = sums / points.total_weight
        far = np.flatnonzero(np.abs(mean) > _MAX_IMPLICIT_RATIO * spreads)
        return cls(mean, residue, scale, far)

    def columns_of(self, points: Points, columns: Array) -> Array:
        """Some columns of `rows_of`, dense."""
        offsets = densified(points.X[:, columns], float) - self.origin[columns]
        offsets -= self.residue[columns]
        return offsets / self.scale[columns] * root_weights(points)[:, None]

    def rows_of(self, points: Points, dtype: type) -> Any:
        """The rows times the roots of their weights: an array, or if sparse a `_Centered`."""
        if not points.dense:
            return _Centered.of(points, self)
        A = centered_copy(points.X, self.origin, points.weights, dtype)
        if self.residue.any():
            A -= np.outer(root_weights(points), self.residue)
        return A if (self.scale == 1).all() else np.divide(A, self.scale, out=A)


@dataclass(frozen=True)
class _Centered:
    """``rows - outer(left, right)``."""

    rows: Any
    columns: Any  # the transpose of `rows`, also as CSR
    left: Array
    right: Array
    dtype = np.float64

    @classmethod
    def of(cls, points: Points, centering: Centering) -> "_Centered":
        origin, residue, scale, far = centering
        X = points.X
        roots = root_weights(points)
        if len(far):
            n = len(points)
            parts = np.tile(origin[far], n), np.tile(far, n), len(far) * np.arange(n + 1)
            X = sparse.csr_array(X, dtype=float) - sparse.csr_array(parts, X.shape)
            origin = origin.copy()
            origin[far] = 0
        data = X.data * np.repeat(roots, np.diff(X.indptr)) / scale[X.indices]
        indices = X.indices.astype(points.X.indices.dtype, copy=False)
        rows = sparse.csr_array((data, indices, X.indptr), X.shape)
        return cls(rows, rows.T.tocsr(), roots, (origin + residue) / scale)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    @property
    def T(self) -> "_Centered":
        return _Centered(self.columns, self.rows, self.right, self.left)

    def __matmul__(self, V: Array) -> Array:
        out = allocate((len(self.left), V.shape[1]), self.dtype)
        return sparse_product(self.rows, np.ascontiguousarray(V), self.left, self.right @ V, out)


@dataclass(frozen=True)
class _Difference:
    """``rows - left @ right``."""

    rows: Any
    left: Array
    right: Array
    dtype = np.float64

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    @property
    def T(self) -> "_Difference":
        return _Difference(self.rows.T, self.right.T, self.left.T)

    def __matmul__(self, V: Array) -> Array:
        return self.rows @ V - self.left @ (self.right @ V)


def less_product(A: Any, left: Array, right: Array) -> Any:
    """``A - left @ right``, for the result of `Centering.rows_of`, which it may overwrite."""
    if isinstance(A, np.ndarray):
        return np.subtract(A, left @ right, out=A)
    return _Difference(A, left, right)
