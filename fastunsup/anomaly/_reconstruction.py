"""Anomalies as rows that a compressing model cannot rebuild."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.blocks.intake import standardized
from fastunsup_kernels.blocks.select import percentiles
from fastunsup_kernels.runtime import Array, read_only

from .._base.estimator import seeded_clone
from .._base.fields import REAL, Fitted
from .._base.schema import Schema
from .._base.sklearn_internals import HasMethods, Interval
from .._data.blocks import row_wise
from .._data.constant import is_constant
from .._data.validation import ValidatedArray, check_result
from .._linalg.rounding import NOISE
from .._linalg.scaling import RobustScaler
from ..decomposition import PCA
from ..neural import SelfOrganizingMap
from ._composed import ComposedDetector, low_fence
from ._standardizer import SAVED_STANDARDIZER, Standardizer


def _rebuilt(model: Any, X: Array) -> Array:
    if isinstance(model, SelfOrganizingMap):
        return model.weights_.reshape(-1, X.shape[1])[model.predict(X)]
    if hasattr(model, "cluster_centers_"):
        return model.cluster_centers_[model.predict(X)]
    if isinstance(model, PCA) and not model.n_components_:  # all the fitted rows were equal
        return model.mean_
    return model.inverse_transform(model.transform(X))


def _far_out(X: Array, deviation: Array, most: float) -> Array:
    """A mask of at most this share of the rows, by a distance that those rows cannot distort."""
    low, middle, high = percentiles(X, 25, 50, 75)
    units = np.where(is_constant((high - low) / 2, middle, X.dtype), deviation, high - low)
    offsets = standardized(X, middle, np.where(deviation > 0, units, np.inf))
    offsets.clip(-1e100, 1e100, out=offsets)
    distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    return distances > max(-low_fence(-distances), *percentiles(distances, 100 * (1 - most)))


class ReconstructionDetector(ComposedDetector):
    """Flag the rows that lie farthest from a model's version of them.

    Parameters
    ----------
    estimator : PCA, Autoencoder, KMeans or SelfOrganizingMap, optional
        Or any other with `inverse_transform`, or with `cluster_centers_` and `predict`. A clone is
        fitted. The default is `PCA` with half as many components as features, and at least 1.
    contamination : float or "auto", default="auto"
        The share of the fitted rows that `predict` should flag. "auto" flags scores more than
        three interquartile ranges below their lower quartile.
    standardize : bool, default=True
        Scale the columns first, so that their units do not matter.
    trim : float, default=0.1
        Up to this share of the rows are left out of the estimator's fit if they lie far out, since
        it would learn to rebuild them. Give 0 if all rows are known to be normal.
    random_state : int or RandomState, optional
        If given, it seeds the estimator.

    Attributes
    ----------
    estimator_ : estimator
        Fitted to the scaled rows.
    offset_ : float
        The score below which a row is flagged.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    PCA, Autoencoder : Models that can rebuild rows.
    DetectorEnsemble : Combines it with other detectors.

    References
    ----------
    Sakurada and Yairi, "Anomaly detection using autoencoders with nonlinear dimensionality
    reduction", 2014.

    Examples
    --------
    >>> t = np.random.default_rng(0).normal(size=(500, 4))
    >>> model = ReconstructionDetector(PCA(1)).fit(t[:, :1] + t[:, 1:] / 10)
    >>> model.predict([[2, 2, 2], [1, 1, -1]]), int(model.explain([[1, 1, -1]]).argmax())
    (array([ 1, -1]), 2)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **ComposedDetector._parameter_constraints,
        "estimator": [
            HasMethods(["fit", "inverse_transform"]),
            HasMethods(["fit", "predict"]),
            None,
        ],
        "standardize": ["boolean"],
        "trim": [Interval(Real, 0, 0.5, closed="left")],
    }
    _saved = Schema(estimator_=Fitted("fit"), _scaled=SAVED_STANDARDIZER, offset_=REAL)
    _uses = ("PCA",)

    def __init__(
        self,
        estimator: Any = None,
        *,
        contamination: Any = "auto",
        standardize: bool = True,
        trim: float = 0.1,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.contamination = contamination
        self.standardize = standardize
        self.trim = trim
        self.random_state = random_state

    def _learn(self, rows: ValidatedArray, seed: int | None) -> Array:
        columns = RobustScaler.fit(rows.X)
        far_out = _far_out(rows.X, columns.deviation, self.trim)
        kept = read_only(rows.X.compress(~far_out, axis=0)) if far_out.any() else rows.X
        n, d = kept.shape
        self._standardizer = Standardizer.identity(d)
        if self.standardize:
            usual = RobustScaler.fit(kept) if far_out.any() else columns
            # A column that only the far rows move takes its unit from them.
            deviation = np.where(usual.deviation > 0, usual.deviation, columns.deviation)
            self._standardizer = Standardizer.of(kept, usual.mean, deviation)
            kept = usual.clipped(kept)
        X = self._standardizer(kept)
        estimator = PCA(min(max(d // 2, 1), n)) if self.estimator is None else self.estimator
        self.estimator_ = model = seeded_clone(estimator, seed).fit(X)
        # A component along which no fitted row varies would rebuild just the strangest rows.
        if isinstance(model, PCA) and (idle := np.sum(model.explained_variance_ratio_ < NOISE)):
            model.set_params(n_components=model.n_components_ - int(idle)).fit(X)
        if len(getattr(model, "components_", ())) >= d:
            raise ValueError(
                f"The estimator keeps a component for each of the n_features={d}, "
                "so it rebuilds every row: keep fewer."
            )
        if not (
            isinstance(model, SelfOrganizingMap)
            or hasattr(model, "cluster_centers_")
            or hasattr(model, "inverse_transform")
        ):
            raise ValueError(f"The estimator, {type(model).__name__}, cannot rebuild rows.")
        return self._scores(rows.X)

    def _squares(self, X: Array) -> Array:
        scaled = self._standardizer(X)
        scaled -= _rebuilt(self.estimator_, scaled)
        with np.errstate(over="ignore"):
            return check_result(np.square(scaled, out=scaled))

    def _scores(self, X: Array) -> Array:
        if isinstance(self.estimator_, PCA):
            return -np.sqrt(self.estimator_.reconstruction_error(self._standardizer(X)))
        return -np.sqrt(self._squares(X).sum(axis=1))

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return each scaled row's negative distance from its rebuilt one: lower is stranger.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self._scores(self._check_rows(X).X)

    @row_wise
    def explain(self, X: ArrayLike) -> Array:
        """Return how much each feature made each row look anomalous; larger means more.

        It is the feature's squared error, so a row's values add up to its squared score.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        return self._squares(self._check_rows(X).X)
