"""Every distance stored: as a matrix, or condensed as SciPy's `pdist` returns it."""

import math

import numpy as np

from ...runtime import (
    SERIAL_NANOSECONDS,
    Array,
    block_range,
    by_type,
    count_blocks,
    inline,
    jit,
    kernel,
)
from ...vector import Vector, cast, empty, lanes, load_columns, maximum, store, store_lanes
from ..product import Rows, Tile
from .formulas import Formula, formula_nanoseconds, formula_tile
from .metrics import SQEUCLIDEAN, TileMetric
from .tiles import (
    SQUARE,
    TILE_ROWS,
    distance_tile,
    four_rows,
    pack_rows,
    row_numbers,
    sum_runs,
    tile_nanoseconds,
)

# Which pairs (i, j) are stored: all, or those with j > i, in a square matrix or condensed.
FULL, UPPER, CONDENSED = range(3)

# Panels are packed this many values at a time, to stay in the second-level cache; fewer for
# a few rows, which do not repay the trip there.
_PACKED_VALUES = 16_384
# A block is at least this high, to pay for packing, and at most this wide, so that there are many.
# Long rows are packed from memory, so their blocks are higher.
_MIN_HEIGHT = 96
_MAX_WIDTH = 8192
# A block that would cost more than this, or leave fewer than this many, is first made narrower,
# which packs nothing twice, down to this many values of `Y` or this many rows. Then it is lowered.
_MAX_NANOSECONDS = 3e7
_MIN_BLOCKS = 8
_MIN_BLOCK_VALUES = 2**19
_MIN_WIDTH = 128
# Above this cost of a pair, in nanoseconds, copying the upper triangle beats computing the lower.
_MIRROR_NANOSECONDS = 3.0
_MIRROR_SIDE = 64

# None is squared Euclidean distance, for which far less has to be compiled.
AnyMetric = TileMetric | Formula | None
_other_tile = by_type(lambda kind: kind.instance_class is Formula, formula_tile, distance_tile)


@inline
def _tile(metric: AnyMetric, panel: Array, at: int, Y: Array, rows: Rows) -> Tile:
    if metric is None:
        return sum_runs(SQUARE, panel, at, Y, rows)
    return _other_tile(metric, panel, at, Y, rows)


@inline
def row_start(layout: int, i: int, m: int) -> int:
    """The flat position of pair ``(i, 0)`` among `m` columns, were it stored."""
    return i * (2 * m - i - 3) // 2 - 1 if layout == CONDENSED else i * m


def condensed_row(i: int, n: int) -> slice:
    """Where the distances from row `i` to the later ones lie in a condensed matrix."""
    start = row_start.py_func(CONDENSED, i, n)
    return slice(start + i + 1, start + n)


@inline
def _put(distances: Vector, layout: int, i: int, j: int, m: int, out: Array) -> None:
    skip = 0 if layout == FULL else i + 1 - j
    if skip <= 0 and j + lanes(distances) <= m:
        store(out, row_start(layout, i, m) + j, cast(distances, out))
    else:
        store_lanes(out, row_start(layout, i, m) + j, cast(distances, out), skip, m - j)


@jit(allocates=True)
def store_rectangle(
    metric: AnyMetric,
    X: Array,
    Y: Array,
    layout: int,
    rows: tuple[int, int],
    columns: tuple[int, int],
    out: Array,
) -> None:
    """Write the distances from a range of rows of `X` to a range of rows of `Y`."""
    top, bottom = rows
    left, right = columns
    m, d = Y.shape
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
                a, b, c, e = _tile(metric, panels, (j - first) * d, X, offsets)
                _put(a, layout, i, j, m, out)
                _put(b, layout, min(i + 1, bottom - 1), j, m, out)
                _put(c, layout, min(i + 2, bottom - 1), j, m, out)
                _put(e, layout, min(i + 3, bottom - 1), j, m, out)


@kernel
def _store(
    block: int,
    metric: AnyMetric,
    X: Array,
    Y: Array,
    layout: int,
    shape: tuple[int, int],
    out: Array,
) -> None:
    """Measure one rectangle of this `shape`.

    Reads `X` (n, d) and `Y` (m, d). Writes `out` (n * m,), or (n * (n - 1) / 2,) if condensed.
    """
    height, width = shape
    across = (len(Y) - 1) // width + 1
    rows = block_range(block // across, height, len(X))
    store_rectangle(metric, X, Y, layout, rows, block_range(block % across, width, len(Y)), out)


@kernel
def _mirror(block: int, out: Array) -> None:
    """Fill a strip of rows of `out` (n, n) below the diagonal from the columns above it."""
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
    """Reads `D` (n, n). Writes a strip's greatest ``|D - D.T|`` to `out` (blocks,)."""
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


def _nanoseconds(metric: AnyMetric, n_pairs: int, d: int) -> float:
    if isinstance(metric, Formula):
        return formula_nanoseconds(metric, n_pairs)
    return tile_nanoseconds(metric or TileMetric(SQEUCLIDEAN), n_pairs, d)


def _block_shape(n: int, m: int, d: int, cost: float) -> tuple[int, int]:
    """For `n` by `m` pairs that take `cost` nanoseconds in all."""
    if cost < SERIAL_NANOSECONDS:
        return max(n, 1), max(m, 1)
    per_pair = cost / (n + TILE_ROWS) / m
    width = min(m, _MAX_WIDTH)
    height = min(max(1e5 / per_pair / width, _MIN_HEIGHT, d // 2), n + TILE_ROWS)
    pairs = min(cost / _MIN_BLOCKS, _MAX_NANOSECONDS) / per_pair
    narrower = math.ceil(min(width, max(pairs / height, _MIN_BLOCK_VALUES / d)))
    width = count_blocks(narrower, _MIN_WIDTH) * _MIN_WIDTH
    height = min(height, max(pairs / narrower, min(16, _MAX_NANOSECONDS / per_pair / width)))
    return count_blocks(math.ceil(height), TILE_ROWS) * TILE_ROWS, width


def store_distances(metric: AnyMetric, X: Array, Y: Array, layout: int, out: Array) -> None:
    """Fill `out`, which is C-contiguous, with the distances between embedded rows."""
    n = len(X)
    m, d = Y.shape
    cost = _nanoseconds(metric, (n + TILE_ROWS) * m, d)
    height, width = _block_shape(n, m, d, cost)
    blocks = count_blocks(n, height) * count_blocks(m, width)
    _store(blocks, cost, metric, X, Y, layout, (height, width), out.reshape(-1))


def store_symmetric(metric: AnyMetric, X: Array, out: Array) -> None:
    """Fill the square `out` with the distances among the rows of `X`, all but its diagonal."""
    # A formula's rounding can depend on which row comes first.
    mirrored = (
        isinstance(metric, Formula) or _nanoseconds(metric, 1, X.shape[1]) > _MIRROR_NANOSECONDS
    )
    store_distances(metric, X, X, UPPER if mirrored else FULL, out)
    if mirrored:
        _mirror(count_blocks(len(X), _MIRROR_SIDE), 0.5 * out.size, out)
