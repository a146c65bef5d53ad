"""Classes that are known for some of the rows."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fastunsup_kernels.runtime import Array

from .columns import is_missing
from .frames import python_values
from .validation import refuse_dask

UNKNOWN = -1


def _is_unlabelled(value: Any) -> bool:
    if isinstance(value, str | bytes):  # NumPy turns a -1 among strings into "-1"
        return value.strip() in ("", "-1", "-1.0", b"", b"-1")
    return is_missing(value) or value == -1


def read_labels(y: Any, n: int) -> tuple[Array, Array]:
    """The classes in order, and each row's number among them; `UNKNOWN` if it is -1 or missing."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    refuse_dask(y)
    if getattr(y, "null_count", 0):
        y = python_values(y)
    if np.ma.is_masked(y) or (hasattr(y, "to_list") and np.asarray(y).dtype.kind == "f"):
        y = y.to_list() if hasattr(y, "to_list") else y.tolist()  # keeps nulls and whole numbers
    values = np.asarray(y, object if isinstance(y, list | tuple) else None)
    values = values if values.ndim == 1 else column_or_1d(values, warn=True)
    if len(values) != n:
        raise ValueError(f"Found inconsistent numbers of samples: {n} in X and {len(values)} in y.")
    if values.dtype.kind in "fiub":
        known = (values == values) & (values != -1)
        given = values[known]
    else:
        known = ~np.fromiter(map(_is_unlabelled, values.tolist()), bool, n)
        if values.dtype.kind == "U":  # which can hold NaN only as text
            known &= values != "nan"
        if len({isinstance(value, str) for value in values[known]}) > 1:
            raise ValueError("y mixes text and numbers.")
        given = np.array(values[known].tolist())
    if given.dtype.kind == "f" and np.isinf(given).any():
        raise ValueError("Input y contains infinity.")
    if given.dtype.kind == "f" or given.dtype.kind == "O":
        check_classification_targets(given)
    classes = np.unique(given)
    codes = np.full(n, UNKNOWN)
    codes[known] = classes.searchsorted(given)
    return classes, codes
