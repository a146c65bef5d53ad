"""The stand-in for umap-learn's class."""

from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from ._estimators import StandIn, stand_in_class
from ._functions import Unsupported

# These steer umap-learn's approximate search, its draws and its progress bar.
_IGNORED = (
    "angular_rp_forest force_approximation_algorithm transform_queue_size transform_seed tqdm_kwds"
)


def _is_fitted_table(model: Any, X: Any) -> bool:
    fitted = model._index.rows.X
    if np.shape(X) != fitted.shape:
        return False
    rows = model._check_rows(X).X
    return sparse.issparse(rows) == sparse.issparse(fitted) and not (rows != fitted).sum()


def _call_ours(self: StandIn, model: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    """umap-learn gives float32 arrays, and gives the fitted table its fitted picture."""
    if kwargs.pop("ensure_all_finite", True) is not True:
        raise Unsupported("ensure_all_finite must be True")
    if method == "transform" and _is_fitted_table(model, *args, **kwargs):
        return vars(self)["embedding_"]
    result = getattr(model, method)(*args, **kwargs)
    return np.asarray(result, np.float32) if method.endswith("transform") else result


def _attributes_of(self: StandIn, model: Any, X: Any) -> dict[str, Any]:
    embedding = model.embedding_.astype(np.float32, copy=False)
    return StandIn._attributes_of(self, model, X) | {"embedding_": embedding}


UMAP = stand_in_class(
    import_module("umap").UMAP,
    __name__,
    _ignored=frozenset(_IGNORED.split()),
    _own_defaults=frozenset({"init", "precomputed_knn"}),
    _keeps_names=False,
    _call_ours=_call_ours,
    _attributes_of=_attributes_of,
)
