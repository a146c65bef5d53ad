"""The compiled code of fastunsup.

The names in ``__all__`` can be called from your own ``@njit`` functions, without importing
scikit-learn; see docs/embedding.md. Everything else in this package is private.
"""

from .distance.metrics import Metric
from .public import distances, lloyd_step, nearest_center
from .public_forest import isolation_score
from .public_neighbors import build_index, nearest_rows, rows_within

__all__ = [
    "Metric",
    "build_index",
    "distances",
    "isolation_score",
    "lloyd_step",
    "nearest_center",
    "nearest_rows",
    "rows_within",
]
