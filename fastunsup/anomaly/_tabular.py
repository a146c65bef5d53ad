"""Detectors that take a table as it comes, with categories and missing values."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastunsup_kernels.runtime import Array

from .._base.fields import Sizes, require
from .._data.validation import ValidatedArray, check_magnitude, check_rows, largest_known
from ._categories import Categories, find_categories, read_table
from ._composed import ComposedDetector

# An automatic offset flags at most this share of the rows, less so many standard errors, which
# keeps it under 2% for new rows too.
_MAX_FLAGGED = 0.015
_STANDARD_ERRORS = 1.5
# But up to this share are flagged if they score this many times as low as all the others.
_MAX_GROSS = 0.1
_GROSS_RATIO = 3
# Scores of the same row agree to this share.
_ROUNDING = 1e-9


def _capped_offset(ordered: Array, n: int) -> float:
    """The lowest offset that flags as many of these sorted scores as `n` rows allow.

    The lowest, because new rows also fall between the last flagged score and the next.
    """
    expected = _MAX_FLAGGED * n
    allowed = max(int(expected - _STANDARD_ERRORS * expected**0.5), int(n >= 50))
    if allowed >= len(ordered):
        return 0.0
    return min(ordered[allowed], ordered[max(allowed - 1, 0)] * (1 - _ROUNDING))


def _gap_offset(ordered: Array) -> float:
    """The score just above the last wide gap among the lowest, or else minus infinity."""
    # A share of the distinct scores too, as discrete rows have few, with wide gaps between them.
    distinct = 1 + np.count_nonzero(np.diff(ordered))
    tail = np.unique(ordered[: max(int(_MAX_GROSS * len(ordered)), 1) + 1])
    tail = tail[: int(_MAX_GROSS * distinct + 0.5) + 1]
    gaps = np.flatnonzero(tail[:-1] < _GROSS_RATIO * tail[1:])
    return tail[gaps + 1].max(initial=-np.inf)


def _is_small_step(column: Array, values: Array) -> Array:
    """Whether each value is about as near to the column's median as any other value comes."""
    known = column[column == column].astype(float)
    if not len(known):
        return np.zeros(len(values), bool)
    median = np.partition(known, len(known) // 2)[len(known) // 2]
    step = np.abs(known - median).min(where=known != median, initial=np.inf)
    return np.abs(values - median) <= _GROSS_RATIO * step


class CodedRows(NamedTuple):
    """A table that an ensemble has read, so that its members need not."""

    rows: ValidatedArray
    categories: Sequence[Categories]


class TabularDetector(ComposedDetector):
    _accepts_nan = True
    _categories: Sequence[Categories] = ()

    def _read_rows(self, X: Any, name: str = "X") -> ValidatedArray:
        if isinstance(X, CodedRows):
            return X.rows
        if self._categories:
            return read_table(X, self._categories, self.n_features_in_, name)
        return check_rows(X, allow="nan", name=name)

    def _learn_columns(self, X: Any) -> ValidatedArray:
        if isinstance(X, CodedRows):
            self._categories = list(X.categories)
            return X.rows
        self._categories = []
        try:
            rows = check_rows(X, allow="nan")
        except ValueError:
            self._categories = find_categories(X)
            if not self._categories:
                raise
        if self._categories:
            rows = read_table(X, self._categories, X.shape[1])
        if np.isnan(rows.largest):
            check_magnitude(largest_known(rows.X))
        return rows

    def _check_rows(
        self, X: Any, *, reset: bool = False, read: Callable[[Any], ValidatedArray] | None = None
    ) -> ValidatedArray:
        return super()._check_rows(X, reset=reset, read=self._learn_columns if reset else read)

    def _blame(self, rows: ValidatedArray) -> Array | None:
        """What `explain` gives, if it can."""
        raise NotImplementedError

    def _are_marked(self, rows: ValidatedArray, some: Array) -> Array:
        """Which of `some` rows stand out mainly by a category, a yes or no, or a small count."""
        marked = np.zeros(len(some), bool)
        suspects = rows.take(some)
        if (blame := self._blame(suspects)) is None:
            return marked
        causes = blame.argmax(axis=1)
        coded = {categories.column for categories in self._categories}
        for j in np.unique(causes):
            own = causes == j
            marked[own] = j in coded or _is_small_step(rows.X[:, j], suspects.X[own, j])
        return marked

    def _guarded_offset(self, rows: ValidatedArray, scores: Array, fence: float) -> float:
        """`fence`, lowered until it flags few of these scores, which are zero or less.

        A long tail crosses any fixed fence. Only a wide gap tells that many rows are not part of
        it, and not even that in a discrete column, which has nothing between its values.
        """
        n = len(scores)
        ordered = np.sort(scores)
        capped = _capped_offset(ordered, n)
        offset = min(fence, max(capped, _gap_offset(ordered)))
        beyond = np.flatnonzero(scores < offset)
        if len(beyond) > ordered.searchsorted(capped):
            marked = scores[beyond[self._are_marked(rows, beyond)]]
            offset = min(offset, _capped_offset(np.sort(marked), n))
        return float(offset)

    def _restore(self, sizes: Sizes) -> None:
        columns = [some.column for some in self._categories]
        require(np.all(np.diff([-1, *columns, sizes["d"]]) > 0), "codes unknown columns.")
