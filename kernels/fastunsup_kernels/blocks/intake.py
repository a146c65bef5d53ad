"""Bringing users' arrays into the layout that kernels read."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..runtime import Array, allocate, block_range, count_blocks, inline, kernel
from ..vector import element

# A block's rows stay in the first-level cache while this many of their columns are filled.
_ROWS = 512
_COLUMNS = 8


@kernel
def _transpose(block: int, columns: Array, out: Array) -> None:
    """Reads `columns` (d, n). Writes a block of its transpose to `out` (n, d)."""
    d, n = columns.shape
    flat = out.reshape(-1)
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


# The types that `_write_columns` reads in place, by their codes there.
_TYPE_CODES = {
    np.dtype(name): code
    for code, name in enumerate(["f8", "f4", "i8", "i4", "i2", "i1", "u4", "u2", "u1"])
}
# Shorter columns are copied by NumPy in less time than it takes to find their addresses.
_MIN_ROWS_IN_PLACE = 256


@intrinsic
def _pointer(typing: Any, address: Any, kind: Any) -> Any:
    pointer = types.CPointer(kind.instance_type)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(pointer))

    return pointer(types.intp, kind), emit


@inline
def _convert(values: Any, step: int, first: int, count: int, out: Array) -> None:
    for i in range(count):
        out[i] = values[(first + i) * step]


@inline
def _read_column(address: int, step: int, code: int, first: int, count: int, out: Array) -> None:
    if code == 0:
        _convert(_pointer(address, np.float64), step, first, count, out)
    elif code == 1:
        _convert(_pointer(address, np.float32), step, first, count, out)
    elif code == 2:
        _convert(_pointer(address, np.int64), step, first, count, out)
    elif code == 3:
        _convert(_pointer(address, np.int32), step, first, count, out)
    elif code == 4:
        _convert(_pointer(address, np.int16), step, first, count, out)
    elif code == 5:
        _convert(_pointer(address, np.int8), step, first, count, out)
    elif code == 6:
        _convert(_pointer(address, np.uint32), step, first, count, out)
    elif code == 7:
        _convert(_pointer(address, np.uint16), step, first, count, out)
    else:
        _convert(_pointer(address, np.uint8), step, first, count, out)


@kernel
def _write_columns(block: int, sources: Array, left: int, out: Array) -> None:
    """Read `sources` (count, 3): each column's address, step and type code. Write `out` (n, d).

    Addresses, unlike a tuple of arrays, let one compiled kernel serve every mix of types.
    """
    first, stop = block_range(block, _ROWS, len(out))
    flat = out.reshape(-1)
    # The padding keeps the tile's columns out of one another's cache sets.
    tile = np.empty((len(sources), _ROWS + 16), out.dtype)
    for j in range(len(sources)):
        _read_column(sources[j, 0], sources[j, 1], sources[j, 2], first, stop - first, tile[j])
    for i in range(stop - first):
        start = (first + i) * out.shape[1] + left
        for j in range(len(sources)):
            flat[np.uintp(start + j)] = element(tile, j * (_ROWS + 16) + i)


def _readable(column: Array) -> Array:
    if column.dtype == np.bool_:
        return column.view(np.uint8)
    return column if column.dtype in _TYPE_CODES and column.flags.aligned else column.astype(float)


def write_columns(columns: list[Array], out: Array, left: int) -> None:
    """Write columns of any real types and strides to the C-ordered `out`, from column `left`."""
    if left + len(columns) > out.shape[1] or any(c.shape != out.shape[:1] for c in columns):
        raise ValueError(f"The columns do not fit an array of shape {out.shape}.")
    if len(out) < _MIN_ROWS_IN_PLACE:
        for j, column in enumerate(columns, left):
            out[:, j] = column
        return
    held = list(map(_readable, columns))  # alive while the kernel reads their memory
    sources = [(c.ctypes.data, c.strides[0] // c.itemsize, _TYPE_CODES[c.dtype]) for c in held]
    n_blocks = count_blocks(len(out), _ROWS)
    _write_columns(n_blocks, len(out) * len(held), np.array(sources, np.intp), left, out)


@kernel
def _standardize(block: int, X: Array, origin: Array, scale: Array, out: Array) -> None:
    """Reads `X` (n, d), `origin` and `scale` (d,). Writes a block of `out` (n, d)."""
    first, stop = block_range(block, _ROWS, len(X))
    for i in range(np.uintp(first), np.uintp(stop)):
        for j in range(X.shape[1]):
            out[i, j] = (X[i, j] - origin[j]) / scale[j]


def standardized(X: Array, origin: Array, scale: Array) -> Array:
    """``(X - origin) / scale`` in float64."""
    out = allocate(X.shape, np.float64)
    _standardize(count_blocks(len(X), _ROWS), X.size, X, origin, scale, out)
    return out


@kernel
def _inspect(block: int, data: Array, indices: Array, indptr: Array, d: int, faults: Array) -> None:
    """Count what keeps a block of CSR rows from being canonical.

    Reads `data` and `indices` (nnz,) and `indptr` (n + 1,). Writes `faults` (blocks,).
    """
    first, stop = block_range(block, _ROWS, len(indptr) - 1)
    found = 0
    low = indptr[first]
    high = indptr[stop]
    for i in range(first, stop):
        found += not 0 <= indptr[i] <= indptr[i + 1] <= len(data)
    if found or low == high:
        faults[block] = found
        return
    # One flat loop vectorises. It counts every fall in the indices, even those between rows.
    values = data[low:high]
    columns = indices[low:high]
    for at in range(len(values)):
        found += (values[at] == 0) | (columns[at] < 0) | (columns[at] >= d)
    for at in range(len(values) - 1):
        found += columns[at + 1] <= columns[at]
    for i in range(first + 1, stop):
        if low < indptr[i] < indptr[i + 1]:
            found -= element(indices, indptr[i]) <= element(indices, indptr[i] - 1)
    faults[block] = found


def is_canonical(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> bool:
    """Whether these make a CSR matrix with sorted, distinct indices and no stored zeros."""
    if (len(indptr), len(indices)) != (shape[0] + 1, len(data)) or (indptr[0], indptr[-1]) != (
        0,
        len(data),
    ):
        return False
    faults = np.empty(count_blocks(shape[0], _ROWS), np.intp)
    _inspect(len(faults), len(data), data, indices, indptr, shape[1], faults)
    return not faults.any()
