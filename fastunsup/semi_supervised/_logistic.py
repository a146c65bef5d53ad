"""The default classifier of `PseudoLabelClassifier`."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from fastunsup_kernels.runtime import Array

from .._base.blas import one_blas_thread
from .._base.estimator import Estimator
from .._data.validation import check_features
from .._linalg.products import project
from .._mixins.classifier import LinearClassifier


class LogisticModel(LinearClassifier, Estimator):
    """scikit-learn's logistic regression, kept as plain arrays so that it can be saved."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        rows = check_features(self, X, reset=True, accept_sparse=True)
        with one_blas_thread(rows.X.size):
            fitted = LogisticRegression(max_iter=1000).fit(rows.X, y)
        self.classes_, self.coef_, self.intercept_ = (
            fitted.classes_,
            fitted.coef_,
            fitted.intercept_,
        )
        return self

    def _scores(self, X: Any) -> Array:
        self._require_fitted("coef_")
        rows = check_features(self, X, reset=False, accept_sparse=True)
        return project(rows, np.zeros(rows.X.shape[1]), self.coef_) + self.intercept_

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores
