"""Outliers as rows that lie less densely than their neighbours do."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from fastunsup_kernels.methods.density.outlier_factors import neighbor_means
from fastunsup_kernels.runtime import Array, limit_threads

from .._base.fields import POSITIVE, REAL, Floats, Sizes, Whole, require
from .._base.progress import Task
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import forms, sample_rows
from .._base.warn import warn
from .._data.blocks import percentile, row_wise
from .._data.validation import as_result
from .._mixins.indexed import RECALL_CONSTRAINT
from ._queries import NearestQueries, neighbor_schema

_Method = TypeVar("_Method", bound=Callable[..., Any])

# Added to each mean reachability, so that copies of a row have a finite density: this much, or
# this share of a typical distance if that is less.
_LEAST_REACH = 1e-10
_LEAST_SHARE = 1e-7
# Only copies of a row give a factor as large as this.
_ABSURD = 1e6


def _for_new_rows(method: _Method) -> _Method:
    def check(model: Any) -> bool:
        if not model.novelty:
            raise AttributeError(
                f"{method.__name__} is not available when novelty=False. For the fitted rows, use "
                "fit_predict or negative_outlier_factor_."
            )
        return True

    return available_if(check)(method)


def _for_fitted_rows(model: Any) -> bool:
    if model.novelty:
        raise AttributeError("fit_predict is not available when novelty=True.")
    return True


class LocalOutlierFactor(OutlierMixin, NearestQueries):
    """Score each row by how much sparser its surroundings are than those of its neighbours.

    Parameters
    ----------
    n_neighbors : int, default=20
        At most all the other rows are used.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        As for `NearestNeighbors`.
    contamination : "auto" or float, default="auto"
        The share of the fitted rows to flag. "auto" flags a factor above 1.5.
    novelty : bool, default=False
        If False, `fit_predict` judges the fitted rows. If True, `predict`, `decision_function` and
        `score_samples` judge new ones.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        About -1 for a usual row, and lower for a stranger one.
    offset_ : float
        Rows that score below it are flagged.
    recall_ : float
    n_neighbors_, n_samples_fit_, n_features_in_ : int
    feature_names_in_ : ndarray of str
    effective_metric_ : str or callable
    effective_metric_params_ : dict

    See Also
    --------
    DetectorEnsemble : Needs no scaling, and takes repeated rows, missing values and categories.

    References
    ----------
    Breunig, Kriegel, Ng and Sander, "LOF: identifying density-based local outliers", 2000.

    Examples
    --------
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [3], [30]])
    array([ 1,  1,  1,  1, -1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NearestQueries._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "contamination": [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
        "novelty": ["boolean"],
        "recall": RECALL_CONSTRAINT,
    }
    _saved = neighbor_schema(
        n_neighbors_=Whole(least=1),
        negative_outlier_factor_=Floats("n"),
        offset_=REAL,
        k_distances=Floats("n", "f8", least=0).held_as("_k_distances"),
        densities=Floats("n", "f8", least=0).held_as("_densities"),
        least_reach=POSITIVE.held_as("_least_reach"),
    )
    _uses = ("NearestNeighbors",)
    _n_subtasks = 2

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: Any = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
        recall: float = 1.0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.contamination = contamination
        self.novelty = novelty
        self.n_jobs = n_jobs
        self.recall = recall

    @property
    def _usual_count(self) -> int:
        return self.n_neighbors_

    def _scores(self, indices: Array, distances: Array) -> Array:
        means = neighbor_means(indices, distances, self._k_distances, self._densities)
        return (-self._least_reach - means[0]) * means[1]

    def _prepare(self, task: Task) -> None:
        n = self._index.size
        if n < 2:
            raise ValueError("An outlier factor needs more than 1 sample.")
        self.n_neighbors_ = min(self.n_neighbors, n - 1)
        super()._prepare(task)
        indices, distances = self._index.neighbors(None, self.n_neighbors_, task)
        if self.n_neighbors > n:
            warn(f"n_neighbors={self.n_neighbors} exceeds the {n} rows, so {n - 1} are used.")
        self._k_distances = distances[:, -1].copy()
        positive = self._k_distances[self._k_distances > 0]
        typical = percentile(positive, 50) if len(positive) else 1.0
        self._least_reach = min(_LEAST_REACH, _LEAST_SHARE * typical)
        reaches = neighbor_means(indices, distances, self._k_distances, np.zeros(n))[0]
        self._densities = 1 / (reaches + self._least_reach)
        scores = self._scores(indices, distances)
        self.negative_outlier_factor_ = as_result(scores, self._index.rows.dtype)
        self.offset_ = -1.5
        if self.contamination != "auto":
            self.offset_ = percentile(self.negative_outlier_factor_, 100 * self.contamination)
        if len(positive) < n and scores.min() < -_ABSURD and not self.novelty:
            warn(
                "Duplicate values: a row with n_neighbors copies is infinitely dense, so the rows "
                "near it seem extreme. Raise n_neighbors, or use NeighborsDetector."
            )

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the outlier factor of each row, and index a copy of the rows.

        Returns
        -------
        self
        """
        return self._fit(X)

    @available_if(_for_fitted_rows)
    def fit_predict(self, X: ArrayLike, y: Any = None) -> Array:
        """Fit, and return -1 for each row that is flagged, and 1 for the others.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @_for_new_rows
    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return minus the outlier factor of each row, taken as new: lower is stranger.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        with limit_threads(self.n_jobs):
            queries, dtype = self._queries(X)
            indices, distances = self._index.neighbors(queries, self.n_neighbors_)
        return as_result(self._scores(indices, distances), dtype)

    @_for_new_rows
    @row_wise
    def decision_function(self, X: ArrayLike) -> Array:
        """Return `score_samples` less `offset_`: negative for the rows that are flagged.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self.score_samples(X) - self.offset_

    @_for_new_rows
    @row_wise
    def predict(self, X: ArrayLike | None = None) -> Array:
        """Return -1 for each row that is flagged, and 1 for the others; by default the fitted rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._require_fitted("offset_")
        scores = self.negative_outlier_factor_ if X is None else self.score_samples(X)
        return np.where(scores < self.offset_, -1, 1)

    def _restore(self, sizes: Sizes) -> None:
        super()._restore(sizes)
        require(self.n_neighbors_ < sizes["n"], "has more neighbours than rows.")

    @classmethod
    def _warm_up(cls) -> None:
        for X in forms(sample_rows(), False):
            cls(contamination=0.1).fit(X)
