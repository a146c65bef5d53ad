"""One pass that finds how large the data is, and whether all of it is finite."""

import numpy as np

from ..runtime import Array, block_range, count_blocks, driver, inline, jit, kernel
from ..vector import fma, lane_max, lane_sum, lanes, load, load_first, maximum, splat
from .status import NOT_FINITE, OUT_OF_RANGE

_VALUES_PER_BLOCK = 2**17

# The magnitudes whose squares can be summed in float64 with room to spare at both ends.
SMALLEST = 1e-130
LARGEST = 1e130
# The same for float32.
SMALLEST_SINGLE = 1e-9
LARGEST_SINGLE = 5e15


@driver
def suits_single(largest: float) -> bool:
    return largest == 0 or SMALLEST_SINGLE <= largest <= LARGEST_SINGLE


@driver
def rounding_of(itemsize: int) -> float:
    """A spread up to this share of a column's level is the rounding of whatever computed it.

    float32 has few bits to spare: whole numbers near a million must still vary.
    """
    return 4 * 2.0**-23 if itemsize == 4 else 32 * 2.0**-52


@inline
def magnitude_status(largest: float) -> int:
    """Zero if data of this largest magnitude can be squared, and otherwise why not."""
    if largest == 0 or SMALLEST <= largest <= LARGEST:
        return 0
    return OUT_OF_RANGE if largest == largest else NOT_FINITE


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
def largest_number(X: Array, first: int, stop: int) -> float:
    """As `largest_in_range`, but NaN is passed over."""
    largest = splat(X, 0)
    for at in range(first, stop, lanes(X)):
        largest = maximum(abs(load_first(X, X, at, stop - at)), largest)
    return lane_max(largest)


@kernel
def _scan_numbers(block: int, X: Array, out: Array) -> None:
    """Reads `X` (any shape). Writes a block's largest magnitude, NaN aside, to `out` (blocks,)."""
    first, stop = block_range(block, _VALUES_PER_BLOCK, X.size)
    out[block] = largest_number(X, first, stop)


def largest_not_nan(X: Array) -> float:
    """The largest absolute value in a C-contiguous array, NaN aside."""
    out = np.empty(count_blocks(X.size, _VALUES_PER_BLOCK))
    _scan_numbers(len(out), 0.2 * X.size, X, out)
    return max(out.tolist(), default=0.0)


@kernel
def _scan(block: int, X: Array, out: Array) -> None:
    """Reads `X` (any shape). Writes a block's `largest_in_range` to `out` (blocks,)."""
    first, stop = block_range(block, _VALUES_PER_BLOCK, X.size)
    out[block] = largest_in_range(X, first, stop)


@driver
def largest_magnitude(X: Array) -> float:
    """The largest absolute value in a C-contiguous array; NaN if any is not finite."""
    if X.size <= _VALUES_PER_BLOCK:
        return largest_in_range(X, 0, X.size)
    out = np.empty(count_blocks(X.size, _VALUES_PER_BLOCK))
    _scan(len(out), 0.2 * X.size, X, out)
    return float(out.max())
