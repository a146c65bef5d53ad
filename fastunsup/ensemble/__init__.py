"""Ensembles of trees."""

from ._isolation import IsolationForest

__all__ = ["IsolationForest"]
