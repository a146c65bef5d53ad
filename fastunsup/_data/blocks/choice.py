"""Reading the rows of a fit that can work a block at a time."""

from functools import partial
from typing import Any

import numpy as np

from ..._base.lazy import is_dask
from ..points import Points
from ..validation import check_features, check_rows
from .base import Blocks, Reader
from .mapped import MappedBlocks, is_large_map

Rows = Points | Blocks


def training_rows(
    estimator: Any,
    X: Any,
    sample_weight: Any,
    *,
    reset: bool,
    spherical: bool = False,
    min_dtype: Any = np.float32,
    **options: Any,
) -> Rows:
    """As `check_features`, for rows wherever they are."""
    source: Any = None
    if is_dask(X):
        from .partitions import DaskBlocks, sample_row

        source = DaskBlocks
        sample = sample_row(X)
    elif is_large_map(X):
        source = MappedBlocks
        sample = X[:1]
    rows = check_features(
        estimator, sample if source else X, reset=reset, read=partial(check_rows, **options)
    )
    dtype = np.promote_types(rows.X.dtype, min_dtype)
    if source:
        return source(X, sample_weight, Reader(dtype, spherical, options))
    if dtype != rows.X.dtype:
        rows = rows.astype(dtype)
    return Points.of(rows, sample_weight, spherical)
