"""A clusterer whose rows can have weights."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from fastunsup_kernels.runtime import Array


class WeightedClusterMixin(ClusterMixin):
    """scikit-learn's would pass `sample_weight` on only by keyword, and route no metadata to it."""

    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, and return `labels_`.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return self.fit(X, sample_weight=sample_weight).labels_
