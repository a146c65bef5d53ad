"""Combine detectors' scores on a common scale."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import get_tags

from fastunsup_kernels.blocks.select import percentiles
from fastunsup_kernels.runtime import Array, require_memory

from .._base.estimator import seeded_clone
from .._base.fields import FLAG, POSITIVE, REAL, Fitted, Floats, ListOf, Record, bare
from .._base.schema import Schema
from .._data.blocks import row_wise
from .._data.validation import ValidatedArray
from ..ensemble import IsolationForest
from ._categories import SAVED_CATEGORIES
from ._neighbors import MAX_SAMPLES_CONSTRAINT, NeighborsDetector
from ._tabular import CodedRows, TabularDetector

# A member's scale is kept at this many ranks, spaced more closely towards the strange end.
_KNOTS = 512
_AUTOMATIC_RARITY = 2.0
# On a grid nearly all distances tie. Ten times rarer is then still at least this share farther.
_MIN_DISTANCE_DECADE = 0.05
# The broad member looks at an eighth of the rows, so a group of under a tenth cannot hide in it.
_BROAD_NEIGHBORS = 32
_BROAD_SAMPLES = 256


class Rarity:
    """From a score to -log10 of the share of the fitted rows that scored as low."""

    def __init__(self, scores: Array, of_distances: bool) -> None:
        ordered = np.sort(scores)
        n = len(scores)
        self._knots = np.unique(ordered[np.geomspace(1, n, _KNOTS).round().astype(int) - 1])
        self._rarities = np.log10(n / ordered.searchsorted(self._knots, "right"))
        self._decile, median = percentiles(ordered, 10, 50)
        self._decade = (median - self._decile) / np.log10(5) or ordered[-1] - ordered[0] or 1.0
        if of_distances:
            self._decade = max(self._decade, -_MIN_DISTANCE_DECADE * median)

    def __call__(self, scores: Array, linear: bool) -> Array:
        """Far below the bulk, a score is rarer than its rank says: anomalies fill those ranks."""
        beyond = np.maximum(self._decile - scores, 0) / self._decade
        by_distance = np.where(beyond > 0, 1 + (beyond if linear else np.log2(1 + beyond)), 0)
        return np.maximum(np.interp(scores, self._knots, self._rarities), by_distance)


class DetectorEnsemble(TabularDetector):
    """Average several detectors, each by how rare it finds a row.

    A member's *rarity* for a row is 1 if a tenth of the fitted rows scored as low, 2 if a hundredth
    did, and so on; far below the bulk, it grows in step with the score. So no member outweighs
    another through its units, and a gross error comes first even if only one member sees it.

    A frame's text columns are categories, and NaN is a missing value.

    Parameters
    ----------
    detectors : list of detectors, optional
        Clones are fitted, to the rows as an array in which categories are numbered. By default,
        an `IsolationForest`, a `NeighborsDetector` of the 5 nearest rows, and one of the nearest
        32 among 256 random rows by Manhattan distance, which sees groups of anomalies.
    max_samples : int or None, default=10_000
        The default members look for neighbours among at most this many fitted rows, drawn at
        random, so that time is linear in the rows. None takes all for the 5 nearest.
    contamination : float or "auto", default="auto"
        The share of the fitted rows that `predict` should flag. "auto" flags a mean rarity above 2,
        but under 2% of the fitted rows unless a wide gap parts more from the rest.
    random_state : int or RandomState, optional
        If given, it seeds every member.

    Attributes
    ----------
    detectors_ : list
    offset_ : float
        The score below which a row is flagged.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    IsolationForest, NeighborsDetector, DensityDetector, ReconstructionDetector : Possible members.
    top_anomalies : Lists the strangest rows, with reasons.

    References
    ----------
    Kriegel, Kröger, Schubert and Zimek, "Interpreting and unifying outlier scores", 2011.

    Examples
    --------
    >>> model = DetectorEnsemble(random_state=0).fit(np.random.default_rng(0).normal(size=(999, 4)))
    >>> model.predict([[0, 0, 0, 0], [5, 5, -5, 5]]), model.member_rarities([[0, 0, 0, 0]]).shape
    (array([ 1, -1]), (1, 3))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TabularDetector._parameter_constraints,
        "detectors": [list, tuple, None],
        "max_samples": MAX_SAMPLES_CONSTRAINT,
    }
    _saved = Schema(
        detectors_=ListOf(Fitted("score_samples"), "m"),
        _scales=ListOf(
            Record(
                bare(Rarity),
                _knots=Floats("q"),
                _rarities=Floats("q"),
                _decile=REAL,
                _decade=POSITIVE,
            ),
            "m",
        ),
        offset_=REAL,
        _categories=SAVED_CATEGORIES,
        _linear_tails=FLAG,
        optional="_categories _linear_tails",
    )
    _uses = ("IsolationForest", "NeighborsDetector")
    # A saved model without this key has an offset that suits logarithmic tails.
    _linear_tails = False

    def __init__(
        self,
        detectors: Any = None,
        *,
        max_samples: int | None = 10_000,
        contamination: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.detectors = detectors
        self.max_samples = max_samples
        self.contamination = contamination
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.detectors, list | tuple):
            tags.input_tags.allow_nan = all(
                hasattr(member, "__sklearn_tags__") and get_tags(member).input_tags.allow_nan
                for member in self.detectors
            )
        return tags

    def _default_members(self) -> list[Any]:
        few = min(_BROAD_SAMPLES, self.max_samples or _BROAD_SAMPLES)
        return [
            IsolationForest(),
            NeighborsDetector(5, max_samples=self.max_samples),
            NeighborsDetector(_BROAD_NEIGHBORS, metric="manhattan", max_samples=few),
        ]

    def _input(self, member: Any, rows: ValidatedArray) -> Any:
        return CodedRows(rows, self._categories) if isinstance(member, TabularDetector) else rows.X

    def _fit_member(self, member: Any, rows: ValidatedArray) -> Array:
        if isinstance(member, TabularDetector):
            return member._fit_scores(self._input(member, rows))
        return member.fit(rows.X).score_samples(rows.X)

    def _learn(self, rows: ValidatedArray, seed: int | None) -> Array:
        members = self._default_members() if self.detectors is None else self.detectors
        if not (members and all(hasattr(member, "score_samples") for member in members)):
            raise ValueError("detectors must be one or more estimators that have score_samples.")
        self.detectors_ = [
            seeded_clone(member, None if seed is None else seed + number)
            for number, member in enumerate(members)
        ]
        scores = [self._fit_member(member, rows) for member in self.detectors_]
        self._scales = [
            Rarity(some, isinstance(member, NeighborsDetector))
            for member, some in zip(members, scores, strict=True)
        ]
        self._linear_tails = True
        return -self._rarities(scores).mean(axis=1)

    def _automatic_offset(self, rows: ValidatedArray, scores: Array) -> float:
        return self._guarded_offset(rows, scores, -_AUTOMATIC_RARITY)

    def _rarities(self, scores: list[Array]) -> Array:
        pairs = zip(self._scales, scores, strict=True)
        return np.column_stack([scale(some, self._linear_tails) for scale, some in pairs])

    def _member_rarities(self, rows: ValidatedArray) -> Array:
        return self._rarities([m.score_samples(self._input(m, rows)) for m in self.detectors_])

    @row_wise
    def member_rarities(self, X: ArrayLike) -> Array:
        """Return each member's rarity for each row, in the order of `detectors_`.

        Returns
        -------
        rarities : ndarray of shape (n_samples, n_detectors)
        """
        return self._member_rarities(self._check_rows(X))

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return each row's negative mean rarity: lower is stranger.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return -self.member_rarities(X).mean(axis=1)

    @row_wise
    def disagreement(self, X: ArrayLike) -> Array:
        """Return the range of each row's rarities: at 1, one member finds it ten times rarer.

        Returns
        -------
        ranges : ndarray of shape (n_samples,)
        """
        return np.ptp(self.member_rarities(X), axis=1)

    @row_wise
    def explain(self, X: ArrayLike) -> Array:
        """Return how much each feature made each row look anomalous; larger means more.

        Each member shares its rarity among the features that its own `explain` blames, or equally
        if it blames none. A row's values add up to its negative score.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        blame = self._blame(self._check_rows(X))
        if blame is None:
            mute = next(m for m in self.detectors_ if not hasattr(m, "explain"))
            raise ValueError(
                f"Every member must have `explain`, but {type(mute).__name__} does not."
            )
        return blame

    def _blame(self, rows: ValidatedArray) -> Array | None:
        if not all(hasattr(member, "explain") for member in self.detectors_):
            return None
        rarities = self._member_rarities(rows)
        require_memory(32 * rows.X.size, f"Explaining {len(rarities):,} rows")
        out = np.zeros(rows.X.shape)
        for member, rarity in zip(self.detectors_, rarities.T, strict=True):
            blame = np.maximum(member.explain(self._input(member, rows)), 0, dtype=float)
            blame[~blame.any(axis=1)] = 1
            out += blame / blame.sum(axis=1, keepdims=True) * rarity[:, None]
        return out / len(self.detectors_)
