"""The compiled code of fastunsup.

The names in ``__all__`` can be called from your own ``@njit`` functions, without importing
scikit-learn; see docs/embedding.md. Everything else in this package is private.
"""

from .distance.metrics import Metric
from .public import distances, lloyd_step, nearest_center

__all__ = ["Metric", "distances", "lloyd_step", "nearest_center"]
