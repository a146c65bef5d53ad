"""What mixtures of Gaussians share: their covariances, the E step, and their densities."""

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
from .._base.fields import Sizes, require
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, sample_rows
from .._data.blocks import Rows
from .._data.points import Points
from .._data.validation import ValidatedArray, as_floats, check_result
from ._collinear import may_cancel, with_floors
from ._em import Mixture, Parameters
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


class GaussianComponents(Mixture):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Mixture._parameter_constraints,
        "covariance_type": [StrOptions({"full", "tied", "diag", "spherical"})],
        "reg_covar": [Interval(Real, 0, None, closed="left")],
    }

    covariance_type: str
    reg_covar: float
    means_: Array
    covariances_: Array
    precisions_cholesky_: Array

    def _maximize(self, found: Moments, dtype: Any) -> Parameters:
        raise NotImplementedError

    def _require_room(self, d: int) -> None:
        k = self.n_components
        require_memory(
            8 * _COPIES * k * d * (d if self._has_matrices else 1), "Fitting these covariances"
        )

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

    def _gaussians(self, parameters: Parameters, d: int) -> Gaussians:
        """Checked at each use, because users assign their own."""
        weights = read_only(np.ascontiguousarray(parameters["weights_"], float))
        means = read_only(np.ascontiguousarray(parameters["means_"], float))
        k = len(weights)
        factors = np.ascontiguousarray(parameters["precisions_cholesky_"], float)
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

    def _expect(self, points: Rows, model: Gaussians) -> tuple[float, Moments]:
        """The log-likelihood, and each component's moments under its responsibilities."""
        full = self._has_matrices

        def sum_about(origins: Array) -> Array:
            return points.total(_expected_sums, model, origins, full)

        found, sums = centered_moments(sum_about, first_origins(model, full), full, self.reg_covar)
        np.copyto(found.mean, model.means, where=found.weight[:, None] == 0)
        likelihood = likelihood_in(sums)
        if not np.isfinite(likelihood):
            raise ValueError("The log-likelihood overflowed: scale the data, or raise reg_covar.")
        return likelihood, found

    def _attributes(self, parameters: Parameters, dtype: Any) -> dict[str, Any]:
        parameters = parameters | {"precisions_": self._square(parameters["precisions_cholesky_"])}
        return {
            name: check_result(np.ascontiguousarray(values), dtype)
            for name, values in parameters.items()
        }

    def _evaluate(self, rows: ValidatedArray, out: Outputs) -> None:
        evaluate(rows.X, self._gaussians(self.__dict__, rows.X.shape[1]), out)

    def _compiled_state(self, stages: Stages) -> Any:
        stages.expect(d := np.shape(self.means_)[-1])
        return gaussians_state(stages, self._gaussians(self.__dict__, d))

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

    def _restore(self, sizes: Sizes) -> None:
        for name in {"covariances_", "precisions_", "precisions_cholesky_"} & set(vars(self)):
            fits = getattr(self, name).shape == self._shape(sizes["k"], sizes["d"])
            require(fits, f"{name} does not suit covariance_type={self.covariance_type!r}.")

    @classmethod
    def _warm_up(cls) -> None:
        for kind in "full", "diag":
            exercise(cls(n_components=2, covariance_type=kind), sample_rows())
