"""Estimators of numeric rows, which say once what rows they take."""

from collections.abc import Callable
from typing import Any, ClassVar

from .._base.estimator import Estimator
from .._data.validation import ValidatedArray, check_features, check_rows


class RowEstimator(Estimator):
    _accepts_sparse: ClassVar[bool] = True
    _accepts_nan: ClassVar[bool] = False
    # A model that has this can answer. Where users assemble models, it is one that they assign.
    _fitted_attribute: ClassVar[str] = "n_features_in_"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._accepts_sparse
        tags.input_tags.allow_nan = self._accepts_nan
        return tags

    def _read_rows(self, X: Any) -> ValidatedArray:
        allow: Any = "nan" if self._accepts_nan else None
        return check_rows(X, accept_sparse=self._accepts_sparse, allow=allow)

    def _check_rows(
        self, X: Any, *, reset: bool = False, read: Callable[[Any], ValidatedArray] | None = None
    ) -> ValidatedArray:
        """Rows for a fitted model, or with `reset` for a new fit. `read` replaces `_read_rows`."""
        if not reset:
            self._require_fitted(self._fitted_attribute)
        return check_features(self, X, reset=reset, read=read or self._read_rows)
