"""Combine detectors' scores on a common scale."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.blocks.select import percentiles
from fastunsup_kernels.runtime import Array, require_memory

from .._base.estimator import seeded_clone
from .._base.fields import POSITIVE, REAL, Fitted, Floats, ListOf, Record, bare
from .._base.schema import Schema
from .._data.blocks import row_wise
from .._data.validation import ValidatedArray
from ..ensemble import IsolationForest
from ._composed import ComposedDetector
from ._density import DensityDetector
from ._reconstruction import ReconstructionDetector

# A member's scale is kept at this many ranks, spaced more closely towards the strange end.
_KNOTS = 512
_AUTOMATIC_RARITY = 2.0


class Rarity:
    """From a score to -log10 of the share of the fitted rows that scored as low."""

    def __init__(self, scores: Array) -> None:
        ordered = np.sort(scores)
        n = len(scores)
        self._knots = np.unique(ordered[np.geomspace(1, n, _KNOTS).round().astype(int) - 1])
        self._rarities = np.log10(n / ordered.searchsorted(self._knots, "right"))
        self._decile, median = percentiles(ordered, 10, 50)
        self._decade = (median - self._decile) / np.log10(5) or ordered[-1] - ordered[0] or 1.0

    def __call__(self, scores: Array) -> Array:
        """Far below the bulk, a score is rarer than its rank says: anomalies fill those ranks."""
        beyond = np.maximum(self._decile - scores, 0) / self._decade
        by_distance = np.where(beyond > 0, 1 + np.log2(1 + beyond), 0)
        return np.maximum(np.interp(scores, self._knots, self._rarities), by_distance)


class DetectorEnsemble(ComposedDetector):
    """Average several detectors, each by how rare it finds a row.

    A member's *rarity* for a row is 1 if a tenth of the fitted rows scored as low, 2 if a hundredth
    did, and so on; it is more for a score that lies far below the bulk. So no member outweighs
    another through its units.

    Parameters
    ----------
    detectors : list of detectors, optional
        Clones are fitted, to the rows as an array. By default, `IsolationForest`,
        `DensityDetector` and `ReconstructionDetector`.
    contamination : float or "auto", default="auto"
        The share of the fitted rows that `predict` should flag. "auto" flags a mean rarity above 2.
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
    IsolationForest, DensityDetector, ReconstructionDetector : Possible members.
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
        **ComposedDetector._parameter_constraints,
        "detectors": [list, tuple, None],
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
    )
    _uses = ("IsolationForest", "DensityDetector", "ReconstructionDetector")

    def __init__(
        self, detectors: Any = None, *, contamination: Any = "auto", random_state: Any = None
    ) -> None:
        self.detectors = detectors
        self.contamination = contamination
        self.random_state = random_state

    def _learn(self, rows: ValidatedArray, seed: int | None) -> Array:
        members = self.detectors
        if members is None:
            members = [IsolationForest(), DensityDetector(), ReconstructionDetector()][
                : 2 + (rows.X.shape[1] > 1)
            ]
        if not (members and all(hasattr(member, "score_samples") for member in members)):
            raise ValueError("detectors must be one or more estimators that have score_samples.")
        seeds = [None if seed is None else seed + number for number in range(len(members))]
        self.detectors_ = [
            seeded_clone(*pair).fit(rows.X) for pair in zip(members, seeds, strict=True)
        ]
        scores = [member.score_samples(rows.X) for member in self.detectors_]
        self._scales = list(map(Rarity, scores))
        return -self._rarities(scores).mean(axis=1)

    def _automatic_offset(self, scores: Array) -> float:
        return -_AUTOMATIC_RARITY

    def _rarities(self, scores: list[Array]) -> Array:
        return np.column_stack(
            [scale(some) for scale, some in zip(self._scales, scores, strict=True)]
        )

    @row_wise
    def member_rarities(self, X: ArrayLike) -> Array:
        """Return each member's rarity for each row, in the order of `detectors_`.

        Returns
        -------
        rarities : ndarray of shape (n_samples, n_detectors)
        """
        rows = self._check_rows(X)
        return self._rarities([member.score_samples(rows.X) for member in self.detectors_])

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
        rows = self._check_rows(X)
        rarities = self._rarities([member.score_samples(rows.X) for member in self.detectors_])
        if mute := [type(m).__name__ for m in self.detectors_ if not hasattr(m, "explain")]:
            raise ValueError(f"Every member must have `explain`, but {mute[0]} does not.")
        require_memory(32 * rows.X.size, f"Explaining {len(rarities):,} rows")
        out = np.zeros(rows.X.shape)
        for member, rarity in zip(self.detectors_, rarities.T, strict=True):
            blame = np.maximum(member.explain(rows.X), 0, dtype=float)
            blame[~blame.any(axis=1)] = 1
            out += blame / blame.sum(axis=1, keepdims=True) * rarity[:, None]
        return out / len(self.detectors_)
