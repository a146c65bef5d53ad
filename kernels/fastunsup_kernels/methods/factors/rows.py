"""A factor has a row for each row or column of the data, padded with zeros to whole vectors."""

from typing import Any, NamedTuple

import numpy as np

from ...blocks.distance.sparse import Csr
from ...blocks.distance.tiles import TILE_ROWS, four_rows
from ...blocks.product import add_tile, product_tile, shifted
from ...runtime import (
    Array,
    aligned_array,
    block_range,
    count_blocks,
    inline,
    kernel,
    read_only,
    sum_over_rows,
)
from ...vector import VECTOR_BYTES, element, fma, lane_sum, lanes, load, splat, store

_ROWS_PER_BLOCK = 64
# This many rows of a factor stay in the first-level cache while a block's rows meet them.
_DEPTH = 128
# A row must have this many entries in such a band, on average, to repay starting its loop again.
_MIN_PER_BAND = 8


def zero_factor(n: int, k: int, dtype: type = np.float64) -> Array:
    width = VECTOR_BYTES // np.dtype(dtype).itemsize
    return aligned_array((n, count_blocks(k, width) * width), dtype, np.zeros)


def padded(factor: Array, dtype: type = np.float64) -> Array:
    n, k = factor.shape
    out = zero_factor(n, k, dtype)
    out[:, :k] = factor
    return out


@inline
def reconstruct(columns: Array, w: Array, at: int, F: Array, out: Array) -> None:
    """``out = F[columns] @ w[at:]``."""
    width = F.shape[1]
    for j in range(len(columns)):
        start = np.intp(element(columns, j)) * width
        total = load(F, start) * load(w, at)
        for c in range(lanes(F), width, lanes(F)):
            total = fma(load(F, start + c), load(w, at + c), total)
        out[np.uintp(j)] = lane_sum(total)


@inline
def _combine_vectors(
    count: int, columns: Array, weights: Array, F: Array, c: int, out: Array, at: int, add: bool
) -> None:
    """`count` vectors from column `c` on: 1, 2 or 3, and a constant at the call."""
    step = lanes(F)
    first = load(out, at + c) if add else splat(F, 0)
    second = load(out, at + c + step) if add and count > 1 else splat(F, 0)
    third = load(out, at + c + 2 * step) if add and count > 2 else splat(F, 0)
    for j in range(len(columns)):
        start = np.intp(element(columns, j)) * F.shape[1] + c
        weight = element(weights, j)
        first = fma(load(F, start), weight, first)
        if count > 1:
            second = fma(load(F, start + step), weight, second)
        if count > 2:
            third = fma(load(F, start + 2 * step), weight, third)
    store(out, at + c, first)
    if count > 1:
        store(out, at + c + step, second)
    if count > 2:
        store(out, at + c + 2 * step, third)


@inline
def combine(columns: Array, weights: Array, F: Array, out: Array, at: int, add: bool) -> None:
    """Set ``out[at:]`` to ``weights @ F[columns]``, or `add` that. Three vectors' sums overlap."""
    for c in range(0, F.shape[1], 3 * lanes(F)):
        left = F.shape[1] - c
        if left > 2 * lanes(F):
            _combine_vectors(3, columns, weights, F, c, out, at, add)
        elif left > lanes(F):
            _combine_vectors(2, columns, weights, F, c, out, at, add)
        else:
            _combine_vectors(1, columns, weights, F, c, out, at, add)


class Banded(NamedTuple):
    """Sparse rows, cut into bands of columns whose rows of a factor stay in the cache."""

    X: Csr
    cuts: Array  # (bands + 1, n): where each row's entries of each band start

    @classmethod
    def of(cls, matrix: Any) -> "Banded":
        n, d = matrix.shape
        X = Csr.of(matrix)
        if d <= _DEPTH or matrix.nnz * _DEPTH < _MIN_PER_BAND * n * d:
            return cls(X, np.array([X.indptr[:-1], X.indptr[1:]]))
        cells = np.repeat(np.arange(n) * d, np.diff(X.indptr)) + matrix.indices
        edges = np.append(np.arange(0, d, _DEPTH), d)
        return cls(X, cells.searchsorted(edges[:, None] + np.arange(n) * d))


@kernel
def _banded_product(block: int, rows: Banded, F: Array, out: Array) -> None:
    """Reads `rows` (n, d) and `F` (d, k padded). Writes a block of `out` (n, k padded)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    X, cuts = rows
    for band in range(len(cuts) - 1):
        for i in range(first, stop):
            part = slice(cuts[band, i], cuts[band + 1, i])
            combine(X.indices[part], X.data[part], F, out, i * out.shape[1], band > 0)


@kernel
def dense_product(block: int, X: Array, F: Array, out: Array) -> None:
    """Reads `X` (n, d) and `F` (d, k padded) of one dtype. Writes a block of `out`, in float64."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    d, width = F.shape
    for at in range(first * width, stop * width, lanes(out)):
        store(out, at, splat(out, 0))
    for left in range(0, d, _DEPTH):
        depth = min(_DEPTH, d - left)
        for i in range(first, stop, TILE_ROWS):
            starts = shifted(four_rows(i, stop, d), left)
            for c in range(0, width, lanes(F)):
                tile = product_tile(X, starts, 1, F, left * width + c, width, depth)
                add_tile(out, i * width + c, width, stop - i, tile)


def product(X: Array | Banded, F: Array, k: int) -> Array:
    """``X @ F`` in float64, for a factor of `k` columns. It is padded, perhaps more than `F`."""
    if isinstance(X, Banded):
        n, size, multiply = X.cuts.shape[1], 4 * len(X.X.data), _banded_product
    else:
        n, size, multiply = len(X), X.size, dense_product
        F = F if X.dtype == F.dtype else padded(F[:, :k], X.dtype.type)
    out = aligned_array((n, F.shape[1]), np.float64)
    multiply(count_blocks(n, _ROWS_PER_BLOCK), 0.05 * size * F.shape[1], X, read_only(F), out)
    return out


@kernel
def sum_products(block: int, first: int, size: int, F: Array, parts: Array) -> None:
    """Reads `size` rows of `F` (n, k padded). Adds to ``parts[block]`` (k, k padded)."""
    _, k, width = parts.shape
    first += block * size
    stop = min(first + size, len(F))
    for top in range(first, stop, _DEPTH):
        depth = min(_DEPTH, stop - top)
        for c in range(0, k, TILE_ROWS):
            starts = shifted(four_rows(c, k, 1), top * width)
            for j in range(0, width, lanes(F)):
                tile = product_tile(F, starts, width, F, top * width + j, width, depth)
                add_tile(parts[block], c * width + j, width, k - c, tile)


def gram_matrix(F: Array, k: int) -> Array:
    """The first `k` rows of ``F.T @ F``. BLAS's threads would spin against those of the loop."""
    width = F.shape[1]
    return sum_over_rows(sum_products, len(F), 0.06 * k * width, (k, width), read_only(F))


@kernel
def _reconstruct_stored(block: int, X: Csr, W: Array, F: Array, out: Array) -> None:
    """Reads `X` (n, d), `W` (n, k padded) and `F` (d, k padded). Writes rows of `out` (nnz,)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(W))
    for i in range(first, stop):
        row = slice(X.indptr[i], X.indptr[i + 1])
        reconstruct(X.indices[row], W, i * W.shape[1], F, out[row])


def stored_reconstruction(X: Csr, W: Array, F: Array) -> Array:
    """``W @ F.T`` at the stored entries of `X`."""
    out = np.empty(len(X.data))
    blocks = count_blocks(len(W), _ROWS_PER_BLOCK)
    _reconstruct_stored(blocks, len(out) * (2 + 0.1 * W.shape[1]), X, W, read_only(F), out)
    return out
