"""The isolation forest."""

import tempfile
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastunsup_kernels.methods.fitted.forest import forest_state
from fastunsup_kernels.methods.fitted.stages import Stages
from fastunsup_kernels.methods.forest.grow import (
    ForestPlan,
    draw_forest_seed,
    grow_trees,
    join_forests,
    sampled_rows,
)
from fastunsup_kernels.methods.forest.layout import (
    FEATURE_STEP,
    HIGHEST_KEY,
    INTERLEAVED,
    MAX_FEATURES,
    Forest,
    frozen,
)
from fastunsup_kernels.methods.forest.score import explain, score_samples
from fastunsup_kernels.methods.grouped import ForestOptions, forests_by_group
from fastunsup_kernels.runtime import Array, allocate, limit_threads, thread_count

from .._base.estimator import fit_method
from .._base.fields import COUNT, REAL, Floats, Ints, Record, Whole, require
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, sample_rows
from .._base.warn import warn
from .._data.blocks import Rows, percentile, row_wise, training_rows
from .._data.blocks.mapped import BLOCK_VALUES
from .._data.constant import relative_rounding
from .._data.draws import rows_with_replacement, weighted_rows
from .._data.groups import GroupedRows
from .._data.points import Points
from .._data.validation import UNWEIGHTED
from .._mixins.compiled import Compilable
from .._mixins.detector import Detector

# Trees are grown in waves of about this many sampled rows, which bounds the working memory.
_ROWS_PER_WAVE = 2**19
# A tree's depth is the logarithm of the rows that it drew.
_MAX_DEPTH = 64
_USUAL_SCORE = -0.5


def _grow(points: Rows, plan: ForestPlan, first: int, count: int) -> Forest:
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


def validate_forest(**parts: Any) -> Forest:
    """Kernels walk it without checks, so one from a file must be proved well formed."""
    forest = Forest(**parts)
    nodes = np.arange(len(forest.tests))
    children = forest.children.astype(np.int64)
    leaves = (children == nodes) & (forest.thresholds == HIGHEST_KEY)
    inner = (nodes < children) & (children + 1 < len(nodes))
    require((leaves | inner).all(), "has a node whose children are missing.")
    features = forest.tests // FEATURE_STEP
    lanes = forest.tests % INTERLEAVED
    require(features.max() < forest.n_features and not lanes.any(), "tests an unknown feature.")
    require(forest.depths.max() <= _MAX_DEPTH, "has a tree that is too deep.")
    return frozen(forest._replace(n_features=int(forest.n_features)))


class IsolationForest(Detector, Compilable):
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
        The trees, which `fastunsup_kernels.isolation_score` takes. See also `compiled`.
    offset_ : float
        The score below which a row is flagged.
    max_samples_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    DetectorEnsemble : Combines it with detectors that see other kinds of anomaly.
    top_anomalies : Lists the strangest rows, with reasons.

    References
    ----------
    Liu, Ting and Zhou, "Isolation forest", 2008.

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
    _saved = Schema(
        forest_=Record(
            validate_forest,
            tests=Ints("n", "u4"),
            thresholds=Ints("n", "u8"),
            children=Ints("n", "u4"),
            lengths=Floats("n", "f8", least=0),
            lows=Floats("n", "f8", finite=False),
            highs=Floats("n", "f8", finite=False),
            roots=Ints("t", "u4", below="n"),
            depths=Ints("t", "i8", least=0),
            steps=Floats("t", "f8", least=0),
            n_features=Whole("d"),
        ),
        max_samples_=COUNT,
        offset_=REAL,
    )
    _accepts_nan = True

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
            warn(
                f"max_samples ({self.max_samples}) is greater than the total number of samples "
                f"({available}). max_samples will be set to n_samples for estimation."
            )
        return min(int(self.max_samples), available)

    def _features_per_tree(self, d: int) -> int:
        if d > MAX_FEATURES:
            raise ValueError(f"At most {MAX_FEATURES:,} features are supported, got {d:,}.")
        counted = isinstance(self.max_features, Integral)
        features = int(self.max_features) if counted else max(int(self.max_features * d), 1)
        if features > d:
            raise ValueError(f"max_features must be <= n_features, got {features} > {d}.")
        return features

    def _plan(self, points: Any) -> ForestPlan:
        n, d = points.shape
        if points.remote and not isinstance(self.max_samples, str | Integral):
            raise ValueError(
                "With Dask, max_samples must be a count: a share of the rows would be gathered."
            )
        features = self._features_per_tree(d)
        weights = UNWEIGHTED if points.remote else points.weights
        available = n if self.bootstrap else points.n_counted
        seed = draw_forest_seed(check_random_state(self.random_state))
        rows = self._rows_per_tree(n, available)
        bootstrap = bool(self.bootstrap)
        rounding = relative_rounding(points.dtype)
        return ForestPlan(
            seed, n, d, rows, features, bootstrap, weights, np.cumsum(weights), rounding
        )

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees, drawing rows for each in proportion to `sample_weight`.

        Returns
        -------
        self
        """
        forests = [self.forest_] if self.warm_start and hasattr(self, "forest_") else []
        points = training_rows(
            self, X, sample_weight, reset=not forests, accept_sparse=True, allow="nan"
        )
        grown = len(self.forest_.roots) if forests else 0
        wanted = int(self.n_estimators)
        if wanted < grown:
            raise ValueError(
                f"With warm_start, n_estimators={wanted} must be at least the {grown} trees grown."
            )
        if wanted == grown:
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        plan = self._plan(points)
        wave = max(_ROWS_PER_WAVE // plan.rows_per_tree, thread_count())
        firsts = range(grown, wanted, wave)
        task = Task.of_fit(self, len(firsts), X, sample_weight)
        for first in firsts:
            step = task.begin("trees")
            count = min(wave, wanted - first)
            forests.append(_grow(points, plan, first, count))
            if step.end(f"Grew {first + count} of {wanted} trees.".format):
                break
        self.forest_ = join_forests(forests)
        self.max_samples_ = plan.rows_per_tree
        self.offset_ = _USUAL_SCORE
        if self.contamination != "auto":
            if isinstance(points, Points):  # validated already
                scores = score_samples(self.forest_, points.X)
            else:
                scores = self.score_samples(X)
            self.offset_ = percentile(scores, 100 * self.contamination)
        task.end(model=dict)
        return self

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return each row's score, from -1 (anomalous) through -0.5 (ordinary) towards 0.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        with limit_threads(self.n_jobs):
            rows = self._check_rows(X).X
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
            rows = self._check_rows(X).X
            return explain(self.forest_, rows, allocate(rows.shape, rows.dtype))

    def _compiled_state(self, stages: Stages) -> Any:
        stages.expect(self.forest_.n_features)
        return forest_state(stages, self.forest_, self.offset_)

    def _fit_predict_groups(self, groups: GroupedRows) -> None:
        rows = self._read_rows(groups.X)
        d = rows.X.shape[1]
        sizes, places = np.unique(groups.sizes, return_inverse=True)
        drawn = np.array([self._rows_per_tree(n, n) for n in sizes.tolist()])[places]
        options = ForestOptions(
            draw_forest_seed(check_random_state(self.random_state)),
            int(self.n_estimators),
            drawn,
            self._features_per_tree(d),
            bool(self.bootstrap),
            0.0 if self.contamination == "auto" else 100 * float(self.contamination),
            _USUAL_SCORE,
        )
        costs = options.n_trees * (100.0 * drawn + 5.0 * groups.sizes)
        groups.fit(forests_by_group, costs, rows.X, options)

    @classmethod
    def _warm_up(cls) -> None:
        exercise(cls(n_estimators=2, contamination=0.1), sample_rows())
        with tempfile.TemporaryFile() as file:  # a file of several blocks
            mapped = np.memmap(file, np.float32, "w+", shape=(BLOCK_VALUES, 2))
            cls(n_estimators=2).fit(mapped)
