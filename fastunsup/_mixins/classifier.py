"""What the linear classifiers share: classes and probabilities from their scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin

from fastunsup_kernels.runtime import Array

from .._base.fields import Floats, Sizes, Table, require
from .._data.blocks import row_wise

LINEAR_FIELDS: dict[str, Any] = {
    "classes_": Table("c"),
    "coef_": Floats("s d"),
    "intercept_": Floats("s"),
}


class LinearClassifier(ClassifierMixin):
    classes_: Array

    def _scores(self, X: Any) -> Array:
        """The log-odds of the second of two classes; otherwise, up to a constant, of each."""
        raise NotImplementedError

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the likeliest class of each row.

        Returns
        -------
        classes : ndarray of shape (n_samples,)
        """
        scores = self._scores(X)
        binary = len(self.classes_) == 2
        if len(scores) == 1:  # `argmax` and `take` give up the GIL, whatever the size
            row = scores[0].tolist()
            best = int(row[0] > 0) if binary else row.index(max(row))
            return self.classes_[best : best + 1].copy()
        return self.classes_.take(scores[:, 0] > 0 if binary else scores.argmax(axis=1))

    def _all_scores(self, X: Any) -> Array:
        scores = self._scores(X)
        return np.hstack([np.zeros_like(scores), scores]) if len(self.classes_) == 2 else scores

    @row_wise
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class for each row.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return special.softmax(self._all_scores(X), axis=1)

    @row_wise
    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return the logarithm of `predict_proba`, which is finite even where that is zero.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
        """
        return special.log_softmax(self._all_scores(X), axis=1)

    def _restore(self, sizes: Sizes) -> None:
        slopes = 1 if sizes["c"] == 2 else sizes["c"]
        require(sizes["s"] == slopes, "has slopes for other classes.")
