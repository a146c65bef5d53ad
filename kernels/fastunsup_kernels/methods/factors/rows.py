"""A factor has a row for each row or column of the data, padded with zeros to whole vectors."""

import numpy as np

from ...blocks.distance.sparse import Csr
from ...blocks.distance.tiles import TILE_ROWS, four_rows
from ...blocks.product import add_tile, product_tile, shifted
from ...runtime import Array, aligned_array, block_range, count_blocks, inline, kernel, read_only
from ...vector import VECTOR_BYTES, element, fma, lane_sum, lanes, load, splat, store

_ROWS_PER_BLOCK = 64
# This many rows of a factor stay in the first-level cache while a block's rows meet them.
_DEPTH = 128


def padded(factor: Array, dtype: type = np.float64) -> Array:
    n, k = factor.shape
    width = VECTOR_BYTES // np.dtype(dtype).itemsize
    out = aligned_array((n, count_blocks(k, width) * width), dtype, np.zeros)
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
def combine(columns: Array, weights: Array, F: Array, out: Array, at: int) -> None:
    """``out[at:] = weights @ F[columns]``. Two rows a step, whose additions overlap."""
    width = F.shape[1]
    count = len(columns)
    for c in range(0, width, lanes(F)):
        even = odd = splat(F, 0)
        for j in range(0, count - 1, 2):
            first = load(F, np.intp(element(columns, j)) * width + c)
            second = load(F, np.intp(element(columns, j + 1)) * width + c)
            even = fma(first, element(weights, j), even)
            odd = fma(second, element(weights, j + 1), odd)
        if count & 1:
            last = load(F, np.intp(element(columns, count - 1)) * width + c)
            even = fma(last, element(weights, count - 1), even)
        store(out, at + c, even + odd)


@kernel
def _sparse_product(block: int, X: Csr, F: Array, out: Array) -> None:
    """Reads `X` (n, d) and `F` (d, k padded). Writes a block of `out` (n, k padded)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    for i in range(first, stop):
        row = slice(X.indptr[i], X.indptr[i + 1])
        combine(X.indices[row], X.data[row], F, out, i * out.shape[1])


@kernel
def _dense_product(block: int, X: Array, F: Array, out: Array) -> None:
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


def product(X: Array | Csr, F: Array, k: int) -> Array:
    """``X @ F`` in float64, for a factor of `k` columns. It is padded, perhaps more than `F`."""
    if isinstance(X, Csr):
        n, size, multiply = len(X.indptr) - 1, 4 * len(X.data), _sparse_product
    else:
        n, size, multiply = len(X), X.size, _dense_product
        F = F if X.dtype == F.dtype else padded(F[:, :k], X.dtype.type)
    out = aligned_array((n, F.shape[1]), np.float64)
    multiply(count_blocks(n, _ROWS_PER_BLOCK), 0.05 * size * F.shape[1], X, read_only(F), out)
    return out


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
