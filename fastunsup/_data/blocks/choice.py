"""Reading the rows of a fit that can work a block at a time."""

from typing import Any

import numpy as np

from ..._base.lazy import is_dask
from ..points import Points
from ..validation import as_floats, check_features
from .base import Blocks, Reader
from .mapped import MappedBlocks, is_large_map

Rows = Points | Blocks


def training_rows(
    estimator: Any,
    X: Any,
    sample_weight: Any,
    *,
    reset: bool,
    metric: str = "euclidean",
    least_dtype: Any = np.float32,
    **options: Any,
) -> Rows:
    """As `check_features`, for rows wherever they are."""
    source: Any = None
    if is_dask(X):
        from .partitions import DaskBlocks, sample_row

        source, sample = DaskBlocks, sample_row(X)
    elif is_large_map(X):
        source, sample = MappedBlocks, X[:1]
    rows = check_features(estimator, sample if source else X, reset=reset, **options)
    dtype = np.promote_types(rows.X.dtype, least_dtype)
    if source:
        return source(X, sample_weight, Reader(dtype, metric, options))
    if dtype != rows.X.dtype:
        rows = rows._replace(X=as_floats(rows.X, dtype))
    return Points.of(rows, sample_weight, metric)
