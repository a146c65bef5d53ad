"""k-medoids: clusters around rows of the data, in any metric."""

from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fastunsup_kernels.methods.fitted.stages import Stages
from fastunsup_kernels.runtime import Array, read_only

from .._base.estimator import fit_method
from .._base.fields import COUNT, LABELS, SCORE, Field, Floats, Ints, OrNone, Record, Sizes, require
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import METRICS, NARROW, exercise, sample_distances, sample_rows
from .._base.warn import warn
from .._data.blocks import mean_and_weight, row_wise
from .._data.frames import take_rows
from .._data.points import Points
from .._data.validation import ValidatedArray, check_rows, dense_rows
from .._distance.gower import SAVED_CODING, GowerCoding
from .._distance.matrix import (
    DistanceMatrix,
    check_square,
    distance_matrix,
    matrix_among,
    warm_up_formulas,
)
from .._distance.metric import ResolvedMetric, resolve_metric
from .._kmeans.lloyd import warn_of_empty_clusters
from .._kmeans.seeding import check_enough_rows
from .._mixins.compiled import Compilable, state_of_centers, tile_of
from ._centers import check_centers
from ._swaps import SwapSearch

_SAMPLES = 5


class KMedoids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Compilable):
    """Choose the rows that minimise the sum of the distances to the nearest of them.

    FasterPAM ends when no swap of a medoid with another row lowers that sum. A pass takes time
    quadratic in the rows. The distance matrix is stored only if that is quicker and it fits.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : str or callable, default="euclidean"
        As for `pairwise_distances`. "gower" takes a mixed table, with missing values. With
        "precomputed", `fit` takes a square matrix, and the other methods distances to its rows.
    metric_params : dict, optional
        The metric's options, such as `p` or `categorical`.
    init : "random" or array-like of shape (n_clusters,), default="random"
        The row numbers of the first medoids.
    n_init : int or "auto", default="auto"
        How many starts to try; the best is kept. "auto" is 5 with `sample_size`, and otherwise 1.
    max_iter : int, default=300
        The most passes from each start.
    sample_size : int, optional
        Approximate (CLARA): each start swaps within a random sample of this many rows, which
        includes the best medoids so far, and is then judged on all rows.
    verbose : int, default=0
        Print a line for each pass.
    random_state : int or RandomState, optional
        Chooses the first medoids, and the order in which rows are tried.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        In ascending order.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Those rows. With "gower" they keep the type of `X`; with "precomputed" this is None.
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of each row's distance, not squared, to its medoid.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    KMeans : Takes linear time, for Euclidean and cosine distance.

    References
    ----------
    Schubert and Rousseeuw, "Fast and eager k-medoids clustering", 2021.

    Examples
    --------
    >>> model = KMedoids(2).fit([[0], [1], [3], [20], [22], [23]])
    >>> model.medoid_indices_, model.inertia_
    (array([1, 4]), 6.0)
    >>> people = [[25, "rent"], [30, "rent"], [35, None], [60, "own"], [64, "own"]]
    >>> KMedoids(2, metric="gower").fit(people).predict([[None, "own"]])
    array([1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "metric": [str, callable],
        "metric_params": [dict, None],
        "init": [StrOptions({"random"}), "array-like"],
        "n_init": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "sample_size": [Interval(Integral, 1, None, closed="left"), None],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }
    _saved = Schema(
        optional="_coded_centers",
        medoid_indices_=Ints("k", least=0),
        _coding=OrNone(SAVED_CODING),
        _coded_centers=Record(
            partial(ValidatedArray, largest=1.0), X=Floats("k d", "f8", finite=False)
        ),
        cluster_centers_=Field(),
        labels_=LABELS,
        inertia_=SCORE,
        n_iter_=COUNT,
    )

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        init: Any = "random",
        n_init: Any = "auto",
        max_iter: int = 300,
        sample_size: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.sample_size = sample_size
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        metric = resolve_metric(self.metric)
        tags = metric.set_tags(super().__sklearn_tags__())
        tags.input_tags.sparse = not (metric.precomputed or metric.gower)
        tags.input_tags.allow_nan = tags.input_tags.string = metric.gower
        tags.transformer_tags.preserves_dtype = (
            ["float64"] if metric.gower else ["float64", "float32"]
        )
        return tags

    @property
    def _metric(self) -> ResolvedMetric:
        return resolve_metric(self.metric, self.metric_params)

    @property
    def _n_features_out(self) -> int:
        return len(self.medoid_indices_)

    def _read_rows(self, X: Any) -> ValidatedArray:
        if self._coding:
            return self._coding.encode(X)
        metric = self._metric
        return check_rows(
            X, accept_sparse=not metric.precomputed, dense_frames=not metric.accepts_sparse
        )

    def _among(self, rows: ValidatedArray, indices: Array | None) -> DistanceMatrix:
        if indices is None:
            return distance_matrix(rows, None, self._metric)
        return matrix_among(rows, indices, self._metric)

    def _to_medoids(
        self, rows: ValidatedArray, indices: Array, medoids: ValidatedArray
    ) -> DistanceMatrix:
        if self._metric.precomputed:
            rows, medoids = (
                rows._replace(X=rows.X[:, indices]),
                ValidatedArray(np.empty((len(indices), 0), rows.X.dtype), 0),
            )
        return distance_matrix(rows, medoids, self._metric)

    def _given_start(self, n: int) -> Array:
        if isinstance(self.init, str):
            return np.empty(0, np.intp)
        start = np.asarray(self.init)
        whole = start.shape == (self.n_clusters,) and start.dtype.kind in "iu"
        if not (whole and start.min() >= 0 and start.max() < n):
            raise ValueError(f"init must be {self.n_clusters} row numbers from 0 to {n - 1}.")
        return start.astype(np.intp)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Choose medoids among the rows of `X`. A row of weight zero is never swapped in.

        Returns
        -------
        self
        """
        self._coding = GowerCoding(X, self._metric.options) if self._metric.gower else None
        rows = self._check_rows(X, reset=True)
        k = self.n_clusters
        n = rows.X.shape[0]
        check_enough_rows(n, k)
        if self._metric.precomputed:
            rows = check_square(rows, self._metric)
        if (self.sample_size or k) < k:
            raise ValueError(f"sample_size={self.sample_size} should be >= n_clusters={k}.")
        weights = read_only(Points.of(rows, sample_weight).row_weights)
        given = self._given_start(n)
        random = check_random_state(self.random_state)
        best = None
        n_starts = self.n_init if self.n_init != "auto" else _SAMPLES if self.sample_size else 1
        task = Task.of_fit(self, n_starts, X, sample_weight)
        search = None if self.sample_size else SwapSearch(self._among(rows, None), weights)
        for _ in range(n_starts):
            passes = task.begin("start", self.max_iter)
            order = random.permutation(np.flatnonzero(weights))
            start = given if len(given) else np.resize(order, k)
            if search:
                medoids, n_iter, converged = search.run(start, self.max_iter, random, passes)
            else:
                start = start if best is None else self.medoid_indices_
                sample = np.append(start, order[~np.isin(order, start)])[: self.sample_size]
                within = SwapSearch(self._among(rows, sample), read_only(weights[sample]))
                medoids, n_iter, converged = within.run(np.arange(k), self.max_iter, random, passes)
                medoids = sample[medoids]
            medoids.sort()
            labels, distances = self._to_medoids(rows, medoids, rows.take(medoids)).nearest()
            if (inertia := float((distances * weights).sum())) < (
                np.inf if best is None else best[0]
            ):
                best = (inertia, n_iter, converged)
                self.medoid_indices_ = medoids
                self.labels_ = labels
            if passes.end():
                break
        assert best is not None
        self.inertia_, self.n_iter_, converged = best
        self._store_centers(X, rows)
        if not converged:
            warn(f"Swaps still gained after max_iter={self.max_iter} passes.", ConvergenceWarning)
        warn_of_empty_clusters(len(np.unique(self.labels_)), k)
        task.end(model=dict)
        return self

    def _store_centers(self, X: Any, rows: ValidatedArray) -> None:
        if self._coding:
            self.cluster_centers_ = take_rows(X, self.medoid_indices_)
            if isinstance(self.cluster_centers_, list):
                self.cluster_centers_ = np.array(self.cluster_centers_, object)
            self._coded_centers = rows.take(self.medoid_indices_)
        elif self._metric.precomputed:
            self.cluster_centers_ = None
        else:
            self.cluster_centers_ = dense_rows(rows.X, self.medoid_indices_)

    def _matrix_for(self, X: Any) -> DistanceMatrix:
        rows = medoids = self._check_rows(X)
        if self._coding:
            medoids = self._coded_centers
        elif not self._metric.precomputed:
            medoids = check_centers(self, rows)
            if sparse.issparse(rows.X):
                medoids = medoids._replace(X=sparse.csr_array(medoids.X))
        return self._to_medoids(rows, self.medoid_indices_, medoids)

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the cluster of each row's nearest medoid; of equally near ones, the first.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return self._matrix_for(X).nearest()[0]

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the distance from each row to each medoid.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
        """
        return self._matrix_for(X).computed()

    @row_wise
    def _costs(self, X: Any) -> Array:
        return self._matrix_for(X).nearest()[1]

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the negative inertia of `X`: higher is better.

        Returns
        -------
        score : float
        """
        mean, weight = mean_and_weight(self._costs(X), sample_weight)
        return -mean * weight

    def _compiled_state(self, stages: Stages) -> Any:
        tile_of(self._metric)  # under other metrics, the centres need not be numbers
        centers = check_rows(self.cluster_centers_, name="cluster_centers_")
        return state_of_centers(stages, centers, self._metric)

    def _restore(self, sizes: Sizes) -> None:
        if self._coding:
            require(hasattr(self, "_coded_centers") and self._metric.gower, "lacks its medoids.")
            self._coded_centers = self._coding.holding(self._coded_centers.X)
        elif self._metric.precomputed:
            require(self.medoid_indices_.max() < sizes["d"], "has unknown medoids.")
        else:
            Floats("c d").load(self.cluster_centers_, sizes)

    @classmethod
    def _warm_up(cls) -> None:
        warm_up_formulas()
        for metric, d in product((*METRICS, "gower"), (NARROW, 300)):
            exercise(cls(3, metric=metric), sample_rows(d=d))
        for distances in sample_distances(False):
            cls(3, metric="precomputed").fit(distances).predict(distances)
