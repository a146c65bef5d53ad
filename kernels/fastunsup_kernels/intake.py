"""Bringing users' arrays into the layout that kernels read."""

import numpy as np

from .runtime import Array, block_range, count_blocks, kernel
from .vector import element

# A block's rows stay in the first-level cache while this many of their columns are filled.
_ROWS, _COLUMNS = 512, 8


@kernel
def _transpose(block: int, columns: Array, out: Array) -> None:
    (d, n), flat = columns.shape, out.reshape(-1)
    first, stop = block_range(block, _ROWS, n)
    for left in range(0, d, _COLUMNS):
        for i in range(first, stop):
            for j in range(left, min(left + _COLUMNS, d)):
                flat[np.uintp(i * d + j)] = element(columns, j * n + i)


def by_rows(X: Array) -> Array:
    """A C-ordered copy of a Fortran-ordered array, which is how data frames hold their values."""
    out = np.empty(X.shape, X.dtype)
    _transpose(count_blocks(len(X), _ROWS), X.size, X.T, out)
    return out


@kernel
def _standardize(block: int, X: Array, origin: Array, scale: Array, out: Array) -> None:
    first, stop = block_range(block, _ROWS, len(X))
    for i in range(np.uintp(first), np.uintp(stop)):
        for j in range(X.shape[1]):
            out[i, j] = (X[i, j] - origin[j]) / scale[j]


def standardized(X: Array, origin: Array, scale: Array) -> Array:
    """``(X - origin) / scale`` in float64."""
    out = np.empty(X.shape)
    _standardize(count_blocks(len(X), _ROWS), X.size, X, origin, scale, out)
    return out


@kernel
def _inspect(block: int, data: Array, indices: Array, indptr: Array, d: int, faults: Array) -> None:
    first, stop = block_range(block, _ROWS, len(indptr) - 1)
    found, low, high = 0, indptr[first], indptr[stop]
    for i in range(first, stop):
        found += not 0 <= indptr[i] <= indptr[i + 1] <= len(data)
    if found or low == high:
        faults[block] = found
        return
    # One flat loop vectorises. It counts every fall in the indices, even those between rows.
    values, columns = data[low:high], indices[low:high]
    for at in range(len(values)):
        found += (values[at] == 0) | (columns[at] < 0) | (columns[at] >= d)
    for at in range(len(values) - 1):
        found += columns[at + 1] <= columns[at]
    for i in range(first + 1, stop):
        if low < indptr[i] < indptr[i + 1]:
            found -= element(indices, indptr[i]) <= element(indices, indptr[i] - 1)
    faults[block] = found


def is_tidy(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> bool:
    """Whether these make a CSR matrix with sorted, distinct indices and no stored zeros."""
    if (len(indptr), len(indices)) != (shape[0] + 1, len(data)) or (indptr[0], indptr[-1]) != (
        0,
        len(data),
    ):
        return False
    faults = np.empty(count_blocks(shape[0], _ROWS), np.intp)
    _inspect(len(faults), len(data), data, indices, indptr, shape[1], faults)
    return not faults.any()
