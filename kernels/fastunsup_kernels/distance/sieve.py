"""A float32 dot-product filter for the nearest centre, with a rigorous error bound.

Rows and centres are moved to an origin among the centres and scaled by a power of two, so float32
serves any dtype and magnitude. With ``u = 2**-24``, narrowing moves a squared distance by at most
``8u (|x|² + |c|²)``, and the sums in ``|x|² + |c|² - 2 x.c`` by at most ``(2d + 8) u`` times the
same. The filter takes that allowance off, so it yields lower bounds, and adds it twice for an upper
bound. Callers settle by direct differences whatever the bounds leave open.
"""

import math
from typing import NamedTuple

import numpy as np

from ..runtime import Array, inline, jit
from ..vector import (
    Vector,
    cast,
    element,
    empty,
    fma,
    gather,
    lane_sum,
    lanes,
    load,
    load_first,
    maximum,
    minimum,
    splat,
    sqrt,
    store_lanes,
    where,
)
from .tiles import PRODUCT, TILE_ROWS, pack, sweep

# Data is scaled to about 2**20: far from both ends of float32's range.
_SCALED_EXPONENT = 20
# Covers underflow, in scaled squared units.
_UNDERFLOW = 2.0**-60
# These factors round a float32 bound outwards.
UP, DOWN = np.float32(1 + 2.0**-21), np.float32(1 - 2.0**-21)


class Sieve(NamedTuple):
    doubled: Array  # (slots, d) float32: -2 times each moved centre; slots fill whole tiles
    norms: Array  # (slots,) float32: squared lengths less their allowance; inf in a spare slot
    origin: Array  # (d,), already scaled
    scale: float
    allowance: float  # the error as a share of |x|² + |c|²


@jit(entry=True)
def scale_for(largest: float, X: Array) -> float:
    """The power of two for data up to `largest`, within the range of the dtype of `X`."""
    exponent = _SCALED_EXPONENT - math.frexp(largest)[1]
    return math.ldexp(1.0, min(exponent, 120 if X.itemsize == 4 else 1000))


@jit(entry=True, allocates=True)
def make_sieve(centers: Array, order: Array, scale: float) -> Sieve:
    """Slot ``s`` holds ``centers[order[s]]``."""
    k, d = centers.shape
    slots = (k + TILE_ROWS - 1) // TILE_ROWS * TILE_ROWS
    doubled, norms = empty((slots, d), np.float32), empty((slots,), np.float32)
    origin, allowance = empty((d,), centers), (d + 8) * 2.0**-23
    # The median of three centres: near the data even when one centre is a remote outlier.
    for j in range(d):
        a, b, c = centers[0, j], centers[k // 2, j], centers[k - 1, j]
        origin[j] = maximum(minimum(a, b), minimum(maximum(a, b), c)) * scale
    for slot in range(slots):
        row, squares = order[min(slot, k - 1)], cast(splat(centers, 0), np.float32)
        for j in range(0, d, lanes(centers)):
            x = load_first(centers, centers, row * d + j, d - j) * scale
            moved = cast(x - load_first(centers, origin, j, d - j), np.float32)
            squares = fma(moved, moved, squares)
            store_lanes(doubled, slot * d + j, moved * -2, 0, d - j)
        norms[slot] = lane_sum(squares) * (1 - allowance) if slot < k else np.inf
    return Sieve(doubled, norms, origin, scale, allowance)


@inline
def _keep_two(
    score: Vector, slot: int, state: tuple[Vector, Vector, Vector]
) -> tuple[Vector, Vector, Vector]:
    best, second, winner = state
    second = minimum(second, maximum(best, score))
    return minimum(score, best), second, where(score < best, slot, winner)


@inline
def screen(
    sieve: Sieve, X: Array, offsets: Vector, panel: Array, first: int, stop: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Compare the rows that start at `offsets` with slots `first` to `stop`, in scaled units.

    Returns each row's likeliest slot, a lower and an upper bound on the distance to it, and a
    lower bound on the distance to any other. A row that overflows gets NaN as its upper bound.
    """
    d, norms = X.shape[1], sieve.norms
    pack(X, offsets, panel, 0, sieve.origin, sieve.scale)
    length = splat(panel, 0)
    for j in range(d):
        x = load(panel, j * lanes(panel))
        length = fma(x, x, length)
    far = splat(panel, np.inf)
    state = far, far, cast(splat(panel, first), np.int32)
    for slot in range(first, stop, TILE_ROWS):
        rows = slot * d, (slot + 1) * d, (slot + 2) * d, (slot + 3) * d
        a, b, c, e = sweep(PRODUCT, panel, 0, sieve.doubled, rows, 0, d)
        state = _keep_two(a + element(norms, slot), slot, state)
        state = _keep_two(b + element(norms, slot + 1), slot + 1, state)
        state = _keep_two(c + element(norms, slot + 2), slot + 2, state)
        state = _keep_two(e + element(norms, slot + 3), slot + 3, state)
    best, second, winner = state
    base = fma(length, 1 - sieve.allowance, -_UNDERFLOW) + length * 0
    # The norms were reduced by their allowance; past a whole allowance, nothing is known.
    slack = 2 * sieve.allowance / (1 - sieve.allowance) if sieve.allowance < 0.5 else np.nan
    error = fma(length + gather(norms, winner, 0), slack, 2 * _UNDERFLOW)
    low, other_low = sqrt(maximum(best + base, 0)), sqrt(maximum(second + base, 0))
    return winner, low * DOWN, sqrt(best + base + error) * UP, other_low * DOWN
