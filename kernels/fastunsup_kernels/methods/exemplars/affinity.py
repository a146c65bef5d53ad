"""The messages of affinity propagation. Frey and Dueck, "Clustering by passing messages", 2007.

A row's availabilities need only the last iteration's column sums, and its responsibilities only
its own availabilities. So one visit to each row, while it is in the cache, is a whole iteration.
"""

from typing import NamedTuple

import numpy as np

from ...blocks.streams import new_stream, uniform
from ...runtime import Array, block_range, count_blocks, inline, kernel
from ...vector import (
    VECTOR_BYTES,
    Vector,
    bits,
    fma,
    lane_max,
    lane_numbers,
    load,
    load_doubles,
    maximum,
    minimum,
    popcount,
    splat,
    store,
    where,
)

_LANES = VECTOR_BYTES // 8
# Each block has its own column sums. Longer ones mean fewer to add up, but fewer to share out.
_MIN_ROWS_PER_BLOCK = 32
_MAX_BLOCKS = 64


class Messages(NamedTuple):
    """Rows are padded to whole vectors."""

    availabilities: Array  # (n, width); those off the diagonal are an iteration behind
    responsibilities: Array  # (n, width)
    support: Array  # (width,) each row's own responsibility, and the positive ones from others
    own_availabilities: Array  # (n,)
    sums: Array  # (blocks, width)


def _rows_per_block(n: int) -> int:
    return max(_MIN_ROWS_PER_BLOCK, count_blocks(n, _MAX_BLOCKS))


def zero_messages(n: int) -> Messages:
    width = count_blocks(n, _LANES) * _LANES
    blocks = count_blocks(n, _rows_per_block(n))
    matrices = np.zeros((n, width)), np.zeros((n, width))
    return Messages(*matrices, np.zeros(width), np.zeros(n), np.empty((blocks, width)))


@inline
def _two_greatest(best: Vector, second: Vector) -> tuple[float, float]:
    top = lane_max(best)
    if popcount(bits(best == top)) > 1:
        return top, top
    return top, lane_max(where(best == top, second, best))


@kernel
def _update(block: int, size: int, S: Array, damping: float, messages: Messages) -> None:
    """Reads `S` (n, n). Updates a block of `size` rows of `messages`, and writes their sums."""
    A, R, support, own, sums = messages
    n, width = A.shape
    numbers = lane_numbers(A)
    fresh = 1 - damping
    first, stop = block_range(block, size, n)
    for k in range(0, width, _LANES):
        store(sums, block * width + k, splat(sums, 0))
    for i in range(first, stop):
        best = second = splat(A, -np.inf)
        for k in range(0, n, _LANES):
            at = i * width + k
            from_others = minimum(load(support, k) - maximum(load(R, at), 0), 0)
            a = where(numbers == i - k, own[i], fma(from_others, fresh, load(A, at) * damping))
            store(A, at, a)
            appeal = where(numbers < n - k, a + load_doubles(S, i * n + k, n - k), -np.inf)
            best, second = maximum(best, appeal), maximum(second, minimum(best, appeal))
        top, runner_up = _two_greatest(best, second)
        for k in range(0, n, _LANES):
            at = i * width + k
            s = load_doubles(S, i * n + k, n - k)
            rival = where(load(A, at) + s == top, splat(s, runner_up), top)
            r = fma(s - rival, fresh, load(R, at) * damping)
            store(R, at, r)
            sent = where(numbers == i - k, r, maximum(r, 0))
            store(sums, block * width + k, load(sums, block * width + k) + sent)


def pass_messages(S: Array, damping: float, messages: Messages) -> Array:
    """Do one iteration, and return which rows are exemplars after it."""
    n = len(S)
    own = messages.own_availabilities
    _update(len(messages.sums), 1.2 * S.size, _rows_per_block(n), S, damping, messages)
    messages.sums.sum(axis=0, out=messages.support)
    own_responsibilities = messages.responsibilities.diagonal()
    own[:] = damping * own + (1 - damping) * (messages.support[:n] - own_responsibilities)
    return own + own_responsibilities > 0


@kernel
def _jitter(block: int, seed: int, relative: float, absolute: float, S: Array) -> None:
    """Add noise to one row of `S` (n, n), in place."""
    stream = new_stream(seed, block)
    row = S[block]
    for k in range(len(row)):
        row[k] += (relative * row[k] + absolute) * (4 * uniform(stream) - 2)


def break_ties(S: Array, seed: int) -> None:
    """Move each similarity by a few units in its last place: exact ties make messages oscillate."""
    info = np.finfo(S.dtype)
    _jitter(len(S), 2 * S.size, seed, float(info.eps), 100 * float(info.tiny), S)
