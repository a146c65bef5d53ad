"""Kernel matrices, for dense or sparse rows and for any kernel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot

from fastunsup_kernels.blocks.distance.sparse import directions
from fastunsup_kernels.blocks.linear.similarity import (
    LINEAR,
    POLYNOMIAL,
    RBF,
    SIGMOID,
    Similarity,
    finish_similarities,
    store_similarities,
)
from fastunsup_kernels.runtime import Array, allocate, read_only, require_memory

from .._data.validation import ValidatedArray, as_floats
from .matrix import distance_matrix
from .metric import SQUARED_DISTANCE, resolve_metric

KINDS = {"linear": LINEAR, "cosine": LINEAR, "poly": POLYNOMIAL, "sigmoid": SIGMOID, "rbf": RBF}
# Values in a strip of the matrix: it should stay in the last-level cache.
_STRIP_VALUES = 2**21
_MIN_STRIP_ROWS = 192


@dataclass(frozen=True)
class KernelFunction:
    kernel: Any  # a name in `KINDS`, or a function of two rows
    gamma: float
    coef0: float
    degree: float
    options: dict[str, Any]

    def coordinates(self, rows: ValidatedArray) -> ValidatedArray:
        """The rows as the other methods take them."""
        X = as_floats(rows.X, np.float64)
        if self.kernel == "cosine":
            return ValidatedArray(directions(X)[0], 1.0)
        return rows._replace(X=X)

    def _fill(self, X: ValidatedArray, Y: ValidatedArray, out: Array) -> None:
        if callable(self.kernel):
            return distance_matrix(
                X, None if X is Y else Y, resolve_metric(self.kernel, self.options)
            ).fill(out)
        function = Similarity(KINDS[self.kernel], self.gamma, self.coef0, self.degree)
        if isinstance(X.X, np.ndarray) and isinstance(Y.X, np.ndarray):
            return store_similarities(function, X.X, Y.X, X is Y, out)
        if function.kind == RBF:
            distance_matrix(X, None if X is Y else Y, SQUARED_DISTANCE).fill(out)
        else:
            step = max(_STRIP_VALUES // out.shape[1], 1)
            for top in range(0, len(out), step):
                out[top : top + step] = safe_sparse_dot(
                    X.X[top : top + step], Y.X.T, dense_output=True
                )
        finish_similarities(function, out)

    def among(self, rows: ValidatedArray) -> Array:
        """The square matrix, as far as `symmetric_product` reads it."""
        n = rows.X.shape[0]
        require_memory(8 * n * n, f"The kernel matrix of {n:,} rows (n_landmarks avoids it)")
        out = np.zeros((n, n))
        self._fill(rows, rows, out)
        return out

    def whole(self, rows: ValidatedArray) -> Array:
        out = allocate((rows.X.shape[0],) * 2, np.float64)
        self._fill(rows, rows._replace(), out)
        return out

    def strips(self, X: ValidatedArray, Y: ValidatedArray) -> Iterator[Array]:
        """Consecutive rows of the matrix from `X` to `Y`, in one reused buffer."""
        n = X.X.shape[0]
        m = Y.X.shape[0]
        buffer = np.empty((min(max(_STRIP_VALUES // m, _MIN_STRIP_ROWS), n), m))
        for top in range(0, n, len(buffer)):
            self._fill(X._replace(X=X.X[top : top + len(buffer)]), Y, buffer[: n - top])
            yield read_only(buffer[: n - top])
