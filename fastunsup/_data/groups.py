"""Rows that belong to groups, each of which gets a model of its own."""

from typing import Any

import numpy as np

from fastunsup_kernels.methods.grouped import Grouping
from fastunsup_kernels.runtime import Array

from .columns import is_missing
from .frames import as_narwhals, is_frame, python_values
from .labels import encode_values, rows_in_order
from .validation import refuse_dask, refuse_unordered

# A group that costs more than this is better fitted alone, on all threads.
_MAX_NANOSECONDS = 2e7


def _read_keys(groups: Any) -> Any:
    """An array of numbers, dates or text if they are such, and otherwise a list."""
    refuse_dask(groups, "fit_predict_groups")
    refuse_unordered(groups, "groups")
    if is_frame(groups):
        return as_narwhals(groups).rows()
    groups = python_values(groups)
    if isinstance(groups, str | bytes) or not np.iterable(groups):
        raise TypeError(f"groups must hold a key for each row, such as a column; got {groups!r}.")
    if not hasattr(groups, "dtype"):
        return list(groups)
    keys = np.asarray(groups)
    return list(map(tuple, keys.tolist())) if keys.ndim == 2 else keys


def _with_none_if_missing(key: Any) -> Any:
    """NaN equals nothing, and each library has another mark for a missing value."""
    if isinstance(key, tuple):
        return tuple(map(_with_none_if_missing, key))
    return None if is_missing(key) else key


def _encode_keys(keys: Any) -> tuple[list[Any], Array]:
    if isinstance(keys, np.ndarray) and keys.dtype.kind in "biufmM":
        distinct, codes = np.unique(keys, return_inverse=True)
        return list(distinct) if keys.dtype.kind in "mM" else distinct.tolist(), codes
    found, codes = encode_values(keys.tolist() if isinstance(keys, np.ndarray) else keys, "Groups")
    distinct_keys, merged = encode_values(list(map(_with_none_if_missing, found)))
    return distinct_keys, merged[codes]


class GroupedRows:
    """`labels` are by row. The other arrays are by group, in the order of the `keys`."""

    def __init__(self, X: Any, n: int, groups: Any) -> None:
        self.X = X
        self.keys, self._codes = _encode_keys(_read_keys(groups))
        if not n:
            raise ValueError("X has no rows.")
        if len(self._codes) != n:
            raise ValueError(f"X has {n} rows, and groups has {len(self._codes)} keys.")
        self.sizes = np.bincount(self._codes)
        self.labels = np.empty(n, np.intp)
        self.done = np.zeros(len(self.keys), bool)
        self._members = rows_in_order(self._codes, len(self.keys))
        self._starts = np.append(0, np.cumsum(self.sizes))

    def members(self, group: int) -> Array:
        return self._members[self._starts[group] : self._starts[group + 1]]

    def holding(self, rows: Array) -> Array:
        """A mask of the groups that have any row in this mask."""
        return np.bincount(self._codes[rows], minlength=len(self.keys)) > 0

    def fit(self, kernel: Any, nanoseconds: Array, X: Array, *args: Any) -> None:
        """Run a kernel of `methods/grouped.py` on the groups that cost little."""
        chosen = np.flatnonzero(nanoseconds <= _MAX_NANOSECONDS)
        # Costly ones go first, to share out well, and so that no slice outlasts the one before.
        chosen = chosen[np.argsort(-nanoseconds[chosen])]
        grouping = Grouping(self._members, self._starts, chosen, self.labels, self.done)
        if len(chosen):
            kernel(len(chosen), len(chosen) * nanoseconds[chosen[0]], X, grouping, *args)
