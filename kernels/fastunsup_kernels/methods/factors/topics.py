"""The variational E step of latent Dirichlet allocation: each document's share of each topic.

Hoffman, Blei and Bach, "Online learning for latent Dirichlet allocation", 2010. A word's shares
are never stored: they are its topics' weights times the document's, over their sum.
"""

from typing import NamedTuple

import numpy as np

from ...blocks.distance.sparse import Csr
from ...runtime import Array, aligned_array, block_range, count_blocks, inline, kernel, read_only
from ...vector import (
    Vector,
    empty,
    exp,
    fma,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_doubles,
    maximum,
    splat,
    store,
    store_first,
    where,
)
from .rows import combine, reconstruct

_ROWS_PER_BLOCK = 32
_WORDS_PER_BLOCK = 512
# Added to each word's total weight, so that a word which no topic knows moves nothing.
_UNKNOWN_WORD = 2.0**-52
# ψ(x + 1/2) - log(x) in powers of 1 / x², from the highest. From x = 7.5 it is good to 1e-13.
_SERIES = -1414477 / 67092480, 511 / 67584, -127 / 30720, 31 / 8064, -7 / 960, 1 / 24


class Inference(NamedTuple):
    k: int
    prior: float
    max_steps: int
    tol: float  # of the mean change in a step


@inline
def _exp_digamma(x: Vector) -> Vector:
    """``exp(ψ(x))``, through ``ψ(x + 8)`` less eight reciprocals, which share one division.

    They pair up, as ``1 / (x + i) + 1 / (x + 7 - i)`` is ``(2x + 7) / (x (x + 7) + i (7 - i))``.
    """
    a = x * (x + 7)
    b, c, d = a + 6, a + 10, a + 12
    y = x + 7.5
    product = (a * b) * (c * d)
    inverse = 1 / (product * y * y)
    reciprocals = fma(a + b, c * d, (c + d) * (a * b)) * fma(x, 2, 7) * (y * y) * inverse
    square = inverse * product
    series = splat(x, 0)
    for coefficient in _SERIES:
        series = fma(series, square, coefficient)
    exponent = fma(series, square, 0 - reciprocals)
    # Such small weights would become subnormal in products, which are slow.
    return where(exponent > -300, y * exp(maximum(exponent, -300)), 0)


@inline
def _weigh_topics(gammas: Array, at: int, k: int, scale: Vector, out: Array) -> None:
    """Padding gets no weight, nor does 0 times an infinite `scale`."""
    for c in range(0, k, lanes(out)):
        weights = _exp_digamma(load(gammas, at + c)) * scale
        store(out, at + c, where(weights > 0, weights, 0))


@kernel
def _infer(
    block: int, X: Csr, topics: Array, how: Inference, gammas: Array, weights: Array, ratios: Array
) -> None:
    """Reads `X` (n, d) and `topics` (d, k padded). Updates a block of `gammas` (n, k padded).

    Writes their `weights` (n, k padded), and each count over its word's weight to `ratios` (nnz,).
    """
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(gammas))
    width = gammas.shape[1]
    longest = 0
    for i in range(first, stop):
        longest = max(longest, X.indptr[i + 1] - X.indptr[i])
    values = empty((longest + width,), np.float64)
    sums = empty((width,), np.float64)
    for i in range(first, stop):
        start = X.indptr[i]
        words = X.indices[start : X.indptr[i + 1]]
        at = i * width
        change = np.inf
        total = splat(sums, 0)
        for c in range(0, width, lanes(sums)):
            total += load(gammas, at + c)
        for step in range(how.max_steps + 1):
            _weigh_topics(
                gammas, at, how.k, 1 / _exp_digamma(splat(sums, lane_sum(total))), weights
            )
            reconstruct(words, weights, at, topics, values)
            for j in range(0, len(words), lanes(values)):
                counts = load_doubles(X.data, start + j, len(words) - j)
                store(values, j, counts / (load(values, j) + _UNKNOWN_WORD))
            if step == how.max_steps or change < how.tol * how.k:
                break
            combine(words, values, topics, sums, 0, False)
            moved = total = splat(sums, 0)
            for c in range(0, width, lanes(sums)):
                gamma = fma(load(weights, at + c), load(sums, c), how.prior)
                gamma = where(lane_numbers(sums) < how.k - c, gamma, 0)
                moved += abs(gamma - load(gammas, at + c))
                total += gamma
                store(gammas, at + c, gamma)
            change = lane_sum(moved)
        for j in range(0, len(words), lanes(values)):
            store_first(ratios, start + j, load(values, j), len(words) - j)


def infer(X: Csr, topics: Array, how: Inference, gammas: Array) -> tuple[Array, Array]:
    """Improve `gammas` in place. Returns their ``exp(E[log θ])``, and the counts' ratios."""
    weights = aligned_array(gammas.shape, np.float64)
    ratios = np.empty(len(X.data))
    cost = min(how.max_steps + 1, 20) * (len(ratios) + 8 * len(gammas)) * (2 + 0.15 * how.k)
    blocks = count_blocks(len(gammas), _ROWS_PER_BLOCK)
    _infer(blocks, cost, X, read_only(topics), how, gammas, weights, ratios)
    return weights, ratios


@kernel
def _weigh_words(block: int, counts: Array, totals: Array, out: Array) -> None:
    """Reads `counts` (d, k padded) and its column `totals` (k,). Writes a block of `out`."""
    first, stop = block_range(block, _WORDS_PER_BLOCK, len(out))
    k, width = len(totals), out.shape[1]
    for c in range(0, width, lanes(out)):
        scale = 1 / _exp_digamma(load_doubles(totals, c, k - c))
        for at in range(first * width + c, stop * width, width):
            weights = _exp_digamma(load(counts, at)) * scale
            store(out, at, where(weights > 0, weights, 0))


def word_weights(counts: Array, k: int) -> Array:
    """``exp(E[log β])``, for topics whose Dirichlet parameters are the columns of `counts`."""
    out = aligned_array(counts.shape, np.float64)
    blocks = count_blocks(len(out), _WORDS_PER_BLOCK)
    _weigh_words(blocks, 3.0 * out.size, read_only(counts), counts.sum(axis=0)[:k], out)
    return out
