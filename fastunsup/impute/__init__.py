"""Filling in missing values."""

from .._base.mirror import scikit_learn_names
from ._neighbors import KNNImputer

__all__ = [
    "KNNImputer",
]
__getattr__ = scikit_learn_names(__name__)
