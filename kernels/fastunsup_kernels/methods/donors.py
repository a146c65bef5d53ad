"""For each missing value, the nearest rows that have a value in its column.

Troyanskaya and others, "Missing value estimation methods for DNA microarrays", 2001. One pass
over the donors serves all of a row's missing values, and stores no distance.
"""

import math
from typing import NamedTuple

import numpy as np

from ..blocks.distance.tiles import TILE_ROWS, four_rows, pack_rows
from ..blocks.product import Rows, Tile
from ..blocks.select import replace_greatest, sort_heap
from ..runtime import Array, block_range, count_blocks, inline, jit, kernel, read_only
from ..vector import (
    Vector,
    bits,
    cast,
    element,
    empty,
    extract,
    gather,
    lane_numbers,
    lanes,
    load,
    load_doubles,
    maximum,
    minimum,
    popcount,
    splat,
    store,
    trailing_zeros,
)

# Whole vectors on any CPU.
_ROWS_PER_BLOCK = 16
_FLAGGED_ROWS = 4096
_MEASURE = read_only(np.empty((0, 0)))


@kernel
def _flag_known(block: int, X: Array, known: Array) -> None:
    """Reads `X` (n, d). Writes a block of `known` (n, words)."""
    first, stop = block_range(block, _FLAGGED_ROWS, len(X))
    d = X.shape[1]
    for i in range(first, stop):
        for word in range(known.shape[1]):
            flags = 0
            for j in range(64 * word, min(64 * word + 64, d), lanes(X)):
                x = load_doubles(X, i * d + j, d - j)
                flags |= bits((x == x) & (lane_numbers(x) < d - j)) << (j & 63)
            known[i, word] = flags


class Gapped(NamedTuple):
    X: Array  # (n, d) float64, with NaN
    known: Array  # (n, words) int64: a bit for each value that is not NaN

    @classmethod
    def of(cls, X: Array) -> "Gapped":
        X = read_only(X)
        known = np.empty((len(X), count_blocks(X.shape[1], 64)), np.int64)
        _flag_known(count_blocks(len(X), _FLAGGED_ROWS), 0.3 * X.size, X, known)
        return cls(X, read_only(known))


class Cells(NamedTuple):
    """The values to fill, row by row, each with a heap of its best donors."""

    starts: Array  # (rows + 1,)
    columns: Array  # (cells,)
    distances: Array  # (cells, k), which are infinite where donors are lacking
    donors: Array  # (cells, k) int32
    tied: Array  # (cells, 2): how many others are as near as the heap's top, and their values' sum
    values: Array  # (cells, k): the donors', once the search is over


@inline
def _add_known(total: Vector, x: Vector, y: float) -> Vector:
    """`maximum` turns NaN into 0."""
    return total + maximum((x - y) * (x - y), 0)


@inline
def _squares(panel: Array, Y: Array, rows: Rows) -> Tile:
    a = b = c = d = splat(panel, 0)
    for j in range(Y.shape[1]):
        x = load(panel, j * lanes(panel))
        a = _add_known(a, x, element(Y, rows[0] + j))
        b = _add_known(b, x, element(Y, rows[1] + j))
        c = _add_known(c, x, element(Y, rows[2] + j))
        d = _add_known(d, x, element(Y, rows[3] + j))
    return a, b, c, d


@inline
def _shared_columns(known: Array, donors: Gapped, donor: int) -> Vector:
    count = splat(known, 0)
    for word in range(len(known)):
        count += popcount(load(known, word * lanes(known)) & donors.known[donor, word])
    return cast(cast(count, np.int32), np.float64)


@jit
def _offer(cells: Cells, row: int, Y: Array, donor: int, distance: float) -> float:
    """Returns the distance up to which a later donor could still be of use to the row."""
    limit = 0.0
    for cell in range(cells.starts[row], cells.starts[row + 1]):
        heap = cells.distances[cell]
        value = Y[donor, cells.columns[cell]]
        top = heap[0]
        if distance <= top and value == value:
            if distance < top:
                value = Y[cells.donors[cell, 0], cells.columns[cell]]
                replace_greatest(heap, cells.donors[cell], len(heap), distance, donor)
            still_tied = heap[0] == top and top < np.inf
            cells.tied[cell, 0] = cells.tied[cell, 0] + 1 if still_tied else 0.0
            cells.tied[cell, 1] = cells.tied[cell, 1] + value if still_tied else 0.0
        limit = max(limit, heap[0])
    return limit


@jit
def _collect(cells: Cells, cell: int, Y: Array, measured: bool) -> None:
    """Sort a heap, and fetch its values. Donors that tie for the last places share them."""
    distances = cells.distances[cell]
    values = cells.values[cell]
    sort_heap(distances, cells.donors[cell])
    last = distances[-1]
    count = cells.tied[cell, 0]
    total = cells.tied[cell, 1]
    for rank in range(len(values)):
        found = distances[rank] < np.inf
        values[rank] = Y[cells.donors[cell, rank], cells.columns[cell]] if found else 0.0
        if distances[rank] == last:
            count += 1
            total += values[rank]
    for rank in range(len(values)):
        if distances[rank] == last and cells.tied[cell, 0]:
            values[rank] = total / count
        if measured:
            distances[rank] = math.sqrt(distances[rank] * Y.shape[1])


@kernel
def _search(block: int, receivers: Gapped, donors: Gapped, given: Array, cells: Cells) -> None:
    """Measure mean squares over the shared columns, unless distances are `given` (rows, donors).

    Reads `receivers` (rows, d) and `donors` (n, d). Writes a block of rows' `cells`.
    """
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(receivers.X))
    n, d = donors.X.shape
    width = lanes(np.float64)
    panel = empty((d * width,), np.float64)
    known = empty((donors.known.shape[1], width), np.int64)
    limits = empty((width,), np.float64)
    for cell in range(cells.starts[first], cells.starts[stop]):
        cells.tied[cell, 0] = cells.tied[cell, 1] = 0.0
        for rank in range(cells.donors.shape[1]):
            cells.distances[cell, rank] = np.inf
            cells.donors[cell, rank] = 0
    for top in range(first, stop, width):
        rows = minimum(lane_numbers(limits) + top, stop - 1)
        pack_rows(receivers.X, top, min(top + width, stop), panel)
        for word in range(len(known)):
            store(known, word * width, gather(receivers.known, rows, word))
        for lane in range(width):
            limits[lane] = np.inf if top + lane < stop else -np.inf
        for start in range(0, n, TILE_ROWS):
            donor = start
            for squares in _squares(panel, donors.X, four_rows(start, n, d)):
                distances = squares / _shared_columns(known, donors, min(donor, n - 1))
                if len(given):
                    distances = gather(given, rows, min(donor, n - 1))
                near = bits(distances <= load(limits, 0)) * (donor < n)
                while near:
                    lane = trailing_zeros(near)
                    distance = extract(distances, lane)
                    limits[lane] = _offer(cells, top + lane, donors.X, donor, distance)
                    near &= near - 1
                donor += 1
    for cell in range(cells.starts[first], cells.starts[stop]):
        _collect(cells, cell, donors.X, not len(given))


def nearest_donors(
    X: Array, rows: Array, columns: Array, donors: Gapped, k: int, given: Array | None = None
) -> tuple[Array, Array]:
    """For these cells of `X`, row by row, the distances to their `k` donors, and the values.

    Donors that tie for the last places share them, so the order of the rows does not matter. NaN
    in `given` rules a donor out. A place without a donor has an infinite distance and the value 0.
    """
    shape = len(rows), k
    cells = Cells(
        rows.searchsorted(np.arange(len(X) + 1)),
        np.ascontiguousarray(columns),
        np.empty(shape),
        np.empty(shape, np.int32),
        np.empty((len(rows), 2)),
        np.empty(shape),
    )
    blocks = count_blocks(len(X), _ROWS_PER_BLOCK)
    cost = 0.1 * max(len(X), 8) * (donors.X.size + 8 * len(donors.X))
    _search(blocks, cost, Gapped.of(X), donors, _MEASURE if given is None else given, cells)
    return cells.distances, cells.values
