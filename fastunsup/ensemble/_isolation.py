"""The isolation forest."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from fastunsup_kernels.methods.forest.grow import Plan, grow_trees, join_forests, sampled_rows
from fastunsup_kernels.methods.forest.layout import MOST_FEATURES, Forest, frozen
from fastunsup_kernels.methods.forest.score import explain, score_samples
from fastunsup_kernels.runtime import Array, limit_threads, thread_count

from .._base.estimator import fit_method
from .._base.memory import allocate
from .._base.progress import Task
from .._data.blocks import Rows, row_wise, training_rows
from .._data.constant import relative_rounding
from .._data.draws import rows_with_replacement, weighted_rows
from .._data.points import Points
from .._data.validation import UNWEIGHTED, check_features
from .._mixins.detector import Detector

# Trees are grown in waves of about this many sampled rows, which bounds the working memory.
_ROWS_PER_WAVE = 2**19


def _grow(points: Rows, plan: Plan, first: int, count: int) -> Forest:
    """Of rows in blocks, only those that these trees draw are fetched."""
    if isinstance(points, Points):
        return grow_trees(points.X, plan, first, count)
    if not (points.remote and points.weighted):
        rows = sampled_rows(plan, first, count)
    elif plan.bootstrap:
        rows = rows_with_replacement(points, (count, plan.rows_per_tree), (plan.seed, first))
    else:
        seeds = [plan.seed + tree for tree in range(first, first + count)]
        rows = weighted_rows(points, seeds, plan.rows_per_tree)
    distinct, places = np.unique(rows.ravel(), return_inverse=True)
    return grow_trees(points.gather(distinct), plan, first, count, places.reshape(rows.shape))


class IsolationForest(Detector):
    """Score rows by how few random splits it takes to isolate them, and say which features did.

    NaN is a missing value. Infinity is an error.

    Parameters
    ----------
    n_estimators : int, default=100
    max_samples : int, float or "auto", default="auto"
        The rows drawn for each tree: a count, a share, or "auto" for at most 256.
    contamination : float or "auto", default="auto"
        The share of the fitted rows that `predict` should flag. "auto" flags scores below -0.5.
    max_features : int or float, default=1.0
        The features drawn for each tree: a count or a share.
    bootstrap : bool, default=False
        Draw rows with replacement.
    n_jobs : int, optional
        The most threads to use. By default, all.
    random_state : int or RandomState, optional
    verbose : int, default=0
        Print a line as trees are grown.
    warm_start : bool, default=False
        Keep the fitted trees, and add more until there are `n_estimators`.

    Attributes
    ----------
    forest_ : named tuple of arrays
        The trees, to pass to `fastunsup_kernels.isolation_score` in compiled code.
    offset_ : float
        The score below which a row is flagged.
    max_samples_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(500, 3))
    >>> model = IsolationForest(random_state=0).fit(rows)
    >>> model.predict([[0, 0, 0], [0, 9, 0]])
    array([ 1, -1])
    >>> int(model.explain([[0, 9, 0]]).argmax())
    1
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "max_samples": [
            StrOptions({"auto"}),
            Interval(Integral, 1, None, closed="left"),
            Interval(Real, 0, 1, closed="right"),
        ],
        "contamination": [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
        "max_features": [
            Interval(Integral, 1, None, closed="left"),
            Interval(Real, 0, 1, closed="right"),
        ],
        "bootstrap": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
    }

    forest_: Forest

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: Any = "auto",
        contamination: Any = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickled arrays are writable, for which the kernels would compile again."""
        super().__setstate__(state)
        if "forest_" in state:
            self.forest_ = frozen(self.forest_)

    def _rows_per_tree(self, n: int, available: int) -> int:
        if isinstance(self.max_samples, str):
            return min(256, available)
        if not isinstance(self.max_samples, Integral):
            return min(max(int(self.max_samples * n), 1), available)
        if int(self.max_samples) > available:
            warnings.warn(
                f"max_samples ({self.max_samples}) is greater than the total number of samples "
                f"({available}). max_samples will be set to n_samples for estimation.",
                stacklevel=6,
            )
        return min(int(self.max_samples), available)

    def _plan(self, points: Any) -> Plan:
        n, d = points.shape
        if points.remote and not isinstance(self.max_samples, str | Integral):
            raise ValueError(
                "With Dask, max_samples must be a count: a share of the rows would be gathered."
            )
        if d > MOST_FEATURES:
            raise ValueError(f"At most {MOST_FEATURES:,} features are supported, got {d:,}.")
        counted = isinstance(self.max_features, Integral)
        features = int(self.max_features) if counted else max(int(self.max_features * d), 1)
        if features > d:
            raise ValueError(f"max_features must be <= n_features, got {features} > {d}.")
        weights = UNWEIGHTED if points.remote else points.weights
        available = n if self.bootstrap else points.n_counted
        seed = int(check_random_state(self.random_state).randint(2**62, dtype=np.int64))
        rows, bootstrap = self._rows_per_tree(n, available), bool(self.bootstrap)
        rounding = relative_rounding(points.dtype)
        return Plan(seed, n, d, rows, features, bootstrap, weights, np.cumsum(weights), rounding)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees, drawing rows for each in proportion to `sample_weight`."""
        forests = [self.forest_] if self.warm_start and hasattr(self, "forest_") else []
        points = training_rows(
            self, X, sample_weight, reset=not forests, accept_sparse=True, allow="nan"
        )
        grown, wanted = len(self.forest_.roots) if forests else 0, int(self.n_estimators)
        if wanted < grown:
            raise ValueError(
                f"With warm_start, n_estimators={wanted} must be at least the {grown} trees grown."
            )
        if wanted == grown:
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
                stacklevel=4,
            )
        plan = self._plan(points)
        wave = max(_ROWS_PER_WAVE // plan.rows_per_tree, thread_count())
        firsts = range(grown, wanted, wave)
        task = Task.of_fit(self, len(firsts), X, sample_weight)
        for first in firsts:
            step, count = task.begin("trees"), min(wave, wanted - first)
            forests.append(_grow(points, plan, first, count))
            if step.end(f"Grew {first + count} of {wanted} trees.".format):
                break
        self.forest_ = join_forests(forests)
        self.max_samples_ = plan.rows_per_tree
        self.offset_ = -0.5
        if self.contamination != "auto":
            self.offset_ = self._percentile(X, points, 100 * self.contamination)
        task.end(model=dict)
        return self

    def _percentile(self, X: Any, points: Rows, percent: float) -> float:
        if isinstance(points, Points):
            return float(np.percentile(score_samples(self.forest_, points.X), percent))
        if not points.remote:
            return float(np.percentile(self.score_samples(X), percent, overwrite_input=True))
        from .._data.blocks.percentile import lazy_percentile

        return lazy_percentile(self.score_samples(X), percent)

    def _check_new_rows(self, X: Any) -> Any:
        self._require_fitted("forest_")
        return check_features(self, X, reset=False, accept_sparse=True, allow="nan").X

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return each row's score, from -1 (anomalous) through -0.5 (ordinary) towards 0."""
        with limit_threads(self.n_jobs):
            rows = self._check_new_rows(X)
            return score_samples(self.forest_, rows)

    @row_wise
    def explain(self, X: ArrayLike) -> Array:
        """Return how much each feature made each row look anomalous; larger means more.

        Each split on a row's path changes the length that the path is expected to have, and that
        change is credited to the split's feature. Where the row lies beyond the range that a split
        was drawn from, the credit includes the chance that a split drawn from the range with the
        row would have cut it off at once. A negative value means that the feature made the row
        look ordinary.

        A row's values add up to the share by which its path, so reckoned, is shorter than an
        ordinary row's: 0 for an ordinary row, and towards 1 for an anomaly. For a row inside all
        those ranges that is ``1 + log2(-score)``; for others it is more.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        with limit_threads(self.n_jobs):
            rows = self._check_new_rows(X)
            return explain(self.forest_, rows, allocate(rows.shape, rows.dtype))
