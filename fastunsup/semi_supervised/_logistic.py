"""The default classifier of `PseudoLabelClassifier`."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from fastunsup_kernels.runtime import Array
from fastunsup_kernels.runtime.threads import start_method_left_open

from .._base.blas import blas_threads
from .._base.schema import Schema
from .._linalg.products import project
from .._mixins.classifier import LINEAR_FIELDS, LinearClassifier
from .._mixins.rows import RowEstimator


class LogisticModel(LinearClassifier, RowEstimator):
    """scikit-learn's logistic regression, kept as plain arrays so that it can be saved."""

    _saved = Schema(**LINEAR_FIELDS)

    def fit(self, X: Any, y: Any) -> Self:
        rows = self._check_rows(X, reset=True)
        with blas_threads(rows.X.size), start_method_left_open():
            fitted = LogisticRegression(max_iter=1000).fit(rows.X, y)
        self.classes_ = fitted.classes_
        self.coef_ = fitted.coef_
        self.intercept_ = fitted.intercept_
        return self

    def _scores(self, X: Any) -> Array:
        rows = self._check_rows(X)
        return project(rows, np.zeros(rows.X.shape[1]), self.coef_) + self.intercept_

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores
