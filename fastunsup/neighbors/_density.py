"""Kernel density estimation."""

import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastunsup_kernels.methods.density import kernel_sums
from fastunsup_kernels.runtime import Array, cached_attribute, read_only

from .._base.estimator import check_n_samples, fit_method
from .._base.fields import POSITIVE, Floats, Sizes, require
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import METRICS, exercise, sample_rows
from .._data.blocks import row_wise
from .._data.validation import check_weights, dense_rows
from .._mixins.indexed import SEARCH_CONSTRAINTS, IndexedModel
from .._search.field import SavedIndex
from .._search.index import Index

_SHAPES = {
    "gaussian": kernel_sums.GAUSSIAN,
    "exponential": kernel_sums.EXPONENTIAL,
    "tophat": kernel_sums.TOPHAT,
    "epanechnikov": kernel_sums.EPANECHNIKOV,
    "linear": kernel_sums.LINEAR,
    "cosine": kernel_sums.COSINE,
}
# Bandwidths whose squares, and distances in them, stay within float64.
_BANDWIDTHS = Interval(Real, 1e-150, 1e150, closed="both")


def _log_volume(kernel: str, d: int) -> float:
    """Of the kernel's integral over `d` dimensions, at a bandwidth of 1."""
    if kernel == "gaussian":
        return 0.5 * d * math.log(2 * math.pi)
    ball = 0.5 * d * math.log(math.pi) - math.lgamma(0.5 * d + 1)
    if kernel == "exponential":
        return ball + math.lgamma(d + 1)
    if kernel == "cosine":
        # The series of sin(π (1 - r) / 2), each of whose terms has a beta function for its mean.
        factors = np.cumprod(math.pi / 2 / (d + np.arange(1, 31)))
        return ball + math.log(factors[::4].sum() - factors[2::4].sum())
    mean_height = {"tophat": 1, "epanechnikov": 2 / (d + 2), "linear": 1 / (d + 1)}[kernel]
    return ball + math.log(mean_height)


class KernelDensity(IndexedModel):
    """Estimate the density as the mean of a kernel placed on each row. The result is exact.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", default=1.0
        In the units of the distances. The two rules suit columns of unit variance.
    kernel : str, default="gaussian"
        Or "tophat", "epanechnikov", "exponential", "linear" or "cosine".
    metric : str or callable, default="euclidean"
        Any metric of `pairwise_distances` on numbers. Only a Euclidean density integrates to 1.
    metric_params : dict, optional
    algorithm, atol, rtol, breadth_first, leaf_size
        Have no effect.

    Attributes
    ----------
    bandwidth_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    GaussianMixture : A density that keeps no rows.
    MeanShift : Clusters at a density's peaks.

    References
    ----------
    Silverman, "Density estimation for statistics and data analysis", 1986.

    Examples
    --------
    >>> model = KernelDensity(kernel="linear").fit([[0], [10]])
    >>> np.exp(model.score_samples([[0], [0.5], [5]]))
    array([0.5 , 0.25, 0.  ])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **{name: rule for name, rule in SEARCH_CONSTRAINTS.items() if name != "n_jobs"},
        "bandwidth": [_BANDWIDTHS, StrOptions({"scott", "silverman"})],
        "kernel": [StrOptions(set(_SHAPES))],
        "atol": [Interval(Real, 0, None, closed="left")],
        "rtol": [Interval(Real, 0, None, closed="left")],
        "breadth_first": ["boolean"],
    }
    _saved = Schema(
        derived="_by_position",
        index=SavedIndex("n").held_as("_index"),
        shares=Floats("n", "f8", least=math.ulp(0)).held_as("_shares"),
        bandwidth_=POSITIVE,
    )
    _uses = ("NearestNeighbors",)

    def __init__(
        self,
        *,
        bandwidth: Any = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: Any = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Index a copy of the rows. Weights count as repeated rows, but not in the two rules.

        Returns
        -------
        self
        """
        rows, metric = self._check_fit_rows(X)
        if metric.precomputed or metric.gower:
            raise ValueError(f"A density needs coordinates, which metric={self.metric!r} lacks.")
        n, d = rows.X.shape
        weights = check_weights(sample_weight, n)
        task = Task.of_fit(self, 1, X, sample_weight)
        shares = weights / weights.sum() if len(weights) else np.full(n, 1 / n)
        kept = np.flatnonzero(shares)
        self._index = Index(rows.copy(X) if len(kept) == n else rows.take(kept), metric)
        self._shares = shares[kept]
        self.bandwidth_ = self.bandwidth
        if isinstance(self.bandwidth, str):
            size = n if self.bandwidth == "scott" else n * (d + 2) / 4
            self.bandwidth_ = size ** (-1 / (d + 4))
        self.__dict__.pop("_by_position", None)
        with task.step("index"):
            self._index.source()
        task.end(model=dict)
        return self

    @cached_attribute
    def _by_position(self) -> tuple[Array, float]:
        """The rows' shares of the weight, and the least of them."""
        return self._shares[self._index.source().tree.order], float(self._shares.min())

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log of the density at each row: minus infinity beyond every kernel's edge.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        queries = self._check_rows(X)
        d = queries.X.shape[1]
        shares, rarest = self._by_position
        bandwidth = float(self.bandwidth_)
        source = self._index.source(queries)
        sums = kernel_sums.log_sums(
            source, _SHAPES[self.kernel], bandwidth, read_only(shares), rarest
        )
        return sums - (_log_volume(self.kernel, d) + d * math.log(bandwidth))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the total log-likelihood of the rows.

        Returns
        -------
        score : float
        """
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw rows from a "gaussian" or "tophat" density, taking distances as Euclidean.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        self._require_fitted("bandwidth_")
        check_n_samples(n_samples)
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError(f"Rows cannot be drawn with kernel={self.kernel!r}.")
        random = check_random_state(random_state)
        chosen = random.choice(len(self._shares), n_samples, p=self._shares)
        steps = random.standard_normal((n_samples, self.n_features_in_))
        if self.kernel == "tophat":
            lengths = random.random_sample(n_samples) ** (1 / self.n_features_in_)
            steps *= (lengths / np.linalg.norm(steps, axis=1))[:, None]
        return dense_rows(self._index.rows.X, chosen) + self.bandwidth_ * steps

    def _restore(self, sizes: Sizes) -> None:
        require(abs(self._shares.sum() - 1) < 1e-6, "has weights that do not add up to 1.")
        require(self.bandwidth_ in _BANDWIDTHS, "has a bandwidth out of range.")

    @classmethod
    def _warm_up(cls) -> None:
        for metric in METRICS:
            exercise(cls(metric=metric), sample_rows())
