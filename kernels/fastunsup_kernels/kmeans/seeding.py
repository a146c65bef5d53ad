"""The bookkeeping of greedy k-means++: score candidates, and draw the next ones.

Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", 2007.
"""

import numpy as np

from ..runtime import Array, block_range, count_blocks, jit, kernel
from ..vector import fma, lane_sum, lanes, load_doubles, minimum, splat

# A draw walks the blocks' sums and then one block: this balances the two.
SUMMED_ROWS = 512


@kernel
def _score(block: int, squares: Array, closest: Array, weights: Array, potentials: Array) -> None:
    """`score_candidates`, for a block of rows.

    Reads `squares` (candidates, n), `closest` (n,) and `weights` (n,) or empty. Writes a column of
    `potentials` (candidates, blocks).
    """
    n = len(closest)
    first, stop = block_range(block, SUMMED_ROWS, n)
    for candidate in range(len(squares)):
        total = splat(np.float64, 0.0)
        for i in range(first, stop, lanes(total)):
            square = load_doubles(squares, candidate * n + i, stop - i)
            weight = load_doubles(weights, i, stop - i) if len(weights) else splat(total, 1)
            total = fma(minimum(square, load_doubles(closest, i, stop - i)), weight, total)
        potentials[candidate, block] = lane_sum(total)


def score_candidates(squares: Array, closest: Array, weights: Array) -> Array:
    """The cost of each block of rows, were each candidate to join the centres.

    `squares` is candidates by rows, and `closest` holds each row's squared distance to the nearest
    centre so far. Empty `weights` stand for ones.
    """
    blocks = count_blocks(len(closest), SUMMED_ROWS)
    potentials = np.empty((len(squares), blocks))
    _score(blocks, 0.3 * squares.size, squares, closest, weights, potentials)
    return potentials


@jit(entry=True)
def draw_candidates(
    closest: Array, weights: Array, potentials: Array, uniform: Array, rows: Array
) -> None:
    """Draw rows in proportion to weight times `closest`, which must not be all zero.

    Whatever the rounding, a row with no chance is never drawn.

    Reads `closest` (n,), `weights` (n,) or empty, `uniform` (draws,) and `potentials` (blocks,),
    the chosen candidate's row of `score_candidates`. Writes `rows` (draws,).
    """
    total = 0.0
    for potential in potentials:
        total += potential
    for draw in range(len(rows)):
        left = uniform[draw] * total
        block = 0
        for b in range(len(potentials)):
            if potentials[b] > 0:
                block = b
                if left < potentials[b]:
                    break
                left -= potentials[b]
        first, stop = block_range(block, SUMMED_ROWS, len(closest))
        for i in range(first, stop):
            chance = np.float64(closest[i]) * (weights[i] if len(weights) else 1.0)
            if chance > 0:
                rows[draw] = i
                if left < chance:
                    break
                left -= chance
