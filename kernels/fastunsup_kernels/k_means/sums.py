"""The weighted sum of the rows in each cluster, kept up to date as rows change cluster.

Each sum is a pair of float64 whose second part gathers the rounding errors of the first (Ogita,
Rump and Oishi, "Accurate sum and dot product", 2005). So a row that leaves takes away what it
brought, however large it is, and the mean of equal rows is that row. Threads share out the
clusters, not the rows: no partial sums are needed, and each cluster adds its rows in order.
"""

from typing import Any, NamedTuple

import numpy as np

from ..blocks.distance.sparse import Csr, by_layout, kernel_rows
from ..runtime import (
    Array,
    block_range,
    count_blocks,
    driver,
    inline,
    jit,
    kernel,
    round_up,
    thread_count,
)
from ..vector import (
    VECTOR_BYTES,
    Vector,
    append_lanes,
    cast,
    element,
    empty,
    exact_fma,
    fma,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_doubles,
    load_first,
    prefetch,
    splat,
    store,
    store_lanes,
)

_LANES = VECTOR_BYTES // 8
# A cluster's row of `totals` fills a cache line, so that threads do not share one.
_WEIGHT = 0
_WEIGHT_ERROR = 1
COUNT = 2
_CHANGED = 3
_TOTALS = 8
# A thread picks out its own from this many moves at a time, and fetches their rows this far ahead.
_LISTED_MOVES = 16_384
_LOOKAHEAD = 24
# Rows are moved this many values at a time, so that Ctrl-C is seen.
_VALUES_PER_CALL = 2**27


class Moves(NamedTuple):
    """Rows that change cluster."""

    rows: Array  # intp
    old: Array  # int32; empty if the rows are in no cluster yet
    new: Array  # int32


def changes(old: Array, new: Array) -> Moves:
    rows = np.flatnonzero(old != new)
    return Moves(rows, old[rows], new[rows])


class Sums(NamedTuple):
    parts: Array  # (k, 2, d padded to whole vectors): the sums, then their errors
    totals: Array  # (k, _TOTALS); COUNT counts the rows of positive weight


@jit(entry=True, allocates=True)
def zero_sums(k: int, d: int) -> Sums:
    """New `Sums` for `k` empty clusters of `d` features."""
    parts = empty((k, 2, round_up(d, _LANES)), np.float64)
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
    d = X.shape[1]
    width = parts.shape[2]
    for j in range(0, d, _LANES):
        at = 2 * cluster * width + j
        x = load_doubles(X, i * d + j, d - j)
        total, error = _add_product(load(parts, at), load(parts, at + width), x, weight)
        store(parts, at, total)
        store(parts, at + width, error)


@inline
def _add_sparse(X: Csr, i: int, weight: float, parts: Array, cluster: int) -> None:
    totals = parts[cluster, 0]
    errors = parts[cluster, 1]
    for a in range(X.indptr[i], X.indptr[i + 1]):
        j = element(X.indices, a)
        x = np.float64(element(X.data, a))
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
def _move(block: int, size: int, X: Array | Csr, weights: Array, moves: Moves, sums: Sums) -> None:
    """Apply `moves` to one range of `size` clusters.

    Reads `X` (n, d), `weights` (n,) or empty, and `moves`. Updates `sums`.
    """
    low, high = block_range(block, size, len(sums.totals))
    listed = empty((min(_LISTED_MOVES, len(moves.rows)) + 2 * lanes(moves.new),), np.int32)
    for first in range(0, len(moves.rows), _LISTED_MOVES):
        count = min(_LISTED_MOVES, len(moves.rows) - first)
        for sign, labels in (-1.0, moves.old), (1.0, moves.new):
            found = 0
            for at in range(0, min(count, len(labels)), lanes(labels)):
                label = load_first(labels, labels, first + at, count - at)
                mine = (label >= low) & (label < high) & (lane_numbers(label) < count - at)
                found = append_lanes(listed, found, at, mine)
            for position in range(-_LOOKAHEAD, found):
                if position + _LOOKAHEAD < found:
                    _prefetch_row(
                        X, element(moves.rows, first + element(listed, position + _LOOKAHEAD))
                    )
                if position >= 0:
                    move = first + element(listed, position)
                    i = element(moves.rows, move)
                    weight = element(weights, i) if len(weights) else 1.0
                    if weight:
                        _add_row(X, i, sign * weight, sums, element(labels, move))


@driver
def move_rows(X: Any, weights: Array, moves: Moves, sums: Sums) -> None:
    """Take rows out of one sum and into another. Empty `weights` stand for ones."""
    k = len(sums.totals)
    per_row = max(X.size // max(X.shape[0], 1), 1)
    rows = kernel_rows(X)
    size = count_blocks(k, thread_count())
    step = max(_VALUES_PER_CALL // per_row, 1)
    for first in range(0, len(moves.rows), step):
        stop = first + step
        some = moves
        if step < len(moves.rows):
            some = Moves(moves.rows[first:stop], moves.old[first:stop], moves.new[first:stop])
        cost = len(some.rows) * (15 + per_row)
        _move(count_blocks(k, size), cost, size, rows, weights, some, sums)


@driver
def first_moves(labels: Array) -> Moves:
    """Every row, from no cluster to its own."""
    return Moves(np.arange(len(labels)), labels[:0], labels)


@driver
def sum_by_label(X: Any, weights: Array, labels: Array, k: int) -> Sums:
    sums = zero_sums(k, X.shape[1])
    move_rows(X, weights, first_moves(labels), sums)
    return sums


@jit(entry=True)
def add_centers(sums: Sums, centers: Array, weights: Array) -> None:
    """Add each centre, with its weight, to its own cluster: it stands for that cluster's past.

    Reads `centers` (k, d) and `weights` (k,). Updates `sums`.
    """
    for cluster in range(len(centers)):
        if weights[cluster]:
            _add_row(centers, cluster, weights[cluster], sums, cluster)


def portable(sums: Sums, d: int) -> Array:
    """``(k, 2, d + 2)``: the features, weight and count, then their errors. Alike on any CPU."""
    table = np.zeros((len(sums.totals), 2, d + 2))
    table[..., :d], table[..., d] = sums.parts[..., :d], sums.totals[:, :COUNT]
    table[:, 0, -1] = sums.totals[:, COUNT]
    return table


def add_portable(a: Array, b: Array) -> Array:
    table = a + b
    taken = table[:, 0] - a[:, 0]
    table[:, 1] += (a[:, 0] - (table[:, 0] - taken)) + (b[:, 0] - taken)
    return table


def from_portable(table: Array) -> Sums:
    d = table.shape[2] - 2
    sums = zero_sums(len(table), d)
    sums.parts[..., :d], sums.totals[:, :COUNT] = table[..., :d], table[..., d]
    sums.totals[:, COUNT] = table[:, 0, -1]
    sums.totals[:, _CHANGED] = 1.0
    return sums


def cluster_weights(sums: Sums) -> Array:
    return sums.totals[:, _WEIGHT] + sums.totals[:, _WEIGHT_ERROR]


@inline
def _mean(sums: Sums, cluster: int, j: int) -> Vector:
    width = sums.parts.shape[2]
    totals = sums.totals[cluster]
    at = 2 * cluster * width + j
    total = load(sums.parts, at)
    error = load(sums.parts, at + width)
    inverse = 1 / (totals[_WEIGHT] + totals[_WEIGHT_ERROR])
    guess = (total + error) * inverse
    remainder = exact_fma(guess, -totals[_WEIGHT], total) + fma(
        guess, -totals[_WEIGHT_ERROR], error
    )
    return fma(remainder, inverse, guess)


@kernel
def _update(block: int, sums: Sums, spherical: bool, centers: Array, shifts: Array) -> None:
    """`update_centers`, for one cluster.

    Reads `sums`, and marks the cluster there as unchanged. Updates its row of `centers` (k, d) and
    writes `shifts` (k,).
    """
    d = centers.shape[1]
    zeros = splat(np.float64, 0.0)
    shifts[block] = 0.0
    length = 1.0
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


@driver
def update_centers(sums: Sums, centers: Array, spherical: bool = False) -> Array:
    """Set each centre to its cluster's mean, and return the squared distances that they moved.

    `spherical` scales each mean to unit length. A centre stays where it is if its cluster is
    empty, has no direction, or has not changed since the last update.
    """
    shifts = np.empty(len(centers))
    _update(len(centers), 0.5 * centers.size, sums, spherical, centers, shifts)
    return shifts
