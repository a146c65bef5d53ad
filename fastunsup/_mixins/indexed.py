"""What estimators that keep a neighbour index share: their metric, and checking rows by it."""

from functools import partial
from itertools import product
from numbers import Integral, Real
from typing import Any

from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import (
    METRICS,
    NARROW,
    WIDE,
    exercise,
    sample_distances,
    sample_places,
    sample_rows,
)
from .._base.warn import warn
from .._data.validation import ValidatedArray
from .._distance.matrix import warm_up_formulas
from .._distance.metric import ResolvedMetric, resolve_metric
from .._search.index import Index
from .._search.warm_up import warm_up_scans
from .rows import RowEstimator

# The parameters of scikit-learn's searches.
SEARCH_CONSTRAINTS: dict[str, list[Any]] = {
    "metric": [str, callable],
    "metric_params": [dict, None],
    "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
    "leaf_size": [Interval(Integral, 1, None, closed="left")],
    "n_jobs": [Integral, None],
}
RECALL_CONSTRAINT = [Interval(Real, 0, 1, closed="right")]


class IndexedModel(RowEstimator):
    metric: Any
    _index: Index

    def __sklearn_tags__(self) -> Any:
        metric = resolve_metric(self.metric)
        tags = metric.set_tags(super().__sklearn_tags__())
        tags.input_tags.allow_nan = metric.allows_nan or metric.gower
        tags.input_tags.string = metric.gower
        tags.input_tags.sparse &= not metric.gower
        return tags

    def _resolve_metric(self) -> ResolvedMetric:
        """With `metric_params`, and with `p` where the metric has one and they do not give it."""
        options = dict(getattr(self, "metric_params", None) or {})
        p = getattr(self, "p", None)
        applies = p is not None and resolve_metric(self.metric).takes_exponent
        if applies and options.setdefault("p", p) != p:
            warn(f"p={options['p']} in metric_params overrides p={p}.", SyntaxWarning)
        return resolve_metric(self.metric, options)

    def _read(self, metric: ResolvedMetric, X: Any) -> ValidatedArray:
        return metric.check_searched_rows(X)

    def _read_rows(self, X: Any) -> ValidatedArray:
        return self._read(self._index.metric, X)

    def _check_fit_rows(self, X: Any) -> tuple[ValidatedArray, ResolvedMetric]:
        metric = self._resolve_metric()
        rows = self._check_rows(X, reset=True, read=partial(self._read, metric))
        return rows, metric.fitted_to(rows)

    @classmethod
    def _warm_up(cls) -> None:
        warm_up_formulas()
        for metric, d in product(METRICS, (NARROW, WIDE)):
            exercise(cls(metric=metric), sample_rows(300, d))
        warm_up_scans()
        for X in sample_places():
            cls(metric="haversine").fit(X)
        for distances in sample_distances():
            cls(metric="precomputed").fit(distances)
