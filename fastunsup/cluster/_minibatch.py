"""k-means on random batches. Sculley, "Web-scale k-means clustering", 2010."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastunsup_kernels.k_means.sums import (
    add_centers,
    cluster_weights,
    sum_by_label,
    update_centers,
)
from fastunsup_kernels.runtime import Array

from .._base.estimator import fit_method
from .._base.fields import COUNT, Floats
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._base.warn import warn
from .._data.draws import batch_sampler, random_rows
from .._data.points import Points
from .._kmeans.lloyd import fill_empty_clusters, warn_of_empty_clusters
from ._centers import CENTER_FIELDS, CenterModel

# Starved centres are looked for after this many rows for each cluster.
_ROWS_BETWEEN_REASSIGNMENTS = 10
# A sample of this many rows for each cluster usually shows that none is empty, and spares a pass.
_ROWS_TO_MEET_ALL = 30


class _Plateau:
    """Watches a moving average of the batches' inertia for when it stops falling."""

    def __init__(self, smoothing: float) -> None:
        self.smoothing = smoothing
        self.average = math.nan
        self.least = math.inf
        self.steps = 0

    def add(self, inertia: float) -> None:
        if math.isnan(self.average):
            self.average = inertia
        self.average += self.smoothing * (inertia - self.average)
        self.steps = 0 if self.average < self.least else self.steps + 1
        self.least = min(self.least, self.average)


class MiniBatchKMeans(CenterModel):
    """Approximate k-means from small random batches, or from a stream with `partial_fit`.

    `fit` ends by moving any centre without rows to the farthest row, and warns if there is none.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, metric
        As for `KMeans`.
    max_iter : int, default=100
        The most passes over the data.
    batch_size : int, default=1024
    compute_labels : bool, default=True
        Whether to finish by labelling all rows. If not, `inertia_` is estimated from the batches.
    tol : float, default=0.0
        If positive, stop once one batch's squared moves of the centres sum to this share of the
        features' mean variance.
    max_no_improvement : int or None, default=10
        Stop after this many batches in which the smoothed inertia reaches no new low.
    init_size : int, optional
        How many random rows to choose the first centres from; by default ``3 * batch_size``.
    n_init : int or "auto", default="auto"
        How many starts to compare on a sample; only the best is run. "auto" is 3 for "random" or
        a callable, and otherwise 1.
    reassignment_ratio : float, default=0.01
        A centre that has gathered less than this share of the heaviest one's weight is moved to a
        random row.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_features_in_, feature_names_in_
        As for `KMeans`. After `partial_fit`, labels and inertia are those of the last batch.
    n_iter_ : int
        Passes over the data, rounded up.
    n_steps_ : int
        Batches seen.

    See Also
    --------
    KMeans : Uses every row in every step.

    References
    ----------
    Sculley, "Web-scale k-means clustering", 2010.

    Examples
    --------
    >>> model = MiniBatchKMeans(2, init=[[0], [9]])
    >>> model.partial_fit([[1], [10]]).partial_fit([[3], [12]]).cluster_centers_.ravel()
    array([ 2., 11.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CenterModel._parameter_constraints,
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "compute_labels": ["boolean"],
        "max_no_improvement": [Interval(Integral, 0, None, closed="left"), None],
        "init_size": [Interval(Integral, 1, None, closed="left"), None],
        "reassignment_ratio": [Interval(Real, 0, None, closed="left")],
    }
    _saved = Schema(
        optional="labels_ inertia_ n_iter_",
        **CENTER_FIELDS,
        _weights=Floats("w", "f8", least=0),
        _seed=COUNT,
        _rows_unchecked=COUNT,
        n_steps_=COUNT,
    )

    n_steps_: int
    _weights: Array  # that of all the rows that each centre has gathered

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`, drawing them into batches in proportion to `sample_weight`.

        Returns
        -------
        self
        """
        points = self._training_points(X, sample_weight)
        random = check_random_state(self.random_state)
        n = len(points)
        size = min(self.batch_size, len(points))
        draw, tolerance = batch_sampler(points, random), self._tolerance(points)
        max_steps = self.max_iter * n // size
        plateau = _Plateau(min(2 * size / (n + 1), 1))
        task = Task.of_fit(self, max_steps, X, sample_weight)
        self._start(points, random, self._count_starts(if_random=3))
        while self.n_steps_ < max_steps:
            step = task.begin("batch")
            batch = draw(size)
            before = self.cluster_centers_
            labels, inertia = batch.assign(before)
            inertia /= size
            self._learn(batch, labels, random)
            line = "Minibatch step {}/{}: mean batch inertia: {}".format
            stop = step.end(partial(line, self.n_steps_, max_steps, inertia), dict)
            if self.n_steps_ > 1:  # the first batch measures the start, not the progress
                plateau.add(inertia)
                stop |= tolerance > 0 and ((self.cluster_centers_ - before) ** 2).sum() <= tolerance
                stop |= (
                    self.max_no_improvement is not None and plateau.steps >= self.max_no_improvement
                )
            if stop:
                break
        # The weights that `partial_fit` goes on from are in the user's units.
        self._weights = self._weights * (points.total_weight / n)
        self.n_iter_ = math.ceil(self.n_steps_ * size / n)
        average = plateau.average if self.n_steps_ > 1 else inertia
        estimate = average * points.total_weight + points.zero_norm_cost
        self._label(points, estimate)
        warn_of_empty_clusters(self._fill_clusters(points, draw, estimate), self.n_clusters)
        task.end(model=dict)
        return self

    @fit_method
    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Update the centres with all rows of `X` as one batch.

        The first batch also chooses the first centres, so it needs at least `n_clusters` rows.

        Returns
        -------
        self
        """
        if hasattr(self, "cluster_centers_"):
            points, centers = self._points_and_centers(X, sample_weight)
            if len(centers) != len(getattr(self, "_weights", ())):
                raise ValueError(
                    f"The {len(centers)} cluster_centers_ are not those fitted: "
                    "pass them as init to a new model."
                )
            self.cluster_centers_ = centers
        else:
            points = self._training_points(X, sample_weight)
            self._start(
                points, check_random_state(self.random_state), self._count_starts(if_random=3)
            )
        task = Task.of_fit(self, 0, X, sample_weight)
        self._learn(points, points.nearest(self.cluster_centers_), None)
        self._label(points, estimate=None)
        task.end(model=dict)
        return self

    def _training_points(self, X: Any, sample_weight: Any) -> Points:
        rows = self._check_rows(X, reset=True)
        points = Points.of(rows, sample_weight, self._spherical)
        self._check_fittable(points)
        return points

    def _start(self, points: Points, random: Any, n_starts: int) -> None:
        size = self.init_size or 3 * min(self.batch_size, len(points))
        if size < self.n_clusters:
            if self.init_size:
                warn(
                    f"init_size={size} should be larger than n_clusters={self.n_clusters}. "
                    "Setting it to min(3*n_clusters, n_samples)",
                    RuntimeWarning,
                )
            size = 3 * self.n_clusters
        draw = batch_sampler(points, random)

        def sample() -> Points:
            return draw(size) if size < len(points) else points

        starts = [self._first_centers(sample(), random) for _ in range(n_starts)]
        if n_starts > 1:
            judge = sample()
            starts.sort(key=lambda centers: judge.assign(centers)[1])
        self.cluster_centers_, self._weights = starts[0], np.zeros(self.n_clusters)
        self._seed = random.randint(2**31)
        self._rows_unchecked = 0
        self.n_steps_ = 0

    def _learn(self, batch: Points, labels: Array, random: Any) -> None:
        """Make each centre the mean of its past rows and its rows in this batch."""
        centers = self.cluster_centers_.copy()
        sums = sum_by_label(batch.X, batch.weights, labels, len(centers))
        add_centers(sums, centers, self._weights)
        update_centers(sums, centers, batch.spherical)
        due = not self._weights.all()
        self.cluster_centers_, self._weights = centers, cluster_weights(sums)
        self.n_steps_ += 1
        self._rows_unchecked += len(batch)
        if due or self._rows_unchecked >= _ROWS_BETWEEN_REASSIGNMENTS * len(centers):
            self._rows_unchecked = 0
            self._reassign_starved(batch, random)

    def _reassign_starved(self, batch: Points, random: Any) -> None:
        weights = self._weights
        count = int((weights < self.reassignment_ratio * weights.max()).sum())
        count = min(count, len(batch) // 2, len(weights) - 1)
        if count and batch.total_weight:
            order = np.argsort(weights, kind="stable")
            random = random or np.random.default_rng((self._seed, self.n_steps_))
            self.cluster_centers_[order[:count]] = batch.take(random_rows(batch, count, random))
            weights[order[:count]] = weights[order[count]]  # or they would starve again at once

    def _fill_clusters(self, points: Points, draw: Callable[[int], Points], estimate: float) -> int:
        """Give rows to the centres that batches left without. Returns how many then have some."""
        centers = self.cluster_centers_
        k = len(centers)
        if self.compute_labels:
            labels = self.labels_
        else:
            sample = draw(min(_ROWS_TO_MEET_ALL * k, len(points)))
            if np.bincount(sample.nearest(centers), minlength=k).all():
                return k
            labels = points.nearest(centers)
        moved = fill_empty_clusters(points, centers, labels)
        if moved.any():
            labels = points.nearest(centers)
            self._weights[moved] = np.bincount(labels, points.row_weights, k)[moved]
            self._label(points, estimate)
        return int(np.count_nonzero(np.bincount(labels)))

    def _label(self, points: Points, estimate: float | None) -> None:
        if self.compute_labels:
            self.labels_, self.inertia_ = points.assign(self.cluster_centers_)
            return
        for stale in "labels_", "inertia_":
            if hasattr(self, stale):
                delattr(self, stale)
        if estimate is not None:
            self.inertia_ = estimate
