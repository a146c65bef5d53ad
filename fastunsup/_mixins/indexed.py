"""What estimators on the neighbour index share: their metric's parameters, and checking rows."""

import warnings
from numbers import Integral
from typing import Any, ClassVar

from sklearn.utils._param_validation import Interval, StrOptions

from fastunsup_kernels.blocks.distance.metrics import Metric

from .._base.estimator import Estimator
from .._data.validation import Checked, check_features
from .._distance.coordinates import METRIC_NAMES
from .._distance.formulas import allows_nan
from .._distance.precomputed import is_precomputed


def own_copy(rows: Checked) -> Checked:
    """Rows that a later write to the caller's array cannot change."""
    return rows._replace(X=rows.X.copy())


class IndexedModel(Estimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "metric": [str, callable],
        "metric_params": [dict, None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "n_jobs": [Integral, None],
    }

    metric: Any
    metric_params: dict[str, Any] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = allows_nan(self.metric)
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed(self.metric)
        return tags

    def _metric_options(self) -> dict[str, Any]:
        """`metric_params`, and `p` where the metric has one and they do not give it."""
        options, p = dict(self.metric_params or {}), getattr(self, "p", None)
        named = METRIC_NAMES.get(self.metric.lower()) if isinstance(self.metric, str) else None
        if named != Metric.MINKOWSKI or p is None:
            return options
        if options.setdefault("p", p) != p:
            warnings.warn(
                f"p={options['p']} in metric_params overrides p={p}.", SyntaxWarning, stacklevel=5
            )
        return options

    def _check_rows(self, X: Any, *, reset: bool, finite: bool = True) -> Checked:
        given = is_precomputed(self.metric)
        return check_features(
            self,
            X,
            reset=reset,
            accept_sparse=True,
            keep_zeros=given,
            allow="all" if not (finite or given) else "nan" if allows_nan(self.metric) else None,
        )
