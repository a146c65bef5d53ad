"""The two steps of k-prototypes: each row's cheapest centre, and each cluster's means and modes.

Huang, "Extensions to the k-means algorithm for clustering large data sets with categorical
values", 1998.

A table is held by columns, so that a vector is of rows. Categories are whole numbers, and a missing
value is NaN. A cell costs its squared difference, capped at 1 for a category, times its column's
weight. A missing one costs nothing.
"""

from typing import NamedTuple

import numpy as np

from ..runtime import Array, allocate, block_range, count_blocks, inline, jit, kernel
from ..vector import (
    Vector,
    cast,
    element,
    empty,
    fma,
    lanes,
    load,
    load_doubles,
    maximum,
    minimum,
    splat,
    store,
    store_first,
    where,
)

_CELL_NANOSECONDS = 0.25
# A block measures about this many cells: fewer share out better, but each block allocates.
_BLOCK_CELLS = 2**16
_WHOLE_ROWS = 16
# The counts of categories that are held at once, unless the rows are more.
_MAX_COUNTS = 2**16


class Table(NamedTuple):
    columns: Array  # (d, n) float64
    weights: Array  # (d,)
    caps: Array  # (d,): 1 for categories, and infinity for numbers


@inline
def _load_rows(columns: Array, first: int, count: int, panel: Array) -> None:
    d, n = columns.shape
    for j in range(d):
        store(panel, j * lanes(panel), load_doubles(columns, j * n + first, count))


@inline
def _cost(table: Table, panel: Array, centers: Array, c: int) -> Vector:
    d = len(panel)
    zeros = total = splat(panel, 0)
    for j in range(d):
        difference = load(panel, j * lanes(panel)) - element(centers, c * d + j)
        square = maximum(difference * difference, zeros)  # which drops NaN
        total = fma(minimum(square, element(table.caps, j)), element(table.weights, j), total)
    return total


@kernel
def _store_costs(block: int, size: int, table: Table, centers: Array, out: Array) -> None:
    """Reads `table` and `centers` (k, d). Writes a block of the columns of `out` (k, n)."""
    d, n = table.columns.shape
    first, stop = block_range(block, size, n)
    panel = empty((d, lanes(np.float64)), np.float64)
    for i in range(first, stop, lanes(panel)):
        _load_rows(table.columns, i, stop - i, panel)
        for c in range(len(centers)):
            store_first(out, c * n + i, _cost(table, panel, centers, c), stop - i)


@kernel
def _assign(
    block: int, size: int, table: Table, centers: Array, labels: Array, costs: Array
) -> None:
    """Reads `table` and `centers` (k, d). Writes a block of `labels` and `costs` (n,)."""
    d, n = table.columns.shape
    first, stop = block_range(block, size, n)
    panel = empty((d, lanes(np.float64)), np.float64)
    for i in range(first, stop, lanes(panel)):
        _load_rows(table.columns, i, stop - i, panel)
        least = splat(panel, np.inf)
        label = splat(panel, 0)
        for c in range(len(centers)):
            cost = _cost(table, panel, centers, c)
            label = where(cost < least, splat(panel, c), label)
            least = minimum(cost, least)
        store_first(labels, i, cast(label, np.int32), stop - i)
        store_first(costs, i, least, stop - i)


def _blocks(table: Table, centers: Array) -> tuple[int, float, int]:
    """Their number, their cost and their size."""
    n = table.columns.shape[1]
    size = count_blocks(_BLOCK_CELLS, centers.size * _WHOLE_ROWS) * _WHOLE_ROWS
    return count_blocks(n, size), _CELL_NANOSECONDS * n * centers.size, size


def prototype_costs(table: Table, centers: Array) -> Array:
    """Centres by rows."""
    out = allocate((len(centers), table.columns.shape[1]), np.float64)
    _store_costs(*_blocks(table, centers), table, centers, out)
    return out


def nearest_prototypes(table: Table, centers: Array) -> tuple[Array, Array]:
    """Each row's cheapest centre, the first of any that tie, and its cost."""
    n = table.columns.shape[1]
    labels = np.empty(n, np.int32)
    costs = np.empty(n)
    _assign(*_blocks(table, centers), table, centers, labels, costs)
    return labels, costs


@jit(allocates=True)
def _move_means(values: Array, labels: Array, typical: float, centers: Array, j: int) -> None:
    """Sums are about the old means, so that nothing cancels far from the origin."""
    parts = empty((len(centers), 3), np.float64)
    for c in range(len(centers)):
        parts[c, 0] = centers[c, j]
        parts[c, 1] = parts[c, 2] = 0
    for i in range(np.uintp(len(values))):
        if values[i] == values[i]:
            own = np.uintp(labels[i])
            parts[own, 1] += values[i] - parts[own, 0]
            parts[own, 2] += 1
    for c in range(len(centers)):
        centers[c, j] = parts[c, 0] + parts[c, 1] / parts[c, 2] if parts[c, 2] else typical


@jit(allocates=True)
def _move_modes(
    codes: Array, labels: Array, n_codes: int, typical: float, centers: Array, j: int
) -> None:
    """A mode stays unless another beats it, so that ties cannot make the iteration cycle.

    A column of very many categories takes several passes, which keeps the memory linear.
    """
    k = len(centers)
    at_once = min(k, max(_MAX_COUNTS, len(codes), n_codes) // n_codes)
    counts = empty((at_once, n_codes), np.int64)
    for first in range(0, k, at_once):
        for c in range(at_once):
            for code in range(n_codes):
                counts[c, code] = 0
        for i in range(np.uintp(len(codes))):
            own = np.uintp(labels[i] - first)
            if own < np.uintp(at_once) and codes[i] == codes[i]:
                counts[own, np.uintp(np.intp(codes[i]))] += 1
        for c in range(min(at_once, k - first)):
            mode = int(centers[first + c, j])
            for code in range(n_codes):
                if counts[c, code] > counts[c, mode]:
                    mode = code
            centers[first + c, j] = mode if counts[c, mode] else typical


@kernel
def _move(
    block: int, columns: Array, n_codes: Array, typical: Array, labels: Array, centers: Array
) -> None:
    """Reads a row of `columns` (d, n), `n_codes` and `typical` (d,), and `labels` (n,).

    Updates a column of `centers` (k, d).
    """
    if n_codes[block]:
        _move_modes(columns[block], labels, n_codes[block], typical[block], centers, block)
    else:
        _move_means(columns[block], labels, typical[block], centers, block)


def move_prototypes(
    table: Table, n_codes: Array, typical: Array, labels: Array, centers: Array
) -> None:
    """Move `centers` to their clusters' means and modes, in place.

    `n_codes` is each column's number of categories, or 0. Where a cluster has no value, its centre
    takes the column's `typical` one.
    """
    cost = 1.5 * table.columns.size + len(centers) * float(n_codes.sum())
    _move(len(n_codes), cost, table.columns, n_codes, typical, labels, centers)
