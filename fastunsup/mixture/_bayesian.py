"""Mixtures of Gaussians by variational inference.

Equations are those of Bishop, "Pattern recognition and machine learning", 2006, section 10.2.
"""

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, digamma, gammaln

from fastunsup_kernels.blocks.linear.moments import Moments
from fastunsup_kernels.methods.mixture.gaussian import Gaussians
from fastunsup_kernels.runtime import Array, read_only

from .._base.fields import POSITIVE, Floats, Sizes, require
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._data.blocks import Rows
from .._linalg.moments import total_moments
from .._linalg.summary import full_moments
from ._components import GaussianComponents
from ._em import MIXTURE_FIELDS, Parameters, check_given, proportions

_POSITIVE = [Interval(Real, 0, None, closed="neither"), None]


class BayesianGaussianMixture(GaussianComponents):
    """A Gaussian mixture with priors, which leaves nearly empty the components that it can spare.

    An iteration is one pass over the rows, and stores no responsibilities.

    Parameters
    ----------
    n_components : int, default=1
        The most that it may use.
    tol : float, default=1e-3
        Stop when the lower bound, which is a sum over the rows, changes by less.
    weight_concentration_prior_type : str, default="dirichlet_process"
        Or "dirichlet_distribution", under which the components' order does not matter.
    weight_concentration_prior : float, optional
        Lower values leave more components empty. By default ``1 / n_components``.
    mean_precision_prior : float, optional
        As how many rows `mean_prior` counts. By default 1.
    mean_prior : array-like of shape (n_features,), optional
        By default the mean of the rows.
    degrees_of_freedom_prior : float, optional
        As how many rows `covariance_prior` counts. By default `n_features`.
    covariance_prior : float or array-like, optional
        Shaped as one component's covariance. By default that of all the rows.
    covariance_type, reg_covar, max_iter, n_init, init_params, random_state, warm_start
    verbose, verbose_interval
        As for `GaussianMixture`.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : ndarray
        As for `GaussianMixture`.
    weight_concentration_ : ndarray of shape (n_components,)
        Or, for a Dirichlet process, two of them: the parameters of each break's beta distribution.
    mean_precision_, degrees_of_freedom_ : ndarray of shape (n_components,)
        If tied, the second is a number.
    weight_concentration_prior_, mean_precision_prior_, degrees_of_freedom_prior_ : float
    mean_prior_, covariance_prior_ : ndarray
    lower_bounds_ : list of float
        On the evidence, less a constant, after each iteration; `lower_bound_` is the last.
    converged_ : bool
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    GaussianMixture : Uses all its components.

    References
    ----------
    Blei and Jordan, "Variational inference for Dirichlet process mixtures", 2006.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 2)) + 20 * (np.arange(400) % 2)[:, None]
    >>> model = BayesianGaussianMixture(n_components=5, random_state=0).fit(X)
    >>> np.sort(model.weights_).round(1)
    array([0. , 0. , 0. , 0.5, 0.5])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **GaussianComponents._parameter_constraints,
        "weight_concentration_prior_type": [
            StrOptions({"dirichlet_process", "dirichlet_distribution"})
        ],
        "weight_concentration_prior": _POSITIVE,
        "mean_precision_prior": _POSITIVE,
        "mean_prior": ["array-like", None],
        "degrees_of_freedom_prior": _POSITIVE,
        "covariance_prior": ["array-like", *_POSITIVE],
    }
    _saved = Schema(
        derived="_offsets weight_concentration_ mean_precision_ degrees_of_freedom_",
        **MIXTURE_FIELDS,
        covariances_=Floats(None),
        precisions_=Floats(None),
        precisions_cholesky_=Floats(None),
        counts=Floats("k", "f8", least=0).held_as("_counts"),
        weight_concentration_prior_=POSITIVE,
        mean_precision_prior_=POSITIVE,
        degrees_of_freedom_prior_=POSITIVE,
        mean_prior_=Floats("d"),
        covariance_prior_=Floats(None),
    )
    _model = "weights_", "means_", "precisions_cholesky_", "_offsets"

    _counts: Array

    def __init__(
        self,
        *,
        n_components: int = 1,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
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
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def _prior_shape(self, d: int) -> tuple[int, ...]:
        return (d, d) if self._has_matrices else self._shape(1, d)[1:]

    def _prepare(self, points: Rows) -> tuple[Parameters, float]:
        d = points.shape[1]
        self._require_room(d)
        self.weight_concentration_prior_ = self.weight_concentration_prior or 1 / self.n_components
        self.mean_precision_prior_ = self.mean_precision_prior or 1.0
        self.degrees_of_freedom_prior_ = self.degrees_of_freedom_prior or d
        if self.degrees_of_freedom_prior_ <= d - 1:
            raise ValueError(
                f"degrees_of_freedom_prior should be greater than {d - 1}, "
                f"but got {self.degrees_of_freedom_prior_}."
            )
        weight, self.mean_prior_, scatter = (
            full_moments(points, np.float64) if self._has_matrices else total_moments(points)
        )
        if self.mean_prior is not None:
            self.mean_prior_ = check_given(self.mean_prior, (d,), "mean_prior")
        if self.covariance_prior is not None:
            prior = check_given(self.covariance_prior, self._prior_shape(d), "covariance_prior")
            problem = "covariance_prior should be symmetric and positive-definite."
            if self._has_matrices and not np.allclose(prior, prior.T):
                raise ValueError(problem)
            self._invert(prior, problem)
        elif weight <= 1.0001:
            raise ValueError("Weights count as repeated rows, so they must sum to more than 1.")
        else:
            prior = scatter / (weight - 1)
            prior = prior.mean() if self.covariance_type == "spherical" else prior
        self.covariance_prior_ = prior[()]
        return {}, 0.0

    def _posterior(self, counts: Array) -> dict[str, Any]:
        """All that follows from how many rows each component has."""
        d = len(self.mean_prior_)
        prior = self.weight_concentration_prior_
        if self.weight_concentration_prior_type == "dirichlet_process":
            later = np.append(np.cumsum(counts[:0:-1])[::-1], 0)
            concentration: Any = (taken := 1 + counts), (left := prior + later)
            whole = digamma(taken + left)
            logs = digamma(taken) - whole + np.append(0, np.cumsum(digamma(left) - whole)[:-1])
            weights = taken / (taken + left) * np.append(1, np.cumprod(left / (taken + left))[:-1])
        else:
            weights = concentration = prior + counts
            logs = digamma(weights) - digamma(weights.sum())
        precision = self.mean_precision_prior_ + counts
        tied = self.covariance_type == "tied"
        freedom = self.degrees_of_freedom_prior_ + (counts.mean() if tied else counts)
        halves = (freedom - np.arange(d)[:, None]) / 2
        # What the expected log-density (10.46) has beyond that of the expected Gaussian.
        doubt = digamma(halves).sum(axis=0) - d * np.log(freedom / 2) - d / precision
        return {
            "weights_": proportions(weights),
            "weight_concentration_": concentration,
            "mean_precision_": precision,
            "degrees_of_freedom_": freedom,
            "_counts": counts,
            "_offsets": logs + doubt / 2,
        }

    def _maximize(self, found: Moments, dtype: Any) -> Parameters:
        counts, means, scatter = found
        parameters = self._posterior(counts)
        kept = counts / parameters["mean_precision_"]
        gaps = means - self.mean_prior_
        pulled = gaps * (self.mean_precision_prior_ * kept)[:, None]
        # Even an empty component gets some, as the prior is singular if a column is constant.
        floors = self.reg_covar * np.maximum(counts, 1)[:, None]
        if self._has_matrices:
            sums = scatter + pulled[:, :, None] * gaps[:, None]
            sums += floors[:, None] * np.eye(means.shape[1])
        else:
            sums = scatter + pulled * gaps + floors
        if self.covariance_type in ("tied", "spherical"):
            sums = sums.mean(axis=0 if self._has_matrices else 1)
        covariances = ((self.covariance_prior_ + sums).T / parameters["degrees_of_freedom_"]).T
        covariances, factors = self._factorize(covariances, found, dtype)
        return parameters | {
            "means_": self.mean_prior_ + gaps * kept[:, None],
            "covariances_": covariances,
            "precisions_cholesky_": factors,
        }

    def _gaussians(self, parameters: Parameters, d: int) -> Gaussians:
        model = super()._gaussians(parameters, d)
        return model._replace(offsets=read_only(parameters["_offsets"] - np.log(model.weights)))

    def _log_scales(self, model: Gaussians) -> Array:
        """Half the log-determinant of each component's precision."""
        factors = model.factors
        scales = factors.diagonal(0, 1, 2) if factors.shape[1] > 1 else factors[:, 0]
        return np.broadcast_to(np.log(scales).sum(axis=1), model.weights.shape)

    def _expected_joint(self, model: Gaussians, found: Moments) -> float:
        """The sum of the rows' log-densities in each component, times their responsibilities."""
        counts, means, scatter = found
        factors = model.factors
        gaps = means - model.means
        if self._has_matrices:
            sums = scatter + counts[:, None, None] * gaps[:, :, None] * gaps[:, None]
            squares = (self._square(factors) * sums).sum()
        else:
            squares = (factors[:, 0] ** 2 * (scatter + counts[:, None] * gaps**2)).sum()
        peaks = np.log(model.weights) + model.offsets + self._log_scales(model)
        return float(
            (counts * (peaks - gaps.shape[1] * math.log(2 * math.pi) / 2)).sum() - squares / 2
        )

    def _normalizers(self, parameters: Parameters, d: int) -> float:
        """Straight after an M step, these are all that the bound has beside the entropy."""
        concentration = parameters["weight_concentration_"]
        if self.weight_concentration_prior_type == "dirichlet_process":
            of_weights = betaln(*concentration).sum()
        else:
            of_weights = gammaln(concentration).sum() - gammaln(concentration.sum())
        freedom = parameters["degrees_of_freedom_"]
        scales = self._log_scales(self._gaussians(parameters, d)) - d * np.log(freedom / 2) / 2
        wishart = freedom * scales + gammaln((freedom - np.arange(d)[:, None]) / 2).sum(axis=0)
        return of_weights + (wishart - d * np.log(parameters["mean_precision_"]) / 2).sum()

    def _step(self, points: Rows, parameters: Parameters) -> tuple[float, Parameters]:
        d = points.shape[1]
        model = self._gaussians(parameters, d)
        likelihood, found = self._expect(points, model)
        entropy = likelihood - self._expected_joint(model, found)
        parameters = self._maximize(found, points.dtype)
        return float(entropy + self._normalizers(parameters, d)), parameters

    def _objective(self, total: float, points: Rows) -> float:
        return total

    def _standardized(self, parameters: Parameters) -> Array:
        """Components that are left empty are all alike, and are meant to be."""
        return super()._standardized(parameters)[parameters["_counts"] > 1]

    def _attributes(self, parameters: Parameters, dtype: Any) -> dict[str, Any]:
        names = "weights_", "means_", "covariances_", "precisions_cholesky_"
        arrays = {name: parameters[name] for name in names}
        return parameters | super()._attributes(arrays, dtype)

    def _restore(self, sizes: Sizes) -> None:
        super()._restore(sizes)
        fits = self.covariance_prior_.shape == self._prior_shape(sizes["d"])
        require(
            fits and self.degrees_of_freedom_prior_ > sizes["d"] - 1, "has priors of another size."
        )
        require(self.weights_.min() > 0, "has a component without weight.")
        self.covariance_prior_ = self.covariance_prior_[()]
        self.__dict__.update(self._posterior(self._counts) | {"weights_": self.weights_})
