"""Projections and classifiers for known classes."""

from .._base.mirror import scikit_learn_names
from ._linear import LinearDiscriminantAnalysis

__all__ = ["LinearDiscriminantAnalysis"]
__getattr__ = scikit_learn_names(__name__)
