"""Mixtures of independent yes/no answers or counts: latent class analysis."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from fastunsup_kernels.mixture.binomial import (
    Binomials,
    binomials,
    evaluate,
    expected_counts,
    log_coefficients,
)
from fastunsup_kernels.mixture.posterior import Outputs
from fastunsup_kernels.runtime import Array, read_only

from .._linear import column_moments
from .._memory import require_memory
from .._validation import Checked, densified
from ..cluster._points import Points
from ._em import Mixture, Parameters, check_given, proportions

# A log-probability is a difference of terms that grow with the trials: here it keeps five decimals.
_MOST_TRIALS = 10**9


class BinomialMixture(Mixture):
    """Find classes of rows in which each feature counts the successes in some trials.

    With one trial, the features are yes/no answers, and this is a Bernoulli mixture. `X` may be
    sparse. `score_samples` is the log of the probability of exactly that row.

    Parameters
    ----------
    n_components : int, default=1
    n_trials : int or array-like of shape (n_features,), default=1
        Up to 1e9. `X` must hold whole numbers from 0 to this.
    tol : float, default=1e-3
        Stop when the mean log-likelihood changes by less.
    min_probability : float, default=1e-10
        How near a probability may come to 0 or 1, so that no new row is impossible.
    max_iter, n_init, init_params, random_state, warm_start, verbose, verbose_interval
        As for `GaussianMixture`.
    weights_init, probabilities_init : array-like, optional
        Starting values, shaped as the attributes are.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    probabilities_ : ndarray of shape (n_components, n_features)
        Of a success in one trial.
    means_ : ndarray of shape (n_components, n_features)
        The expected counts.
    n_trials_ : ndarray of shape (n_features,)
    lower_bounds_, lower_bound_, converged_, n_iter_, n_features_in_, feature_names_in_
        As for `GaussianMixture`.

    Examples
    --------
    >>> heads = [[1], [2], [3], [17], [18], [19]]
    >>> model = BinomialMixture(2, n_trials=20, random_state=0).fit(heads)
    >>> np.sort(model.probabilities_.ravel()).round(3)
    array([0.1, 0.9])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Mixture._parameter_constraints,
        "n_trials": [Interval(Integral, 1, _MOST_TRIALS, closed="both"), "array-like"],
        "min_probability": [Interval(Real, 1e-15, 0.5, closed="left")],
        "probabilities_init": ["array-like", None],
    }
    _accepts_sparse = True
    _model = "weights_", "probabilities_"

    probabilities_: Array

    def __init__(
        self,
        n_components: int = 1,
        n_trials: Any = 1,
        *,
        tol: float = 1e-3,
        min_probability: float = 1e-10,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        probabilities_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.n_trials = n_trials
        self.tol = tol
        self.min_probability = min_probability
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.probabilities_init = probabilities_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.categorical = True
        return tags

    def _coefficients(self, X: Any) -> Array:
        trials = check_given(self.n_trials_, X.shape[1:], "n_trials_")
        logs = log_coefficients(X, trials)
        if np.isnan(logs).any():
            row = int(np.isnan(logs).argmax())
            values = densified(X[row : row + 1], float)[0]
            column = ((values < 0) | (values > trials) | (values % 1 != 0)).argmax()
            raise ValueError(
                f"{'Negative values in data. ' * bool(values[column] < 0)}Row {row}, "
                f"column {column} "
                f"is {values[column]:g}, but must be a whole number from 0 to "
                f"n_trials={trials[column]:.0f}."
            )
        return logs

    def _prepare(self, points: Points) -> tuple[Parameters, float]:
        k, d, given = self.n_components, points.X.shape[1], {}
        require_memory(64 * (k + 16) * d, "Fitting these probabilities")
        trials = check_given(
            np.full(d, self.n_trials) if np.isscalar(self.n_trials) else self.n_trials,
            (d,),
            "n_trials",
        )
        if (trials % 1).any() or trials.min() < 1 or trials.max() > _MOST_TRIALS:
            raise ValueError(f"n_trials must be whole numbers from 1 to {_MOST_TRIALS:,}.")
        self.n_trials_ = trials.astype(np.int64)
        if self.probabilities_init is not None:
            start = check_given(self.probabilities_init, (k, d), "probabilities_init")
            if start.min() < 0 or start.max() > 1:
                raise ValueError("probabilities_init must lie between 0 and 1.")
            given["probabilities_"] = start
        logs = self._coefficients(points.X)
        return given, float((logs * points.weights if len(points.weights) else logs).sum())

    def _within_bounds(self, probabilities: Array) -> Array:
        """The likeliest values within the bounds, so that the likelihood still never falls."""
        return np.clip(probabilities, self.min_probability, 1 - self.min_probability)

    def _from_members(self, points: Points, members: Iterator[tuple[Array, Array]]) -> Parameters:
        """Each component also gets one trial at the overall rate: EM is slow to leave 0 or 1."""
        overall = column_moments(points.X, points.weights).mean / self.n_trials_
        sizes, probabilities = [], []
        for rows, weights in members:
            weights, X = read_only(weights[rows] if len(weights) else weights), points.X[rows]
            size = weights.sum() if len(weights) else len(rows)
            mean = column_moments(read_only(X) if points.dense else X, weights).mean if size else 0
            count = np.count_nonzero(weights) if len(weights) else len(rows)
            sizes.append(size)
            probabilities.append((count * mean + overall) / (count * self.n_trials_ + 1))
        return {"weights_": proportions(np.array(sizes)), "probabilities_": np.array(probabilities)}

    def _binomials(self, weights: Any, probabilities: Any) -> Binomials:
        shape = len(weights), len(self.n_trials_)
        probabilities = self._within_bounds(check_given(probabilities, shape, "probabilities_"))
        return binomials(np.asarray(weights, float), probabilities, self.n_trials_)

    def _step(self, points: Points, parameters: Parameters) -> tuple[float, Parameters]:
        model = self._binomials(parameters["weights_"], parameters["probabilities_"])
        likelihood, sizes, successes = expected_counts(points.X, points.weights, model)
        rates = successes / np.outer(np.where(sizes > 0, sizes, 1), self.n_trials_)
        return likelihood, {
            "weights_": proportions(sizes),
            "probabilities_": self._within_bounds(rates),
        }

    def _attributes(self, parameters: Parameters, dtype: Any) -> dict[str, Any]:
        """Always float64: float32 cannot hold a probability just below 1."""
        return parameters | {"means_": parameters["probabilities_"] * self.n_trials_}

    def _evaluate(self, rows: Checked, out: Outputs) -> None:
        logs = self._coefficients(rows.X)
        evaluate(rows.X, self._binomials(self.weights_, self.probabilities_), out)
        out.scores[:] += logs

    def _draw(self, component: int, count: int, random: Any) -> Array:
        return random.binomial(
            self.n_trials_, self.probabilities_[component], (count, len(self.n_trials_))
        )

    def _n_parameters(self) -> int:
        return self.probabilities_.size + len(self.weights_) - 1
