"""Labels, keys and items of any kind, as numbers from zero."""

from array import array
from collections import defaultdict
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite

from fastunsup_kernels.runtime import Array

from .._base.sklearn_internals import as_column
from .validation import refuse_unordered


def distinct_labels(labels: Any, n: int) -> tuple[Array, Array, Array]:
    """The labels in order, each row's cluster number as int32, and the size of each cluster."""
    if not (type(labels) is np.ndarray and labels.ndim == 1):
        refuse_unordered(labels, "labels")
        labels = as_column(labels, "labels")
    if len(labels) != n:
        raise ValueError(f"Found inconsistent numbers of samples: {n} rows, {len(labels)} labels.")
    if labels.dtype.kind == "i" and int(labels.max()) - int(labels.min()) <= n:
        offsets = np.subtract(labels, labels.min(), dtype=np.intp)  # counting spares a sort
        sizes = np.bincount(offsets)
        names = np.flatnonzero(sizes) + labels.min()
        codes = (np.cumsum(sizes > 0, dtype=np.int32) - 1)[offsets]
        sizes = sizes[sizes > 0]
    else:
        try:
            assert_all_finite(labels, input_name="labels")
            names, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        except TypeError as error:
            raise ValueError("labels mix types or have missing values.") from error
    return names, codes.astype(np.int32, copy=False), sizes


def rows_in_order(codes: Array, n_codes: int) -> Array:
    """By their codes, and then by their own numbers."""
    narrow = codes.astype(np.min_scalar_type(n_codes))  # NumPy sorts those in linear time
    return narrow.argsort(kind="stable")


def members_of(codes: Array, sizes: Array) -> list[Array]:
    """Each cluster's row numbers, in order."""
    return np.split(rows_in_order(codes, len(sizes)), np.cumsum(sizes)[:-1])


def encode_labels(labels: Any, n: int) -> tuple[Array, Array]:
    """The numbers and sizes, for a score: it needs two clusters, one of them with two rows."""
    _, codes, sizes = distinct_labels(labels, n)
    if not 1 < len(sizes) < n:
        raise ValueError(
            f"Number of labels is {len(sizes)}. Valid values are 2 to n_samples - 1 (inclusive)"
        )
    return codes, sizes


def encode_values(values: list[Any], what: str = "Items") -> tuple[list[Any], Array]:
    """The distinct values, and each value's place among them."""
    if values and type(values[0]) is int:
        # Small whole numbers, the usual case, need no hashing, which takes ten times as long.
        with suppress(TypeError, OverflowError):
            numbers = np.asarray(array("I", values))
            if numbers.max() <= 4 * len(values):
                present = np.zeros(numbers.max() + 1, bool)
                present[numbers] = True
                codes = (np.cumsum(present, dtype=np.int32) - 1).take(numbers)
                return np.flatnonzero(present).tolist(), codes
    places: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    except TypeError as error:
        raise TypeError(
            f"{what} must be hashable, such as strings, numbers or tuples: {error}"
        ) from None
    return list(places), codes
