"""Each column's extremes, and how many of its values lie outside an interval."""

import numpy as np

from ..runtime import Array, block_range, count_blocks, kernel
from ..vector import maximum, minimum

# More blocks share out among more threads, but each has results of its own to merge.
_MAX_BLOCKS = 64
_MIN_ROWS = 512


@kernel
def _extremes(block: int, size: int, X: Array, out: Array) -> None:
    """Reads `X` (n, d). Writes the least and greatest values to ``out[block]`` (2, d)."""
    first, stop = block_range(block, size, len(X))
    least = out[block, 0]
    greatest = out[block, 1]
    for j in range(X.shape[1]):
        least[j] = greatest[j] = X[first, j]
    for i in range(np.uintp(first), np.uintp(stop)):
        for j in range(X.shape[1]):
            least[j] = minimum(least[j], X[i, j])
            greatest[j] = maximum(greatest[j], X[i, j])


@kernel
def _count(block: int, size: int, X: Array, low: Array, high: Array, out: Array) -> None:
    """Reads `X` (n, d), `low` and `high` (d,). Adds to the counts in ``out[block]`` (2, d)."""
    first, stop = block_range(block, size, len(X))
    below = out[block, 0]
    above = out[block, 1]
    for i in range(np.uintp(first), np.uintp(stop)):
        for j in range(X.shape[1]):
            below[j] += X[i, j] < low[j]
            above[j] += X[i, j] > high[j]


def _blocks(X: Array, dtype: type) -> tuple[int, Array]:
    """The rows in a block, and zeros for the blocks' results, padded against false sharing."""
    size = max(count_blocks(len(X), _MAX_BLOCKS), _MIN_ROWS)
    return size, np.zeros((count_blocks(len(X), size), 2, X.shape[1] + 16), dtype)


def column_extremes(X: Array) -> tuple[Array, Array]:
    """The least and the greatest value in each column of finite rows, as float64."""
    size, out = _blocks(X, np.float64)
    _extremes(len(out), X.size, size, X, out)
    return out[:, 0, : X.shape[1]].min(axis=0), out[:, 1, : X.shape[1]].max(axis=0)


def count_outside(X: Array, low: Array, high: Array) -> Array:
    """For each column, its values below `low` and those above `high`, in shape (2, d)."""
    size, out = _blocks(X, np.int64)
    _count(len(out), X.size, size, X, low, high, out)
    return out[:, :, : X.shape[1]].sum(axis=0)
