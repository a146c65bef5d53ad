"""The rows that k-means works on: dense or sparse, weighted, and on the unit sphere for cosine."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastunsup_kernels.distance.metrics import COSINE, embed
from fastunsup_kernels.distance.nearest import nearest_centers, paired_squares
from fastunsup_kernels.distance.sparse import unit_rows
from fastunsup_kernels.distance.sparse_to_dense import nearest_dense, paired_dense
from fastunsup_kernels.kmeans.sums import sum_by_label, update_centers
from fastunsup_kernels.runtime import Array, read_only

from .._validation import UNWEIGHTED, Checked, as_floats, check_magnitude, check_weights


@dataclass(slots=True)
class Points:
    """On the sphere, half the squared distance is the cosine distance, so one method serves both.

    A row of zeros has no direction. It is at cosine distance 1 from every centre, so it joins
    cluster 0, pulls on nothing (its weight here is zero), and adds `blank_cost` to the inertia.
    """

    X: Any
    weights: Array  # empty if all are 1
    largest: float
    spherical: bool
    blank: Array | None = None  # a mask, if there are such rows
    blank_cost: float = 0.0

    @classmethod
    def of(cls, rows: Checked, sample_weight: Any, metric: str) -> "Points":
        X, n = rows.X, rows.X.shape[0]
        weights = check_weights(sample_weight, n)
        if metric == "euclidean":
            return cls(X, weights, rows.largest, False)
        if isinstance(X, np.ndarray):
            X, blank = embed(COSINE, X, 0.0), np.logical_not(X.any(axis=1))
        else:
            X, blank = unit_rows(X), np.diff(X.indptr) == 0
        if not blank.any():
            return cls(X, weights, 1.0, True)
        weights = weights if len(weights) else np.ones(n)
        return cls(X, read_only(weights * ~blank), 1.0, True, blank, float(weights[blank].sum()))

    @classmethod
    def beside(
        cls, rows: Checked, centers: Checked, sample_weight: Any = None, metric: str = "euclidean"
    ) -> tuple["Points", Array]:
        """New rows and a model's centres, in the wider of their dtypes."""
        if metric == "euclidean":
            check_magnitude(max(rows.largest, centers.largest))
        if rows.X.dtype == centers.X.dtype:
            return cls.of(rows, sample_weight, metric), centers.X
        wide = rows._replace(X=as_floats(rows.X, np.float64))
        return cls.of(wide, sample_weight, metric), centers.X.astype(np.float64)

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def dense(self) -> bool:
        return isinstance(self.X, np.ndarray)

    @property
    def total_weight(self) -> float:
        return float(self.weights.sum()) if len(self.weights) else len(self)

    def check_fittable(self) -> None:
        check_magnitude(self.largest)
        if not self.total_weight:
            raise ValueError("metric='cosine' needs a row with some weight that is not all zeros.")

    def unweighted(self, indices: Array) -> "Points":
        """The rows at `indices`, each with weight 1."""
        X = read_only(self.X.take(indices, axis=0)) if self.dense else self.X[indices]
        return Points(X, UNWEIGHTED, self.largest, self.spherical)

    def take(self, indices: Any) -> Array:
        """A dense copy of some rows."""
        return self.X[indices] if self.dense else self.X[indices].toarray()

    def nearest(self, centers: Array) -> Array:
        if self.dense:
            return self.label_blanks(nearest_centers(self.X, read_only(centers)))
        return self.assign(centers)[0]

    def assign(self, centers: Array) -> tuple[Array, float]:
        """Each row's nearest centre, and the inertia."""
        if self.dense:
            labels = self.nearest(centers)
            return labels, self.inertia(centers, labels)
        labels, squares = nearest_dense(self.X, read_only(centers))
        return self.label_blanks(labels), self._cost(squares)

    def label_blanks(self, labels: Array) -> Array:
        if self.blank is not None:
            labels[self.blank] = 0
        return labels

    def squares(self, centers: Array, labels: Array) -> Array:
        """Each row's squared distance to its centre."""
        return (paired_squares if self.dense else paired_dense)(self.X, read_only(centers), labels)

    def _weighted_sum(self, values: Array) -> float:
        return float((values * self.weights if len(self.weights) else values).sum())

    def _cost(self, squares: Array) -> float:
        total = self._weighted_sum(squares)
        return total / 2 + self.blank_cost if self.spherical else total

    def inertia(self, centers: Array, labels: Array) -> float:
        return self._cost(self.squares(centers, labels))

    def mean_variance(self) -> float:
        """The weighted variance of the features, averaged over them."""
        labels, mean = np.zeros(len(self), np.int32), np.zeros((1, self.X.shape[1]), self.X.dtype)
        update_centers(sum_by_label(self.X, self.weights, labels, 1), mean)
        return self._weighted_sum(self.squares(mean, labels)) / (self.total_weight * mean.size)
