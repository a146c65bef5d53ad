"""What PCA and the truncated SVD share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array

from .._base.fields import Floats
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import NARROW, exercise, forms, sample_rows
from .._data.blocks import Rows
from .._data.points import Points

# These tune scikit-learn's approximate solvers. They are accepted, and change nothing.
SOLVER_OPTIONS: dict[str, list[Any]] = {
    "tol": [Interval(Real, 0, None, closed="left")],
    "n_oversamples": [Interval(Integral, 1, None, closed="left")],
    "power_iteration_normalizer": [StrOptions({"auto", "QR", "LU", "none"})],
    "random_state": ["random_state"],
}
AXES_FIELDS: dict[str, Any] = {
    "components_": Floats("k? d", order="K"),
    "singular_values_": Floats("k?", least=0),
    "explained_variance_": Floats("k?", least=0),
    "explained_variance_ratio_": Floats("k?", least=0),
}


def component_array(components: Array, points: Rows) -> Array:
    """In the rows' dtype, and in the order in which products with such rows read it."""
    across = isinstance(points, Points) and not points.dense
    return np.array(components, points.dtype, order="F" if across else "C")


def warm_up_projection(kind: Any) -> None:
    for shape in (80, NARROW), (10, 30), (300, 260):
        exercise(kind(2), sample_rows(*shape))
    for X in forms(sample_rows()[:, [0, 0, 1]]):
        kind(3).fit(X)
