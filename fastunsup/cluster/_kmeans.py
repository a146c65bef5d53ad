"""k-means by Lloyd's algorithm."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastunsup_kernels.blocks.twister import twister_of
from fastunsup_kernels.k_means.fit import Options
from fastunsup_kernels.k_means.lloyd import MAX_ITER, TOLERANCE, improves
from fastunsup_kernels.methods.grouped import kmeans_by_group
from fastunsup_kernels.runtime import read_only

from .._base.estimator import fit_method
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import StrOptions
from .._base.warm_up import warmed_up
from .._data.blocks import Rows, training_rows
from .._data.groups import GroupedRows
from .._data.points import Points
from .._kmeans.lloyd import Solution, lloyd, warn_of_empty_clusters
from ._centers import CENTER_FIELDS, CenterModel


class KMeans(CenterModel):
    """Partition rows into the clusters that minimise the squared distances to their means.

    From a given start, the result is that of plain Lloyd's algorithm, with ties going to the
    lower-numbered centre.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array-like of shape (n_clusters, n_features) or callable
        How to choose the first centres. A callable is given ``(X, n_clusters, random_state=)``.
    n_init : int or "auto", default="auto"
        How many starts to try; the one of least inertia is kept. "auto" is 10 for "random" or a
        callable, and otherwise 1.
    max_iter : int, default=300
        The most iterations from each start.
    tol : float, default=1e-4
        Stop once the centres' squared moves sum to this share of the features' mean variance.
    verbose : int, default=0
        Print a line for each iteration.
    random_state : int or RandomState, optional
    copy_x : bool, default=True
        Has no effect: `X` is never written to.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both name the same result.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" clusters directions (spherical k-means), which suits documents and embeddings.
        Centres then have unit length, and a row of zeros joins cluster 0 at distance 1.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of each row's squared distance, or cosine distance, to its centre.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    MiniBatchKMeans : Approximates it from batches or a stream.
    KMedoids : For other metrics, with rows as centres.
    choose_k : Compares numbers of clusters.

    References
    ----------
    Lloyd, "Least squares quantization in PCM", 1982.

    Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", 2007.

    Examples
    --------
    >>> model = KMeans(2, init=[[0], [9]]).fit([[1], [3], [10], [12]])
    >>> model.cluster_centers_.ravel(), model.inertia_
    (array([ 2., 11.]), 4.0)
    >>> model.predict([[8]])
    array([1], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CenterModel._parameter_constraints,
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
    }
    # Users also make one by assigning its centres.
    _saved = Schema(optional="n_features_in_ labels_ inertia_ n_iter_", **CENTER_FIELDS)

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = MAX_ITER,
        tol: float = TOLERANCE,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts as the row twice.

        Returns
        -------
        self
        """
        points = training_rows(
            self, X, sample_weight, reset=True, spherical=self._spherical, accept_sparse=True
        )
        self._check_fittable(points)
        n_starts = self._count_starts(if_random=10)
        tolerance = self._tolerance(points)
        random = None if self._start_is_given else check_random_state(self.random_state)
        task = Task.of_fit(self, 2 * n_starts, X, sample_weight)
        best, stop = self._run(points, tolerance, random, task)
        for _ in range(n_starts - 1):
            if stop:
                break
            solution, stop = self._run(points, tolerance, random, task)
            best = solution if improves(solution.inertia, best.inertia) else best
        self.cluster_centers_ = best.centers
        self.inertia_ = best.inertia
        self.n_iter_ = best.n_iter
        self.labels_ = self.predict(X) if best.labels is None else best.labels
        warn_of_empty_clusters(best.n_filled, self.n_clusters)
        task.end(model=dict)
        return self

    def _run(
        self, points: Rows, tolerance: float, random: Any, task: Task
    ) -> tuple[Solution, bool]:
        """Solve from one start, and say whether a callback asks for no more."""
        seeding = task.begin("seeding", self.n_clusters)
        start = self._first_centers(points, random, seeding)
        seeding.end(lambda: "Initialization complete")
        iterating = task.begin("lloyd", self.max_iter)
        solution = lloyd(points, start, self.max_iter, tolerance, iterating)
        return solution, iterating.end(
            lambda: f"Stopped after {solution.n_iter} iterations, inertia {solution.inertia}.",
            lambda: {"cluster_centers_": solution.centers},
        )

    def _fit_predict_groups(self, groups: GroupedRows) -> None:
        if not (self._start_is_given or self.init == "k-means++"):
            return
        points = Points.of(self._read_rows(groups.X), None, self._spherical)
        k = int(self.n_clusters)
        fittable = groups.sizes >= k
        if points.zero_norm is not None:
            fittable &= ~groups.holding(points.zero_norm)
        if not fittable.any():
            return
        n_starts = int(self._count_starts(if_random=1))
        costs = n_starts * groups.sizes * (100.0 + k * points.shape[1])
        given = np.empty((k, points.shape[1]), points.dtype)
        if self._start_is_given:
            given = self._first_centers(points, None)
            n_starts = 0
        options = Options(n_starts, int(self.max_iter), float(self.tol), points.spherical)
        twister = twister_of(check_random_state(self.random_state))
        costs[~fittable] = np.inf
        groups.fit(kmeans_by_group, costs, points.X, options, twister, read_only(given))


@warmed_up(uses=("KMeans",))
def k_means(
    X: ArrayLike,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    return_n_iter: bool = False,
    **parameters: Any,
) -> tuple[Any, ...]:
    """Fit `KMeans` with the given parameters, and return its centres, labels and inertia.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    labels : ndarray of shape (n_samples,)
    inertia : float
    n_iter : int
        Only with `return_n_iter`.

    Examples
    --------
    >>> k_means([[1], [3], [10]], 2, init=[[0], [9]])[1:]
    (array([0, 0, 1], dtype=int32), 2.0)
    """
    model = KMeans(n_clusters, **parameters).fit(X, sample_weight=sample_weight)
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result
