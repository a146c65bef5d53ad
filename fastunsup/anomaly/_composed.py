"""Detectors that are made of other estimators."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.blocks.select import percentiles
from fastunsup_kernels.runtime import Array

from .._base.estimator import draw_seed, fit_method
from .._base.progress import Task
from .._base.sklearn_internals import Interval, StrOptions
from .._data.blocks import percentile
from .._data.validation import ValidatedArray, check_magnitude
from .._mixins.detector import Detector

# Tukey's fence for values that are "far out", in interquartile ranges.
_FENCE = 3


def low_fence(values: Array) -> float:
    low, high = percentiles(values, 25, 75)
    # Where most values are equal, rounding must not put some of them outside.
    return float(low - _FENCE * max(high - low, 1e-9 * (1 + abs(low))))


class ComposedDetector(Detector):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "contamination": [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
        "random_state": ["random_state"],
    }
    _accepts_sparse = False

    contamination: Any
    random_state: Any

    def _learn(self, rows: ValidatedArray, seed: int | None) -> Array:
        """Fit the parts, and return the rows' scores."""
        raise NotImplementedError

    def _automatic_offset(self, rows: ValidatedArray, scores: Array) -> float:
        return low_fence(scores)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn what is ordinary from the rows of `X`, which may hold some anomalies.

        Returns
        -------
        self
        """
        self._fit_scores(X)
        return self

    def fit_predict(self, X: ArrayLike, y: Any = None) -> Array:
        """Fit to `X`, and return -1 for each of its rows that is flagged, and 1 for the others.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return np.where(self._fit_scores(X) < self.offset_, -1, 1)

    @fit_method
    def _fit_scores(self, X: Any) -> Array:
        rows = self._check_rows(X, reset=True)
        check_magnitude(rows.largest)
        task = Task.of_fit(self, 0, X)
        scores = self._learn(rows, draw_seed(self.random_state))
        if not scores.max() < np.inf:
            raise ValueError("The estimator gave some row a score of NaN or infinity.")
        if self.contamination == "auto":
            self.offset_ = self._automatic_offset(rows, scores)
        else:
            self.offset_ = percentile(scores, 100 * self.contamination)
        task.end(model=dict)
        return scores
