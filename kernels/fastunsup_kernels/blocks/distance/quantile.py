"""The distance from each row to its k-th nearest, for a k too large for a heap.

Floyd and Rivest, "Expected time bounds for selection", 1975: a sample brackets the rank, and one
vector pass keeps only the values in the bracket.
"""

import numpy as np

from ...runtime import Array, block_range, count_blocks, inline, kernel
from ...vector import (
    append_lanes,
    bits,
    element,
    empty,
    lane_numbers,
    lanes,
    load_as,
    load_first,
    popcount,
    where,
)
from ..select import select
from .metrics import SQEUCLIDEAN, TileMetric
from .pairwise import FULL, store_rectangle
from .tiles import tile_nanoseconds

# Rows measured together: enough to pay for packing the others, few enough to stay in the cache.
_ROWS_PER_BLOCK = 8
# The bracket spans this many sampled values either side of the expected rank.
_SAMPLE = 64
_MARGIN = 7


@inline
def _list_between(
    values: Array, count: int, low: float, high: float, listed: Array
) -> tuple[int, int]:
    """List where values lie from `low` to `high`. Returns how many lie below, and between."""
    below = found = 0
    for at in range(0, count, lanes(listed)):
        if at + lanes(listed) <= count:
            value = load_as(listed, values, at)
        else:
            value = load_first(listed, values, at, count - at)
            value = where(lane_numbers(listed) < count - at, value, np.nan)
        below += popcount(bits(value < low))
        found = append_lanes(listed, found, at, (value >= low) & (value <= high))
    return below, found


@inline
def _kth(values: Array, rank: int, sample: Array, listed: Array) -> float:
    count = len(values)
    while count > 2 * _SAMPLE:
        for i in range(_SAMPLE):
            sample[i] = element(values, i * count // _SAMPLE)
        middle = rank * _SAMPLE // count
        first = max(middle - _MARGIN, 0)
        last = min(middle + _MARGIN, _SAMPLE - 1)
        low = select(sample, 0, _SAMPLE, first)
        high = select(sample, first, _SAMPLE, last)
        below, found = _list_between(values, count, low, high, listed)
        if not below <= rank < below + found:
            low, high = (-np.inf, low) if rank < below else (high, np.inf)
            below, found = _list_between(values, count, low, high, listed)
        if 4 * found > 3 * count:  # ties
            break
        for i in range(found):
            values[i] = element(values, listed[i])
        count = found
        rank = rank - below
    return select(values, 0, count, rank)


@kernel
def _kth_squares(block: int, X: Array, rank: int, out: Array) -> None:
    """Reads `X` (n, d). Writes the squared distance of this `rank` to a block of `out` (n,)."""
    n = len(X)
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(X))
    squares = empty((stop - first, n), np.float64)
    sample = empty((_SAMPLE,), np.float64)
    listed = empty((n + 2 * lanes(np.int32),), np.int32)
    store_rectangle(None, X[first:stop], X, FULL, (0, stop - first), (0, n), squares)
    for row in range(first, stop):
        out[row] = _kth(squares[row - first], rank, sample, listed)


def kth_squares(X: Array, k: int) -> Array:
    """Each float64 row's squared distance to its k-th nearest row, itself being the first."""
    n, d = X.shape
    out = np.empty(len(X))
    cost = 2 * tile_nanoseconds(TileMetric(SQEUCLIDEAN), n * n, d)
    _kth_squares(count_blocks(n, _ROWS_PER_BLOCK), cost, X, k - 1, out)
    return out
