"""What PCA and the truncated SVD share."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from fastunsup_kernels.runtime import Array

from .._data.blocks import Rows
from .._data.points import Points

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
