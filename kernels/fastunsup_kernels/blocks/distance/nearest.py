"""The nearest of a set of targets to each row. Of equally near targets, the first wins."""

from typing import Any

import numpy as np

from ...runtime import (
    SERIAL_NANOSECONDS,
    Array,
    block_range,
    count_blocks,
    driver,
    inline,
    jit,
    kernel,
)
from ...vector import (
    bits,
    cast,
    element,
    empty,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    maximum,
    minimum,
    on_stack,
    splat,
    store_first,
    store_lanes,
    trailing_zeros,
    where,
)
from ..magnitude import largest_in_range
from .metrics import TileMetric
from .quantized import encode, fill_filter, make_filter, make_workspace, screen
from .tiles import (
    SQUARE,
    TILE_ROWS,
    accumulate,
    distance_tile,
    four_rows,
    pack,
    pack_rows,
    prefetch_ahead,
    row_numbers,
    squared_distance,
    tile_nanoseconds,
)

# Fewer rows than this do not repay the making of a filter.
_MIN_FILTERED_ROWS = 4
# Nor do centres that have no more than this many values in all.
FEW_VALUES = 128


@driver
def rows_per_block(n: int, row_nanoseconds: float, most: int) -> int:
    """Enough blocks to share out, none longer than about 20 ms, in whole vectors on any CPU."""
    shared = n if n * row_nanoseconds < SERIAL_NANOSECONDS else max(n // 16, 128)
    return 32 * count_blocks(min(most, shared, int(2e7 / row_nanoseconds) + 1), 32)


@jit
def nearest_directly(X: Array, i: int, centers: Array) -> int:
    best = np.inf
    label = 0
    for c in range(len(centers)):
        distance = squared_distance(X, i, centers, c)
        if distance < best:
            best = distance
            label = c
    return label


@kernel
def _label(block: int, size: int, X: Array, centers: Array, labels: Array) -> None:
    """Reads `X` (n, d) and `centers` (k, d). Writes a block of `size` entries of `labels` (n,)."""
    first, stop = block_range(block, size, len(X))
    if stop - first < _MIN_FILTERED_ROWS:
        for i in range(first, stop):
            labels[i] = nearest_directly(X, i, centers)
        return
    k, d = centers.shape
    order = empty((k,), np.int32)
    width = lanes(np.int32)
    for c in range(k):
        order[c] = c
    prefilter = make_filter(centers, order, largest_in_range(centers, 0, k * d))
    fill_filter(prefilter)
    space = make_workspace(prefilter, k)
    floats = empty(((d + 1) * width,), np.float32)
    for row in range(first, stop, width):
        rows = row_numbers(floats, row, stop)
        ceiling = splat(floats, np.inf)
        prefetch_ahead(X, row, width)
        encode(X, rows, prefilter.frame, floats, space.panel)
        winners = screen(prefilter, space, X, rows, (0, k), ceiling)[0]
        store_lanes(labels, row, cast(winners, labels), 0, stop - row)


@driver
def nearest_centers(X: Array, centers: Array) -> Array:
    """Each row's nearest centre by Euclidean distance, as direct differences in float64 find it."""
    n = len(X)
    labels = np.empty(len(X), np.int32)
    row_cost = 3 + 0.03 * centers.size
    size = n if n <= 32 else rows_per_block(n, row_cost, 4096)
    _label(count_blocks(n, size), n * row_cost, size, X, centers, labels)
    return labels


@inline
def rounding_limit(square: Any, d: int) -> Any:
    """A square up to this could be the lesser, were both summed in another order."""
    return square * (1 + (d + 4) * 2.0**-51)


@jit
def nearest_of_few(X: Array, centers: Array, labels: Array) -> float:
    """`nearest_centers` without a filter, for up to `FEW_VALUES`. Returns the summed squares."""
    n, d = X.shape
    width = lanes(np.float64)
    panel = on_stack(d * width, np.float64)
    total = splat(panel, 0)
    for row in range(0, n, width):
        pack(X, row_numbers(panel, row, n), panel, 0, None, 1.0)
        best = second = splat(panel, np.inf)
        winners = lane_numbers(panel) * 0
        for c in range(len(centers)):
            squares = splat(panel, 0)
            for j in range(d):
                center = np.float64(element(centers, c * d + j))
                squares = accumulate(SQUARE, squares, load(panel, j * width), center)
            winners = where(squares < best, c, winners)
            second = minimum(second, maximum(squares, best))
            best = minimum(squares, best)
        store_first(labels, row, cast(winners, labels), n - row)
        real = lane_numbers(panel) < n - row
        total += where(real, best, 0)
        doubtful = bits(second <= rounding_limit(best, d)) & bits(real)
        while doubtful:
            i = row + trailing_zeros(doubtful)
            labels[i] = nearest_directly(X, i, centers)
            doubtful &= doubtful - 1
    return lane_sum(total)


_PAIRS_PER_BLOCK = 2048


@kernel
def _pair(block: int, X: Array, Y: Array, partners: Array, out: Array) -> None:
    """Reads `X` (n, d), `Y` (m, d) and `partners` (n,). Writes squared distances to `out` (n,)."""
    first, stop = block_range(block, _PAIRS_PER_BLOCK, len(X))
    for i in range(first, stop):
        out[i] = squared_distance(X, i, Y, partners[i])


@driver
def paired_squares(X: Array, Y: Array, partners: Array) -> Array:
    """The squared distance from each ``X[i]`` to ``Y[partners[i]]``, in float64."""
    out = np.empty(len(X))
    _pair(count_blocks(len(X), _PAIRS_PER_BLOCK), 3 * len(X) + 0.2 * X.size, X, Y, partners, out)
    return out


@kernel
def _argmin(
    block: int, size: int, metric: TileMetric, X: Array, Y: Array, indices: Array, distances: Array
) -> None:
    """Reads `X` (n, d) and `Y` (m, d). Writes a block of `indices` and `distances` (n,)."""
    first, stop = block_range(block, size, len(X))
    m, d = Y.shape
    panel = empty((d * lanes(X),), X)
    for row in range(first, stop, lanes(X)):
        pack_rows(X, row, min(row + lanes(X), stop), panel)
        best = splat(X, np.inf)
        winner = lane_numbers(X) * 0
        for j in range(0, m, TILE_ROWS):
            index = j
            for distance in distance_tile(metric, panel, 0, Y, four_rows(j, m, d)):
                winner = where(distance < best, index, winner)
                best = minimum(distance, best)
                index += 1
        store_lanes(indices, row, cast(winner, indices), 0, stop - row)
        store_lanes(distances, row, best, 0, stop - row)


def nearest_targets(metric: TileMetric, X: Array, Y: Array) -> tuple[Array, Array]:
    """The position and value of the least entry in each row of the distance matrix."""
    n = len(X)
    row_cost = tile_nanoseconds(metric, *Y.shape)
    indices = np.empty(n, np.intp)
    distances = np.empty(n, X.dtype)
    size = rows_per_block(n, row_cost, 4096)
    _argmin(count_blocks(n, size), n * row_cost, size, metric, X, Y, indices, distances)
    return indices, distances
