"""The rows of a fit, or a block of them: dense or sparse, weighted, and unit for cosine."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastunsup_kernels.blocks.distance.nearest import nearest_centers
from fastunsup_kernels.blocks.distance.sparse import directions
from fastunsup_kernels.blocks.distance.sparse_to_dense import nearest_dense, squares_to
from fastunsup_kernels.runtime import Array, read_only

from .validation import (
    UNWEIGHTED,
    ValidatedArray,
    check_magnitude,
    check_weights,
    dense_rows,
)

Merge = Callable[[Any, Any], Any]


def drop_unit_weights(weights: Array) -> Array:
    """Weighted rows are drawn in another way, but weights of 1 must change nothing."""
    return UNWEIGHTED if len(weights) and (weights == 1).all() else weights


@dataclass(slots=True)
class Points:
    """On the sphere, half the squared distance is the cosine distance, so one method serves both.

    A row of zeros has no direction. It is at cosine distance 1 from every centre, so it joins
    cluster 0, pulls on nothing (its weight here is zero), and adds `zero_norm_cost` to the inertia.
    """

    X: Any
    weights: Array  # empty if all are 1
    largest: float
    spherical: bool
    zero_norm: Array | None = None  # a mask, if there are such rows
    zero_norm_cost: float = 0.0
    first: int = 0  # the first row's number, among those of all blocks
    memo: Any = None  # a `Memo`, for a block that a cluster's worker holds
    remote: ClassVar[bool] = False  # as for `Blocks`

    @classmethod
    def of(
        cls, rows: ValidatedArray, sample_weight: Any = None, spherical: bool = False
    ) -> "Points":
        return cls.with_weights(
            rows, drop_unit_weights(check_weights(sample_weight, rows.X.shape[0])), spherical
        )

    @classmethod
    def with_weights(cls, rows: ValidatedArray, weights: Array, spherical: bool) -> "Points":
        X = rows.X
        n = rows.X.shape[0]
        if not spherical:
            return cls(X, weights, rows.largest, False)
        X, zero_norm = directions(X)
        if not zero_norm.any():
            return cls(X, weights, 1.0, True)
        weights = weights if len(weights) else np.ones(n)
        return cls(
            X,
            read_only(weights * ~zero_norm),
            1.0,
            True,
            zero_norm,
            float(weights[zero_norm].sum()),
        )

    @classmethod
    def for_predict(
        cls,
        rows: ValidatedArray,
        centers: ValidatedArray,
        sample_weight: Any = None,
        spherical: bool = False,
    ) -> tuple["Points", Array]:
        """New rows and a model's centres, in the wider of their dtypes."""
        if not spherical:
            check_magnitude(max(rows.largest, centers.largest))
        if rows.X.dtype == centers.X.dtype:
            return cls.of(rows, sample_weight, spherical), centers.X
        wide = rows.astype(np.float64)
        return cls.of(wide, sample_weight, spherical), centers.X.astype(np.float64)

    def __len__(self) -> int:
        return self.X.shape[0]

    def __sizeof__(self) -> int:
        """Dask places and spills blocks by their size."""
        return self.X.size * (self.dtype.itemsize + 4 * (not self.dense)) + self.weights.nbytes

    def total(self, function: Callable[..., Any], *args: Any, merge: Merge = operator.add) -> Any:
        """As `Blocks.total`, for the only block."""
        return function(self, *args)

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def dtype(self) -> Any:
        return self.X.dtype

    @property
    def weighted(self) -> bool:
        return len(self.weights) > 0

    @property
    def row_weights(self) -> Array:
        return self.weights if self.weighted else np.ones(len(self))

    @property
    def max_weight(self) -> float:
        return float(self.weights.max()) if self.weighted else 1.0

    @property
    def n_counted(self) -> int:
        """The rows that have any weight."""
        return int(np.count_nonzero(self.weights)) if self.weighted else len(self)

    @property
    def dense(self) -> bool:
        return isinstance(self.X, np.ndarray)

    @property
    def total_weight(self) -> float:
        return float(self.weights.sum()) if len(self.weights) else len(self)

    def unweighted(self, indices: Array) -> "Points":
        """The rows at `indices`, each with weight 1."""
        X = read_only(self.X.take(indices, axis=0)) if self.dense else self.X[indices]
        return Points(X, UNWEIGHTED, self.largest, self.spherical)

    def take(self, indices: Any) -> Array:
        """A dense copy of some rows."""
        return dense_rows(self.X, indices)

    def nearest(self, centers: Array) -> Array:
        if self.dense:
            return self.label_zero_norm(nearest_centers(self.X, read_only(centers)))
        return self._nearest_squares(centers)[0]

    def _nearest_squares(self, centers: Array) -> tuple[Array, Array]:
        if self.dense:
            labels = self.nearest(centers)
            return labels, self.squares(centers, labels)
        labels, squares = nearest_dense(self.X, read_only(centers))
        return self.label_zero_norm(labels), squares

    def assign(self, centers: Array) -> tuple[Array, float]:
        """Each row's nearest centre, and the inertia."""
        labels, squares = self._nearest_squares(centers)
        return labels, self._cost(squares)

    def label_zero_norm(self, labels: Array) -> Array:
        if self.zero_norm is not None:
            labels[self.zero_norm] = 0
        return labels

    def squares(self, centers: Array, labels: Array) -> Array:
        """Each row's squared distance to its centre."""
        return squares_to(self.X, read_only(centers), labels)

    def weighted_sum(self, values: Array) -> float:
        return float((values * self.weights if len(self.weights) else values).sum())

    def _cost(self, squares: Array) -> float:
        total = self.weighted_sum(squares)
        return total / 2 + self.zero_norm_cost if self.spherical else total

    def inertia(self, centers: Array, labels: Array) -> float:
        return self._cost(self.squares(centers, labels))

    def costs(self, centers: Array) -> Array:
        """What each row adds to the inertia, for each unit of its weight."""
        costs = self._nearest_squares(centers)[1] / (1 + self.spherical)
        if self.zero_norm is not None:
            costs[self.zero_norm] = 1
        return costs
