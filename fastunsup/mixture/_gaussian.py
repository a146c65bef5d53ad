"""Mixtures of Gaussians."""

from contextlib import suppress
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import lapack, solve_triangular

from fastunsup_kernels.blocks.linear.moments import Moments, centered_moments, merge, moments
from fastunsup_kernels.methods.fitted.mixture import gaussians_state
from fastunsup_kernels.methods.fitted.stages import Stages
from fastunsup_kernels.methods.mixture.gaussian import (
    Gaussians,
    evaluate,
    expected_sums,
    first_origins,
    likelihood_in,
)
from fastunsup_kernels.methods.mixture.posterior import Outputs
from fastunsup_kernels.runtime import Array, read_only, require_memory

from .._base.blas import SMALL, blas_threads
from .._base.fields import Floats, Sizes, require
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, sample_rows
from .._data.blocks import Rows
from .._data.points import Points
from .._data.validation import ValidatedArray, as_floats, check_result
from ._collinear import may_cancel, with_floors
from ._em import MIXTURE_FIELDS, Mixture, Parameters, check_given, proportions
from ._starts import Members, parted_members

# About this many arrays of every component's covariance exist at once during a fit.
_COPIES = 8


def _inverse_factors(matrices: Array, problem: str) -> Array:
    """For each matrix, the upper triangular `U` for which ``U @ U.T`` is its inverse."""
    try:
        factors = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        raise ValueError(problem) from None
    for factor in factors.reshape(-1, *factors.shape[-2:]):
        factor[:] = lapack.dtrtri(factor.T)[0]
    return factors


def _member_moments(points: Points, members: Members, full: bool) -> Moments:
    d = points.shape[1]
    nothing = Moments(0.0, np.zeros(d), np.zeros((d, d) if full else d))
    found = [
        moments(points.X, weights, full, rows) if len(rows) else nothing
        for rows, weights in members(points)
    ]
    return Moments(*map(np.array, zip(*found, strict=True)))


def _expected_sums(points: Points, model: Gaussians, origins: Array, full: bool) -> Array:
    return expected_sums(points.X, points.weights, model, origins, full)


class GaussianMixture(Mixture):
    """Model the density of the rows as a weighted sum of Gaussians.

    An iteration is one pass over the rows, and stores no responsibilities.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one for all, a variance for each feature and component, or
        one for each component.
    tol : float, default=1e-3
        Stop when the mean log-likelihood changes by less.
    reg_covar : float, default=1e-6
        Added to every variance, in the data's squared units. Unless it is 0, more is added where
        columns cancel so exactly that rounding would outweigh it.
    max_iter : int, default=100
    n_init : int, default=1
        How many starts to try.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        Start from k-means' clusters, its seeds, a random partition after three steps of k-means,
        or random rows.
    weights_init, means_init, precisions_init : array-like, optional
        Starting values, shaped as the attributes are.
    random_state : int or RandomState, optional
        For the starts, and for `sample`.
    warm_start : bool, default=False
        Go on from the last fit.
    verbose : int, default=0
    verbose_interval : int, default=10
        The iterations between printed lines.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_features)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Of shape (n_components, n_features, n_features), (n_features, n_features),
        (n_components, n_features) or (n_components,), by `covariance_type`.
    lower_bounds_ : list of float
        The mean log-likelihood at the start of each iteration; `lower_bound_` is the last.
    converged_ : bool
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    KMeans : Hard, round clusters.
    BinomialMixture : For counts and yes/no answers.

    References
    ----------
    Dempster, Laird and Rubin, "Maximum likelihood from incomplete data via the EM algorithm", 1977.

    Examples
    --------
    >>> model = GaussianMixture(2, random_state=0).fit([[0], [2], [100], [104]])
    >>> np.sort(model.covariances_.ravel()).round(3), model.score_samples([[1]]).round(3)
    (array([1., 4.]), array([-1.612]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Mixture._parameter_constraints,
        "covariance_type": [StrOptions({"full", "tied", "diag", "spherical"})],
        "reg_covar": [Interval(Real, 0, None, closed="left")],
        "means_init": ["array-like", None],
        "precisions_init": ["array-like", None],
    }
    # Users also make one by assigning the arrays that predicting needs.
    _saved = Schema(
        optional="n_features_in_ covariances_ precisions_ lower_bounds_ lower_bound_ "
        "n_iter_ converged_",
        **MIXTURE_FIELDS,
        covariances_=Floats(None),
        precisions_=Floats(None),
        precisions_cholesky_=Floats(None),
    )
    _model = "weights_", "means_", "precisions_cholesky_"

    means_: Array
    covariances_: Array
    precisions_cholesky_: Array

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    @property
    def _has_matrices(self) -> bool:
        return self.covariance_type in ("full", "tied")

    def _shape(self, k: int, d: int) -> tuple[int, ...]:
        return {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[
            self.covariance_type
        ]

    def _invert(self, values: Array, problem: str) -> Array:
        if self._has_matrices:
            with blas_threads(min(values.shape[-1] ** 3, SMALL)):
                return _inverse_factors(values, problem)
        if not values.min() > 0:
            raise ValueError(problem)
        return 1 / np.sqrt(values)

    def _square(self, factors: Array) -> Array:
        if not self._has_matrices:
            return factors**2
        with blas_threads(min(factors.shape[-1] ** 3, SMALL)):
            return factors @ factors.mT

    def _prepare(self, points: Rows) -> tuple[Parameters, float]:
        k = self.n_components
        d = points.shape[1]
        given = {}
        require_memory(
            8 * _COPIES * k * d * (d if self._has_matrices else 1), "Fitting these covariances"
        )
        if self.means_init is not None:
            given["means_"] = check_given(self.means_init, (k, d), "means_init")
        if self.precisions_init is not None:
            precisions = check_given(self.precisions_init, self._shape(k, d), "precisions_init")
            problem = "precisions_init should be symmetric and positive-definite."
            if self._has_matrices and not np.allclose(precisions, precisions.mT):
                raise ValueError(problem)
            given["covariances_"] = self._square(self._invert(precisions, problem))
            given["precisions_cholesky_"] = self._invert(given["covariances_"], problem)
        return given, 0.0

    def _factorize(self, covariances: Array, found: Moments, dtype: Any) -> tuple[Array, Array]:
        """The covariances to keep, and the factors of their inverses."""
        problem = (
            "A component's covariance is singular, as when its rows are few or alike: lower "
            "n_components, raise reg_covar, or scale the data."
        )
        if self._has_matrices and self.reg_covar:
            with suppress(ValueError):
                factors = self._invert(covariances, problem)
                if not may_cancel(covariances, factors, found, dtype):
                    return covariances, factors
            with blas_threads(min(covariances.shape[-1] ** 3, SMALL)):
                covariances = with_floors(covariances, found, dtype)
        return covariances, self._invert(covariances, problem)

    def _maximize(self, found: Moments, dtype: Any) -> Parameters:
        weight, means, scatter = found
        kind = self.covariance_type
        divisors = np.where(weight > 0, weight, 1).reshape(-1, *[1] * (scatter.ndim - 1))
        covariances = scatter.sum(axis=0) / weight.sum() if kind == "tied" else scatter / divisors
        covariances = covariances.mean(axis=1) if kind == "spherical" else covariances
        covariances += (
            self.reg_covar * np.eye(means.shape[1]) if self._has_matrices else self.reg_covar
        )
        covariances, factors = self._factorize(covariances, found, dtype)
        return {
            "weights_": proportions(weight),
            "means_": means,
            "covariances_": covariances,
            "precisions_cholesky_": factors,
        }

    def _from_members(self, points: Rows, some: Rows, members: Members) -> Parameters:
        if self.init_params == "random" and self.n_components > 1:
            # Equal Gaussians are a saddle so flat that EM takes thousands of steps to leave it.
            means = some.total(_member_moments, members, False, merge=merge).mean
            members = parted_members(points, means)
        found = some.total(_member_moments, members, self._has_matrices, merge=merge)
        # Without rows of its own, a component starts at the mean of all.
        found.mean[found.weight == 0] = np.average(found.mean, 0, found.weight)
        return self._maximize(found, points.dtype)

    def _standardized(self, parameters: Parameters) -> Array:
        means = parameters["means_"]
        covariances = parameters["covariances_"]
        variances = covariances.diagonal(0, -2, -1) if self._has_matrices else covariances
        if self.covariance_type == "tied":
            return means / np.sqrt(variances)
        spreads = np.sqrt(variances.min(axis=0))
        units = np.outer(spreads, spreads) if self._has_matrices else spreads**2
        return np.hstack([means / spreads, (covariances / units).reshape(len(means), -1)])

    def _gaussians(self, weights: Any, means: Any, factors: Any, d: int) -> Gaussians:
        """Checked at each use, because users assign their own."""
        weights = read_only(np.ascontiguousarray(weights, float))
        means = read_only(np.ascontiguousarray(means, float))
        k = len(weights)
        factors = np.ascontiguousarray(factors, float)
        if (weights.shape, means.shape, factors.shape) != ((k or 1,), (k, d), self._shape(k, d)):
            raise ValueError(
                f"weights_, means_ and precisions_cholesky_ have shapes {weights.shape}, "
                f"{means.shape} and {factors.shape}, which do not suit {d} features and "
                f"covariance_type={self.covariance_type!r}."
            )
        if self.covariance_type == "spherical":
            factors = factors.repeat(d)
        elif self.covariance_type == "tied" and d == 1:  # the kernels take it as diagonal
            factors = factors.repeat(k)
        return Gaussians(
            weights, means, read_only(factors.reshape(-1, d if self._has_matrices else 1, d))
        )

    def _step(self, points: Rows, parameters: Parameters) -> tuple[float, Parameters]:
        weights, means, factors = (parameters[name] for name in self._model)
        model = self._gaussians(weights, means, factors, points.shape[1])
        full = self._has_matrices

        def sum_about(origins: Array) -> Array:
            return points.total(_expected_sums, model, origins, full)

        found, sums = centered_moments(sum_about, first_origins(model, full), full, self.reg_covar)
        np.copyto(found.mean, model.means, where=found.weight[:, None] == 0)
        likelihood = likelihood_in(sums)
        if not np.isfinite(likelihood):
            raise ValueError("The log-likelihood overflowed: scale the data, or raise reg_covar.")
        return likelihood, self._maximize(found, points.dtype)

    def _attributes(self, parameters: Parameters, dtype: Any) -> dict[str, Any]:
        parameters = parameters | {"precisions_": self._square(parameters["precisions_cholesky_"])}
        return {
            name: check_result(np.ascontiguousarray(values), dtype)
            for name, values in parameters.items()
        }

    def _evaluate(self, rows: ValidatedArray, out: Outputs) -> None:
        model = self._gaussians(
            self.weights_, self.means_, self.precisions_cholesky_, rows.X.shape[1]
        )
        evaluate(rows.X, model, out)

    def _compiled_state(self, stages: Stages) -> Any:
        stages.expect(d := np.shape(self.means_)[-1])
        model = self._gaussians(self.weights_, self.means_, self.precisions_cholesky_, d)
        return gaussians_state(stages, model)

    def _draw(self, component: int, count: int, random: Any) -> Array:
        mean = self.means_[component]
        factors = as_floats(np.asarray(self.precisions_cholesky_), float)
        factor = factors if self.covariance_type == "tied" else factors[component]
        normal = random.standard_normal((count, len(mean)))
        if not self._has_matrices:
            return mean + normal / factor
        return (
            mean + solve_triangular(factor, normal.T, trans="T", lower=np.tril(factor, -1).any()).T
        )

    def _n_parameters(self) -> int:
        k, d = self.means_.shape
        matrix = d * (d + 1) // 2
        counts = {"full": k * matrix, "tied": matrix, "diag": k * d, "spherical": k}
        return k - 1 + k * d + counts[self.covariance_type]

    def _restore(self, sizes: Sizes) -> None:
        for name in {"covariances_", "precisions_", "precisions_cholesky_"} & set(vars(self)):
            fits = getattr(self, name).shape == self._shape(sizes["k"], sizes["d"])
            require(fits, f"{name} does not suit covariance_type={self.covariance_type!r}.")

    @classmethod
    def _warm_up(cls) -> None:
        for kind in "full", "diag":
            exercise(cls(2, covariance_type=kind), sample_rows())
