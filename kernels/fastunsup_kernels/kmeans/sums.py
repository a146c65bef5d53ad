"""The weighted sum of the rows in each cluster, kept up to date as rows change cluster.

Each sum is a pair of float64 whose second part gathers the rounding errors of the first (Ogita,
Rump and Oishi, "Accurate sum and dot product", 2005). So a row that leaves takes away what it
brought, however large it is, and the mean of equal rows is that row. Threads share out the
clusters, not the rows: no partial sums are needed, and each cluster adds its rows in order.
"""

from typing import Any, NamedTuple

import numpy as np

from ..distance.sparse import Csr, by_layout
from ..runtime import Array, block_range, count_blocks, inline, jit, kernel, thread_count
from ..vector import (
    VECTOR_BYTES,
    Vector,
    append_lanes,
    cast,
    element,
    empty,
    exact_fma,
    fma,
    lane_sum,
    lanes,
    load,
    load_as,
    load_first,
    prefetch,
    splat,
    store,
    store_lanes,
)

_LANES = VECTOR_BYTES // 8
# A cluster's row of `totals` fills a cache line, so that threads do not share one.
_WEIGHT, _WEIGHT_ERROR, COUNT, _CHANGED, _TOTALS = 0, 1, 2, 3, 8
NOWHERE = -1
# Rows that moved are listed from this many at a time, and fetched this many ahead of their use.
_LISTED_ROWS, _LOOKAHEAD = 16_384, 12
# Rows are moved this many values at a time, so that Ctrl-C is seen.
_VALUES_PER_CALL = 2**27


class Sums(NamedTuple):
    parts: Array  # (k, 2, d padded to whole vectors): the sums, then their errors
    totals: Array  # (k, _TOTALS); COUNT counts the rows of positive weight


@jit(entry=True, allocates=True)
def zero_sums(k: int, d: int) -> Sums:
    parts = empty((k, 2, (d + _LANES - 1) // _LANES * _LANES), np.float64)
    totals = empty((k, _TOTALS), np.float64)
    for array in (parts.reshape(-1), totals.reshape(-1)):
        for at in range(len(array)):
            array[at] = 0.0
    return Sums(parts, totals)


@inline
def _add_product(total: Vector, error: Vector, x: Vector, weight: float) -> tuple[Vector, Vector]:
    term = x * weight
    new = total + term
    taken = new - total
    lost = (total - (new - taken)) + (term - taken)
    return new, error + (lost + exact_fma(x, weight, term * -1.0))


@inline
def _add_dense(X: Array, i: int, weight: float, parts: Array, cluster: int) -> None:
    d, width = X.shape[1], parts.shape[2]
    for j in range(0, d, _LANES):
        at = 2 * cluster * width + j
        if j + _LANES <= d:
            x = cast(load_as(parts, X, i * d + j), parts)
        else:
            x = cast(load_first(parts, X, i * d + j, d - j), parts)
        total, error = _add_product(load(parts, at), load(parts, at + width), x, weight)
        store(parts, at, total)
        store(parts, at + width, error)


@inline
def _add_sparse(X: Csr, i: int, weight: float, parts: Array, cluster: int) -> None:
    totals, errors = parts[cluster, 0], parts[cluster, 1]
    for a in range(X.indptr[i], X.indptr[i + 1]):
        j, x = element(X.indices, a), np.float64(element(X.data, a))
        totals[j], errors[j] = _add_product(totals[j], errors[j], x, weight)


@inline
def _prefetch_dense(X: Array, i: int) -> None:
    d = X.shape[1]
    for j in range(0, min(d, 64), 8):
        prefetch(X, i * d + j)
    prefetch(X, i * d + d - 1)


@inline
def _prefetch_sparse(X: Csr, i: int) -> None:
    prefetch(X.data, X.indptr[i])
    prefetch(X.indices, X.indptr[i])


_add_values = by_layout(_add_dense, _add_sparse)
_prefetch_row = by_layout(_prefetch_dense, _prefetch_sparse)


@inline
def _add_row(X: Array | Csr, i: int, weight: float, sums: Sums, cluster: int) -> None:
    _add_values(X, i, weight, sums.parts, cluster)
    row = sums.totals[np.uintp(cluster)]
    row[_WEIGHT], row[_WEIGHT_ERROR] = _add_product(row[_WEIGHT], row[_WEIGHT_ERROR], 1.0, weight)
    row[COUNT] += 1.0 if weight > 0 else -1.0
    row[_CHANGED] = 1.0


@kernel
def move_block(
    block: int,
    size: int,
    X: Array | Csr,
    weights: Array,
    rows: tuple[int, int],
    old: Array,
    new: Array,
    sums: Sums,
) -> None:
    """Move `rows` from their `old` clusters to their `new` ones, for one range of clusters."""
    low, high = block_range(block, size, len(sums.totals))
    listed = empty((_LISTED_ROWS + 2 * lanes(new),), np.int32)
    for first in range(rows[0], rows[1], _LISTED_ROWS):
        count = min(_LISTED_ROWS, rows[1] - first)
        for sign, labels, others in (-1.0, old, new), (1.0, new, old):
            found = 0
            for row in range(0, count, lanes(new)):
                if row + lanes(new) <= count:
                    label, other = load(labels, first + row), load(others, first + row)
                else:
                    label = load_first(new, labels, first + row, count - row)
                    other = load_first(new, others, first + row, count - row)
                found = append_lanes(
                    listed, found, row, (label != other) & (label >= low) & (label < high)
                )
            for position in range(-_LOOKAHEAD, found):
                if position + _LOOKAHEAD < found:
                    _prefetch_row(X, first + element(listed, position + _LOOKAHEAD))
                if position >= 0:
                    i = first + element(listed, position)
                    weight = element(weights, i) if len(weights) else 1.0
                    if weight:
                        _add_row(X, i, sign * weight, sums, element(labels, i))


def move_rows(X: Any, weights: Array, old: Array, new: Array, sums: Sums) -> None:
    """Update `sums` for the rows whose label differs. Empty `weights` stand for ones."""
    n, k, rows = len(new), len(sums.totals), X if isinstance(X, np.ndarray) else Csr.of(X)
    size, step = count_blocks(k, thread_count()), max(_VALUES_PER_CALL * n // max(X.size, 1), 1)
    for first in range(0, n, step):
        span = first, min(first + step, n)
        cost = (span[1] - first) * (1 + 0.1 * X.size / n)
        move_block(count_blocks(k, size), cost, size, rows, weights, span, old, new, sums)


def sum_by_label(X: Any, weights: Array, labels: Array, k: int) -> Sums:
    sums = zero_sums(k, X.shape[1])
    move_rows(X, weights, np.full(len(labels), NOWHERE, np.int32), labels, sums)
    return sums


@jit(entry=True)
def add_centers(sums: Sums, centers: Array, weights: Array) -> None:
    """Add each centre, with its weight, to its own cluster: it stands for that cluster's past."""
    for cluster in range(len(centers)):
        if weights[cluster]:
            _add_row(centers, cluster, weights[cluster], sums, cluster)


def cluster_weights(sums: Sums) -> Array:
    return sums.totals[:, _WEIGHT] + sums.totals[:, _WEIGHT_ERROR]


@inline
def _mean(sums: Sums, cluster: int, j: int) -> Vector:
    width, totals = sums.parts.shape[2], sums.totals[cluster]
    at = 2 * cluster * width + j
    total, error = load(sums.parts, at), load(sums.parts, at + width)
    inverse = 1 / (totals[_WEIGHT] + totals[_WEIGHT_ERROR])
    guess = (total + error) * inverse
    remainder = exact_fma(guess, -totals[_WEIGHT], total) + fma(
        guess, -totals[_WEIGHT_ERROR], error
    )
    return fma(remainder, inverse, guess)


@kernel
def update_block(block: int, sums: Sums, spherical: bool, centers: Array, shifts: Array) -> None:
    d, zeros = centers.shape[1], splat(np.float64, 0.0)
    shifts[block], length = 0.0, 1.0
    if sums.totals[block, COUNT] == 0 or not sums.totals[block, _CHANGED]:
        return
    sums.totals[block, _CHANGED] = 0.0
    if spherical:
        squares = zeros
        for j in range(0, d, _LANES):
            mean = _mean(sums, block, j)
            squares = fma(mean, mean, squares)
        length = np.sqrt(lane_sum(squares))
        if length == 0:
            return
    shift = zeros
    for j in range(0, d, _LANES):
        mean = _mean(sums, block, j)
        center = cast(mean / length if spherical else mean, centers)
        step = cast(center, zeros) - cast(load_first(zeros, centers, block * d + j, d - j), zeros)
        shift = fma(step, step, shift)
        store_lanes(centers, block * d + j, center, 0, d - j)
    shifts[block] = lane_sum(shift)


def update_centers(sums: Sums, centers: Array, spherical: bool = False) -> Array:
    """Set each centre to its cluster's mean, and return the squared distances that they moved.

    `spherical` scales each mean to unit length. A centre stays where it is if its cluster is
    empty, has no direction, or has not changed since the last update.
    """
    shifts = np.empty(len(centers))
    update_block(len(centers), 0.5 * centers.size, sums, spherical, centers, shifts)
    return shifts
