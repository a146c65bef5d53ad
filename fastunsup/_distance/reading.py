"""Reading the tables of a call that takes any metric, Gower's and the caller's own included."""

from functools import partial
from typing import Any

import numpy as np

from fastunsup_kernels.runtime import read_only

from .._data.frames import is_sparse_frame
from .._data.validation import ValidatedArray, refuse_dask
from .gower import GowerCoding
from .metric import ResolvedMetric


def _as_given(metric: ResolvedMetric, X: Any, name: str = "X") -> ValidatedArray:
    """For the caller's own function, booleans, whole numbers, text and objects stay as they are."""
    refuse_dask(X)
    if is_sparse_frame(X):
        return metric.check_rows(X, name)
    items = np.asarray(X)
    if items.dtype.kind in "biuSUO" and items.ndim and items.size and not np.ma.is_masked(X):
        return ValidatedArray(read_only(items), 0)
    return metric.check_rows(X, name)


def read_pair(
    X: Any, Y: Any, metric: ResolvedMetric
) -> tuple[ValidatedArray, ValidatedArray | None]:
    """Both tables; the second stays None if it is."""
    if metric.gower:
        coding = GowerCoding(X if Y is None else Y, metric.options)
        return coding.encode(X), None if Y is None else coding.encode(Y)
    read = partial(_as_given, metric) if metric.by_function else metric.check_rows
    return read(X), None if Y is None else read(Y, "Y")
