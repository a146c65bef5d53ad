"""The minimum covariance determinant estimator."""

import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtr, chdtri
from sklearn.utils import check_random_state, metadata_routing

from fastunsup_kernels.blocks.linear.moments import moments
from fastunsup_kernels.runtime import Array, require_memory

from .._base.blas import blas_threads, lapack_threads
from .._base.estimator import fit_method
from .._base.fields import Floats, OrNone, Table
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._base.warm_up import exercise, sample_rows
from .._base.warn import warn
from .._data.blocks import mean_and_weight, row_wise
from .._data.constant import is_constant
from .._data.validation import UNWEIGHTED, ValidatedArray, check_magnitude
from .._linalg.products import squared_errors
from .._mixins.rows import RowEstimator
from ._search import tightest_rows

# The share of Gaussian rows that the second estimate keeps.
_KEPT_SHARE = 0.975
# An eigenvalue of a correlation matrix under this share of the greatest is rounding.
_UNRESOLVED = 1e-13


def robust_schema(**more: Any) -> Schema:
    return Schema(
        raw_location_=Floats("d", "f8"),
        raw_covariance_=Floats("d d", "f8"),
        raw_support_=Table("n", "b1"),
        location_=Floats("d", "f8"),
        covariance_=Floats("d d", "f8"),
        precision_=OrNone(Floats("d d", "f8")),
        support_=Table("n", "b1"),
        dist_=Floats("n", "f8", least=0),
        whitening=Floats("r? d", "f8").held_as("_whitening"),
        **more,
    )


def _consistency(d: int, share: float) -> float:
    """By how much the innermost `share` of a Gaussian understates its covariance.

    Croux and Haesbroeck, "Influence function and efficiency of the MCD scatter matrix", 1999.
    """
    return float(share / chdtr(d + 2, chdtri(d, 1 - share)))


def _whitening(location: Array, covariance: Array, dtype: Any) -> Array:
    """A row for each direction in which there is variance, whatever the columns' units."""
    spreads = np.sqrt(np.maximum(covariance.diagonal(), 0))
    spreads = np.where(is_constant(spreads, location, dtype), np.inf, spreads)
    with lapack_threads(len(spreads) ** 3):
        values, vectors = np.linalg.eigh(covariance / spreads / spreads[:, None])
    rounding = np.square(np.finfo(dtype).eps * np.hypot(location / spreads, 1)) @ vectors**2
    real = values > _UNRESOLVED * values[-1] + np.minimum(rounding, 1e-4)
    return np.ascontiguousarray((vectors[:, real] / np.sqrt(values[real])).T / spreads)


def _distances(rows: ValidatedArray, location: Array, whitening: Array) -> Array:
    if not len(whitening):
        return np.zeros(len(rows.X))
    units = np.repeat([0.0, 1.0], whitening.shape[::-1])
    return squared_errors(rows.astype(np.float64), location, whitening, 0 * whitening, units)


def _departures(rows: ValidatedArray, location: Array, whitening: Array) -> Array:
    """Squared distances in the columns that are constant in the support, as a mostly zero one is.

    The support has no unit for such a column, so the median of its other rows' offsets serves.
    """
    total = np.zeros(len(rows.X))
    for j in np.flatnonzero(~whitening.any(axis=0)):
        offsets = np.abs(np.subtract(rows.X[:, j], location[j], dtype=float))
        away = np.flatnonzero(~is_constant(offsets, location[j], rows.dtype))
        if len(away):
            total[away] += np.square(np.minimum(offsets[away] / np.median(offsets[away]), 1e100))
    return total


class MinCovDet(RowEstimator):
    """Estimate a mean and covariance that up to half of the rows cannot sway.

    It finds the half of the rows that fills the least volume, and then estimates again from all
    the rows that are plausible beside those. It suits data with one peak.

    Parameters
    ----------
    store_precision : bool, default=True
    assume_centered : bool, default=False
        Take the mean as zero.
    support_fraction : float, optional
        The share of rows in the first estimate. By default ``(n + n_features + 1) / 2`` rows.
    random_state : int or RandomState, optional
        For the starts of the search.

    Attributes
    ----------
    location_ : ndarray of shape (n_features,)
    covariance_, precision_ : ndarray of shape (n_features, n_features)
        The second leaves out any direction without variance, and is None unless it is stored.
    support_ : ndarray of bool
        The rows from which they come.
    dist_ : ndarray of shape (n_samples,)
        Each row's squared Mahalanobis distance.
    raw_location_, raw_covariance_, raw_support_ : ndarray
        Those of the first estimate.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    EllipticEnvelope : Flags the rows that lie far out.

    References
    ----------
    Rousseeuw and Van Driessen, "A fast algorithm for the minimum covariance determinant
    estimator", 1999.

    Examples
    --------
    >>> MinCovDet(random_state=0).fit([[1], [2], [3], [4], [5], [900]]).location_
    array([3.])
    """

    __metadata_request__score: ClassVar[dict[str, Any]] = {"X_test": metadata_routing.UNUSED}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "store_precision": ["boolean"],
        "assume_centered": ["boolean"],
        "support_fraction": [Interval(Real, 0, 1, closed="right"), None],
        "random_state": ["random_state"],
    }
    _saved = robust_schema()
    _accepts_sparse = False

    def __init__(
        self,
        *,
        store_precision: bool = True,
        assume_centered: bool = False,
        support_fraction: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.store_precision = store_precision
        self.assume_centered = assume_centered
        self.support_fraction = support_fraction
        self.random_state = random_state

    def _estimate(self, X: Array, support: Array) -> tuple[Array, Array]:
        count, mean, scatter = moments(X, UNWEIGHTED, True, np.flatnonzero(support))
        if self.assume_centered:
            return np.zeros_like(mean), scatter / count + np.outer(mean, mean)
        return mean, scatter / count

    def _search(self, rows: ValidatedArray, task: Task) -> Array:
        n, d = rows.X.shape
        h = min((n + d + 2) // 2, n)
        if self.support_fraction is not None:
            h = int(self.support_fraction * n)
        if h < 2:
            raise ValueError(f"The support must have 2 rows or more, but has {h} of n_samples={n}.")
        if h == n:
            return np.ones(n, bool)
        require_memory(8 * n * d + 200 * n, f"Searching {n:,} rows")
        sample = np.sort(rows.X[:: n // 1000 + 1], axis=0)
        centered = np.subtract(rows.X, sample[len(sample) // 2], dtype=float)
        return tightest_rows(centered, h, check_random_state(self.random_state), task)

    def _fit(self, X: Any) -> Task:
        rows = self._check_rows(X, reset=True)
        check_magnitude(rows.largest)
        require_memory(64 * rows.X.shape[1] ** 2, "The covariance of these rows")
        task = Task.of_fit(self, 2, X)
        self.support_ = self.raw_support_ = self._search(rows, task)
        self.raw_location_, self.raw_covariance_ = self._estimate(rows.X, self.raw_support_)
        whitening = _whitening(self.raw_location_, self.raw_covariance_, rows.dtype)
        if not (len(whitening) or self.raw_support_.all()):
            raise ValueError(
                "The covariance matrix of the support data is equal to 0, as its rows are all "
                "alike: raise support_fraction."
            )
        self.dist_ = _distances(rows, self.raw_location_, whitening)
        self.dist_ += _departures(rows, self.raw_location_, whitening)
        self.correct_covariance(rows.X)
        self.reweight_covariance(rows.X)
        if len(self._whitening) < rows.X.shape[1]:
            warn(
                "The covariance matrix associated to your dataset is not full rank: distances "
                "ignore the directions in which the rows do not vary."
            )
        return task

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Estimate the mean and covariance of the rows.

        Returns
        -------
        self
        """
        self._fit(X).end(model=dict)
        return self

    def correct_covariance(self, data: Any) -> Array:
        """A step of `fit`: scale the first estimate to suit Gaussian rows, and `dist_` with it.

        Returns
        -------
        covariance : ndarray of shape (n_features, n_features)
        """
        factor = _consistency(self.n_features_in_, self.support_.mean())
        self.dist_ = self.dist_ / factor
        return self.raw_covariance_ * factor

    def reweight_covariance(self, data: ArrayLike) -> tuple[Array, Array, Array]:
        """A step of `fit`: estimate again from the fitted rows whose `dist_` is plausible.

        Returns
        -------
        location : ndarray of shape (n_features,)
        covariance : ndarray of shape (n_features, n_features)
            That of those rows, which `covariance_` scales up to suit Gaussian ones.
        support : ndarray of bool
        """
        rows = self._read_rows(data)
        d = self.n_features_in_
        if rows.X.shape != (len(self.dist_), d):
            raise ValueError(f"data must be the fitted rows, but has shape {rows.X.shape}.")
        support = self.dist_ < chdtri(d, 1 - _KEPT_SHARE)
        self.location_, covariance = self._estimate(rows.X, support)
        self.support_ = support
        self.covariance_ = covariance * _consistency(d, _KEPT_SHARE)
        self._whitening = _whitening(self.location_, self.covariance_, rows.dtype)
        self.precision_ = self.get_precision() if self.store_precision else None
        self.dist_ = _distances(rows, self.location_, self._whitening)
        return self.location_, covariance, support

    def get_precision(self) -> Array:
        """Return the inverse of the covariance.

        Returns
        -------
        precision : ndarray of shape (n_features, n_features)
        """
        self._require_fitted("covariance_")
        with blas_threads(self.n_features_in_**3):
            return self._whitening.T @ self._whitening

    @row_wise
    def mahalanobis(self, X: ArrayLike) -> Array:
        """Return each row's squared Mahalanobis distance from `location_`.

        Returns
        -------
        distances : ndarray of shape (n_samples,)
        """
        return _distances(self._check_rows(X), self.location_, self._whitening)

    def score(self, X_test: ArrayLike, y: Any = None) -> float:
        """Return the mean log-likelihood of the rows under this Gaussian.

        Returns
        -------
        score : float
            Minus infinity if the covariance is singular.
        """
        mean = mean_and_weight(self.mahalanobis(X_test))[0]
        rank, d = self._whitening.shape
        if rank < d:
            return -math.inf
        with lapack_threads(d**3):
            return float(
                np.linalg.slogdet(self._whitening)[1] - (mean + d * math.log(2 * math.pi)) / 2
            )

    def error_norm(
        self,
        comp_cov: ArrayLike,
        norm: str = "frobenius",
        scaling: bool = True,
        squared: bool = True,
    ) -> float:
        """Return the "frobenius" or "spectral" norm of another covariance less this one.

        With `scaling`, its square is divided by the number of features.

        Returns
        -------
        error : float
        """
        self._require_fitted("covariance_")
        if norm not in ("frobenius", "spectral"):
            raise NotImplementedError(f'norm must be "frobenius" or "spectral", got {norm!r}.')
        error = np.linalg.norm(
            np.asarray(comp_cov) - self.covariance_, 2 if norm == "spectral" else None
        )
        error /= math.sqrt(self.n_features_in_) if scaling else 1
        return float(error**2 if squared else error)

    @classmethod
    def _warm_up(cls) -> None:
        exercise(cls(), sample_rows())
