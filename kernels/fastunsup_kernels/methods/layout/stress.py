"""One step of SMACOF: a layout's stress and its Guttman transform, from one look at each pair.

De Leeuw, "Applications of convex analysis to multidimensional scaling", 1977.
"""

import numpy as np

from ...runtime import Array, aligned_array, count_blocks, kernel, read_only
from ...vector import (
    element,
    empty,
    fma,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_doubles,
    splat,
    sqrt,
    store,
    where,
)

# Each part has its own copy of the result.
_MAX_PARTS = 32
_MIN_PAIRS_PER_PART = 2**14
# Whole vectors on any CPU.
_WHOLE = 16
_PAIRS_PER_CALL = 2**26


@kernel
def _pull(block: int, first: int, stop: int, targets: Array, Y: Array, parts: Array) -> None:
    """Every so many of the rows from `first` to `stop`, each with all later ones.

    Reads `targets` (n, n) above the diagonal, and `Y` (k, n padded). Adds to ``parts[block]``
    (k + 1, n padded), whose last row begins with the stress and the sum of squared distances.
    """
    n = len(targets)
    k, step = Y.shape
    out = parts[block]
    width = lanes(Y)
    own = empty((k * width,), Y)
    stress = total = zero = splat(Y, 0)
    for i in range(first + block, stop, len(parts)):
        for c in range(k):
            store(own, c * width, zero)
        for j in range((i + 1) & -width, n, width):
            squares = zero
            for c in range(k):
                gap = element(Y, c * step + i) - load(Y, c * step + j)
                squares = fma(gap, gap, squares)
            target = load_doubles(targets, i * n + j, n - j)
            if (j <= i) | (j + width > n):
                columns = lane_numbers(Y) + j
                later = (columns > i) & (columns < n)
                squares = where(later, squares, 0)
                target = where(later, target, 0)
            distance = sqrt(squares)
            ratio = where(squares > 0, target / distance, 0)
            stress = fma(distance - target, distance - target, stress)
            total += squares
            for c in range(k):
                pull = ratio * (element(Y, c * step + i) - load(Y, c * step + j))
                store(own, c * width, load(own, c * width) + pull)
                store(out, c * step + j, load(out, c * step + j) - pull)
        for c in range(k):
            out[c, i] += lane_sum(load(own, c * width))
    out[k, 0] += lane_sum(stress)
    out[k, 1] += lane_sum(total)


def guttman_step(targets: Array, layout: Array) -> tuple[float, float, Array]:
    """The stress of `layout` (n, k), its sum of squared distances, and a better layout."""
    n, k = layout.shape
    count = max(min(_MAX_PARTS, n * n // (4 * _MIN_PAIRS_PER_PART) * 2), 1)
    space = aligned_array((count + 1, k + 1, count_blocks(n, _WHOLE) * _WHOLE), float, np.zeros)
    Y = space[0, :k]
    Y[:, :n] = layout.T
    rows = count_blocks(_PAIRS_PER_CALL, n)
    for first in range(0, n, rows):
        stop = min(first + rows, n)
        cost = (1 + 0.2 * k) * (stop - first) * (n - (first + stop) / 2)
        _pull(count, cost, first, stop, read_only(targets), Y, space[1:])
    sums = space[1:].sum(axis=0)
    return float(sums[k, 0]), float(sums[k, 1]), sums[:k, :n].T / n
