"""Covariances that outliers cannot sway."""

from .._base.mirror import scikit_learn_names
from ._envelope import EllipticEnvelope
from ._robust import MinCovDet

__all__ = [
    "EllipticEnvelope",
    "MinCovDet",
]
__getattr__ = scikit_learn_names(__name__)
