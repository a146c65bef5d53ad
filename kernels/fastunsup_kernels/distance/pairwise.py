"""Every distance stored: as a matrix, or condensed as SciPy's `pdist` returns it."""

import numpy as np

from ..runtime import Array, block_range, count_blocks, inline, jit, kernel
from ..vector import Vector, cast, empty, lanes, load_columns, maximum, store, store_lanes
from .metrics import Measure
from .tiles import TILE_ROWS, distance_tile, four_rows, pack_rows, row_numbers, tile_nanoseconds

# Which pairs (i, j) are stored: all, or those with j > i, in a square matrix or condensed.
FULL, UPPER, CONDENSED = range(3)

# Panels are packed this many values at a time, to stay in the second-level cache; fewer for
# a few rows, which do not repay the trip there.
_PACKED_VALUES = 16_384
# A block is at least this high, to pay for packing, and at most this wide, so that there are many.
_LEAST_HEIGHT, _MOST_WIDTH = 96, 8192
# Above this cost of a pair, in nanoseconds, copying the upper triangle beats computing the lower.
_MIRROR_NANOSECONDS = 3.0
_MIRROR_SIDE = 64


@inline
def row_start(layout: int, i: int, m: int) -> int:
    """The flat position of pair ``(i, 0)`` among `m` columns, were it stored."""
    return i * (2 * m - i - 3) // 2 - 1 if layout == CONDENSED else i * m


@inline
def _put(distances: Vector, layout: int, i: int, j: int, m: int, out: Array) -> None:
    skip = 0 if layout == FULL else i + 1 - j
    if skip <= 0 and j + lanes(distances) <= m:
        store(out, row_start(layout, i, m) + j, cast(distances, out))
    else:
        store_lanes(out, row_start(layout, i, m) + j, cast(distances, out), skip, m - j)


@jit(allocates=True)
def store_rectangle(
    measure: Measure,
    X: Array,
    Y: Array,
    layout: int,
    rows: tuple[int, int],
    columns: tuple[int, int],
    out: Array,
) -> None:
    """Write the distances from a range of rows of `X` to a range of rows of `Y`."""
    (top, bottom), (left, right), (m, d) = rows, columns, Y.shape
    chunk = (
        min(min(_PACKED_VALUES, 128 * (bottom - top)) // d, right - left) // lanes(Y) + 1
    ) * lanes(Y)
    panels = empty((chunk * d,), Y)
    for first in range(left, right, chunk):
        stop = min(first + chunk, right)
        if layout != FULL and stop <= top:
            continue
        pack_rows(Y, first, stop, panels)
        for i in range(top, bottom, TILE_ROWS):
            offsets = four_rows(i, bottom, d)
            for j in range(first, stop, lanes(Y)):
                if layout != FULL and j + lanes(Y) <= i:
                    continue
                a, b, c, e = distance_tile(measure, panels, (j - first) * d, X, offsets)
                _put(a, layout, i, j, m, out)
                _put(b, layout, min(i + 1, bottom - 1), j, m, out)
                _put(c, layout, min(i + 2, bottom - 1), j, m, out)
                _put(e, layout, min(i + 3, bottom - 1), j, m, out)


@kernel
def _store(
    block: int, measure: Measure, X: Array, Y: Array, layout: int, height: int, out: Array
) -> None:
    across = (len(Y) - 1) // _MOST_WIDTH + 1
    rows = block_range(block // across, height, len(X))
    store_rectangle(
        measure, X, Y, layout, rows, block_range(block % across, _MOST_WIDTH, len(Y)), out
    )


@kernel
def _mirror(block: int, out: Array) -> None:
    """Fill a strip of rows below the diagonal from the columns above it."""
    n = len(out)
    top, bottom = block_range(block, _MIRROR_SIDE, n)
    step = 2 * lanes(out) // lanes(np.float64)
    whole = top if bottom - top == _MIRROR_SIDE else 0
    for j in range(0, whole, lanes(out)):
        sources = row_numbers(out, j, n)
        for first in range(top, bottom, step):
            i = first
            for column in load_columns(out, sources, first):
                store(out, i * n + j, column)
                i += 1
    for j in range(whole, bottom):
        for i in range(max(top, j + 1), bottom):
            out[i, j] = out[j, i]


@kernel
def _asymmetry(block: int, D: Array, out: Array) -> None:
    top, bottom = block_range(block, _MIRROR_SIDE, len(D))
    largest = 0.0
    for j in range(bottom):
        for i in range(top, bottom):
            largest = maximum(largest, abs(D[i, j] - D[j, i]))
    out[block] = largest


def asymmetry(D: Array) -> float:
    """The most that a square matrix differs from its transpose."""
    out = np.empty(count_blocks(len(D), _MIRROR_SIDE))
    _asymmetry(len(out), D.size, D, out)
    return float(out.max())


def store_distances(measure: Measure, X: Array, Y: Array, layout: int, out: Array) -> None:
    """Fill `out`, which is C-contiguous, with the distances between embedded rows."""
    n, (m, d) = len(X), Y.shape
    row_cost = tile_nanoseconds(measure, min(m, _MOST_WIDTH), d)
    height = min(max(int(1e5 / row_cost), _LEAST_HEIGHT), max(n // 8, 16)) // TILE_ROWS * TILE_ROWS
    blocks = count_blocks(n, height) * count_blocks(m, _MOST_WIDTH)
    cost = tile_nanoseconds(measure, (n + TILE_ROWS) * m, d)
    _store(blocks, cost, measure, X, Y, layout, height, out.reshape(-1))


def store_symmetric(measure: Measure, X: Array, out: Array) -> None:
    """Fill the square `out` with the distances among the rows of `X`, all but its diagonal."""
    n, d = X.shape
    mirrored = tile_nanoseconds(measure, 1, d) > _MIRROR_NANOSECONDS
    store_distances(measure, X, X, UPPER if mirrored else FULL, out)
    if mirrored:
        _mirror(count_blocks(n, _MIRROR_SIDE), 0.5 * out.size, out)
