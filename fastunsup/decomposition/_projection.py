"""What the transformers that reduce dimensions share."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from fastunsup_kernels.runtime import Array

from .._blocks import Rows
from .._estimator import Estimator
from .._points import Points
from .._transformer import FloatTransformer
from .._validation import Checked, check_features, check_rows

# These tune scikit-learn's approximate solvers. They are accepted, and change nothing.
SOLVER_OPTIONS: dict[str, list[Any]] = {
    "tol": [Interval(Real, 0, None, closed="left")],
    "n_oversamples": [Interval(Integral, 1, None, closed="left")],
    "power_iteration_normalizer": [StrOptions({"auto", "QR", "LU", "none"})],
    "random_state": ["random_state"],
}


def component_array(components: Array, points: Rows) -> Array:
    """In the rows' dtype, and in the order in which products with such rows read it."""
    across = isinstance(points, Points) and not points.dense
    return np.array(components, points.dtype, order="F" if across else "C")


class Reducer(FloatTransformer, Estimator):
    components_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_new_rows(self, X: Any) -> Checked:
        self._require_fitted("n_features_in_")
        return check_features(self, X, reset=False, accept_sparse=self._accepts_sparse)

    def _check_codes(self, X: Any) -> Checked:
        self._require_fitted("n_features_in_")
        codes = check_rows(X)
        if codes.X.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.X.shape[1]} columns, "
                f"but the model has {self._n_features_out} components."
            )
        return codes
