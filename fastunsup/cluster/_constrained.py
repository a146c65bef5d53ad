"""k-means whose clusters have a least and a greatest size."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state

from fastunsup_kernels.k_means.lloyd import MAX_ITER, TOLERANCE, improves, start_lloyd, step_lloyd
from fastunsup_kernels.methods.transport.assignment import SizedAssignment
from fastunsup_kernels.methods.transport.exchanges import cheapest_centers, new_offer
from fastunsup_kernels.runtime import Array, read_only, require_memory

from .._base.estimator import fit_method
from .._base.fields import Floats
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._base.warm_up import exercise, sample_rows
from .._data.blocks import mean_and_weight, row_wise
from .._data.points import Points
from .._data.validation import ValidatedArray, check_magnitude
from .._distance.matrix import ByTile
from .._distance.metric import resolve_metric
from .._kmeans.lloyd import mean_variance, warn_of_empty_clusters
from .._kmeans.seeding import check_enough_rows, spread_centers
from .._mixins.rows import RowEstimator
from .._mixins.transformer import FloatTransformer
from ._centers import CENTER_FIELDS, check_centers


class ConstrainedKMeans(FloatTransformer, ClusterMixin, RowEstimator):
    """k-means in which every cluster has from `size_min` to `size_max` rows.

    Each iteration finds the cheapest assignment that has such sizes, exactly, and then moves the
    centres to their means. So the sizes hold whenever it stops.

    Parameters
    ----------
    n_clusters : int, default=8
    size_min, size_max : int, optional
        The fewest and the most rows in a cluster.
    n_init : int, default=10
        How many k-means++ starts to try; the one of least inertia is kept.
    max_iter : int, default=300
        The most iterations from each start.
    tol : float, default=1e-4
        Stop once the centres' squared moves sum to this share of the features' mean variance.
    verbose : int, default=0
        Print a line for each iteration.
    random_state : int or RandomState, optional

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        A row's centre need not be its nearest.
    inertia_ : float
        The sum of each row's squared distance to its centre.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    KMeans : Lets the clusters have any size.

    References
    ----------
    Bradley, Bennett and Demiriz, "Constrained k-means clustering", 2000.

    Examples
    --------
    >>> stops = [[0], [1], [2], [3], [10], [11]]
    >>> model = ConstrainedKMeans(2, size_max=3, random_state=0).fit(stops)
    >>> model.cluster_centers_[model.labels_].ravel()
    array([1., 1., 1., 8., 8., 8.])
    >>> model.cluster_centers_[model.predict([[2.2], [2.8]])].ravel()
    array([1., 8.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "size_min": [Interval(Integral, 0, None, closed="left"), None],
        "size_max": [Interval(Integral, 1, None, closed="left"), None],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }
    _saved = Schema(**CENTER_FIELDS, _priced_centers=Floats("p d"), _prices=Floats("p", "f8"))
    _uses = ("KMeans",)
    _accepts_sparse = False

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        size_min: int | None = None,
        size_max: int | None = None,
        n_init: int = 10,
        max_iter: int = MAX_ITER,
        tol: float = TOLERANCE,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.size_min = size_min
        self.size_max = size_max
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _size_bounds(self, n: int) -> tuple[int, int]:
        k = self.n_clusters
        check_enough_rows(n, k)
        least = self.size_min or 0
        most = self.size_max or max(n, least)
        if least > most:
            raise ValueError(f"size_min={least} is more than size_max={most}.")
        if k * least > n:
            raise ValueError(
                f"{k} clusters of size_min={least} need {k * least} rows, but n_samples={n}: "
                f"size_min can be at most {n // k}."
            )
        if k * most < n:
            raise ValueError(
                f"{k} clusters of size_max={most} hold {k * most} rows, but n_samples={n}: "
                f"size_max must be at least {-(-n // k)}."
            )
        return least, min(most, n)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        rows = self._check_rows(X, reset=True)
        bounds = self._size_bounds(len(rows.X))
        check_magnitude(rows.largest)
        random = check_random_state(self.random_state)
        order = random.permutation(len(rows.X))
        require_memory(rows.X.size * 8, "A shuffled copy of the rows")
        points = Points.of(rows.take(order).astype(np.float64))
        tolerance = self.tol * mean_variance(points) if self.tol else 0.0
        task = Task.of_fit(self, self.n_init, X)
        best = None
        for _ in range(self.n_init):
            start = task.begin("start", self.max_iter)
            centers = spread_centers(points, self.n_clusters, random)
            assignment = SizedAssignment(points.X, centers, *bounds)
            n_iter = self._iterate(points, centers, assignment, tolerance, start)
            inertia = points.inertia(centers, assignment.labels)
            if best is None or improves(inertia, best[0]):
                best = inertia, n_iter, centers, assignment
            if start.end():
                break
        assert best is not None
        self.inertia_, self.n_iter_, centers, assignment = best
        self.cluster_centers_ = centers.astype(rows.dtype)
        if rows.dtype != centers.dtype:  # the labels must suit the centres as they are rounded
            centers[:] = self.cluster_centers_
            assignment.solve()
            self.inertia_ = points.inertia(centers, assignment.labels)
        self.labels_ = np.empty_like(assignment.labels)
        self.labels_[order] = assignment.labels
        self._priced_centers = self.cluster_centers_.copy()
        self._prices = assignment.prices()
        warn_of_empty_clusters(int(np.count_nonzero(np.bincount(self.labels_))), self.n_clusters)
        task.end(model=dict)
        return self

    def _iterate(
        self,
        points: Points,
        centers: Array,
        assignment: SizedAssignment,
        tolerance: float,
        task: Task,
    ) -> int:
        """Lloyd's iteration, on `centers` in place. Returns the number of steps."""
        state = start_lloyd(points.X, points.weights, False, centers, assignment)

        def report() -> str:
            return f"Iteration {n_iter}, inertia {points.inertia(centers, assignment.labels)}."

        for n_iter in range(1, self.max_iter + 1):  # noqa: B007
            step = task.begin("iteration")
            state, shift = step_lloyd(state)
            if step.end(report) or shift <= tolerance:
                break
        return n_iter

    def _rows_and_centers(self, X: Any) -> tuple[ValidatedArray, ValidatedArray]:
        rows = self._check_rows(X)
        return rows, check_centers(self, rows)

    def _place(self, X: Any) -> tuple[Points, Array, Array]:
        """The rows, the centres and the labels. Centres that a user assigned have no prices."""
        rows, given = self._rows_and_centers(X)
        points, centers = Points.for_predict(rows.astype(np.float64), given)
        priced = np.array_equal(centers, self._priced_centers)
        prices = np.append(self._prices if priced else np.zeros(len(centers)), 0)
        return points, centers, cheapest_centers(points.X, new_offer(centers, prices))

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the cluster in whose territory each row lies.

        The territories are those that gave the fitted sizes, so the fitted rows get their
        `labels_`, except where rows that tie, such as copies, had to be parted. Each row is placed
        alone: the sizes are not imposed on `X`.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return self._place(X)[2]

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the distance from each row to each centre.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
        """
        rows, centers = self._rows_and_centers(X)
        return ByTile(rows, centers, resolve_metric("euclidean")).computed(rows.X.dtype)

    @row_wise
    def _costs(self, X: Any) -> Array:
        points, centers, labels = self._place(X)
        return points.squares(read_only(centers), labels)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the negative inertia of `X`, as `predict` places it: higher is better.

        Returns
        -------
        score : float
        """
        mean, n = mean_and_weight(self._costs(X))
        return -mean * n

    @classmethod
    def _warm_up(cls) -> None:
        exercise(cls(4, size_max=50, n_init=1, random_state=0), sample_rows(200))
