"""Projections and classifiers for known classes."""

from ._linear import LinearDiscriminantAnalysis

__all__ = ["LinearDiscriminantAnalysis"]
