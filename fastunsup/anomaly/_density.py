"""Anomalies as rows that a mixture finds unlikely."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from fastunsup_kernels.runtime import Array, require_memory

from .._base.estimator import seeded_clone
from .._base.fields import REAL, Fitted
from .._base.schema import Schema
from .._base.sklearn_internals import HasMethods
from .._data.blocks import row_wise
from .._data.validation import ValidatedArray, check_rows
from .._linalg.products import project
from .._linalg.scaling import RobustScaler
from ..mixture import BinomialMixture, GaussianMixture
from ._composed import ComposedDetector
from ._standardizer import SAVED_STANDARDIZER, Standardizer


def _gains(mixture: Any, component: int, X: Array) -> Array:
    """What a row's log-likelihood gains if one feature alone takes its likeliest value."""
    if isinstance(mixture, BinomialMixture):
        counts = stats.binom(mixture.n_trials_, mixture.probabilities_[component])
        modes = np.floor((mixture.n_trials_ + 1) * mixture.probabilities_[component])
        return counts.logpmf(modes) - counts.logpmf(X)
    mean = mixture.means_[component]
    kind = mixture.covariance_type
    precision = mixture.precisions_ if kind == "tied" else mixture.precisions_[component]
    if kind in ("diag", "spherical"):
        return np.square(X - mean) * precision / 2
    return np.square(project(check_rows(X), mean, precision)) / (2 * precision.diagonal())


class DensityDetector(ComposedDetector):
    """Flag the rows that are least likely under a mixture.

    Parameters
    ----------
    mixture : GaussianMixture or BinomialMixture, optional
        A clone is fitted. The default is one Gaussian: with more, a group of anomalies in the
        fitted rows can get a component of its own, and look ordinary.
    contamination : float or "auto", default="auto"
        The share of the fitted rows that `predict` should flag. "auto" flags scores more than
        three interquartile ranges below their lower quartile.
    standardize : bool, default=True
        Scale the columns first, so that their units do not matter, and keep stray values such as
        9999 from widening the mixture. Counts are never scaled.
    random_state : int or RandomState, optional
        If given, it seeds the mixture.

    Attributes
    ----------
    mixture_ : estimator
        Fitted to the scaled rows.
    offset_ : float
        The score below which a row is flagged.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    GaussianMixture : The default model.
    DetectorEnsemble : Combines it with other detectors.

    References
    ----------
    Roberts and Tarassenko, "A probabilistic resource allocating network for novelty detection",
    1994.

    Examples
    --------
    >>> model = DensityDetector().fit(np.random.default_rng(0).normal(size=(500, 3)))
    >>> model.predict([[0, 0, 0], [0, 9, 0]]), int(model.explain([[0, 9, 0]]).argmax())
    (array([ 1, -1]), 1)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ComposedDetector._parameter_constraints,
        "mixture": [HasMethods(["fit", "score_samples", "predict_proba"]), None],
        "standardize": ["boolean"],
    }
    _saved = Schema(
        mixture_=Fitted("n_iter_"), _scaled=SAVED_STANDARDIZER, _log_volume=REAL, offset_=REAL
    )
    _uses = ("GaussianMixture",)

    def __init__(
        self,
        mixture: Any = None,
        *,
        contamination: Any = "auto",
        standardize: bool = True,
        random_state: Any = None,
    ) -> None:
        self.mixture = mixture
        self.contamination = contamination
        self.standardize = standardize
        self.random_state = random_state

    def _learn(self, rows: ValidatedArray, seed: int | None) -> Array:
        mixture = (
            GaussianMixture(init_params="random_from_data", random_state=0)
            if self.mixture is None
            else self.mixture
        )
        self._standardizer = Standardizer.identity(rows.X.shape[1])
        fitted = rows.X
        if self.standardize and not isinstance(mixture, BinomialMixture):
            columns = RobustScaler.fit(rows.X)
            self._standardizer = Standardizer.of(rows.X, columns.mean, columns.deviation)
            fitted = columns.clipped(rows.X)
        self._log_volume = float(np.log(self._standardizer.scale).sum())
        X = self._standardizer(rows.X)
        self.mixture_ = seeded_clone(mixture, seed).fit(
            X if fitted is rows.X else self._standardizer(fitted)
        )
        return self.mixture_.score_samples(X) - self._log_volume

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return each row's log-likelihood, in the data's own units: lower is stranger.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        rows = self._check_rows(X)
        return self.mixture_.score_samples(self._standardizer(rows.X)) - self._log_volume

    @row_wise
    def explain(self, X: ArrayLike) -> Array:
        """Return how much each feature made each row look anomalous; larger means more.

        It is the log-likelihood that the row would gain if that feature alone took its likeliest
        value given the others, averaged over the components by their responsibility for the row.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        rows = self._check_rows(X)
        scaled = self._standardizer(rows.X)
        require_memory(3 * scaled.nbytes, f"Explaining {len(scaled):,} rows")
        out = np.zeros(scaled.shape)
        for component, shares in enumerate(self.mixture_.predict_proba(scaled).T):
            out += shares[:, None] * _gains(self.mixture_, component, scaled)
        return out
