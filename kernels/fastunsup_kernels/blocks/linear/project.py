"""Centred rows times a matrix, and what is left of each row once it is decoded again.

Each lane is a row, so a row's result has the same bits in any batch.
"""

from typing import Any

import numpy as np

from ...runtime import Array, block_range, count_blocks, inline, kernel, read_only
from ...vector import (
    Vector,
    cast,
    element,
    empty,
    fma,
    lanes,
    load,
    load_doubles,
    scatter,
    splat,
    store,
    store_lanes,
)
from ..distance.nearest import rows_per_block
from ..distance.sparse import Csr
from ..distance.tiles import TILE_ROWS, four_rows, pack, prefetch_ahead, row_numbers
from ..product import product_tile

# Up to this many values, the matrix stays in the first-level cache while one panel meets it all.
# A larger one is read once for this many panels.
_CACHED_VALUES = 2048
_PANELS = 4
# Narrow panels are taken together, up to this many features and components, to share the loops.
_NARROW_VALUES = 64
_SPARSE_ROWS_PER_BLOCK = 256
# A value cancels with its column's origin if they differ by under this share. A greater share
# keeps more digits, and sends more rows the slow way.
_CANCELLING = 2.0**-12
# A block that has such a value reads the whole matrix once.
_RECENTERED_ROWS_PER_BLOCK = 4096


@inline
def _squared_residuals(
    panels: Array, codes: Array, decoder: Array, units: Array, row: int
) -> Vector:
    k, d = decoder.shape
    width = lanes(panels)
    total = cast(splat(panels, 0), np.float64)
    for c in range(k):
        code = cast(load(codes, row * (k + TILE_ROWS) + c * width), total) * element(units, d + c)
        total = fma(code, code, total)
    for first in range(0, d, TILE_ROWS):
        j = first
        for decoded in product_tile(
            decoder, four_rows(j, d, 1), d, codes, row * (k + TILE_ROWS), width, k
        ):
            if j < d:
                residual = cast(load(panels, row * d + j * width) - decoded, total) * element(
                    units, j
                )
                total = fma(residual, residual, total)
            j += 1
    return total


@kernel
def _project(
    block: int,
    size: int,
    X: Array,
    origin: Array,
    encoder: Array,
    decoder: Array,
    units: Array,
    out: Array,
    errors: Array,
) -> None:
    """`project_rows`, for a block of `size` rows.

    Reads `X` (n, d), `origin` (d,), `encoder` and `decoder` (k, d) and `units` (d + k,). Writes
    `out` (n, k) and `errors` (n,), unless they are empty.
    """
    first, stop = block_range(block, size, len(X))
    k, d = encoder.shape
    width = lanes(X)
    together = _PANELS if k * d > _CACHED_VALUES else max(_NARROW_VALUES // (k + d), 1)
    height = width * together
    padded = k + TILE_ROWS
    panels = empty((height * d,), X)
    codes = empty((height * padded,), X)
    for top in range(first, stop, height):
        count = min(height, stop - top)
        for row in range(0, count, width):
            prefetch_ahead(X, top + row, width)
            pack(X, row_numbers(X, top + row, stop), panels, row * d, origin, 1.0)
        for c in range(0, k, TILE_ROWS):
            for row in range(0, count, width):
                at = row * padded + c * width
                for code in product_tile(encoder, four_rows(c, k, d), 1, panels, row * d, width, d):
                    store(codes, at, code)
                    at += width
        for row in range(0, count, width):
            rows = row_numbers(X, top + row, stop)
            for c in range(k if len(out) else 0):
                scatter(out, rows, c, load(codes, row * padded + c * width))
            if len(errors):
                total = _squared_residuals(panels, codes, decoder, units, row)
                store_lanes(errors, top + row, total, 0, count - row)


def project_rows(
    X: Array, origin: Array, encoder: Array, decoder: Array, units: Array, out: Array, errors: Array
) -> None:
    """Fill whichever of `out` and `errors` has rows. The first four arrays share a dtype.

    ``out = (X - origin) @ encoder.T``, and `errors` are the squared lengths of the rows of
    ``hstack([X - origin - out @ decoder, out]) * units``.
    """
    n = len(X)
    cost = 3 + X.shape[1] * (0.5 + 0.05 * len(encoder))
    size = n if n <= 32 else rows_per_block(n, cost, 8192)
    _project(count_blocks(n, size), n * cost, size, X, origin, encoder, decoder, units, out, errors)


@kernel
def _sparse_product(block: int, X: Csr, B: Array, left: Array, right: Array, out: Array) -> None:
    """Reads `X` (n, d), `B` (d, k), `left` (n,) and `right` (k,). Writes rows of `out` (n, k)."""
    k = B.shape[1]
    first, stop = block_range(block, _SPARSE_ROWS_PER_BLOCK, len(out))
    for i in range(first, stop):
        for c in range(0, k, lanes(np.float64)):
            total = other = splat(np.float64, 0.0)
            for at in range(X.indptr[i], X.indptr[i + 1]):
                row = load_doubles(B, np.intp(element(X.indices, at)) * k + c, k - c)
                total, other = other, fma(row, element(X.data, at), total)
            total = fma(load_doubles(right, c, k - c), -left[i], total + other)
            store_lanes(out, i * k + c, cast(total, out), 0, k - c)


def sparse_product(X: Any, B: Array, left: Array, right: Array, out: Array) -> Array:
    """``out = X @ B - outer(left, right)``, summed in float64: centring that keeps `X` sparse."""
    blocks = count_blocks(len(out), _SPARSE_ROWS_PER_BLOCK)
    cost = X.nnz * (1 + 0.2 * B.shape[1])
    _sparse_product(blocks, cost + out.size, Csr.of(X), *map(read_only, (B, left, right)), out)
    return out


@inline
def _add_exactly(sums: Array, c: int, value: float) -> None:
    """Knuth's two-sum: ``sums[1, c]`` gathers what ``sums[0, c]`` rounds away."""
    before = sums[0, c]
    after = before + value
    taken = after - before
    sums[0, c] = after
    sums[1, c] += (before - (after - taken)) + (value - taken)


@inline
def _cancels(X: Csr, i: int, origin: Array) -> bool:
    found = False
    for at in range(X.indptr[i], X.indptr[i + 1]):
        level = element(origin, np.intp(element(X.indices, at)))
        found |= abs(element(X.data, at) - level) < _CANCELLING * abs(level)
    return found


@kernel
def _recenter(block: int, X: Csr, origin: Array, B: Array, out: Array) -> None:
    """Reads `X` (n, d), `origin` (d,) and `B` (d, k). Rewrites cancelled rows of `out` (n, k)."""
    d, k = B.shape
    first, stop = block_range(block, _RECENTERED_ROWS_PER_BLOCK, len(out))
    empty_row = empty((2, k), np.float64)
    sums = empty((2, k), np.float64)
    ready = False
    for i in range(first, stop):
        if not _cancels(X, i, origin):
            continue
        if not ready:
            for c in range(k):
                empty_row[0, c] = empty_row[1, c] = 0.0
            for j in range(d):
                for c in range(k):
                    _add_exactly(empty_row, c, -origin[j] * B[j, c])
            ready = True
        for c in range(k):
            sums[0, c] = empty_row[0, c]
            sums[1, c] = empty_row[1, c]
        for at in range(X.indptr[i], X.indptr[i + 1]):
            column = np.intp(element(X.indices, at))
            offset = element(X.data, at) - origin[column]
            for c in range(k):
                _add_exactly(sums, c, origin[column] * B[column, c])
                _add_exactly(sums, c, offset * B[column, c])
        for c in range(k):
            out[i, c] = sums[0, c] + sums[1, c]


def recenter_rows(X: Any, origin: Array, B: Array, out: Array) -> None:
    """Make ``out = (X - origin) @ B`` again for sparse rows in which `sparse_product` cancels.

    Such a row starts from the result for a row of zeros, held to twice the precision, from which
    the terms of its own columns are taken back exactly.
    """
    blocks = count_blocks(len(out), _RECENTERED_ROWS_PER_BLOCK)
    _recenter(blocks, X.nnz + len(out), Csr.of(X), read_only(origin), read_only(B), out)
