"""How many rows each pair of groups from two labellings shares."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from fastunsup_kernels.runtime import Array

from .._base.warn import warn
from .._data.labels import distinct_labels, encode_values
from .._data.validation import refuse_unordered

# A whole table is counted if it has at most this many cells a row. Otherwise the rows are sorted.
_CELLS_PER_ROW = 2


class Contingency(NamedTuple):
    """The counts that are not zero, in no order: no score needs to know which cell is which."""

    cells: Array
    row_sizes: Array
    column_sizes: Array

    @property
    def is_perfect(self) -> bool:
        """Whether the labellings differ only in the names of their groups."""
        return len(self.cells) == len(self.row_sizes) == len(self.column_sizes)

    def entropies(self) -> tuple[float, float, float]:
        """Of the rows, of the columns, and the information that they share."""
        joint, first, second = map(_entropy, self)
        if len(self.cells) in (len(self.row_sizes), len(self.column_sizes)):
            return first, second, min(first, second)  # one labelling refines the other
        shared = first + second - joint
        return first, second, shared if shared > 4 * math.ulp(joint) else 0.0


def _entropy(counts: Array) -> float:
    """Equal counts give the same bits in any order."""
    shares = np.sort(counts) / counts.sum()
    return abs(float((shares * np.log(shares)).sum()))


def _read(labels: Any, name: str) -> Array:
    refuse_unordered(labels, name)
    array = np.asarray(labels)
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1D: shape is {array.shape}.")
    if np.ma.is_masked(labels) or (array.dtype.kind in "mM" and np.isnat(array).any()):
        raise ValueError(f"{name} has missing values.")
    if isinstance(labels, list | tuple) and (
        array.dtype.kind in "US"
        or (array.dtype.kind == "f" and np.abs(array).max(initial=0) >= 2**53)
    ):
        return np.array(labels, object)  # NumPy would turn NaN into text, and round huge integers
    if array.dtype.kind == "f":
        if not np.isfinite(array).all():
            raise ValueError(f"{name} contains NaN or infinity.")
        if (array != np.rint(array)).any():
            warn(f"{name} holds fractions, but labels are expected: each value is its own group.")
        elif np.abs(array).max(initial=0) < np.float64(2**62):
            return array.astype(np.intp)
    return array


def _is_known(label: Any) -> bool:
    """NaN differs from itself, and comparing pandas' NA gives NA."""
    same = label == label
    return label is not None and isinstance(same, bool | np.bool_) and bool(same)


def _codes(labels: Array, name: str) -> tuple[Array, int]:
    """Numbers from zero, some of which may be unused, and a bound on them."""
    if labels.dtype.kind in "iub" and labels.dtype != np.uint64:
        low, high = int(labels.min()), int(labels.max())
        if high - low <= len(labels):
            return np.subtract(labels, low, dtype=np.intp) if low else labels, high - low + 1
    if labels.dtype.kind in "OUS":
        names, codes = encode_values(labels.tolist(), "Labels")
        if not all(map(_is_known, names)):
            raise ValueError(f"{name} has missing values.")
        return codes, len(names)
    distinct, codes, _ = distinct_labels(labels, len(labels))
    return codes, len(distinct)


def _positive(counts: Array) -> Array:
    return counts[counts > 0]


def count_pairs(labels_true: Any, labels_pred: Any) -> Contingency:
    first, second = _read(labels_true, "labels_true"), _read(labels_pred, "labels_pred")
    n = len(first)
    if len(second) != n:
        raise ValueError(f"Found inconsistent numbers of samples: {n} and {len(second)} labels.")
    if not n:
        return Contingency(*np.empty((3, 0), np.intp))
    rows, height = _codes(first, "labels_true")
    columns, width = _codes(second, "labels_pred")
    cells = np.multiply(rows, width, dtype=np.intp)
    cells += columns
    if height * width <= _CELLS_PER_ROW * n + 1000:
        table = np.bincount(cells, minlength=height * width).reshape(height, width)
        return Contingency(*map(_positive, (table, table.sum(axis=1), table.sum(axis=0))))
    counts = np.unique_counts(cells).counts
    return Contingency(counts, _positive(np.bincount(rows)), _positive(np.bincount(columns)))


def read_table(table: Any) -> Contingency:
    table = check_array(table, accept_sparse="csr", dtype=np.float64, ensure_non_negative=True)
    cells = sparse.find(table)[2] if sparse.issparse(table) else table
    sizes = (np.asarray(table.sum(axis=axis)).ravel() for axis in (1, 0))
    return Contingency(*map(_positive, (cells, *sizes)))
