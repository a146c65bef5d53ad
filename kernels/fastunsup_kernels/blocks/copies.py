"""Finding the rows that equal an earlier one, bit for bit, in linear time."""

import numpy as np

from ..runtime import Array, block_range, count_blocks, jit, kernel
from .streams import mix

_ROWS_PER_BLOCK = 512


@kernel
def _hash(block: int, words: Array, out: Array) -> None:
    """Reads `words` (n, w). Writes a block of `out` (n,)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(words))
    for i in range(np.uintp(first), np.uintp(stop)):
        total = np.uint64(0)
        for j in range(words.shape[1]):
            total += mix(np.uint64(j << 32 | np.int64(words[i, j])))
        out[i] = total >> np.uint64(1)


@jit(entry=True)
def _match(words: Array, hashes: Array, table: Array, out: Array) -> None:
    """Reads `words` (n, w) and `hashes` (n,). Fills `table`, of -1, and writes `out` (n,)."""
    for i in range(len(words)):
        at = hashes[i] & (len(table) - 1)
        while table[at] >= 0:
            other = table[at]
            same = hashes[other] == hashes[i]
            for j in range(words.shape[1] if same else 0):
                same &= words[other, j] == words[i, j]
            if same:
                break
            at = (at + 1) & (len(table) - 1)
        if table[at] < 0:
            table[at] = i
        out[i] = table[at]


def first_copies(X: Array) -> Array:
    """For each row of a C-contiguous array of floats, the first that equals it."""
    n = len(X)
    words = X.view(np.uint32)
    hashes = np.empty(n, np.int64)
    _hash(count_blocks(n, _ROWS_PER_BLOCK), words.size, words, hashes)
    out = np.empty(n, np.int32)
    _match(words, hashes, np.full(2 << n.bit_length(), -1, np.int32), out)
    return out


def are_first(firsts: Array) -> Array:
    """A mask of the distinct rows: those that are their own first copy."""
    return firsts == np.arange(len(firsts))


def distinct_numbers(firsts: Array) -> Array:
    """For each row, the position of its first copy among the distinct rows."""
    return (are_first(firsts).cumsum() - 1)[firsts]


def next_copies(firsts: Array, end: int) -> Array:
    """For each row, the next one with the same entry in `firsts`, or else `end`."""
    out = np.full(len(firsts), end, np.int32)
    rows = np.flatnonzero(np.bincount(firsts)[firsts] > 1)
    rows = rows[firsts[rows].argsort(kind="stable")]
    same = firsts[rows[1:]] == firsts[rows[:-1]]
    out[rows[:-1][same]] = rows[1:][same]
    return out
