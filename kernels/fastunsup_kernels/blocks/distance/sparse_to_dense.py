"""Euclidean distances from sparse rows to dense targets, such as the centres of k-means.

The targets are packed into panels, so each non-zero costs one vector operation a panel.
Cancellation is handled as in `sparse`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Array, block_range, count_blocks, inline, jit, kernel, stands_in_for
from ...vector import (
    VECTOR_BYTES,
    Vector,
    bits,
    cast,
    element,
    empty,
    fma,
    lane_numbers,
    lanes,
    load,
    load_as,
    minimum,
    splat,
    store,
    trailing_zeros,
    where,
)
from .metrics import EUCLIDEAN
from .nearest import paired_squares
from .sparse import CANCELLED, Csr, row_norm
from .tiles import pack_rows

_ROWS_PER_BLOCK = 64


class DenseTargets(NamedTuple):
    rows: Array  # (m, d)
    panels: Array  # (panels, d * lanes)
    norms: Array  # squared lengths, padded to whole panels
    nonzeros: Array  # likewise


@kernel
def _pack_targets(block: int, Y: DenseTargets) -> None:
    """Reads the rows of `Y`. Writes one of its panels, with their norms and counts of non-zeros."""
    panel = Y.panels[block]
    first, stop = block_range(block, lanes(panel), len(Y.rows))
    pack_rows(Y.rows, first, stop, panel)
    norms = nonzeros = cast(splat(panel, 0), np.float64)
    for at in range(0, len(panel), lanes(panel)):
        y = cast(load(panel, at), norms)
        norms = fma(y, y, norms)
        nonzeros = where(y != 0, nonzeros + 1, nonzeros)
    store(Y.norms, first, norms)
    store(Y.nonzeros, first, nonzeros)


@jit
def _direct_square(X: Csr, i: int, Y: DenseTargets, j: int) -> float:
    """Walks all of the target's features only if it has a non-zero where the row has none."""
    total = 0.0
    met = 0
    for a in range(X.indptr[i], X.indptr[i + 1]):
        y = np.float64(Y.rows[j, X.indices[a]])
        total += (X.data[a] - y) ** 2
        met += y != 0
    if met < Y.nonzeros[j]:
        a = X.indptr[i]
        for feature in range(Y.rows.shape[1]):
            if a < X.indptr[i + 1] and X.indices[a] == feature:
                a += 1
            else:
                total += np.float64(Y.rows[j, feature]) ** 2
    return total


@inline
def _add_product(total: Vector, X: Csr, a: int, panels: Array, at: int) -> Vector:
    y = load(panels, at + np.intp(element(X.indices, a)) * lanes(panels))
    return fma(cast(y, total), element(X.data, a), total)


@inline
def _squares_to_dense(X: Csr, i: int, Y: DenseTargets, squares: Array) -> None:
    panels = Y.panels
    m, d = Y.rows.shape
    norm = row_norm(EUCLIDEAN, X, i)
    start = X.indptr[i]
    stop = X.indptr[i + 1]
    for first in range(0, m, lanes(panels)):
        # Two sums, so that each addition need not wait for the one before.
        products = others = cast(splat(panels, 0), np.float64)
        for a in range(start, stop - 1, 2):
            products = _add_product(products, X, a, panels, first * d)
            others = _add_product(others, X, a + 1, panels, first * d)
        if (stop - start) % 2:
            products = _add_product(products, X, stop - 1, panels, first * d)
        products += others
        both = load_as(products, Y.norms, first) + norm
        square = fma(products, -2, both)
        store(squares, first, square)
        doubtful = bits(square < both * CANCELLED) & bits(lane_numbers(square) < m - first)
        while doubtful:
            j = first + trailing_zeros(doubtful)
            squares[j] = _direct_square(X, i, Y, j)
            doubtful &= doubtful - 1


# What `_to_dense` keeps of each row's distances: all, all squared, the least, or a chosen one.
_ALL, _ALL_SQUARED, _NEAREST, _PAIRED = range(4)


@kernel
def _to_dense(block: int, X: Csr, Y: DenseTargets, keep: int, labels: Array, out: Array) -> None:
    """Measure a block of rows against all targets, and store what `keep` asks for.

    Reads `X` (n, d) and `Y` (m, d). Writes `out` (n, m), or (n, 1) for one distance a row.
    `labels` (n,) is read for `_PAIRED` and written for `_NEAREST`.
    """
    squares = empty((len(Y.norms),), np.float64)
    m = len(Y.rows)
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(X.indptr) - 1)
    for i in range(first, stop):
        _squares_to_dense(X, i, Y, squares)
        if keep == _PAIRED:
            out[i, 0] = squares[labels[i]]
        elif keep == _NEAREST:
            label = np.intp(0)
            best = np.inf
            for j in range(m):
                square = element(squares, j)
                label = where(square < best, j, label)
                best = minimum(square, best)
            labels[i] = label
            out[i, 0] = best
        else:
            for j in range(m):
                out[i, j] = math.sqrt(squares[j]) if keep == _ALL else squares[j]


def _run(matrix: Any, Y: Array, keep: int, labels: Array, out: Array) -> None:
    m, d = Y.shape
    n = matrix.shape[0]
    width = VECTOR_BYTES // Y.itemsize
    count = count_blocks(m, width)
    targets = DenseTargets(Y, np.empty((count, d * width), Y.dtype), *np.empty((2, count * width)))
    _pack_targets(count, 0.5 * Y.size, targets)
    cost = 2 * count * matrix.nnz + n * (m + 10)
    _to_dense(count_blocks(n, _ROWS_PER_BLOCK), cost, Csr.of(matrix), targets, keep, labels, out)


def store_distances_to_dense(matrix: Any, Y: Array, squared: bool, out: Array) -> None:
    _run(matrix, Y, _ALL_SQUARED if squared else _ALL, np.empty(0, np.int32), out)


def nearest_dense(matrix: Any, Y: Array) -> tuple[Array, Array]:
    """Each row's nearest target, and the squared distance to it."""
    labels = np.empty(matrix.shape[0], np.int32)
    out = np.empty((matrix.shape[0], 1))
    _run(matrix, Y, _NEAREST, labels, out)
    return labels, out[:, 0]


def paired_dense(matrix: Any, Y: Array, partners: Array) -> Array:
    out = np.empty((matrix.shape[0], 1))
    _run(matrix, Y, _PAIRED, partners, out)
    return out[:, 0]


def squares_to(X: Any, Y: Array, partners: Array) -> Array:
    """`paired_squares`, for an array or a SciPy matrix."""
    return (paired_squares if isinstance(X, np.ndarray) else paired_dense)(X, Y, partners)


stands_in_for(squares_to)(paired_squares)
