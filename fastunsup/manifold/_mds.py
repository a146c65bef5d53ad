"""Multidimensional scaling."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression
from sklearn.utils import check_random_state

from fastunsup_kernels.methods.layout.stress import guttman_step
from fastunsup_kernels.runtime import Array, require_memory

from .._base.estimator import fit_method
from .._base.fields import COUNT, Floats, Number
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import forms, sample_distances, sample_rows
from .._base.warn import warn
from .._data.validation import check_magnitude, check_result, check_rows
from .._distance.matrix import check_square, distance_matrix
from .._distance.metric import ResolvedMetric, resolve_metric
from .._mixins.rows import RowEstimator
from ._classical import classical_scaling

# Non-metric scaling holds about this many bytes for each cell of the matrix.
_ORDINAL_BYTES = 60


class _Run(NamedTuple):
    stress: float
    layout: Array
    n_iter: int


class _Disparities:
    """The distances nearest to a layout's that keep the order of the dissimilarities.

    Kruskal, "Nonmetric multidimensional scaling: a numerical method", 1964. Tied pairs get one
    value. A dissimilarity of zero stays zero.
    """

    def __init__(self, dissimilarities: Array) -> None:
        self._cells = np.flatnonzero(np.triu(dissimilarities, 1))
        self._given = dissimilarities.take(self._cells).astype(float)
        _, self._ranks, self._ties = np.unique(self._given, return_inverse=True, return_counts=True)
        self._out = np.zeros(dissimilarities.shape)

    def __call__(self, layout: Array | None) -> Array:
        """Above the diagonal, with a mean square of 1. Without a layout, from those given."""
        values = self._given
        if not len(values):
            return self._out
        if layout is not None:
            distances = distance_matrix(check_rows(layout), None).computed().take(self._cells)
            means = np.bincount(self._ranks, distances) / self._ties
            values = isotonic_regression(means, weights=self._ties).x[self._ranks]
        n = len(self._out)
        scale = np.sqrt(n * (n - 1) / 2 / np.einsum("i,i", values, values))
        self._out.reshape(-1)[self._cells] = values * scale
        return self._out


class MDS(RowEstimator):
    """Place the rows so that their distances match their dissimilarities as well as can be.

    It holds a matrix of all pairs.

    Parameters
    ----------
    n_components : int, default=2
    metric_mds : bool, default=True
        If False, only the order of the dissimilarities counts.
    n_init : int, default=1
        How many random starts to try.
    init : {"random", "classical_mds"}, default="random"
        The second draws nothing, and usually ends sooner and better.
    max_iter : int, default=300
    verbose : int, default=0
    eps : float, default=1e-6
        Stop when the stress falls by less than this share of the sum of squared distances.
    n_jobs : int, optional
        The most threads to use. By default, all.
    random_state : int or RandomState, optional
    metric : str or callable, default="euclidean"
        Any metric of `pairwise_distances`, or "precomputed".
    metric_params : dict, optional
    dissimilarity : {"euclidean", "precomputed"}, optional
        Before scikit-learn 1.8 this named the metric, and a boolean `metric` was `metric_mds`. Both
        still work.
    normalized_stress : bool or "auto", default="auto"
        Report Kruskal's Stress-1. "auto" does so unless `metric_mds`.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    stress_ : float
        The sum over all pairs of the squared mismatch, unless it is normalised.
    dissimilarity_matrix_ : ndarray of shape (n_samples, n_samples)
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    PCA : The classical scaling of Euclidean distances, in linear memory.
    Isomap : Keeps distances along the data.

    References
    ----------
    Borg and Groenen, "Modern multidimensional scaling", 2005.

    Examples
    --------
    >>> triangle = [[0, 3, 4], [3, 0, 5], [4, 5, 0]]
    >>> points = MDS(metric="precomputed", init="classical_mds").fit_transform(triangle)
    >>> np.linalg.norm(points[0] - points, axis=1).round(6)
    array([0., 3., 4.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "metric_mds": ["boolean"],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "init": [StrOptions({"random", "classical_mds"})],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "verbose": ["verbose"],
        "eps": [Interval(Real, 0, None, closed="left")],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "dissimilarity": [StrOptions({"euclidean", "precomputed", "deprecated"})],
        "metric": [str, callable, "boolean"],
        "metric_params": [dict, None],
        "normalized_stress": ["boolean", StrOptions({"auto"})],
    }
    _saved = Schema(
        embedding_=Floats("n k"),
        dissimilarity_matrix_=Floats("n n"),
        stress_=Number(0),
        n_iter_=COUNT,
    )
    _uses = ("pairwise_distances",)

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric_mds: bool = True,
        n_init: int = 1,
        init: str = "random",
        max_iter: int = 300,
        verbose: int = 0,
        eps: float = 1e-6,
        n_jobs: int | None = None,
        random_state: Any = None,
        dissimilarity: str = "deprecated",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        normalized_stress: Any = "auto",
    ) -> None:
        self.n_components = n_components
        self.metric_mds = metric_mds
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.verbose = verbose
        self.eps = eps
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.dissimilarity = dissimilarity
        self.metric = metric
        self.metric_params = metric_params
        self.normalized_stress = normalized_stress

    def __sklearn_tags__(self) -> Any:
        metric = self._resolve_metric()
        tags = metric.set_tags(super().__sklearn_tags__())
        tags.input_tags.sparse = not metric.precomputed
        return tags

    @property
    def _is_ordinal(self) -> bool:
        return not (self.metric if isinstance(self.metric, bool | np.bool_) else self.metric_mds)

    def _resolve_metric(self) -> ResolvedMetric:
        name = "euclidean" if isinstance(self.metric, bool | np.bool_) else self.metric
        if self.dissimilarity != "deprecated" and name == "euclidean":
            name = self.dissimilarity
        return resolve_metric(name, self.metric_params)

    def _dissimilarities(self, X: Any) -> Array:
        metric = self._resolve_metric()
        if self.dissimilarity not in ("deprecated", metric.given):
            raise ValueError("You provided both `dissimilarity` and `metric`: give only `metric`.")
        rows = self._check_rows(X, reset=True, read=metric.check_rows)
        n, d = rows.X.shape
        require_memory((_ORDINAL_BYTES if self._is_ordinal else 8) * n * n, f"Scaling {n:,} rows")
        if metric.precomputed:
            return np.array(check_square(rows, metric).X)
        matrix = distance_matrix(rows, None, metric).computed()
        if (
            n == d > 2
            and not rows.X.diagonal().any()
            and not (rows.X != rows.X.T).sum()
            and rows.largest
        ):
            warn('X looks like a square matrix of distances: if so, set metric="precomputed".')
        return matrix

    def _starts(self, init: Any) -> list[Callable[[], Array]]:
        n = len(self.dissimilarity_matrix_)
        k = self.n_components
        if init is not None:
            layout = check_rows(init, name="init").astype(np.float64)
            check_magnitude(layout.largest)
            if len(layout.X) != n:
                raise ValueError(f"init must have a row for each of {n} rows: {layout.X.shape}.")
            return [lambda: layout.X]
        if self.init == "random":
            return [
                partial(check_random_state(self.random_state).uniform, size=(n, k))
            ] * self.n_init
        if k > n:
            raise ValueError(f"n_components={k} must be at most n_samples={n}.")
        return [lambda: classical_scaling(self.dissimilarity_matrix_, k)[0]]

    def _descend(self, layout: Array, disparities: _Disparities | None, task: Task) -> _Run:
        targets = disparities(None) if disparities else self.dissimilarity_matrix_
        moved = guttman_step(targets, layout)[2]
        last = np.inf
        for n_iter in range(1, self.max_iter + 1):
            step = task.begin("iteration")
            layout = moved
            stress, size, moved = guttman_step(targets, layout)
            stop = step.end(partial("Iteration {}, stress {:.4f}.".format, n_iter, stress))
            if stop or last - stress < self.eps * size or not size:
                break
            last = stress
            if disparities:
                targets = disparities(layout)
                moved = guttman_step(targets, layout)[2]
        normalized = (
            self._is_ordinal if self.normalized_stress == "auto" else self.normalized_stress
        )
        return _Run(
            float(np.sqrt(stress / size)) if normalized and size else stress, layout, n_iter
        )

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, init: ArrayLike | None = None) -> Self:
        """Place the rows, starting from the coordinates `init` if they are given.

        Returns
        -------
        self
        """
        self.dissimilarity_matrix_ = self._dissimilarities(X)
        starts = self._starts(init)
        disparities = _Disparities(self.dissimilarity_matrix_) if self._is_ordinal else None
        task = Task.of_fit(self, len(starts), X)
        runs = []
        for start in starts:
            iterations = task.begin("start", self.max_iter)
            runs.append(self._descend(start(), disparities, iterations))
            if iterations.end():
                break
        self.stress_, layout, self.n_iter_ = min(runs, key=lambda run: run.stress)
        dtype = self.dissimilarity_matrix_.dtype
        self.embedding_ = check_result(np.ascontiguousarray(layout), dtype)
        task.end(model=dict)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None, init: ArrayLike | None = None) -> Array:
        """Fit, and return the rows' coordinates.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        return self.fit(X, init=init).embedding_

    @classmethod
    def _warm_up(cls) -> None:
        for X in forms(sample_rows(300)):
            cls(init="classical_mds", max_iter=2).fit(X)
        for distances in sample_distances(False):
            cls(metric="precomputed", metric_mds=False, max_iter=2).fit(distances)
