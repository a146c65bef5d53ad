"""Ensembles of trees."""

from .._base.mirror import scikit_learn_names
from ._isolation import IsolationForest

__all__ = ["IsolationForest"]
__getattr__ = scikit_learn_names(__name__)
