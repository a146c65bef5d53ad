"""Detectors that take a table as it comes, with categories and missing values."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.fields import Sizes, require
from .._data.validation import ValidatedArray, check_magnitude, check_rows
from ._categories import Categories, find_categories, read_table
from ._composed import ComposedDetector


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
            check_magnitude(np.fmax.reduce(np.abs(rows.X), axis=None))
        return rows

    def _check_rows(
        self, X: Any, *, reset: bool = False, read: Callable[[Any], ValidatedArray] | None = None
    ) -> ValidatedArray:
        return super()._check_rows(X, reset=reset, read=self._learn_columns if reset else read)

    def _restore(self, sizes: Sizes) -> None:
        columns = [some.column for some in self._categories]
        require(np.all(np.diff([-1, *columns, sizes["d"]]) > 0), "codes unknown columns.")
