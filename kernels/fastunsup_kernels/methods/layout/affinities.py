"""From each row's distances to its neighbours to weights ``exp(-rate * distance)``.

Each row has its own rate, found by bisection: for t-SNE it fixes the entropy of the weights, and
for UMAP their sum.
"""

import math

import numpy as np

from ...runtime import Array, block_range, count_blocks, inline, kernel, read_only
from ...vector import (
    Vector,
    cast,
    exp,
    fma,
    lane_numbers,
    lane_sum,
    lanes,
    load_doubles,
    maximum,
    splat,
    store_lanes,
    where,
)

_ROWS_PER_BLOCK = 256
_TOLERANCE = 1e-5
_MAX_STEPS = 100
# Smaller weights would be subnormal in float32, and slow.
_MIN_EXPONENT = -46


@inline
def _weights(distances: Array, at: int, count: int, rate: float) -> tuple[Vector, Vector]:
    exponents = load_doubles(distances, at, count) * -rate
    kept = (lane_numbers(exponents) < count) & (exponents > _MIN_EXPONENT)
    exponents = maximum(exponents, _MIN_EXPONENT)
    return where(kept, exp(exponents), 0), exponents


@kernel
def _calibrate(block: int, distances: Array, target: float, by_entropy: bool, out: Array) -> None:
    """Reads `distances` (n, k). Writes a block of rows' weights to `out` (n, k)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    k = out.shape[1]
    for i in range(first, stop):
        low = 0.0
        high = np.inf
        rate = 2 / max(distances[i, k - 1], 1e-270)
        for _ in range(_MAX_STEPS):
            sums = moments = splat(distances, 0)
            for at in range(0, k, lanes(sums)):
                weights, exponents = _weights(distances, i * k + at, k - at, rate)
                sums = sums + weights
                moments = fma(weights, exponents, moments)
            total = lane_sum(sums)
            excess = (math.log(total) - lane_sum(moments) / total if by_entropy else total) - target
            # With only a row's copies left, no rate can lower the excess.
            if abs(excess) < _TOLERANCE or (excess > 0 and not lane_sum(moments)):
                break
            low, high = (rate, high) if excess > 0 else (low, rate)
            rate = 2 * rate if high == np.inf else (low + high) / 2
        for at in range(0, k, lanes(distances)):
            weights = _weights(distances, i * k + at, k - at, rate)[0]
            store_lanes(
                out, i * k + at, cast(weights / total if by_entropy else weights, out), 0, k - at
            )


def calibrated_weights(distances: Array, target: float, by_entropy: bool) -> Array:
    """float32 weights for float64 rows that ascend from 0. By entropy, each row sums to 1."""
    out = np.empty(distances.shape, np.float32)
    blocks = count_blocks(len(out), _ROWS_PER_BLOCK)
    _calibrate(blocks, 30 * out.size, read_only(distances), float(target), by_entropy, out)
    return out
