"""What `KMeans` and `MiniBatchKMeans` share: their first centres, and all use of fitted ones."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClusterMixin

from fastunsup_kernels.blocks.distance.nearest import FEW_VALUES
from fastunsup_kernels.blocks.distance.sparse import directions
from fastunsup_kernels.blocks.magnitude import LARGEST
from fastunsup_kernels.methods.fitted.stages import Stages
from fastunsup_kernels.runtime import Array

from .._base.fields import COUNT, LABELS, SCORE, Floats
from .._base.progress import SILENT, Task
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, forms, sample_rows
from .._base.warn import warn
from .._data.blocks import Rows, mean_and_weight, row_wise
from .._data.draws import random_rows
from .._data.points import Points
from .._data.validation import ValidatedArray, check_magnitude, check_rows
from .._distance.matrix import ByTile
from .._distance.metric import resolve_metric
from .._kmeans.lloyd import mean_variance
from .._kmeans.seeding import check_enough_rows, spread_centers
from .._kmeans.warm_up import warm_up_wide_rows
from .._mixins.compiled import Compilable, state_of_centers
from .._mixins.transformer import FloatTransformer

CENTER_FIELDS: dict[str, Any] = {
    "cluster_centers_": Floats("k d"),
    "labels_": LABELS,
    "inertia_": SCORE,
    "n_iter_": COUNT,
}


def check_centers(model: Any, rows: ValidatedArray) -> ValidatedArray:
    """A model's centres are checked at each use, because users assign their own."""
    centers = check_rows(model.cluster_centers_, name="cluster_centers_")
    if centers.X.shape[1] != rows.X.shape[1]:
        raise ValueError(f"X has shape {rows.X.shape}, but cluster_centers_ has {centers.X.shape}.")
    return centers


def _unit_centers(centers: Array) -> Array:
    """Centres at unit length. Those that a fit left there are not rounded again."""
    squares = np.einsum("ij,ij->i", centers, centers, dtype=np.float64)
    if np.abs(squares - 1).max() < 16 * np.finfo(centers.dtype).eps:
        return centers
    centers, zero_norm = directions(centers)
    if zero_norm.any():
        raise ValueError("With metric='cosine', no center may be all zeros.")
    return centers


class CenterModel(FloatTransformer, ClusterMixin, Compilable):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
        "n_init": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "metric": [StrOptions({"euclidean", "cosine"})],
    }
    _fitted_attribute = "cluster_centers_"

    n_clusters: int
    init: Any
    n_init: Any
    tol: float
    metric: str
    cluster_centers_: Array
    labels_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    @property
    def _spherical(self) -> bool:
        return resolve_metric(self.metric).angular

    @property
    def _start_is_given(self) -> bool:
        return not (isinstance(self.init, str) or callable(self.init))

    def _check_fittable(self, points: Rows) -> None:
        check_enough_rows(len(points), self.n_clusters)
        check_magnitude(points.largest)
        if not points.total_weight:
            raise ValueError("metric='cosine' needs a row with some weight that is not all zeros.")

    def _count_starts(self, if_random: int) -> int:
        if self.n_init == "auto":
            return 1 if self._start_is_given or self.init == "k-means++" else if_random
        if self._start_is_given and self.n_init != 1:
            warn(
                "Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}.",
                RuntimeWarning,
            )
            return 1
        return self.n_init

    def _tolerance(self, points: Rows) -> float:
        return self.tol * mean_variance(points) if self.tol else 0.0

    def _first_centers(self, points: Rows, random: Any, task: Task = SILENT) -> Array:
        k = self.n_clusters
        shape = self.n_clusters, points.shape[1]
        if isinstance(self.init, str):
            if self.init == "random":
                return points.take(random_rows(points, k, random))
            return spread_centers(points, k, random, task)
        given = self.init
        if callable(given):
            if not isinstance(points, Points) and (points.remote or points.spherical):
                raise ValueError("A callable init needs all the rows at once: pass its centres.")
            given = given(points.X, k, random_state=random)  # type: ignore[union-attr]
        centers, largest = check_rows(
            given.toarray() if sparse.issparse(given) else given, name="init"
        )
        if centers.shape != shape:
            raise ValueError(
                f"The shape of the initial centers {centers.shape} does not match "
                f"the number of clusters and of features, {shape}."
            )
        if points.spherical:
            centers = _unit_centers(centers)
        elif largest > min(LARGEST, float(np.finfo(points.dtype).max)):
            raise ValueError(f"The initial centers reach {largest:.3g}: too large for this data.")
        return centers.astype(points.dtype)

    def _rows_and_centers(self, X: Any) -> tuple[ValidatedArray, ValidatedArray]:
        rows = self._check_rows(X)
        return rows, check_centers(self, rows)

    def _points_and_centers(self, X: Any, sample_weight: Any = None) -> tuple[Points, Array]:
        rows, centers = self._rows_and_centers(X)
        if spherical := self._spherical:
            centers = ValidatedArray(_unit_centers(centers.X), 1.0)
        return Points.for_predict(rows, centers, sample_weight, spherical)

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the index of each row's nearest centre; of equally near ones, the first.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        points, centers = self._points_and_centers(X)
        return points.nearest(centers)

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return the distance from each row to each centre, in the model's `metric`.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
        """
        rows, centers = self._rows_and_centers(X)
        return ByTile(rows, centers, resolve_metric(self.metric)).computed(rows.X.dtype)

    @row_wise
    def _costs(self, X: Any) -> Array:
        points, centers = self._points_and_centers(X)
        return points.costs(centers)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the negative inertia of `X`: higher is better.

        Returns
        -------
        score : float
        """
        mean, weight = mean_and_weight(self._costs(X), sample_weight)
        return -mean * weight

    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, and return the cluster of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def fit_transform(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, and return the distance from each row to each centre.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_clusters)
        """
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _compiled_state(self, stages: Stages) -> Any:
        centers = check_rows(self.cluster_centers_, name="cluster_centers_")
        if self._spherical:
            centers = ValidatedArray(_unit_centers(centers.X), 1.0)
        return state_of_centers(stages, centers, resolve_metric(self.metric), squared_cost=True)

    @classmethod
    def _warm_up(cls) -> None:
        for metric in "euclidean", "cosine":
            exercise(cls(n_clusters=3, metric=metric, random_state=0), sample_rows())
        cls(n_clusters=3, max_iter=2).fit(sample_rows(20_000))
        # A centre that gets no rows, in a fit that is too wide for `solve_directly`.
        for X in forms(sample_rows(d=FEW_VALUES)):
            cls(n_clusters=2, init=np.zeros((2, X.shape[1]))).fit(X)
        warm_up_wide_rows()
        # float32 is widened where its squares would overflow.
        exercise(cls(n_clusters=3, random_state=0), sample_rows() * 1e16)
