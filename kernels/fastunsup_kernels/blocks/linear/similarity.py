"""Kernel PCA's kernel functions, applied to each rectangle of tiles while it is in the cache."""

from typing import NamedTuple

import numpy as np

from ...runtime import Array, block_range, count_blocks, jit, kernel
from ...vector import (
    exp,
    fma,
    lanes,
    load_doubles,
    maximum,
    store_first,
    where,
)
from ..distance.metrics import DOT, SQEUCLIDEAN, TileMetric
from ..distance.pairwise import FULL, store_rectangle
from ..distance.tiles import power, tile_nanoseconds
from .symmetric import STRIP

LINEAR, POLYNOMIAL, SIGMOID, RBF = range(4)
# Smaller powers of e become zero: subnormal numbers would slow every product that follows.
_MIN_EXPONENT = -600
_HEIGHT = 3 * STRIP
_WIDTH = 512


class Similarity(NamedTuple):
    """A function of the squared distance for `RBF`, and of the dot product otherwise."""

    kind: int
    gamma: float
    coef0: float
    degree: float


@jit
def _finish(function: Similarity, out: Array, first: int, stop: int) -> None:
    kind, gamma, coef0, degree = function
    for at in range(first, stop if kind != LINEAR else first, lanes(out)):
        x = load_doubles(out, at, stop - at)
        if kind == RBF:
            x *= -gamma
            x = where(x < _MIN_EXPONENT, 0, exp(maximum(x, _MIN_EXPONENT)))
        elif kind == SIGMOID:
            x = 1 - 2 / (exp(fma(x, gamma, coef0) * 2) + 1)
        else:
            x = power(fma(x, gamma, coef0), degree)
        store_first(out, at, x, stop - at)


@kernel
def _store(block: int, function: Similarity, X: Array, Y: Array, upper: bool, out: Array) -> None:
    """Reads `X` (n, d) and `Y` (m, d). Writes a strip of their similarities to `out` (n * m,)."""
    top, bottom = block_range(block, _HEIGHT, len(X))
    m = len(Y)
    metric = TileMetric(SQEUCLIDEAN if function.kind == RBF else DOT, 2.0)
    for left in range(top if upper else 0, m, _WIDTH):
        right = min(left + _WIDTH, m)
        store_rectangle(metric, X, Y, np.intp(FULL), (top, bottom), (left, right), out)
        for i in range(top, bottom):
            _finish(function, out, i * m + left, i * m + right)


def store_similarities(function: Similarity, X: Array, Y: Array, upper: bool, out: Array) -> None:
    """Fill `out` for float64 rows; with `upper`, only as much as `symmetric_product` reads."""
    cost = tile_nanoseconds(TileMetric(DOT), out.size, X.shape[1]) + 2 * out.size
    _store(count_blocks(len(X), _HEIGHT), cost, function, X, Y, upper, out.reshape(-1))


@kernel
def _finish_rows(block: int, function: Similarity, out: Array) -> None:
    """Apply the function to one row of `out` (n, m), in place."""
    _finish(function, out, block * out.shape[1], (block + 1) * out.shape[1])


def finish_similarities(function: Similarity, out: Array) -> None:
    """Turn squared distances or dot products that were found some other way into similarities."""
    _finish_rows(len(out), 2 * out.size, function, out)
