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
from ...vector import (
    Vector,
    bits,
    cast,
    element,
    empty,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_doubles,
    splat,
    sqrt,
    store,
    store_first,
    trailing_zeros,
    where,
)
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
    return where(differing != 0, 2 * differing / (both + differing), 0.0)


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


@inline
def _add_overlaps(kind: int, X: Csr, i: int, columns: Csr, shared: Array) -> None:
    for a in range(X.indptr[i], X.indptr[i + 1]):
        x = np.float64(X.data[a])
        feature = X.indices[a]
        for b in range(columns.indptr[feature], columns.indptr[feature + 1]):
            y = np.float64(element(columns.data, b))
            overlap = abs(x) + abs(y) - abs(x - y) if kind == MANHATTAN else 2 * x * y
            shared[element(columns.indices, b)] += overlap


@inline
def _distances_of(kind: int, costs: Vector, both: Vector) -> Vector:
    if kind == EUCLIDEAN:
        return sqrt(costs)
    if kind == JACCARD:
        return jaccard(costs, both)
    return costs * (0.5 if kind == COSINE else 1.0)


class Pairing(NamedTuple):
    """Sparse rows and their targets. For cosine, each has unit length or is zero."""

    kind: int
    X: Csr
    norms: Array
    Y: Indexed

    @classmethod
    def of(cls, kind: int, matrix: Any, Y: Indexed) -> "Pairing":
        X = Csr.of(matrix)
        return cls(kind, X, _norms(kind, X), Y)

    def run(self, kernel: Any, *args: Any) -> None:
        """Call ``kernel(block, size, self, *args)`` for blocks of `size` rows."""
        n = len(self.norms)
        per_feature = len(self.Y.rows.data) / (len(self.Y.columns.indptr) - 1)
        row_cost = len(self.Y.norms) + len(self.X.data) / n * per_feature + 10
        size = max(min(int(2e5 / row_cost), n // 8), 1)
        kernel(count_blocks(n, size), n * row_cost, size, self, *args)


@jit(allocates=True)
def zero_overlaps(pairing: Pairing) -> Array:
    """Working space for `measure_row`."""
    shared = empty((len(pairing.Y.norms) + lanes(np.float64),), np.float64)
    for j in range(len(shared)):
        shared[j] = 0.0
    return shared


@inline
def measure_row(pairing: Pairing, i: int, left: int, shared: Array, out: Array, start: int) -> None:
    """The distance to each target `j` from `left` on goes to ``out[start + j]``.

    `shared` is zero before and after.
    """
    kind, X, norms, Y = pairing
    m = len(Y.norms)
    _add_overlaps(kind, X, i, Y.columns, shared)
    for j in range(left):
        shared[j] = 0.0
    for j in range(left, m, lanes(shared)):
        both = load_doubles(Y.norms, j, m - j) + element(norms, i)
        costs = both - load(shared, j)
        store(shared, j, splat(shared, 0))
        cancelled = bits(costs < both * CANCELLED)
        while cancelled:
            lane = trailing_zeros(cancelled)
            direct = direct_cost(kind, X, i, Y.rows, j + lane)
            costs = where(lane_numbers(costs) == lane, direct, costs)
            cancelled &= cancelled - 1
        store_first(out, start + j, cast(_distances_of(kind, costs, both), out), m - j)


@kernel
def _store_sparse(block: int, size: int, pairing: Pairing, layout: int, out: Array) -> None:
    """Reads `pairing`, of n rows and m targets, and measures a block of `size` rows.

    Writes `out` (n * m,), or (n * (n - 1) / 2,) if condensed.
    """
    shared = zero_overlaps(pairing)
    first, stop = block_range(block, size, len(pairing.norms))
    for i in range(first, stop):
        start = row_start(layout, i, len(pairing.Y.norms))
        measure_row(pairing, i, 0 if layout == FULL else i + 1, shared, out, start)


def store_sparse_distances(kind: int, matrix: Any, Y: Indexed, layout: int, out: Array) -> None:
    """Fill `out`, which is C-contiguous. For cosine, rows must have unit length or be zero."""
    Pairing.of(kind, matrix, Y).run(_store_sparse, layout, out.reshape(-1))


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
