"""Letting labels or a numeric target reshape UMAP's graph."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import Array

from .._data.targets import UNKNOWN, read_labels
from .._data.validation import check_rows
from .._distance.metric import resolve_metric
from .._search.fuzzy import fuzzy_graph, fuzzy_union
from .._search.index import Index

# A link between classes is weakened as by this distance, over 1 less the target's weight. One to a
# row without a label is weakened as by the second.
_BETWEEN_CLASSES = 2.5
_TO_UNLABELLED = 1.0
# No link is weakened below this, so that every row keeps a strongest one.
_MIN_STRENGTH = 1e-8


def _is_numeric(y: Any) -> bool:
    values = np.asarray(y)
    if values.ndim == 2 and values.shape[1] > 1:
        return True
    if values.dtype.kind not in "fiu":
        return False
    known = values[np.isfinite(values) & (values != UNKNOWN)]
    return bool((known % 1).any()) or len(np.unique(known)) > len(values) / 2


def _by_classes(graph: Any, y: Any, weight: float) -> Any:
    codes = read_labels(y, graph.shape[0])[1]
    own, other = codes.repeat(np.diff(graph.indptr)), codes[graph.indices]
    apart = math.exp(-_BETWEEN_CLASSES / (1 - weight)) if weight < 1 else 0
    factors = np.where(own == other, 1, max(apart, _MIN_STRENGTH))
    factors[(own == UNKNOWN) | (other == UNKNOWN)] = math.exp(-_TO_UNLABELLED)
    return sparse.csr_array((graph.data * factors, graph.indices, graph.indptr), graph.shape)


def _by_numbers(graph: Any, y: Any, weight: float, metric: Any, k: int) -> Any:
    """The weighted product of the rows' graph and the target's, on the edges of either."""
    n = graph.shape[0]
    values = check_rows(np.reshape(np.asarray(y), (len(y), -1)), name="y")
    if len(values.X) != n:
        raise ValueError(f"Found inconsistent numbers of samples: {n} in X and {len(y)} in y.")
    target = fuzzy_graph(*Index(values, resolve_metric(metric)).neighbors(None, k), None)
    both = graph.astype(np.complex128) + 1j * target.astype(np.complex128)
    parts = both.data.real, both.data.imag
    left, right = (np.maximum(part, max(part[part > 0].min() / 2, _MIN_STRENGTH)) for part in parts)
    larger = max(weight, 1 - weight)
    strengths = left ** ((1 - weight) / larger) * right ** (weight / larger)
    return sparse.csr_array((strengths, both.indices, both.indptr), graph.shape)


def supervised(graph: Any, y: Any, metric: Any, weight: float, k: int) -> Any:
    """`metric` is "categorical", "auto", or that in which a target finds its `k` neighbours."""
    if metric == "auto":
        metric = "euclidean" if _is_numeric(y) else "categorical"
    if not graph.nnz:
        return graph
    if metric == "categorical":
        graph = _by_classes(graph, y, weight)
    else:
        graph = _by_numbers(graph, y, weight, metric, k)
    # Each row's strongest link counts fully again.
    strongest: Array = graph.max(axis=1).toarray().ravel()
    graph.data /= strongest.repeat(np.diff(graph.indptr))
    return fuzzy_union(graph.astype(np.float32))
