"""Timing an estimator beside its peer, on your own data."""

from ._compare import Comparison, compare

__all__ = ["Comparison", "compare"]
