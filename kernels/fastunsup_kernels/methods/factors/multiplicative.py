"""Multiplicative updates under a β-divergence, for each row of a factor.

Févotte and Idier, "Algorithms for nonnegative matrix factorization with the β-divergence", 2011.
"""

import math
from typing import NamedTuple

import numpy as np

from ...blocks.distance.sparse import Csr
from ...runtime import Array, block_range, count_blocks, inline, jit, kernel, read_only
from ...vector import empty, exp, lanes, load, load_doubles, log, maximum, store
from .rows import combine, reconstruct

_ROWS_PER_BLOCK = 16


class Divergence(NamedTuple):
    beta: float
    floor: float  # a reconstruction counts as at least this, where it divides
    l1: float
    l2: float


class _Space(NamedTuple):
    all_columns: Array  # (d,)
    values: Array  # (d padded,)
    gains: Array  # (k padded,)
    losses: Array  # (k padded,)


@jit
def _raise(values: Array, count: int, floor: float, exponent: float) -> None:
    for at in range(0, count, lanes(values)):
        x = maximum(load_doubles(values, at, count - at), floor)
        store(values, at, 1 / x if exponent == -1 else exp(log(x) * exponent))


@inline
def _gradient_parts(X: Csr, i: int, F: Array, W: Array, loss: Divergence, space: _Space) -> None:
    """Under Kullback and Leibler's divergence the positive part is the same for all rows."""
    values = space.values
    row = slice(X.indptr[i], X.indptr[i + 1])
    columns = X.indices[row]
    reconstruct(columns, W, i * W.shape[1], F, values)
    _raise(values, len(columns), loss.floor, loss.beta - 2)
    for at in range(0, len(columns), lanes(values)):
        x = load_doubles(X.data, row.start + at, len(columns) - at)
        store(values, at, load(values, at) * x)
    combine(columns, values, F, space.gains, 0, False)
    if loss.beta != 1:
        reconstruct(space.all_columns, W, i * W.shape[1], F, values)
        _raise(values, len(F), loss.floor if loss.beta < 1 else 1e-300, loss.beta - 1)
        combine(space.all_columns, values, F, space.losses, 0, False)


@kernel
def _update(
    block: int,
    X: Csr,
    F: Array,
    totals: Array,
    all_columns: Array,
    loss: Divergence,
    steps: int,
    tol: float,
    W: Array,
) -> None:
    """Reads `X` (n, d), `F` (d, k padded) and its column `totals` (k,). Updates rows of `W`."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(W))
    width = W.shape[1]
    values = empty((len(F) + width,), np.float64)
    space = _Space(all_columns, values, empty((width,), np.float64), empty((width,), np.float64))
    for c in range(len(totals)):
        space.losses[c] = totals[c]
    # With this exponent on each ratio, no step raises the divergence.
    damping = 1 / max(2 - loss.beta, 1.0, loss.beta - 1)
    for i in range(first, stop):
        for _ in range(steps):
            _gradient_parts(X, i, F, W, loss, space)
            change = size = 0.0
            for c in range(len(totals)):
                divisor = space.losses[c] + loss.l1 + loss.l2 * W[i, c]
                ratio = space.gains[c] / divisor if divisor else 0.0
                moved = W[i, c] * (ratio if damping == 1 else math.pow(ratio, damping))
                change += abs(moved - W[i, c]) * totals[c]
                size += moved * totals[c]
                W[i, c] = moved if moved > 1e-150 else 0.0  # subnormal numbers are slow
            if change <= tol * size:
                break


def multiply(
    X: Csr, F: Array, k: int, loss: Divergence, W: Array, steps: int = 1, tol: float = 0.0
) -> None:
    """Update each row of `W` until a step moves its reconstruction by under `tol` of its size."""
    pairs = len(X.data) + (loss.beta != 1) * len(W) * len(F)
    columns = read_only(np.arange(len(F), dtype=np.uint32))
    arguments = X, read_only(F), F.sum(axis=0)[:k], columns, loss, steps, tol, W
    _update(count_blocks(len(W), _ROWS_PER_BLOCK), steps * pairs * (2 + 0.2 * k), *arguments)
