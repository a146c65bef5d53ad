"""Taking out the axes of columns that dwarf the rest, such as ids and timestamps.

A product with the rows is rounded in proportion to their largest column, which can hide all the
others. So those *heavy* columns are factorised apart, as ``Q @ R``. If the light ones are
``Q @ C + S``, the scatter is that of the few rows ``[R, C]`` plus that of `S`. Jacobi's method
gives the axes of those rows to full relative accuracy. Those that dwarf `S` are *dominant*: they
are axes of the whole, and what remains without them holds no large number.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from fastunsup_kernels.blocks.linear.moments import Moments
from fastunsup_kernels.runtime import Array

from .._data.blocks import Rows
from .._data.points import Points
from .centering import Centering, less_product, root_weights
from .summary import RESOLVED, eliminate, joined_roots, pairs_of_root, triangle

# An axis is dominant if it has this many times the light columns' sum of squares. The other axes
# then err by at most the inverse of this.
_DOMINANCE = 1 / RESOLVED[np.float64]
# Columns are compared with the one that ranks this far below the last axis wanted. More allow for
# more huge columns that repeat each other, but each heavy column is held dense.
_SPARE_COLUMNS = 256
# Once any column could dominate, all with this many times that one's sum of squares are heavy.
_HEAVY = 1e3


def heavy_columns(squares: Array, k: int) -> Array:
    """From each column's sum of squares. There are none if products can resolve `k` axes."""
    varying = squares[squares > 0]
    if not len(varying):
        return np.empty(0, np.intp)
    place = max(len(varying) - k - _SPARE_COLUMNS, 0)
    reference = np.partition(varying, place)[place]
    if varying.max() / _DOMINANCE <= reference:
        return np.empty(0, np.intp)
    return np.flatnonzero(squares > _HEAVY * reference)


def _heavy_root(points: Points, centering: Centering, heavy: Array) -> Array:
    return triangle(centering.columns_of(points, heavy))


class _Basis(NamedTuple):
    """Orthonormal columns over the rows, for the constant and the heavy columns."""

    centering: Centering
    light: Centering
    pivots: Array  # the heavy columns that do not repeat others
    factor: Array  # their `R`
    weight: float

    def over(self, points: Points) -> Array:
        Q = self.centering.columns_of(points, self.pivots)
        if len(self.pivots):
            Q = linalg.solve_triangular(self.factor, Q.T, trans="T", check_finite=False).T
        return np.column_stack([root_weights(points) / np.sqrt(self.weight), Q])


def _light_parts(points: Points, basis: _Basis) -> Array:
    return (basis.light.rows_of(points, np.float64).T @ basis.over(points)).T


class Dominant(NamedTuple):
    """The dominant axes, and the rows without them."""

    squares: Array
    axes: Array
    light_total: float  # the light columns' sum of squares, which sets the rounding of products
    rest: float  # the sum of squares along all other axes
    basis: _Basis
    removed: Array  # the light columns less ``Q @ removed`` have the scatter that remains

    @classmethod
    def of(
        cls, points: Rows, found: Moments, scale: Array, heavy: Array, center: bool
    ) -> "Dominant":
        weight, mean, squares = found
        centering = Centering.about_mean(points, mean, squares / weight, scale)
        root = points.total(_heavy_root, centering, heavy, merge=joined_roots)
        R, pivots, _ = eliminate(root, np.arange(len(heavy)))
        light = centering._replace(scale=scale.copy())
        light.scale[heavy] = np.inf
        basis = _Basis(centering, light, heavy[pivots], R[:, pivots], float(weight))
        removed = points.total(_light_parts, basis)
        rows = removed.copy()
        rows[1:, heavy] = R
        rows[0] = 0 if center else np.sqrt(weight) * mean / scale
        values, axes = pairs_of_root(rows, min(rows.shape))
        light_total = float((squares / light.scale**2).sum())
        count = np.count_nonzero(values > max(_DOMINANCE * light_total, 0))
        rest = max(light_total - np.square(removed).sum(), 0) + values[count:].sum()
        # Any orthonormal columns of `Q` can carry the lesser axes: the scatter is the same.
        removed[count : len(values)] -= np.sqrt(values[count:, None]) * axes[count:]
        return cls(values[:count], axes[:count], light_total, rest, basis, removed)

    def rows_of(self, points: Points, dtype: type) -> Any:
        """As `Centering.rows_of`, for rows whose scatter is the whole's but for these axes."""
        A = self.basis.light.rows_of(points, dtype)
        Q = self.basis.over(points)
        along = A @ self.axes.T - Q @ (self.removed @ self.axes.T)
        return less_product(A, np.hstack([Q, along]), np.vstack([self.removed, self.axes]))

    def cleared(self, vectors: Array) -> Array:
        """Other axes, orthogonal to these so exactly that a heavy value leaves no trace in them.

        Each projection gains about 16 digits, and one is needed for each 16 that these lead by.
        """
        if not len(self.squares):
            return vectors
        least = self.light_total or self.squares[-1]
        digits = (np.log10(self.squares[0]) - np.log10(least)) / 2
        for _ in range(2 + int(digits / 14)):
            vectors = vectors - vectors @ self.axes.T @ self.axes
        return vectors
