"""Mean shift with a flat kernel."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state

from fastunsup_kernels.blocks.distance.quantile import kth_squares
from fastunsup_kernels.methods.density.mean_shift import means_within
from fastunsup_kernels.runtime import Array, limit_threads, require_memory

from .._base.estimator import fit_method
from .._base.fields import COUNT, LABELS, Floats
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, validate_params
from .._base.warm_up import NARROW, WIDE, exercise, sample_rows, warmed_up
from .._base.warn import warn
from .._data.blocks import row_wise
from .._data.validation import (
    ValidatedArray,
    as_floats,
    check_magnitude,
    check_rows,
)
from .._mixins.rows import RowEstimator
from .._search.index import Index
from ._centers import check_centers

# A seed has arrived once it moves by no more than this share of the bandwidth.
_STOP_TOLERANCE = 1e-3
# For a smaller quantile than this, searching the index beats selecting among all distances.
_MIN_SCANNED_QUANTILE = 0.005
# Modes are thinned this many at a time, which bounds the memory for their neighbourhoods.
_MODES_PER_STEP = 64


@warmed_up(uses=("MeanShift",))
@validate_params(
    {
        "quantile": [Interval(Real, 0, 1, closed="both")],
        "n_samples": [Interval(Integral, 1, None, closed="left"), None],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    },
    prefer_skip_nested_validation=True,
)
def estimate_bandwidth(
    X: ArrayLike,
    *,
    quantile: float = 0.3,
    n_samples: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> float:
    """Compute the mean distance within which a row finds a given share of all rows.

    This takes time quadratic in the rows, unless `quantile` is small or `n_samples` is given.

    Parameters
    ----------
    X : array-like of shape (n, n_features)
    quantile : float, default=0.3
    n_samples : int, optional
        Use a random subset of this many rows. By default all rows count.
    random_state : int or RandomState, default=0
        Chooses that subset.
    n_jobs : int, optional
        The most threads to use. By default, all.

    Returns
    -------
    bandwidth : float

    Examples
    --------
    >>> estimate_bandwidth([[0], [1], [5], [8]], quantile=0.5)
    np.float64(2.0)
    """
    with limit_threads(n_jobs):
        values, largest = check_rows(X)
        check_magnitude(largest)
        if n_samples is not None:
            values = values[check_random_state(random_state).permutation(len(values))[:n_samples]]
        rows = ValidatedArray(as_floats(values, np.float64), largest)
        k = max(int(len(values) * quantile), 1)
        if quantile < _MIN_SCANNED_QUANTILE:
            return Index(rows).kth_distances(k).mean()
        return np.sqrt(kth_squares(rows.X, k)).mean()


def _distinct(points: Array) -> tuple[Array, Array]:
    """The position of one copy of each distinct row, and the number of its copies."""
    require_memory(4 * points.nbytes, f"Shifting {len(points):,} seeds")
    keys = np.ascontiguousarray(points + 0.0).view(f"V{points.itemsize * points.shape[1]}")
    return np.unique(keys.ravel(), return_index=True, return_counts=True)[1:]


def _bin_seeds(X: Array, size: float, least: int) -> Array:
    """The points of a grid of spacing `size` that are nearest to at least `least` rows."""
    if size == 0:
        return X
    bins = np.round(X / np.float64(size))
    first, counts = _distinct(bins)
    if (counts >= least).sum() < len(X):
        return bins[first[counts >= least]] * size
    message = f"Binning data failed with provided bin_size={size:f}, using data points as seeds."
    warn(message)
    return X


class MeanShift(ClusterMixin, RowEstimator):
    """Find clusters as the peaks of the data's density.

    Each seed moves to the mean of the rows within `bandwidth` until it stops. Of peaks that lie
    within `bandwidth` of each other, the one with more rows around it is kept.

    Parameters
    ----------
    bandwidth : float, optional
        By default that of `estimate_bandwidth`.
    seeds : array-like of shape (n_seeds, n_features), optional
        By default every row, unless `bin_seeding`.
    bin_seeding : bool, default=False
        Start from the occupied cells of a grid of spacing `bandwidth`.
    min_bin_freq : int, default=1
        The rows that such a cell must hold.
    cluster_all : bool, default=True
        If False, `labels_` is -1 for rows farther than `bandwidth` from every peak.
    n_jobs : int, optional
        The most threads to use. By default, all.
    max_iter : int, default=300

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The densest first.
    labels_ : ndarray of shape (n_samples,)
    n_iter_ : int
        The most iterations that any seed took.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    estimate_bandwidth : Gives the default `bandwidth`.
    DBSCAN : Follows dense regions of any shape.

    References
    ----------
    Comaniciu and Meer, "Mean shift: a robust approach toward feature space analysis", 2002.

    Examples
    --------
    >>> MeanShift(bandwidth=3).fit([[0], [1], [2], [10], [12]]).cluster_centers_.ravel()
    array([ 1., 11.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "bandwidth": [Interval(Real, 0, None, closed="neither"), None],
        "seeds": ["array-like", None],
        "bin_seeding": ["boolean"],
        "min_bin_freq": [Interval(Integral, 1, None, closed="left")],
        "cluster_all": ["boolean"],
        "n_jobs": [Integral, None],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }
    _saved = Schema(cluster_centers_=Floats("k d"), labels_=LABELS, n_iter_=COUNT)
    _accepts_sparse = False
    _fitted_attribute = "cluster_centers_"

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        seeds: ArrayLike | None = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
    ) -> None:
        self.bandwidth = bandwidth
        self.seeds = seeds
        self.bin_seeding = bin_seeding
        self.min_bin_freq = min_bin_freq
        self.cluster_all = cluster_all
        self.n_jobs = n_jobs
        self.max_iter = max_iter

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Cluster the rows of `X`.

        Returns
        -------
        self
        """
        rows = self._check_rows(X, reset=True)
        task = Task.of_fit(self, self.max_iter + 1, X)
        bandwidth = estimate_bandwidth(rows.X) if self.bandwidth is None else self.bandwidth
        modes, counts = self._climb(Index(rows), self._seeds(rows, bandwidth), bandwidth, task)
        if not len(modes):
            raise ValueError(
                f"No point was within bandwidth={bandwidth:f} of any seed. "
                "Try a different seeding strategy or increase the bandwidth."
            )
        ranking = np.lexsort([*modes.T[::-1], counts])[::-1]
        self.cluster_centers_ = _thin(modes[ranking], bandwidth).astype(rows.X.dtype)
        self.labels_, distances = self._nearest(rows)
        if not self.cluster_all:
            self.labels_[distances > bandwidth] = -1
        task.end(model=dict)
        return self

    def _seeds(self, rows: ValidatedArray, bandwidth: float) -> Array:
        if self.seeds is None:
            return _bin_seeds(rows.X, bandwidth, self.min_bin_freq) if self.bin_seeding else rows.X
        seeds = check_rows(self.seeds, name="seeds").X
        if seeds.shape[1] != rows.X.shape[1]:
            raise ValueError(f"seeds have {seeds.shape[1]} features, but X has {rows.X.shape[1]}.")
        return seeds

    def _climb(
        self, index: Index, seeds: Array, bandwidth: float, task: Task
    ) -> tuple[Array, Array]:
        """Where the seeds stop, and the number of rows around each of those places."""
        modes = [np.empty((0, seeds.shape[1]))]
        sizes = [np.empty(0, np.intp)]
        for n_iter in range(self.max_iter + 1):
            if not len(seeds):
                break
            self.n_iter_ = n_iter
            step = task.begin("iteration")
            seeds = seeds[_distinct(seeds)[0]]  # seeds that meet go on as one
            means, counts = means_within(index.source(check_rows(seeds)), bandwidth)
            moving = np.linalg.norm(means - seeds, axis=1) > _STOP_TOLERANCE * bandwidth
            moving &= not (step.end() or self.n_iter_ == self.max_iter)
            modes.append(means[~moving & (counts > 0)])
            sizes.append(counts[~moving & (counts > 0)])
            seeds = means[moving & (counts > 0)]
        return np.concatenate(modes), np.concatenate(sizes)

    def _nearest(self, rows: ValidatedArray) -> tuple[Array, Array]:
        indices, distances = Index(check_centers(self, rows)).nearest(rows, 1)
        return indices[:, 0].astype(np.intp), distances[:, 0]

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the index of each row's nearest peak, however far that is.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        with limit_threads(self.n_jobs):
            return self._nearest(self._check_rows(X))[0]

    @classmethod
    def _warm_up(cls) -> None:
        for d in NARROW, WIDE:
            exercise(cls(), sample_rows(300, d))
        estimate_bandwidth(sample_rows(), quantile=0)


def _thin(modes: Array, bandwidth: float) -> Array:
    """Keep each mode, in order, unless one that was kept lies within `bandwidth`."""
    modes = modes[np.sort(_distinct(modes)[0])]
    index = Index(check_rows(modes))
    free = np.ones(len(modes), bool)
    kept = []
    for first in range(0, len(modes), _MODES_PER_STEP):
        some = first + np.flatnonzero(free[first : first + _MODES_PER_STEP])
        if len(some):
            starts, near, _ = index.within(check_rows(modes[some]), bandwidth)
            for mode, start, stop in zip(some, starts, starts[1:], strict=False):
                if free[mode]:
                    kept.append(mode)
                    free[near[start:stop]] = False
    return modes[kept]


@warmed_up(uses=("MeanShift",))
def mean_shift(X: ArrayLike, **parameters: Any) -> tuple[Array, Array]:
    """Fit `MeanShift` with the given parameters, and return its centres and labels.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    labels : ndarray of shape (n_samples,)

    Examples
    --------
    >>> mean_shift([[0], [1], [2], [10], [12]], bandwidth=3)[1]
    array([0, 0, 0, 1, 1])
    """
    model = MeanShift(**parameters).fit(X)
    return model.cluster_centers_, model.labels_
