"""The default classifier of `PseudoLabelClassifier`."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression

from fastunsup_kernels.runtime import Array

from .._estimator import Estimator
from .._linear import project
from .._validation import check_features


class LogisticModel(ClassifierMixin, Estimator):
    """scikit-learn's logistic regression, kept as plain arrays so that it can be saved."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        rows = check_features(self, X, reset=True, accept_sparse=True)
        fitted = LogisticRegression(max_iter=1000).fit(rows.X, y)
        self.classes_, self.coef_, self.intercept_ = (
            fitted.classes_,
            fitted.coef_,
            fitted.intercept_,
        )
        return self

    def decision_function(self, X: Any) -> Array:
        self._require_fitted("coef_")
        rows = check_features(self, X, reset=False, accept_sparse=True)
        scores = project(rows, np.zeros(rows.X.shape[1]), self.coef_) + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def _all_scores(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores

    def predict(self, X: Any) -> Array:
        return self.classes_[self._all_scores(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array:
        return special.softmax(self._all_scores(X), axis=1)
