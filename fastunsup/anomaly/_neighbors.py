"""Anomalies as rows that lie far from their nearest neighbours."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.blocks.copies import are_first, distinct_numbers, first_copies
from fastunsup_kernels.runtime import Array, allocate, read_only

from .._base.fields import REAL, Floats, Of, Sizes, Whole, require
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import NARROW, WIDE, exercise, sample_rows
from .._data.blocks import row_wise
from .._data.validation import ValidatedArray, check_rows
from .._distance.metric import resolve_metric
from .._mixins.indexed import RECALL_CONSTRAINT
from .._search.field import SavedIndex
from .._search.index import Index
from .._search.warm_up import warm_up_scans
from ._categories import SAVED_CATEGORIES
from ._composed import low_fence
from ._standardizer import SAVED_STANDARDIZER, Standardizer
from ._tabular import TabularDetector

MAX_SAMPLES_CONSTRAINT = [Interval(Integral, 2, None, closed="left"), None]

_EXPONENTS = {"euclidean": 2, "manhattan": 1}
# Copies of a row fill all of its neighbours' places only once they are this share of the rows.
_ORDINARY_SHARE = 0.1
# Standardised values are clipped here, so that their squares can be summed.
_FARTHEST = 1e75
# Rows are scored in blocks of about this many coordinates and neighbours.
_BLOCK_VALUES = 2**22
# Among so few rows, looking for copies would cost more than it saves.
_FEW_ROWS = 64


class _SavedPoints(SavedIndex):
    """An index that one-hot columns can make wider than the model's input."""

    def load(self, value: Any, sizes: Sizes) -> Any:
        rows = Of(np.ndarray).load(Of(dict).load(value, sizes).get("rows"), sizes)
        own = {"d": rows.shape[-1] if rows.ndim else 0}
        index = super().load(value, own)
        sizes["n"] = index.size
        return index


class NeighborsDetector(TabularDetector):
    """Flag the rows that lie farthest from their nearest fitted rows, on standardised columns.

    A row is not its own neighbour, so fitted rows and new ones are scored alike. Copies of a row
    count as one neighbour while they are few, and as all of them once they are a tenth of the rows.
    A frame's text columns are categories. NaN is a missing value, which adds nothing to a distance.

    Parameters
    ----------
    n_neighbors : int, default=10
        The distances to this many are averaged. A group of more anomalies can hide its members.
    metric : {"euclidean", "manhattan"}, default="euclidean"
    max_samples : int, optional
        Look for neighbours among at most this many fitted rows, drawn at random, which makes time
        linear in the rows. By default, all.
    recall : float, default=1.0
        The least share of the true neighbours to find. Below 1 it speeds up Euclidean search among
        many wide rows.
    contamination : float or "auto", default="auto"
        The share of the fitted rows that `predict` should flag. "auto" flags scores more than three
        interquartile ranges below their lower quartile, but under 2% of the fitted rows unless a
        wide gap parts more from the rest.
    random_state : int or RandomState, optional
        Seeds the draw for `max_samples`.

    Attributes
    ----------
    n_neighbors_ : int
        `n_neighbors`, or fewer if there are too few rows.
    offset_ : float
        The score below which a row is flagged.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    DetectorEnsemble : Combines it with a forest, for rows that hold many anomalies.
    top_anomalies : Lists the strangest rows, with reasons.

    References
    ----------
    Angiulli and Pizzuti, "Fast outlier detection in high dimensional spaces", 2002.

    Examples
    --------
    >>> model = NeighborsDetector().fit(np.random.default_rng(0).normal(size=(500, 3)))
    >>> model.predict([[0, 0, 0], [0, 9, 0]]), int(model.explain([[0, 9, 0]]).argmax())
    (array([ 1, -1]), 1)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TabularDetector._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "metric": [StrOptions(set(_EXPONENTS))],
        "max_samples": MAX_SAMPLES_CONSTRAINT,
        "recall": RECALL_CONSTRAINT,
    }
    _saved = Schema(
        _categories=SAVED_CATEGORIES,
        _scaled=SAVED_STANDARDIZER,
        _index=_SavedPoints("n"),
        _counts=Floats("n", "f8", least=1),
        n_neighbors_=Whole(least=1),
        offset_=REAL,
    )

    def __init__(
        self,
        n_neighbors: int = 10,
        *,
        metric: str = "euclidean",
        max_samples: int | None = None,
        recall: float = 1.0,
        contamination: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.max_samples = max_samples
        self.recall = recall
        self.contamination = contamination
        self.random_state = random_state

    def _learn(self, rows: ValidatedArray, seed: int | None) -> Array:
        X = rows.X
        if len(X) < 2:
            raise ValueError("A row needs a neighbour, but X has only 1 sample.")
        self._standardizer = Standardizer.for_distances(rows)
        if self.max_samples and self.max_samples < len(X):
            X = X[self._sample(X, self.max_samples, seed)]
        points = self._points(read_only(X))
        points[np.isnan(points)] = 0
        points += 0.0  # -0.0 has other bits than 0.0
        copies = np.bincount(first_copies(read_only(points)), minlength=len(X))
        distinct = np.flatnonzero(copies)
        copies = copies[distinct]
        self.n_neighbors_ = min(self.n_neighbors, len(X) - 1)
        places = self.n_neighbors_ * copies / (_ORDINARY_SHARE * len(X))
        self._counts = places.clip(1, copies)
        self._index = Index(check_rows(points[distinct]), resolve_metric(self.metric), self.recall)
        return self._scores(rows.X)

    def _sample(self, X: Array, size: int, seed: int | None) -> Array:
        """One row from each stratum of distance from the centre, so far groups keep their share."""
        offsets = self._standardizer(X)
        np.fmax(np.abs(offsets, out=offsets), 0, out=offsets)
        order = offsets.sum(axis=1).argsort(kind="stable")
        edges = np.arange(size + 1) * len(X) // size
        return np.sort(order[np.random.default_rng(seed).integers(edges[:-1], edges[1:])])

    def _automatic_offset(self, rows: ValidatedArray, scores: Array) -> float:
        return self._guarded_offset(rows, scores, low_fence(scores))

    def _points(self, X: Array) -> Array:
        """The standardised columns, with zeros for those of categories, and then their one-hots."""
        points = self._standardizer(X)
        points.clip(-_FARTHEST, _FARTHEST, out=points)
        if not self._categories:
            return points
        points[:, [some.column for some in self._categories]] = 0
        return np.hstack([points, *(some.one_hot(X[:, some.column]) for some in self._categories)])

    def _nearest(self, queries: ValidatedArray) -> tuple[Array, Array]:
        """One row more than `n_neighbors_`, since the first can be the row itself."""
        index = self._index
        k = min(self.n_neighbors_ + 1, index.size)
        if not np.isnan(queries.largest):
            return index.nearest(queries, k)
        missing = np.isnan(queries.X)
        partial = missing.any(axis=1)
        indices = np.zeros((len(missing), k), np.intp)
        distances = np.zeros(indices.shape)
        if not partial.all():
            whole = check_rows(queries.X[~partial])
            indices[~partial], distances[~partial] = index.nearest(whole, k)
        partial &= ~missing.all(axis=1)
        if partial.any():
            # A value filled in would draw the search away from the rows that match the others.
            some = check_rows(queries.X[partial], allow="nan")
            found = Index(index.rows, resolve_metric("nan_euclidean")).nearest(some, k)[0]
            indices[partial] = found
            distances[partial] = np.column_stack(
                [self._terms(some.X, ranked).sum(axis=1) for ranked in found.T]
            ) ** (1 / self._exponent)
        return indices, distances

    @property
    def _exponent(self) -> int:
        return _EXPONENTS[self._index.metric.given]

    def _terms(self, points: Array, neighbors: Array) -> Array:
        """What each coordinate adds to a power of the distance; 0 where it is missing."""
        terms = np.abs(points - self._index.rows.X[neighbors]) ** self._exponent
        return np.fmax(terms, 0, out=terms)

    def _places(self, indices: Array, distances: Array) -> Array:
        """How many of a row's `n_neighbors_` places each of its nearest distinct rows fills."""
        counts = self._counts[indices]
        counts[:, 0] -= distances[:, 0] == 0
        left = self.n_neighbors_ - counts.cumsum(axis=1)
        counts += np.minimum(left, 0, out=left)
        return np.maximum(counts, 0, out=counts)

    def _mean_distances(self, points: ValidatedArray) -> Array:
        indices, distances = self._nearest(points)
        return (self._places(indices, distances) * distances).sum(axis=1) / self.n_neighbors_

    def _blames(self, points: ValidatedArray) -> Array:
        indices, distances = self._nearest(points)
        shares = self._places(indices, distances) / self.n_neighbors_
        shares /= np.where(distances > 0, distances, 1) ** (self._exponent - 1)
        total = np.zeros(points.X.shape)
        for neighbors, share in zip(indices.T, shares.T, strict=True):
            total += self._terms(points.X, neighbors) * share[:, None]
        first = self.n_features_in_
        for some in self._categories:
            stop = first + len(some.weights) + 1
            total[:, some.column] = total[:, first:stop].sum(axis=1)
            first = stop
        return total[:, : self.n_features_in_]

    def _by_blocks(self, answer: Callable[[ValidatedArray], Array], X: Array, out: Array) -> Array:
        """Fill `out` with the `answer` for each row, which its copies in a block share."""
        step = _BLOCK_VALUES // (self._index.rows.X.shape[1] + self.n_neighbors_) + 1
        for first in range(0, len(X), step):
            rows = X[first : first + step]
            places: Any = slice(None)
            if len(rows) > _FEW_ROWS:
                firsts = first_copies(rows)
                places = distinct_numbers(firsts)
                rows = read_only(rows[are_first(firsts)])
            out[first : first + step] = answer(check_rows(self._points(rows), allow="nan"))[places]
        return out

    def _scores(self, X: Array) -> Array:
        return -self._by_blocks(self._mean_distances, X, np.empty(len(X)))

    @row_wise
    def score_samples(self, X: ArrayLike) -> Array:
        """Return each row's negative mean distance to its neighbours: lower is stranger.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
        """
        return self._scores(self._check_rows(X).X)

    @row_wise
    def explain(self, X: ArrayLike) -> Array:
        """Return how much each feature made each row look anomalous; larger means more.

        It is the feature's part of the distances, so a row's values add up to its negative score.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        return self._blame(self._check_rows(X))

    def _blame(self, rows: ValidatedArray) -> Array:
        return self._by_blocks(self._blames, rows.X, allocate(rows.X.shape, np.float64))

    def _restore(self, sizes: Sizes) -> None:
        super()._restore(sizes)
        width = sizes["d"] + sum(len(some.weights) + 1 for some in self._categories)
        require(self._index.rows.X.shape[1] == width, "indexes other features.")
        require(self._index.metric.given in _EXPONENTS, "has an unknown metric.")

    @classmethod
    def _warm_up(cls) -> None:
        for metric in _EXPONENTS:
            for d in NARROW, WIDE:
                X = sample_rows(300, d)
                exercise(cls(metric=metric), X)
                X[::7, 0] = np.nan
                exercise(cls(metric=metric), X)
        warm_up_scans()
