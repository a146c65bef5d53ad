"""Mixtures of independent yes/no answers or counts: latent class analysis."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from fastunsup_kernels.methods.fitted.mixture import binomials_state
from fastunsup_kernels.methods.fitted.stages import Stages
from fastunsup_kernels.methods.mixture.binomial import (
    binomials,
    evaluate,
    expected_counts,
    log_coefficients,
)
from fastunsup_kernels.methods.mixture.posterior import Outputs
from fastunsup_kernels.runtime import Array, require_memory

from .._base.fields import Floats, Ints
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._base.warm_up import exercise, sample_rows
from .._data.blocks import Rows
from .._data.points import Points
from .._data.validation import ValidatedArray, densified
from .._linalg.moments import column_moments, total_moments
from ._em import MIXTURE_FIELDS, LikelihoodMixture, Parameters, check_given, proportions
from ._starts import Members

# A log-probability is a difference of terms that grow with the trials: here it keeps five decimals.
_MAX_TRIALS = 10**9


def _coefficients(X: Any, trials: Array, first: int = 0) -> Array:
    logs = log_coefficients(X, trials)
    if np.isnan(logs).any():
        # A negative value is named before any other, as scikit-learn's checks expect.
        row = int(X.argmin() // X.shape[1] if X.min() < 0 else np.isnan(logs).argmax())
        values = densified(X[row : row + 1], float)[0]
        wrong = values < 0 if values.min() < 0 else (values > trials) | (values % 1 != 0)
        column = wrong.argmax()
        raise ValueError(
            "Negative values in data. "
            * bool(values[column] < 0)
            + f"Row {first + row}, column {column} is {values[column]:g}, "
            f"but must be a whole number from 0 to n_trials={trials[column]:.0f}."
        )
    return logs


def _fixed_likelihood(points: Points, trials: Array) -> float:
    return points.weighted_sum(_coefficients(points.X, trials, points.first))


def _member_sums(points: Points, members: Members) -> Array:
    """For each component: its weight, its rows that have any, and their weighted sums."""
    table = []
    for rows, weights in members(points):
        some = Points(points.X[rows], weights[rows] if len(weights) else weights, 0, False)
        sums = np.zeros(points.shape[1])
        if some.total_weight:
            sums = column_moments(some.X, some.weights).mean * some.total_weight
        table.append(np.append([some.total_weight, some.n_counted], sums))
    return np.array(table)


def _expected_counts(points: Points, weights: Array, probabilities: Array, trials: Array) -> Array:
    """For each component: the whole log-likelihood, its weight, and its successes."""
    model = binomials(weights, probabilities, trials)
    likelihood, sizes, successes = expected_counts(points.X, points.weights, model)
    return np.column_stack([np.full(len(sizes), likelihood), sizes, successes])


class BinomialMixture(LikelihoodMixture):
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
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        Start from k-means' clusters, its seeds, random responsibilities, or random rows.
    max_iter, n_init, random_state, warm_start, verbose, verbose_interval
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

    See Also
    --------
    GaussianMixture : For real numbers.

    References
    ----------
    Lazarsfeld and Henry, "Latent Structure Analysis", 1968.

    Examples
    --------
    >>> heads = [[1], [2], [3], [17], [18], [19]]
    >>> model = BinomialMixture(2, n_trials=20, random_state=0).fit(heads)
    >>> np.sort(model.probabilities_.ravel()).round(3)
    array([0.1, 0.9])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **LikelihoodMixture._parameter_constraints,
        "n_trials": [Interval(Integral, 1, _MAX_TRIALS, closed="both"), "array-like"],
        "min_probability": [Interval(Real, 1e-15, 0.5, closed="left")],
        "probabilities_init": ["array-like", None],
    }
    _saved = Schema(
        **MIXTURE_FIELDS, probabilities_=Floats("k d", least=0), n_trials_=Ints("d", least=1)
    )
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

    def _prepare(self, points: Rows) -> tuple[Parameters, float]:
        k = self.n_components
        d = points.shape[1]
        given = {}
        require_memory(64 * (k + 16) * d, "Fitting these probabilities")
        trials = check_given(
            np.full(d, self.n_trials) if np.isscalar(self.n_trials) else self.n_trials,
            (d,),
            "n_trials",
        )
        if (trials % 1).any() or trials.min() < 1 or trials.max() > _MAX_TRIALS:
            raise ValueError(f"n_trials must be whole numbers from 1 to {_MAX_TRIALS:,}.")
        self.n_trials_ = trials.astype(np.int64)
        if self.probabilities_init is not None:
            start = check_given(self.probabilities_init, (k, d), "probabilities_init")
            if start.min() < 0 or start.max() > 1:
                raise ValueError("probabilities_init must lie between 0 and 1.")
            given["probabilities_"] = start
        return given, points.total(_fixed_likelihood, trials)

    def _within_bounds(self, probabilities: Array) -> Array:
        """The likeliest values within the bounds, so that the likelihood still never falls."""
        return np.clip(probabilities, self.min_probability, 1 - self.min_probability)

    def _from_members(self, points: Rows, some: Rows, members: Members) -> Parameters:
        """Each component also gets one trial at the overall rate: EM is slow to leave 0 or 1."""
        overall = total_moments(points).mean / self.n_trials_
        table = some.total(_member_sums, members)
        sizes = table[:, :1]
        counts = table[:, 1:2]
        sums = table[:, 2:]
        means = sums / np.where(sizes > 0, sizes, 1)
        probabilities = (counts * means + overall) / (counts * self.n_trials_ + 1)
        return {"weights_": proportions(sizes[:, 0]), "probabilities_": probabilities}

    def _standardized(self, parameters: Parameters) -> Array:
        """The arcsine gives every binomial the same variance."""
        return 2 * np.sqrt(self.n_trials_) * np.arcsin(np.sqrt(parameters["probabilities_"]))

    def _checked(self, weights: Any, probabilities: Any) -> tuple[Array, Array, Array]:
        shape = len(weights), len(self.n_trials_)
        probabilities = self._within_bounds(check_given(probabilities, shape, "probabilities_"))
        return np.asarray(weights, float), probabilities, self.n_trials_

    def _step(self, points: Rows, parameters: Parameters) -> tuple[float, Parameters]:
        model = self._checked(parameters["weights_"], parameters["probabilities_"])
        table = points.total(_expected_counts, *model)
        likelihood = float(table[0, 0])
        sizes = table[:, 1]
        successes = table[:, 2:]
        rates = successes / np.outer(np.where(sizes > 0, sizes, 1), self.n_trials_)
        return likelihood, {
            "weights_": proportions(sizes),
            "probabilities_": self._within_bounds(rates),
        }

    def _attributes(self, parameters: Parameters, dtype: Any) -> dict[str, Any]:
        """Always float64: float32 cannot hold a probability just below 1."""
        return parameters | {"means_": parameters["probabilities_"] * self.n_trials_}

    def _evaluate(self, rows: ValidatedArray, out: Outputs) -> None:
        logs = _coefficients(rows.X, check_given(self.n_trials_, rows.X.shape[1:], "n_trials_"))
        evaluate(rows.X, binomials(*self._checked(self.weights_, self.probabilities_)), out)
        out.scores[:] += logs

    def _compiled_state(self, stages: Stages) -> Any:
        weights, probabilities, trials = self._checked(self.weights_, self.probabilities_)
        stages.expect(len(trials))
        return binomials_state(stages, binomials(weights, probabilities, trials), trials)

    def _draw(self, component: int, count: int, random: Any) -> Array:
        return random.binomial(
            self.n_trials_, self.probabilities_[component], (count, len(self.n_trials_))
        )

    def _n_parameters(self) -> int:
        return self.probabilities_.size + len(self.weights_) - 1

    @classmethod
    def _warm_up(cls) -> None:
        exercise(cls(2, 3), sample_rows().round())
