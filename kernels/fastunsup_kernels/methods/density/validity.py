"""The steps of DBCV, each on some rows of a distance matrix.

Moulavi, Jaskowiak, Campello, Zimek and Sander, "Density-based clustering validation", 2014.
"""

import math
from typing import NamedTuple

import numpy as np

from ...blocks.distance.tiles import power
from ...runtime import Array, jit, kernel
from ...vector import (
    element,
    lane_min,
    lane_numbers,
    lane_sum,
    lanes,
    load_doubles,
    maximum,
    minimum,
    splat,
    where,
)

# A ratio whose power is under exp(this) adds nothing, and would be slow as a subnormal number.
_MIN_EXPONENT = -200


@kernel
def all_points_cores(i: int, strip: Array, d: int, out: Array) -> None:
    """Reads `strip` (rows, n), within one cluster. Writes a row's core distance to `out` (rows,).

    That is the power mean, of order -d, of its distances. Those of zero are left out of the sum.
    """
    n = strip.shape[1]
    least = splat(np.float64, np.inf)
    for j in range(0, n, lanes(least)):
        x = load_doubles(strip, i * n + j, n - j)
        least = minimum(where(x > 0, x, np.inf), least)
    nearest = lane_min(least)
    floor = math.exp(_MIN_EXPONENT / d)
    total = splat(least, 0)
    for j in range(0, n, lanes(least)):
        x = load_doubles(strip, i * n + j, n - j)
        total += where(x > 0, power(maximum(nearest / x, floor), np.float64(d)), 0)
    out[i] = nearest * (lane_sum(total) / (n - 1)) ** (-1 / d) if nearest < np.inf else 0.0


class Prim(NamedTuple):
    """For each row, the lightest edge to the tree so far."""

    cores: Array
    weights: Array
    parents: Array
    outside: Array  # bool


@jit(entry=True)
def join(prim: Prim, row: int, distances: Array) -> int:
    """Take a row into the tree, and return the next one. Of equal edges, the lower row's wins.

    Reads the row's `distances` (n,). Updates `prim`.
    """
    cores, weights, parents, outside = prim
    outside[row] = False
    nearest = -1
    least = np.inf
    for j in range(np.uintp(len(cores))):
        weight = maximum(maximum(cores[j], cores[row]), np.float64(distances[j]))
        better = outside[j] & (
            (weight < weights[j]) | ((weight == weights[j]) & (row < parents[j]))
        )
        weights[j] = where(better, weight, weights[j])
        parents[j] = where(better, row, parents[j])
        if outside[j] & (weights[j] < least):
            nearest = int(np.intp(j))
            least = weights[j]
    return nearest


@kernel
def least_reach(i: int, strip: Array, first: int, cores: Array, spans: Array, out: Array) -> None:
    """The least mutual reachability from row ``first + i`` to those outside its span of rows.

    Reads `strip` (rows, n), `cores` (n,) and `spans` (n, 2). Writes `out` (n,).
    """
    n = strip.shape[1]
    row = first + i
    least = splat(np.float64, np.inf)
    for j in range(0, n, lanes(least)):
        reach = maximum(load_doubles(strip, i * n + j, n - j), load_doubles(cores, j, n - j))
        column = lane_numbers(least) + j
        foreign = (column < spans[row, 0]) | ((column >= spans[row, 1]) & (column < n))
        least = minimum(where(foreign, reach, np.inf), least)
    out[row] = maximum(lane_min(least), element(cores, row))
