"""The metrics, and the coordinates in which each is measured."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Array, allocate, block_range, count_blocks, inline, jit, kernel
from ...vector import (
    Vector,
    cast,
    fma,
    lane_max,
    lane_numbers,
    lane_sum,
    lanes,
    load_doubles,
    maximum,
    splat,
    store_first,
    where,
)


class Metric(IntEnum):
    """The metrics that compiled code can name."""

    EUCLIDEAN = 0
    SQEUCLIDEAN = 1
    COSINE = 2
    CORRELATION = 3
    HAVERSINE = 4
    MANHATTAN = 5
    CHEBYSHEV = 6
    MINKOWSKI = 7
    HAMMING = 8
    JACCARD = 9


(
    EUCLIDEAN,
    SQEUCLIDEAN,
    COSINE,
    CORRELATION,
    HAVERSINE,
    MANHATTAN,
    CHEBYSHEV,
    MINKOWSKI,
    HAMMING,
    JACCARD,
) = map(int, Metric)
# The mean of the differences, each capped at 1, over the features in which neither row is NaN.
# A value of `GOWER_MISSING - cost` is missing too, but adds that cost in place of a difference.
GOWER = len(Metric)
GOWER_MISSING = -2.0
# The same as a weighted mean. The second half of each row holds the weights of the first, so that
# they go wherever rows go, and no kernel needs another argument.
WEIGHTED_GOWER = GOWER + 1
# No distance, but the dot product, which kernel functions start from.
DOT = WEIGHTED_GOWER + 1
# Only `formulas` computes these.
(
    NAN_EUCLIDEAN,
    MAHALANOBIS,
    CANBERRA,
    BRAYCURTIS,
    DICE,
    ROGERSTANIMOTO,
    RUSSELLRAO,
    SOKALSNEATH,
    YULE,
    N_KINDS,
) = range(DOT + 1, DOT + 11)


class Family(int):
    """A set of kinds of metric, as bits. Python tests it with `in`, and compiled code `is_in`."""

    @classmethod
    def of(cls, *kinds: int) -> "Family":
        return cls(sum(1 << kind for kind in kinds))

    def __contains__(self, kind: int) -> bool:
        return self >> kind & 1 == 1

    def __or__(self, other: int) -> "Family":
        return Family(int(self) | other)


@inline
def is_in(kind: int, family: Family) -> bool:
    return family >> kind & 1 == 1


# Half the squared chord between unit rows. A row of zero norm is at distance 1 from all others.
ANGULAR = Family.of(COSINE, CORRELATION)
# That distance as a squared chord.
RIGHT_ANGLE = 2.0
# Rising functions of the squared Euclidean distance in their coordinates, and the cheapest of them.
FROM_SQUARE = Family.of(EUCLIDEAN, SQEUCLIDEAN, COSINE, CORRELATION, HAVERSINE)
CHEAP_FROM_SQUARE = Family.of(EUCLIDEAN, SQEUCLIDEAN, COSINE, CORRELATION)
# Measured in other coordinates than the rows' own: see `embed`.
EMBEDDED = Family.of(COSINE, CORRELATION, HAVERSINE, JACCARD)
ANY_GOWER = Family.of(GOWER, WEIGHTED_GOWER)
# Any value but zero counts as 1.
BINARY = Family.of(JACCARD, DICE, ROGERSTANIMOTO, RUSSELLRAO, SOKALSNEATH, YULE)


class TileMetric(NamedTuple):
    """A kind of metric that the tiles measure, with Minkowski's exponent.

    It is a run-time value: one compiled kernel serves every metric.
    """

    kind: int
    p: float = 2.0


# The greatest latitude, as float32 rounds it.
POLE = float(np.float32(math.pi / 2))
_ROWS_PER_BLOCK = 1024


@inline
def _less_offset(X: Array, i: int, j: int, scale: float, first: float, mean: float) -> Vector:
    """Features from `j` on, scaled and then centred in two steps; zero past the last feature."""
    d = X.shape[1]
    x = load_doubles(X, i * d + j, d - j)
    return where(lane_numbers(x) < d - j, x * scale - first - mean, 0.0)


@jit
def unit_terms(X: Array, i: int, center: bool) -> tuple[float, float, float, float]:
    """What makes row `i` a unit row: a factor, two offsets that centre it if asked, its length."""
    d = X.shape[1]
    zeros = splat(np.float64, 0.0)
    width = lanes(zeros)
    largest = zeros
    total = zeros
    squares = zeros
    for j in range(0, d, width):
        largest = maximum(largest, abs(_less_offset(X, i, j, 1.0, 0.0, 0.0)))
    # A power of two, so that scaling is exact and no square overflows or underflows.
    top = lane_max(largest)
    scale = 2.0**-600 if top > 2.0**300 else 2.0**600 if top < 2.0**-300 else 1.0
    first = mean = 0.0
    if center:
        first = X[i, 0] * scale  # removed exactly, so that a constant row becomes zero
        for j in range(0, d, width):
            total += _less_offset(X, i, j, scale, first, 0.0)
        mean = lane_sum(total) / d
    for j in range(0, d, width):
        x = _less_offset(X, i, j, scale, first, mean)
        squares = fma(x, x, squares)
    return scale, first, mean, math.sqrt(lane_sum(squares))


@inline
def write_unit_row(
    X: Array, i: int, terms: tuple[float, float, float, float], out: Array, at: int
) -> None:
    """NaN if its norm is zero."""
    scale, first, mean, length = terms
    d = X.shape[1]
    for j in range(0, d, lanes(np.float64)):
        x = _less_offset(X, i, j, scale, first, mean)
        store_first(out, at + j, cast(x / length if length else splat(x, np.nan), out), d - j)


@jit
def embed_rows(kind: int, X: Array, first: int, stop: int, out: Array) -> None:
    for i in range(first, stop):
        if kind == HAVERSINE:
            latitude = np.float64(X[i, 0])
            longitude = np.float64(X[i, 1])
            radius = math.cos(latitude)
            out[i, 0] = radius * math.cos(longitude)
            out[i, 1] = radius * math.sin(longitude)
            out[i, 2] = math.sin(latitude)
        elif is_in(kind, ANGULAR):
            write_unit_row(X, i, unit_terms(X, i, kind == CORRELATION), out, i * X.shape[1])
        else:
            for j in range(X.shape[1]):
                out[i, j] = X[i, j] != 0 if kind == JACCARD else X[i, j]


@kernel
def _embed(block: int, kind: int, X: Array, out: Array) -> None:
    """Reads `X` (n, d). Writes a block of `out` (n, d), or (n, 3) for haversine."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(X))
    embed_rows(kind, X, first, stop, out)


def embed(kind: int, X: Array) -> Array:
    """A copy of the rows in the coordinates that the tiles measure, for a metric in `EMBEDDED`.

    The angular metrics become chords of the unit sphere, which keep small angles accurate where
    ``1 - x . y`` cancels, and a row of zero norm becomes NaN. Points on the Earth are float64, as
    float32 would move them by decimetres. Jaccard's rows become 0 or 1.
    """
    out = allocate((len(X), 3), np.float64) if kind == HAVERSINE else allocate(X.shape, X.dtype)
    _embed(count_blocks(len(X), _ROWS_PER_BLOCK), 30 * len(X) + X.size, kind, X, out)
    return out


def zero_norm_rows(X: Any) -> Array:
    """A mask of the rows that have no direction, among embedded ones or those of a CSR matrix."""
    return np.isnan(X[:, 0]) if isinstance(X, np.ndarray) else np.diff(X.indptr) == 0


def self_distances(kind: int, X: Array) -> Array:
    """What the tiles measure from each embedded row to itself.

    That is zero, but for a row of zero norm, and for the cost of Gower's missing values.
    """
    if kind not in ANY_GOWER:
        return zero_norm_rows(X)
    values, weights = np.hsplit(X, 2) if kind == WEIGHTED_GOWER else (X, 1)
    costs = weights * np.fmax(GOWER_MISSING - values, 0)
    return costs.sum(axis=1) / (weights * (values == values)).sum(axis=1)
