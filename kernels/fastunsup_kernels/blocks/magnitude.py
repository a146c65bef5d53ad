"""One pass that finds how large the data is, and whether all of it is finite."""

import numpy as np

from ..runtime import Array, block_range, count_blocks, inline, jit, kernel
from ..vector import fma, lane_max, lane_sum, lanes, load, load_first, maximum, splat

_VALUES_PER_BLOCK = 2**17

# The magnitudes whose squares can be summed in float64 with room to spare at both ends.
SMALLEST = 1e-130
LARGEST = 1e130
# The same for float32.
SMALLEST_SINGLE = 1e-9
LARGEST_SINGLE = 5e15


@jit(entry=True, keeps_gil=True)
def largest_in_range(X: Array, first: int, stop: int) -> float:
    """The largest absolute value in a flat range of `X`; NaN if any is not finite.

    Reads `X` (any shape).
    """
    largest = poison = splat(X, 0)
    whole = stop - (stop - first) % lanes(X)
    for at in range(first, whole, lanes(X)):
        x = load(X, at)
        largest = maximum(largest, abs(x))
        poison = fma(x, 0, poison)
    x = load_first(X, X, whole, stop - whole)
    return np.float64(lane_max(maximum(largest, abs(x))) + lane_sum(fma(x, 0, poison)))


@inline
def _largest_number(X: Array, first: int, stop: int) -> float:
    largest = splat(X, 0)
    for at in range(first, stop, lanes(X)):
        largest = maximum(abs(load_first(X, X, at, stop - at)), largest)  # passes over NaN
    return lane_max(largest)


@kernel
def _scan_numbers(block: int, X: Array, out: Array) -> None:
    """Reads `X` (any shape). Writes a block's largest magnitude, NaN aside, to `out` (blocks,)."""
    first, stop = block_range(block, _VALUES_PER_BLOCK, X.size)
    out[block] = _largest_number(X, first, stop)


def has_infinity(X: Array) -> bool:
    out = np.zeros(count_blocks(X.size, _VALUES_PER_BLOCK))
    _scan_numbers(len(out), 0.2 * X.size, X, out)
    return bool(np.isinf(out).any())


@kernel
def _scan(block: int, X: Array, out: Array) -> None:
    """Reads `X` (any shape). Writes a block's `largest_in_range` to `out` (blocks,)."""
    first, stop = block_range(block, _VALUES_PER_BLOCK, X.size)
    out[block] = largest_in_range(X, first, stop)


def largest_magnitude(X: Array) -> float:
    """The largest absolute value in a C-contiguous array; NaN if any is not finite."""
    if X.size <= _VALUES_PER_BLOCK:
        return largest_in_range(X, 0, X.size)
    out = np.empty(count_blocks(X.size, _VALUES_PER_BLOCK))
    _scan(len(out), 0.2 * X.size, X, out)
    return float(out.max())
