"""Mixture models."""

from .._base.mirror import scikit_learn_names
from ._bayesian import BayesianGaussianMixture
from ._binomial import BinomialMixture
from ._gaussian import GaussianMixture

__all__ = ["BayesianGaussianMixture", "BinomialMixture", "GaussianMixture"]
__getattr__ = scikit_learn_names(__name__)
