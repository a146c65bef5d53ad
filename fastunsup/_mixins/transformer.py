"""What transformers of numeric rows have in common."""

from typing import Any, ClassVar

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fastunsup_kernels.runtime import Array

from .._base.estimator import Estimator
from .._data.validation import Checked, check_features, check_rows


class FloatTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """Takes dense or sparse rows, keeps float32, and names its columns after the class.

    List it before `ClusterMixin`, whose tags say that no dtype is kept.
    """

    _accepts_sparse: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._accepts_sparse
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Reducer(FloatTransformer, Estimator):
    components_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_new_rows(self, X: Any) -> Checked:
        self._require_fitted("n_features_in_")
        return check_features(self, X, reset=False, accept_sparse=self._accepts_sparse)

    def _check_codes(self, X: Any) -> Checked:
        self._require_fitted("n_features_in_")
        codes = check_rows(X)
        if codes.X.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.X.shape[1]} columns, "
                f"but the model has {self._n_features_out} components."
            )
        return codes
