"""Greedy k-means++: score some candidates, keep the best, and draw the next ones.

Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", 2007.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..blocks.twister import draw_uniforms
from ..runtime import Array, block_range, count_blocks, driver, jit, kernel, stands_in_for
from ..vector import fma, lane_sum, lanes, load_doubles, minimum, splat

# A draw walks the blocks' sums and then one block: this balances the two.
SUMMED_ROWS = 512


class Seeding(NamedTuple):
    weights: Array  # (n,), or empty for ones
    closest: Array  # (n,): each row's squared distance to the nearest centre so far
    chosen: Array  # (k,) intp: the rows that are centres
    n_trials: int


@driver
def usual_trials(k: int) -> int:
    return 2 + int(math.log(k))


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


@driver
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


@jit(entry=True)
def choose_center(seeding: Seeding, c: int, candidates: Array, potentials: Array) -> int:
    """Make the cheapest candidate centre `c`, and return its place among them.

    If every row that counts is then on a centre, any others will do: it chooses them all, and
    returns -1. Reads `candidates` (m,) and `potentials` (m, blocks). Writes `chosen`.
    """
    weights, closest, chosen, _ = seeding
    best = 0
    least = np.inf
    for candidate in range(len(potentials)):
        cost = 0.0
        for potential in potentials[candidate]:
            cost += potential
        if cost < least:
            best = candidate
            least = cost
    chosen[c] = candidates[best]
    if least:
        return best
    filled = c + 1
    for row in range(len(closest)):
        if filled == len(chosen):
            break
        unused = not len(weights) or weights[row] != 0
        for earlier in range(c + 1 if unused else 0):
            unused &= chosen[earlier] != row
        chosen[filled] = row
        filled += unused
    for repeat in range(filled, len(chosen)):
        chosen[repeat] = chosen[repeat - filled]
    return -1


@driver
def next_candidates(seeding: Seeding, potentials: Array, random: Any) -> Array:
    """`potentials` are those of the last centre, which `closest` must have taken in."""
    rows = np.empty(seeding.n_trials, np.intp)
    uniform = draw_uniforms(random, len(rows))
    draw_candidates(seeding.closest, seeding.weights, potentials, uniform, rows)
    return rows


def _lower(closest: Array, squares: Array) -> None:
    np.minimum(closest, squares, out=closest)


@stands_in_for(_lower)
@jit
def _lower_each(closest: Array, squares: Array) -> None:
    """Numba's ufuncs take no `out=`."""
    for i in range(np.uintp(len(closest))):
        closest[i] = minimum(closest[i], squares[i])


@driver
def add_center(seeding: Seeding, c: int, candidates: Array, squares: Array, random: Any) -> Array:
    """Choose centre `c` by the candidates' `squares` to all rows. Returns the next ones, if any."""
    potentials = score_candidates(squares, seeding.closest, seeding.weights)
    best = choose_center(seeding, c, candidates, potentials)
    if best < 0:
        return candidates[:0]
    _lower(seeding.closest, squares[best])
    return next_candidates(seeding, potentials[best], random)
