"""Mixture models."""

from ._binomial import BinomialMixture
from ._gaussian import GaussianMixture

__all__ = ["BinomialMixture", "GaussianMixture"]
