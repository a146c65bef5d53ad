"""What transformers of numeric rows have in common."""

from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fastunsup_kernels.runtime import Array

from .._data.validation import ValidatedArray, check_rows
from .rows import RowEstimator


class FloatTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """Keeps float32, and names its columns after the class.

    List it before `ClusterMixin`, whose tags say that no dtype is kept.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Reducer(FloatTransformer, RowEstimator):
    components_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_codes(self, X: Any) -> ValidatedArray:
        self._require_fitted("n_features_in_")
        codes = check_rows(X)
        if codes.X.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.X.shape[1]} columns, "
                f"but the model has {self._n_features_out} components."
            )
        return codes
