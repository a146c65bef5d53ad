"""Expectation-maximisation, and the methods that every mixture has."""

import math
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fastunsup_kernels.methods.mixture.posterior import Outputs
from fastunsup_kernels.runtime import Array, allocate

from .._base.estimator import check_n_samples, fit_method
from .._base.fields import COUNT, FLAG, SCORE, Floats, ListOf
from .._base.progress import Task
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warn import warn
from .._data.blocks import Rows, mean_and_weight, row_wise, training_rows
from .._data.validation import ValidatedArray, check_magnitude
from .._mixins.compiled import Compilable
from ._starts import Members, first_members

# A model as the fitted attributes that describe it, in float64.
Parameters = dict[str, Array]
_NO_LABELS = np.empty(0, np.intp)
_NO_PROBABILITIES = np.empty((0, 0))
# Components are alike if no parameter differs by this many standard deviations.
_ALIKE = 0.25

MIXTURE_FIELDS: dict[str, Any] = {
    "weights_": Floats("k", least=0),
    "means_": Floats("k d"),
    "lower_bounds_": ListOf(SCORE),
    "lower_bound_": SCORE,
    "n_iter_": COUNT,
    "converged_": FLAG,
}


class _Run(NamedTuple):
    parameters: Parameters
    bounds: list[float]
    converged: bool
    stuck: bool = False  # components started alike, and still are


def check_given(values: Any, shape: tuple[int, ...], name: str) -> Array:
    array = np.array(values, float, order="C")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if array.shape != shape:
        raise ValueError(f"{name} should have the shape {shape}, but got {array.shape}.")
    return array


def proportions(weights: Array) -> Array:
    """A component that has lost all its rows keeps a trace of weight, and so a finite logarithm."""
    return np.maximum(weights / weights.sum(), 1e-18)


def _any_alike(components: Array) -> bool:
    return any(
        np.abs(components[:c] - components[c]).max(axis=1).min() < _ALIKE
        for c in range(1, len(components))
    )


class Mixture(DensityMixin, Compilable):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "init_params": [StrOptions({"kmeans", "k-means++", "random", "random_from_data"})],
        "random_state": ["random_state"],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        "verbose_interval": [Interval(Integral, 1, None, closed="left")],
    }
    _uses = ("KMeans",)
    _accepts_sparse = False
    _fitted_attribute = "weights_"
    # The attributes that the E step reads.
    _model: ClassVar[tuple[str, ...]]

    n_components: int
    tol: float
    max_iter: int
    n_init: int
    init_params: str
    random_state: Any
    warm_start: bool
    verbose_interval: int
    weights_: Array
    lower_bound_: float
    converged_: bool

    def _prepare(self, points: Rows) -> tuple[Parameters, float]:
        """The starting values that the user gave, and the fixed part of the log-likelihood."""
        raise NotImplementedError

    def _from_members(self, points: Rows, some: Rows, members: Members) -> Parameters:
        """A start from the `members` of `some` rows, which may be all the `points`."""
        raise NotImplementedError

    def _step(self, points: Rows, parameters: Parameters) -> tuple[float, Parameters]:
        """The log-likelihood of `parameters`, and those that improve on it."""
        raise NotImplementedError

    def _standardized(self, parameters: Parameters) -> Array:
        """A row for each component: its parameters, in standard deviations."""
        raise NotImplementedError

    def _attributes(self, parameters: Parameters, dtype: Any) -> dict[str, Any]:
        raise NotImplementedError

    def _evaluate(self, rows: ValidatedArray, out: Outputs) -> None:
        raise NotImplementedError

    def _draw(self, component: int, count: int, random: Any) -> Array:
        raise NotImplementedError

    def _given_weights(self) -> Parameters:
        return {}

    def _objective(self, total: float, points: Rows) -> float:
        """What `tol` applies to, from its sum over the rows."""
        return total / points.total_weight

    def _iterate(
        self,
        points: Rows,
        parameters: Parameters,
        last: float,
        fixed: float,
        task: Task,
        apart: bool,
    ) -> _Run:
        """Unless they are known to be `apart`, components may start alike, which is a saddle.

        There the likelihood gains little, so the run goes on until they part and the gains shrink.
        """
        bounds: list[float] = []
        saddle = stuck = False
        last_gain = 0.0
        for n_iter in range(1, self.max_iter + 1):
            step = task.begin("iteration")
            likelihood, parameters = self._step(points, parameters)
            bounds.append(self._objective(likelihood + fixed, points))
            line = partial("Iteration {}, lower bound {:.5f}.".format, n_iter, bounds[-1])
            model = partial(self._attributes, parameters, points.dtype)
            stop = step.end(None if n_iter % self.verbose_interval else line, model)
            if stuck or (n_iter == 1 and not apart):
                stuck = _any_alike(self._standardized(parameters))
                saddle |= stuck
            gain = abs(bounds[-1] - last)
            leaving = stuck or (saddle and gain > last_gain)
            if stop or (gain < self.tol and not leaving):
                return _Run(parameters, bounds, True)
            last = bounds[-1]
            last_gain = gain
        return _Run(parameters, bounds, False, stuck)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit from `n_init` starts, and keep the likeliest. Weights count as repeated rows.

        Returns
        -------
        self
        """
        resume = self.warm_start and hasattr(self, "converged_")
        points = training_rows(
            self, X, sample_weight, reset=not resume, accept_sparse=self._accepts_sparse
        )
        k = self.n_components
        check_magnitude(points.largest)
        if len(points) < max(k, 2):
            raise ValueError(
                f"Expected at least 2 samples and n_components={k}, got n_samples={len(points)}."
            )
        given, fixed = self._prepare(points)
        given |= self._given_weights()
        if resume:
            given = {name: np.array(getattr(self, name), float) for name in self._model}
            if given["weights_"].shape != (k,):
                raise ValueError("With warm_start, n_components cannot change between fits.")
        complete = set(self._model) <= set(given)
        random = check_random_state(self.random_state)
        n_starts = 1 if complete else self.n_init
        task = Task.of_fit(self, n_starts, X, sample_weight)
        best = None
        last = self.lower_bound_ if resume else -np.inf
        apart = self.converged_ if resume else self.init_params == "kmeans" and not given
        for _ in range(n_starts):
            iterations = task.begin("start", self.max_iter)
            start = given
            if not complete:
                some, members = first_members(points, k, self.init_params, random)
                start = self._from_members(points, some, members) | given
            run = self._iterate(points, start, last, fixed, iterations, apart)
            if best is None or run.bounds[-1:] > best.bounds[-1:]:
                best = run
            if iterations.end(partial("Start done; converged: {}.".format, run.converged)):
                break
        assert best is not None
        self.__dict__.update(self._attributes(best.parameters, points.dtype))
        self.lower_bounds_ = best.bounds
        self.n_iter_ = len(best.bounds)
        self.converged_ = best.converged
        self.lower_bound_ = best.bounds[-1] if best.bounds else -np.inf
        if self.max_iter and not self.converged_:
            advice = (
                "some components started alike and have not parted. Try other starts, or fewer "
                "components."
                if best.stuck
                else "raise max_iter or tol, or try other starts."
            )
            warn(f"The best start did not converge: {advice}", ConvergenceWarning)
        task.end(model=dict)
        return self

    def _outputs(self, X: Any, labels: bool = False, probabilities: bool = False) -> Outputs:
        rows = self._check_rows(X)
        n = rows.X.shape[0]
        out = Outputs(
            np.empty(n),
            np.empty(n, np.intp) if labels else _NO_LABELS,
            allocate((n, len(self.weights_)), float) if probabilities else _NO_PROBABILITIES,
        )
        self._evaluate(rows, out)
        if not math.isfinite(out.scores[0] if n == 1 else out.scores.min()):
            raise ValueError(
                f"Row {np.isfinite(out.scores).argmin()} has no finite log-likelihood: its values "
                "are too large, or the model's are not valid."
            )
        return out

    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, and return the likeliest component of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return self.fit(X, sample_weight=sample_weight).predict(X)

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the likeliest component of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        return self._outputs(X, labels=True).labels

    @row_wise
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability that each row came from each component.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_components)
        """
        return self._outputs(X, probabilities=True).probabilities

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log-likelihood of each row.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self._outputs(X).scores

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean log-likelihood of the rows.

        Returns
        -------
        score : float
        """
        return mean_and_weight(self.score_samples(X), sample_weight)[0]

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw rows from the model, component by component, and return them with their labels.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        labels : ndarray of shape (n_samples,)
        """
        self._require_fitted("weights_")
        check_n_samples(n_samples)
        random = check_random_state(self.random_state)
        weights = np.asarray(self.weights_, float)
        counts = random.multinomial(n_samples, weights / weights.sum())
        rows = np.vstack([self._draw(c, count, random) for c, count in enumerate(counts)])
        return rows, np.repeat(np.arange(len(counts)), counts)


class LikelihoodMixture(Mixture):
    """One whose parameters are the likeliest, so that information criteria can judge it."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Mixture._parameter_constraints,
        "weights_init": ["array-like", None],
    }
    weights_init: Any

    def _n_parameters(self) -> int:
        raise NotImplementedError

    def _given_weights(self) -> Parameters:
        if self.weights_init is None:
            return {}
        weights = check_given(self.weights_init, (self.n_components,), "weights_init")
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
            raise ValueError(
                f"weights_init must not be negative, and must sum to 1; got {weights}."
            )
        return {"weights_": weights}

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the Bayesian information criterion on `X`: lower is better.

        Returns
        -------
        criterion : float
        """
        mean, n = mean_and_weight(self.score_samples(X), sample_weight)
        return self._n_parameters() * math.log(n) - 2 * n * mean

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return Akaike's information criterion on `X`: lower is better.

        Returns
        -------
        criterion : float
        """
        mean, n = mean_and_weight(self.score_samples(X), sample_weight)
        return 2 * self._n_parameters() - 2 * n * mean
