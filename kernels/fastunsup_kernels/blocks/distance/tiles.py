"""The one distance loop: four rows against a panel, held in registers.

A *panel* is one vector's worth of rows, transposed so that each feature is a vector. A *tile* is
four vectors: the results for four other rows against each lane. Every lane adds its features in
the same order, so a distance has the same bits wherever in a tile it falls, and either way round.
"""

import numpy as np

from ...runtime import Array, inline, jit
from ...vector import (
    Vector,
    arcsin,
    cast,
    element,
    exp,
    fma,
    gather,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_as,
    load_columns,
    load_first,
    log,
    maximum,
    minimum,
    prefetch,
    splat,
    sqrt,
    store,
    where,
)
from ..product import Rows, Tile, product_tile
from .metrics import (
    ANY_GOWER,
    CHEAP_FROM_SQUARE,
    DOT,
    EUCLIDEAN,
    FROM_SQUARE,
    GOWER_MISSING,
    HAMMING,
    HAVERSINE,
    JACCARD,
    MANHATTAN,
    MINKOWSKI,
    SQEUCLIDEAN,
    WEIGHTED_GOWER,
    TileMetric,
    is_in,
)

TILE_ROWS = 4
# Features are summed in runs of this many, then the runs, which bounds float32's rounding error.
_RUN = 256
# Longer rows are streams that the CPU follows unaided.
_MAX_PREFETCHED = 1024

# What a sweep accumulates for each pair of features.
SQUARE, ABSOLUTE, LARGEST, UNEQUAL, _EITHER, CAPPED, KNOWN = range(7)


@inline
def row_numbers(like: Vector, first: int, stop: int) -> Vector:
    """Consecutive rows, one a lane. Lanes past `stop` repeat the last row."""
    return minimum(cast(lane_numbers(like), np.int64) + first, stop - 1)


@inline
def four_rows(first: int, stop: int, d: int) -> Rows:
    """Where four consecutive rows start. Those past `stop` repeat the last row."""
    last = stop - 1
    return first * d, min(first + 1, last) * d, min(first + 2, last) * d, min(first + 3, last) * d


@inline
def _place(
    column: Vector, j: int, panel: Array, at: int, origin: Array | None, scale: float
) -> None:
    if origin is not None:
        column = fma(column, scale, -element(origin, j))
    store(panel, at + j * lanes(panel), cast(column, panel))


@inline
def pack(X: Array, rows: Vector, panel: Array, at: int, origin: Array | None, scale: float) -> None:
    """Transpose one row of `X` a lane into the panel that starts at `at`.

    With an `origin`, the panel holds ``X * scale - origin``.
    """
    d = X.shape[1]
    step = 2 * lanes(X) // lanes(np.float64)
    if d < step:
        for j in range(d):
            _place(gather(X, rows, j), j, panel, at, origin, scale)
        return
    for first in range(0, d, step):
        j = min(first, d - step)
        for column in load_columns(X, rows, j):
            _place(column, j, panel, at, origin, scale)
            j += 1


@inline
def prefetch_ahead(X: Array, row: int, count: int) -> None:
    """Start on the `count` rows after the next `count`: transposing hides that order."""
    d = X.shape[1]
    for at in range(0, min(count * d, _MAX_PREFETCHED), 64 // X.itemsize):
        prefetch(X, (row + 2 * count) * d + at)


@jit
def pack_rows(X: Array, first: int, stop: int, panels: Array) -> None:
    """Consecutive rows as consecutive panels: row ``first + r`` starts one at ``r * d``."""
    d = X.shape[1]
    for row in range(first, stop, lanes(panels)):
        prefetch_ahead(X, row, lanes(panels))
        pack(X, row_numbers(panels, row, stop), panels, (row - first) * d, None, 1.0)


@inline
def accumulate(step: int, total: Vector, x: Vector, y: Vector) -> Vector:
    if step == SQUARE:
        difference = x - y
        return fma(difference, difference, total)
    if step == ABSOLUTE:
        return total + abs(x - y)
    if step == LARGEST:
        return maximum(total, abs(x - y))
    if step == UNEQUAL:
        return total + where(x != y, splat(x, 1), 0)
    if step == CAPPED:
        cost = splat(x, GOWER_MISSING) - minimum(x, y)
        return total + where(cost >= 0, cost, minimum(maximum(abs(x - y), 0), 1))
    if step == KNOWN:
        return total + minimum(maximum(abs(x - y) + 1, 0), 1)
    return total + maximum(x, y)


@inline
def sweep(step: int, panel: Array, at: int, Y: Array, rows: Rows, first: int, stop: int) -> Tile:
    """The hot loop, over features `first` to `stop`. `step` must be a constant at the call."""
    a = b = c = d = splat(panel, 0)
    for j in range(first, stop):
        x = load(panel, at + j * lanes(panel))
        a = accumulate(step, a, x, element(Y, rows[0] + j))
        b = accumulate(step, b, x, element(Y, rows[1] + j))
        c = accumulate(step, c, x, element(Y, rows[2] + j))
        d = accumulate(step, d, x, element(Y, rows[3] + j))
    return a, b, c, d


@inline
def sum_runs(step: int, panel: Array, at: int, Y: Array, rows: Rows) -> Tile:
    a = b = c = d = splat(panel, 0)
    for first in range(0, Y.shape[1], _RUN):
        run = sweep(step, panel, at, Y, rows, first, min(first + _RUN, Y.shape[1]))
        a, b, c, d = a + run[0], b + run[1], c + run[2], d + run[3]
    return a, b, c, d


@inline
def from_chord_or_square(kind: int, square: Vector) -> Vector:
    if kind == EUCLIDEAN:
        return sqrt(square)
    if kind == SQEUCLIDEAN:
        return square
    return where(square == square, minimum(square * 0.5, 2), 1)


@jit
def from_square(kind: int, square: Vector) -> Vector:
    """The distance, for a metric in `FROM_SQUARE`, from the squared one in its coordinates."""
    if kind == HAVERSINE:
        return arcsin(minimum(sqrt(square) * 0.5, 1)) * 2
    return from_chord_or_square(kind, square)


@jit
def power(x: Vector, p: float) -> Vector:
    """A whole exponent multiplies, which is quicker and also takes negative `x`."""
    if p != np.floor(p) or p > 2**31:
        return exp(log(x) * p)
    result = splat(x, 1)
    remaining = int(p)
    while remaining:
        result = result * x if remaining & 1 else result
        x = x * x
        remaining = remaining >> 1
    return result


@jit
def minkowski(
    p: float, weights: Array | None, largest: Vector, panel: Array, at: int, Y: Array, row: int
) -> Vector:
    """Differences are divided by the `largest` of them, so that no power overflows."""
    unit = where(largest > 0, largest, 1)
    total = cast(splat(panel, 0), np.float64)
    for j in range(Y.shape[1]):
        difference = abs(load(panel, at + j * lanes(panel)) - element(Y, row + j))
        term = cast(power(difference / unit, p), total)
        total = total + term if weights is None else fma(term, element(weights, j), total)
    return largest * power(cast(total, panel), 1 / p)


@inline
def _share(part: Vector, whole: Vector) -> Vector:
    return part / maximum(whole, 1)


@inline
def gower_features(kind: int, Y: Array) -> int:
    return Y.shape[1] >> 1 if kind == WEIGHTED_GOWER else Y.shape[1]


@inline
def gower_weight(kind: int, Y: Array, j: int) -> float:
    return element(Y, (Y.shape[1] >> 1) + j) if kind == WEIGHTED_GOWER else 1.0


@inline
def _gower_sums(step: int, kind: int, panel: Array, at: int, Y: Array, rows: Rows) -> Tile:
    a = b = c = d = splat(panel, 0)
    nothing = splat(panel, -0.0)  # adding to it compiles to nothing
    for j in range(gower_features(kind, Y)):
        x = load(panel, at + j * lanes(panel))
        weight = splat(panel, gower_weight(kind, Y, j))
        a = fma(accumulate(step, nothing, x, element(Y, rows[0] + j)), weight, a)
        b = fma(accumulate(step, nothing, x, element(Y, rows[1] + j)), weight, b)
        c = fma(accumulate(step, nothing, x, element(Y, rows[2] + j)), weight, c)
        d = fma(accumulate(step, nothing, x, element(Y, rows[3] + j)), weight, d)
    return a, b, c, d


@inline
def _gower(total: Vector, known: Vector) -> Vector:
    return where(known > 0, total / known, 1)


@jit
def _any_tile(metric: TileMetric, panel: Array, at: int, Y: Array, rows: Rows) -> Tile:
    kind = metric.kind
    n_features = Y.shape[1]
    if is_in(kind, FROM_SQUARE):
        a, b, c, d = sum_runs(SQUARE, panel, at, Y, rows)
        return (
            from_square(kind, a),
            from_square(kind, b),
            from_square(kind, c),
            from_square(kind, d),
        )
    if kind == HAMMING:
        a, b, c, d = sum_runs(UNEQUAL, panel, at, Y, rows)
        return a / n_features, b / n_features, c / n_features, d / n_features
    if kind == MANHATTAN or kind == JACCARD:  # noqa: SIM109 (`in` would compile a search)
        a, b, c, d = sum_runs(ABSOLUTE, panel, at, Y, rows)
        if kind == JACCARD:
            union = sum_runs(_EITHER, panel, at, Y, rows)
            return (
                _share(a, union[0]),
                _share(b, union[1]),
                _share(c, union[2]),
                _share(d, union[3]),
            )
        return a, b, c, d
    if kind == DOT:
        return product_tile(Y, rows, 1, panel, at, lanes(panel), n_features)
    if is_in(kind, ANY_GOWER):
        a, b, c, d = _gower_sums(CAPPED, kind, panel, at, Y, rows)
        known = _gower_sums(KNOWN, kind, panel, at, Y, rows)
        return _gower(a, known[0]), _gower(b, known[1]), _gower(c, known[2]), _gower(d, known[3])
    a, b, c, d = sweep(LARGEST, panel, at, Y, rows, 0, n_features)
    if kind == MINKOWSKI:
        a = minkowski(metric.p, None, a, panel, at, Y, rows[0])
        b = minkowski(metric.p, None, b, panel, at, Y, rows[1])
        c = minkowski(metric.p, None, c, panel, at, Y, rows[2])
        d = minkowski(metric.p, None, d, panel, at, Y, rows[3])
    return a, b, c, d


@inline
def distance_tile(metric: TileMetric, panel: Array, at: int, Y: Array, rows: Rows) -> Tile:
    """Distances from the rows of `Y` that start at `rows` to the panel that starts at `at`."""
    kind = metric.kind
    if not is_in(kind, CHEAP_FROM_SQUARE) or Y.shape[1] > _RUN:
        return _any_tile(metric, panel, at, Y, rows)
    a, b, c, d = sweep(SQUARE, panel, at, Y, rows, 0, Y.shape[1])
    return (
        from_chord_or_square(kind, a),
        from_chord_or_square(kind, b),
        from_chord_or_square(kind, c),
        from_chord_or_square(kind, d),
    )


@inline
def squared_distance(X: Array, i: int, Y: Array, j: int) -> float:
    """One pair by direct differences in float64: what decides every doubtful comparison."""
    d = X.shape[1]
    total = splat(np.float64, 0.0)
    whole = d - d % lanes(total)
    for f in range(0, whole, lanes(total)):
        x, y = load_as(total, X, i * d + f), load_as(total, Y, j * d + f)
        difference = cast(x, total) - cast(y, total)
        total = fma(difference, difference, total)
    if whole < d:
        x = load_first(total, X, i * d + whole, d - whole)
        y = load_first(total, Y, j * d + whole, d - whole)
        difference = cast(x, total) - cast(y, total)
        total = fma(difference, difference, total)
    return lane_sum(total)


def tile_nanoseconds(metric: TileMetric, n_pairs: int, d: int) -> float:
    """A rough cost for the runtime."""
    return n_pairs * (0.3 + d * (1.0 if metric.kind == MINKOWSKI else 0.04))
