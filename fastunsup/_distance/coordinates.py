"""Validated rows in the coordinates, and the dtype, in which the tiles measure a metric."""

from typing import Any

import numpy as np

from fastunsup_kernels.blocks.distance.metrics import EMBEDDED, HAVERSINE, POLE, Metric, embed
from fastunsup_kernels.blocks.distance.sparse import unit_rows
from fastunsup_kernels.blocks.magnitude import suits_single
from fastunsup_kernels.runtime import read_only

from .._data.validation import as_floats, check_magnitude
from .metric import ResolvedMetric


def working_dtype(metric: ResolvedMetric, dtype: Any, largest: float) -> Any:
    """The dtype to measure in: float32 is widened where its squares would leave its range."""
    if metric.scale_free:
        return dtype
    check_magnitude(largest)
    if suits_single(largest):
        return dtype
    return np.dtype(np.float64)


def coordinates(metric: ResolvedMetric, X: Any, dtype: Any) -> Any:
    """The rows as the kernels take them."""
    X = as_floats(X, dtype)
    kind = metric.kind
    if not isinstance(X, np.ndarray):
        if not metric.accepts_sparse:
            raise TypeError(
                f"Metric {Metric(kind).name.lower()!r} does not support sparse input; "
                "euclidean, sqeuclidean, manhattan, cosine and jaccard do."
            )
        # Cosines come from float64 dot products, which unit rows in float32 would spoil.
        if metric.binary:
            return type(X)(((X.data != 0).astype(dtype), X.indices, X.indptr), X.shape)
        return unit_rows(X.astype(np.float64, copy=False)) if metric.angular else X
    if metric.coding:
        return metric.coding.with_weights(X)
    if kind == HAVERSINE:
        if X.shape[1] != 2:
            raise ValueError(
                f"Haversine distance needs latitude and longitude, got {X.shape[1]} columns."
            )
        if (latitude := np.abs(X[:, 0]).max()) > POLE:
            raise ValueError(
                f"A latitude of ±{latitude:g} lies outside ±π/2: degrees must be converted to "
                "radians (numpy.radians), with latitude in the first column."
            )
    return read_only(embed(kind, X)) if kind in EMBEDDED else X
