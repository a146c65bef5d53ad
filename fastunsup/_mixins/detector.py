"""What every anomaly detector shares: lower scores are stranger, and `offset_` divides them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from fastunsup_kernels.runtime import Array

from .._data.blocks import row_wise
from .rows import RowEstimator


class Detector(OutlierMixin, RowEstimator):
    offset_: float

    def score_samples(self, X: Any) -> Array:
        raise NotImplementedError

    @row_wise
    def decision_function(self, X: ArrayLike) -> Array:
        """Return `score_samples` less `offset_`: negative for the rows that are flagged.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self.score_samples(X) - self.offset_

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return -1 for each row that is flagged, and 1 for the others.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return np.where(self.score_samples(X) < self.offset_, -1, 1)
