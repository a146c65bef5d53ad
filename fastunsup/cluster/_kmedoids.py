"""k-medoids: clusters around rows of the data, in any metric."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from fastunsup_kernels.runtime import Array, read_only

from .._base.estimator import Estimator, fit_method
from .._base.progress import Task
from .._data.blocks import mean_and_weight, row_wise
from .._data.frames import take_rows
from .._data.points import Points
from .._data.validation import Checked, check_features, check_rows, dense_rows
from .._distance.gower import GowerCoding, is_gower
from .._distance.matrix import DistanceMatrix, distance_matrix
from .._distance.precomputed import is_precomputed
from .._kmeans.seeding import check_enough_rows
from ..metrics.pairwise import nearest_in
from ._centers import check_centers, warn_of_empty_clusters
from ._linkage import check_square
from ._swaps import SwapSearch

_SAMPLES = 5


def _some(rows: Checked, indices: Array) -> Checked:
    X = rows.X[indices]
    return rows._replace(X=X if sparse.issparse(X) else read_only(X))


class KMedoids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Choose the rows that minimise the sum of the distances to the nearest of them.

    FasterPAM ends when no swap of a medoid with another row lowers that sum. A pass takes time
    quadratic in the rows. The distance matrix is stored only if that is quicker and it fits.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : str or callable, default="euclidean"
        As for `pairwise_distances`. "gower" takes a table of numbers, categories and gaps. With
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
        tags = super().__sklearn_tags__()
        given = is_precomputed(self.metric)
        mixed = is_gower(self.metric)
        tags.input_tags.sparse = not (given or mixed)
        tags.input_tags.pairwise = tags.input_tags.positive_only = given
        tags.input_tags.allow_nan = tags.input_tags.string = mixed
        tags.transformer_tags.preserves_dtype = ["float64"] if mixed else ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.medoid_indices_)

    def _check_rows(self, X: Any, *, reset: bool) -> Checked:
        if reset:
            self._coding = (
                GowerCoding(X, self.metric_params or {}) if is_gower(self.metric) else None
            )
        read = (
            self._coding.encode
            if self._coding
            else partial(check_rows, accept_sparse=not is_precomputed(self.metric))
        )
        return check_features(self, X, reset=reset, read=read)

    def _among(self, rows: Checked, indices: Array | None) -> DistanceMatrix:
        if indices is not None and is_precomputed(self.metric):
            rows = rows._replace(X=read_only(rows.X[np.ix_(indices, indices)]))
        elif indices is not None:
            rows = _some(rows, indices)
        return distance_matrix(rows, None, self.metric, self.metric_params or {})

    def _to_medoids(self, rows: Checked, indices: Array, medoids: Checked) -> DistanceMatrix:
        if is_precomputed(self.metric):
            rows, medoids = (
                rows._replace(X=rows.X[:, indices]),
                Checked(np.empty((len(indices), 0), rows.X.dtype), 0),
            )
        return distance_matrix(rows, medoids, self.metric, self.metric_params or {})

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
        """Choose medoids among the rows of `X`. A row of weight zero is never swapped in."""
        rows, k = self._check_rows(X, reset=True), self.n_clusters
        n = rows.X.shape[0]
        check_enough_rows(n, k)
        if is_precomputed(self.metric):
            rows = check_square(rows, self.metric_params or {})
        if (self.sample_size or k) < k:
            raise ValueError(f"sample_size={self.sample_size} should be >= n_clusters={k}.")
        weights = read_only(Points.of(rows, sample_weight).every_weight)
        given, random, best = self._given_start(n), check_random_state(self.random_state), None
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
            labels, distances = nearest_in(self._to_medoids(rows, medoids, _some(rows, medoids)))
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
            warnings.warn(
                f"Swaps still gained after max_iter={self.max_iter} passes.",
                ConvergenceWarning,
                stacklevel=4,
            )
        warn_of_empty_clusters(len(np.unique(self.labels_)), k)
        task.end(model=dict)
        return self

    def _store_centers(self, X: Any, rows: Checked) -> None:
        if self._coding:
            self.cluster_centers_ = take_rows(X, self.medoid_indices_)
            if isinstance(self.cluster_centers_, list):
                self.cluster_centers_ = np.array(self.cluster_centers_, object)
            self._coded_centers = _some(rows, self.medoid_indices_)
        elif is_precomputed(self.metric):
            self.cluster_centers_ = None
        else:
            self.cluster_centers_ = dense_rows(rows.X, self.medoid_indices_)

    def _matrix_for(self, X: Any) -> DistanceMatrix:
        self._require_fitted("medoid_indices_")
        rows = medoids = self._check_rows(X, reset=False)
        if self._coding:
            medoids = self._coded_centers
        elif not is_precomputed(self.metric):
            medoids = check_centers(self, rows)
            if sparse.issparse(rows.X):
                medoids = medoids._replace(X=sparse.csr_array(medoids.X))
        return self._to_medoids(rows, self.medoid_indices_, medoids)

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the cluster of each row's nearest medoid; of equally near ones, the first."""
        return nearest_in(self._matrix_for(X))[0]

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the distance from each row to each medoid."""
        return self._matrix_for(X).computed()

    @row_wise
    def _costs(self, X: Any) -> Array:
        return nearest_in(self._matrix_for(X))[1]

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the negative inertia of `X`: higher is better."""
        mean, weight = mean_and_weight(self._costs(X), sample_weight)
        return -mean * weight
