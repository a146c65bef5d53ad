"""Distances from sparse rows, at a cost that follows their non-zeros.

Each is the two rows' norms less a sum over the features that they share. Where that subtraction
would lose more than `_LOST_BITS` of float64's 53, the pair is computed by direct differences.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types

from ...runtime import (
    Array,
    block_range,
    by_type,
    count_blocks,
    inline,
    jit,
    kernel,
    read_only,
    stands_in_for,
)
from ...vector import element, empty, lane_sum, lanes, load_doubles, splat
from .metrics import COSINE, EUCLIDEAN, JACCARD, MANHATTAN, embed, zero_norm_rows
from .pairwise import FULL, row_start

_LOST_BITS = 10
CANCELLED = 2.0**-_LOST_BITS


class Csr(NamedTuple):
    """Rows with sorted, distinct column indices."""

    data: Array
    indices: Array  # uint32
    indptr: Array  # int64

    @classmethod
    def of(cls, matrix: Any) -> "Csr":
        """Read-only views of a SciPy matrix in canonical form."""
        indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(*map(read_only, (matrix.data, indices, matrix.indptr.astype(np.int64))))


def kernel_rows(X: Any) -> Array | Csr:
    """An array or a SciPy matrix, as kernels take it."""
    return X if isinstance(X, np.ndarray) else Csr.of(X)


@stands_in_for(kernel_rows)
@jit(allocates=True)
def _dense_rows(X: Array) -> Array:
    return X


def by_layout(dense: Any, sparse: Any) -> Any:
    """One function for compiled code: `dense` if its first argument is an array, else `sparse`."""
    return by_type(lambda kind: isinstance(kind, types.Array), dense, sparse)


@inline
def _cost(kind: int, difference: float) -> float:
    return abs(difference) if kind == MANHATTAN else difference * difference


@inline
def jaccard(differing: float, both: float) -> float:
    """For rows of 0 and 1, from the features in which they differ and the ones in each, added."""
    return 2 * differing / (both + differing) if differing else 0.0


@inline
def row_norm(kind: int, X: Csr, i: int) -> float:
    """The sum of a row's magnitudes for Manhattan distance, else of its squares."""
    total = splat(np.float64, 0.0)
    stop = X.indptr[i + 1]
    for a in range(X.indptr[i], stop, lanes(total)):
        total += _cost(kind, load_doubles(X.data, a, stop - a))
    return lane_sum(total)


@jit
def direct_cost(kind: int, X: Csr, i: int, Y: Csr, j: int) -> float:
    a = X.indptr[i]
    a_stop = X.indptr[i + 1]
    b = Y.indptr[j]
    b_stop = Y.indptr[j + 1]
    total = 0.0
    while a < a_stop or b < b_stop:
        from_x = b == b_stop or (a < a_stop and X.indices[a] <= Y.indices[b])
        from_y = a == a_stop or (b < b_stop and Y.indices[b] <= X.indices[a])
        x = np.float64(X.data[a]) if from_x else 0.0
        y = np.float64(Y.data[b]) if from_y else 0.0
        total += _cost(kind, x - y)
        a = a + from_x
        b = b + from_y
    return total


@jit(entry=True)
def _fill_norms(kind: int, X: Csr, norms: Array) -> None:
    """Reads `X` (n, d). Writes each `row_norm` to `norms` (n,)."""
    for i in range(len(norms)):
        # Taking empty rows as unit ones too puts them at cosine distance 1 from all others.
        norms[i] = 1.0 if kind == COSINE else row_norm(kind, X, i)


@jit(entry=True)
def _fill_unit_rows(X: Csr, out: Array) -> None:
    """Reads `X` (n, d). Writes the values of its rows at unit length to `out` (nnz,)."""
    for i in range(len(X.indptr) - 1):
        largest = total = 0.0
        for a in range(X.indptr[i], X.indptr[i + 1]):
            largest = max(largest, abs(np.float64(X.data[a])))
        for a in range(X.indptr[i], X.indptr[i + 1]):
            total += _cost(COSINE, X.data[a] / largest)
        for a in range(X.indptr[i], X.indptr[i + 1]):
            out[a] = X.data[a] / largest / math.sqrt(total) if largest else 0.0


def unit_rows(matrix: Any) -> Any:
    """A CSR matrix with each row that is not zero scaled to unit length."""
    data = np.empty_like(matrix.data)
    _fill_unit_rows(Csr.of(matrix), data)
    return type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape)


def directions(X: Any) -> tuple[Any, Array]:
    """Dense or sparse rows at unit length, and a mask of those of zero norm, which stay zero."""
    if not isinstance(X, np.ndarray):
        return unit_rows(X), zero_norm_rows(X)
    X = embed(COSINE, X)
    zero_norm = zero_norm_rows(X)
    X[zero_norm] = 0
    return read_only(X), zero_norm


class Indexed(NamedTuple):
    """Sparse targets, by row and by column."""

    rows: Csr
    columns: Csr
    norms: Array


def _norms(kind: int, X: Csr) -> Array:
    norms = np.empty(len(X.indptr) - 1)
    _fill_norms(kind, X, norms)
    return norms


def index_targets(kind: int, matrix: Any) -> Indexed:
    rows = Csr.of(matrix)
    return Indexed(rows, Csr.of(matrix.tocsc()), _norms(kind, rows))


@kernel
def _store_sparse(
    block: int, size: int, kind: int, X: Csr, norms: Array, Y: Indexed, layout: int, out: Array
) -> None:
    """Measure a block of `size` rows against all targets.

    Reads `X` (n, d), its `norms` (n,) and `Y` (m, d). Writes `out` (n * m,), or (n * (n - 1) / 2,)
    if condensed.
    """
    m = len(Y.norms)
    columns = Y.columns
    shared = empty((m,), np.float64)
    first, stop = block_range(block, size, len(norms))
    for i in range(first, stop):
        for j in range(m):
            shared[j] = 0.0
        for a in range(X.indptr[i], X.indptr[i + 1]):
            x = np.float64(X.data[a])
            feature = X.indices[a]
            for b in range(columns.indptr[feature], columns.indptr[feature + 1]):
                y = np.float64(element(columns.data, b))
                overlap = abs(x) + abs(y) - abs(x - y) if kind == MANHATTAN else 2 * x * y
                shared[element(columns.indices, b)] += overlap
        left = 0 if layout == FULL else i + 1
        norm = norms[i]
        for j in range(np.uintp(left), np.uintp(m)):
            both = norm + Y.norms[j]
            shared[j] = both - shared[j]
            if shared[j] < CANCELLED * both:
                shared[j] = direct_cost(kind, X, i, Y.rows, np.intp(j))
        for j in range(np.uintp(left), np.uintp(m if kind == JACCARD else 0)):
            shared[j] = jaccard(shared[j], norm + Y.norms[j])
        start = row_start(layout, i, m)
        factor = 0.5 if kind == COSINE else 1.0
        row = out[start + left : start + m]
        totals = shared[left:]
        for j in range(len(row)):
            row[j] = math.sqrt(totals[j]) if kind == EUCLIDEAN else totals[j] * factor


def store_sparse_distances(kind: int, matrix: Any, Y: Indexed, layout: int, out: Array) -> None:
    """Fill `out`, which is C-contiguous. For cosine, rows must have unit length or be zero."""
    X = Csr.of(matrix)
    n = matrix.shape[0]
    row_cost = 2 * len(Y.norms) + matrix.nnz / n * len(Y.rows.data) / matrix.shape[1] + 10
    size = max(min(int(2e5 / row_cost), n // 8), 1)
    _store_sparse(
        count_blocks(n, size),
        n * row_cost,
        size,
        kind,
        X,
        _norms(kind, X),
        Y,
        layout,
        out.reshape(-1),
    )


@jit(entry=True)
def _asymmetry(X: Csr, cursors: Array) -> float:
    """Reads `X` (n, n). `cursors` (n,) start at the rows' starts, and follow the mirror entries."""
    largest = 0.0
    for i in range(len(cursors)):
        for at in range(X.indptr[i], X.indptr[i + 1]):
            j = np.intp(element(X.indices, at))
            mirror, stop = element(cursors, j), element(X.indptr, j + 1)
            while mirror < stop and np.intp(element(X.indices, mirror)) < i:
                mirror += 1
            found = mirror < stop and np.intp(element(X.indices, mirror)) == i
            value = element(X.data, mirror) if found else 0.0
            largest = max(largest, abs(element(X.data, at) - value))
            cursors[j] = mirror + found
    return largest


def sparse_asymmetry(matrix: Any) -> float:
    """The most that a square CSR matrix differs from its transpose."""
    rows = Csr.of(matrix)
    return _asymmetry(rows, rows.indptr[:-1].copy())
