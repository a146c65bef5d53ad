"""The compiled code of fastunsup.

The names in ``__all__`` can be called from your own ``@njit`` functions, without importing
scikit-learn; see docs/compiled-code.md. Everything else in this package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.association import count_itemsets  # noqa: F401
    from .api.density import dbscan  # noqa: F401
    from .api.forest import grow_forest, isolation_score, replace_tree  # noqa: F401
    from .api.kmeans import kmeans, lloyd_step, nearest_center  # noqa: F401
    from .api.models import predict_row, score_row, transform_row  # noqa: F401
    from .api.neighbors import build_index, nearest_rows, query_workspace, rows_within  # noqa: F401
    from .api.pairs import distances  # noqa: F401
    from .blocks.distance.metrics import Metric  # noqa: F401
    from .blocks.status import Status  # noqa: F401

# Imported on first use, so that an estimator does not wait for them.
_EXPORTS = {
    "api.association": ["count_itemsets"],
    "api.density": ["dbscan"],
    "api.forest": ["grow_forest", "isolation_score", "replace_tree"],
    "api.kmeans": ["kmeans", "lloyd_step", "nearest_center"],
    "api.models": ["predict_row", "score_row", "transform_row"],
    "api.neighbors": ["build_index", "nearest_rows", "query_workspace", "rows_within"],
    "api.pairs": ["distances"],
    "blocks.distance.metrics": ["Metric"],
    "blocks.status": ["Status"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
