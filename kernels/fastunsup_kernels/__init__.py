"""The compiled code of fastunsup.

The names in ``__all__`` can be called from your own ``@njit`` functions, without importing
scikit-learn; see docs/embedding.md. Everything else in this package is private.
"""

from .api.forest import isolation_score
from .api.kmeans import lloyd_step, nearest_center
from .api.neighbors import build_index, nearest_rows, rows_within
from .api.pairs import distances
from .blocks.distance.metrics import Metric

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
