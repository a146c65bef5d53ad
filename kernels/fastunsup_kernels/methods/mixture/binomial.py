"""Binomial mixtures, at a cost that follows the non-zero counts. Here each lane is a component."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...blocks.distance.sparse import Csr, by_layout, kernel_rows
from ...blocks.linear.moments import CHUNK
from ...blocks.product import add_vector
from ...runtime import (
    Array,
    block_range,
    count_blocks,
    inline,
    jit,
    kernel,
    round_up,
    sum_over_rows,
)
from ...vector import (
    VECTOR_BYTES,
    append_lanes,
    element,
    empty,
    fma,
    gather,
    lane_numbers,
    load,
    load_doubles,
    minimum,
    scatter,
    splat,
)
from .posterior import Outputs, weigh, write_outputs

_LANES = VECTOR_BYTES // 8
_ROWS_PER_BLOCK = 4 * CHUNK


class Binomials(NamedTuple):
    """The components are padded to whole vectors."""

    k: int
    base_logs: Array  # the log of each weighted probability of a row of zeros
    odds: Array  # (d, padded k): what a success adds to that


def binomials(weights: Array, probabilities: Array, trials: Array) -> Binomials:
    k, d = probabilities.shape
    failures = np.log1p(-probabilities)
    table = np.zeros((d + 1, count_blocks(k, _LANES) * _LANES))
    table[:d, :k] = (np.log(probabilities) - failures).T
    with np.errstate(divide="ignore"):
        table[d, :k] = np.log(weights) + (failures * trials).sum(axis=1)
    return Binomials(k, table[d], table[:d])


@inline
def _read_dense(X: Array, i: int, columns: Array, values: Array) -> int:
    d = X.shape[1]
    count = 0
    for j in range(0, d, _LANES):
        count = append_lanes(columns, count, j, load_doubles(X, i * d + j, d - j) != 0)
    for at in range(np.uintp(count)):
        values[at] = element(X, i * d + columns[at])
    return count


@inline
def _read_sparse(X: Csr, i: int, columns: Array, values: Array) -> int:
    first = X.indptr[i]
    count = X.indptr[i + 1] - X.indptr[i]
    for at in range(count):
        columns[np.uintp(at)] = element(X.indices, first + at)
        values[np.uintp(at)] = element(X.data, first + at)
    return count


_read_row = by_layout(_read_dense, _read_sparse)


@jit(allocates=True)
def _new_row(d: int) -> tuple[Array, Array]:
    return empty((d + 2 * _LANES,), np.int32), empty((d,), np.float64)


@jit
def _log_probabilities(
    X: Array | Csr, first: int, count: int, model: Binomials, row: tuple[Array, Array], joint: Array
) -> None:
    """Without the coefficients, which all components share. The last row fills its vector."""
    columns, values = row
    width = len(model.base_logs)
    for r in range(round_up(count, _LANES)):
        found = _read_row(X, first + min(r, count - 1), columns, values)
        for c in range(0, width, _LANES):
            total = load(model.base_logs, c)
            other = splat(joint, 0)
            for at in range(found):
                odds = load(model.odds, element(columns, at) * width + c)
                total, other = other, fma(odds, element(values, at), total)
            scatter(joint, lane_numbers(total) + c, r, total + other)


@kernel
def _sum_step(
    block: int,
    first: int,
    size: int,
    n: int,
    X: Array | Csr,
    weights: Array,
    model: Binomials,
    parts: Array,
) -> None:
    """The E step for `size` rows, and their part of the sums for the M step.

    Reads `X` (n, d) and `weights` (n,) or empty. Adds to ``parts[block]`` (d + 2, padded k): the
    successes, then the components' weights, then the log-likelihood.
    """
    d, width = model.odds.shape
    first = first + block * size
    sums = parts[block]
    stop = min(first + size, n)
    columns, values = _new_row(d)
    joint = empty((width, CHUNK), sums)
    for top in range(first, stop, CHUNK):
        count = min(CHUNK, stop - top)
        _log_probabilities(X, top, count, model, (columns, values), joint)
        sums[d + 1, 0] += weigh(joint[: model.k], weights, top, count)
        for r in range(count):
            found = _read_row(X, top + r, columns, values)
            for c in range(0, width, _LANES):
                shares = gather(joint, minimum(lane_numbers(joint) + c, model.k - 1), r)
                add_vector(sums, d * width + c, shares)
                for at in range(found):
                    add_vector(sums, element(columns, at) * width + c, shares * element(values, at))


def _layout(X: Any, k: int) -> tuple[Array | Csr, float]:
    """The rows as the kernels take them, and a rough cost of one."""
    return kernel_rows(X), (10 + X.size / X.shape[0]) * (1 + 0.2 * k)


def expected_counts(X: Any, weights: Array, model: Binomials) -> tuple[float, Array, Array]:
    """The log-likelihood without coefficients, and each component's weight and successes."""
    n, d = X.shape
    k = model.k
    rows, cost = _layout(X, model.k)
    sums = sum_over_rows(_sum_step, n, cost, (d + 2, len(model.base_logs)), n, rows, weights, model)
    return float(sums[d + 1, 0]), sums[d, :k], sums[:d, :k].T


@kernel
def _evaluate(block: int, X: Array | Csr, model: Binomials, out: Outputs) -> None:
    """Reads `X` (n, d). Writes a block of rows of `out`."""
    d, width = model.odds.shape
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out.scores))
    row = _new_row(d)
    joint = empty((width, CHUNK), np.float64)
    for top in range(first, stop, CHUNK):
        count = min(CHUNK, stop - top)
        _log_probabilities(X, top, count, model, row, joint)
        write_outputs(joint[: model.k], top, count, out)


def evaluate(X: Any, model: Binomials, out: Outputs) -> None:
    n = X.shape[0]
    rows, cost = _layout(X, model.k)
    _evaluate(count_blocks(n, _ROWS_PER_BLOCK), n * cost, rows, model, out)


@inline
def log_coefficient(n: float, x: float) -> float:
    """NaN unless `x` is a whole number from 0 to `n`."""
    if not (0 <= x <= n and x == np.floor(x)):
        return math.nan
    return math.lgamma(n + 1) - math.lgamma(x + 1) - math.lgamma(n - x + 1) if 0 < x < n else 0.0


@kernel
def _coefficients(block: int, X: Array | Csr, trials: Array, out: Array) -> None:
    """Reads `X` (n, d) and `trials` (d,). Writes a block of `log_coefficients` to `out` (n,)."""
    columns, values = _new_row(len(trials))
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    for i in range(first, stop):
        total = 0.0
        for at in range(_read_row(X, i, columns, values)):
            total += log_coefficient(element(trials, element(columns, at)), element(values, at))
        out[i] = total


def log_coefficients(X: Any, trials: Array) -> Array:
    """The log of each row's product of binomial coefficients; NaN if it is not such counts."""
    out = np.empty(X.shape[0])
    rows, cost = _layout(X, 10)
    _coefficients(count_blocks(len(out), _ROWS_PER_BLOCK), len(out) * cost, rows, trials, out)
    return out
