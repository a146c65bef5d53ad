"""What transformers of numeric rows have in common."""

from typing import Any, ClassVar

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin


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
