"""Each group's mean rank and quantiles in columns of numbers. Mann and Whitney, 1947.

A value's leading bits and its row number are packed into one integer, which a few passes of a
radix sort put in order. Values that share those bits are put in order after.
"""

from typing import NamedTuple

import numpy as np

from ..runtime import Array, count_blocks, jit, kernel
from ..vector import element, empty

# A group's bulk leaves out one row in this many at each end.
TAIL = 20
# Where insertion would move rows more often than this, on average, a column is sorted anew.
_MAX_MOVES = 4
_MAX_INT = 2**63 - 1
# Bits that one pass of the sort orders by: its counts and open cache lines stay in the cache.
_DIGIT = 11


class Ranked(NamedTuple):
    """A rank runs from 0 to 1, and equal values share the mean of theirs."""

    rank_sums: Array  # (columns, groups)
    moments: Array  # (columns, 2): the sums of squares and cubes of the ranks, about a half
    # (columns, groups, 4): the row where the bulk starts, those either side of the median, and
    # that where the bulk ends. All 0 in an empty group.
    marks: Array
    beyond: Array  # (columns, groups, 2): how many of all rows lie below the bulk, and above it
    held: Array  # (columns, groups): how many of the group's own lie within it, ties included
    middles: Array  # (columns, 2): the rows either side of the overall median
    gaps: Array  # (columns, n): how far each row's rank lies from its group's median rank


@jit
def _ordinal(bits: int, flip: int) -> int:
    """An integer that orders as the value does. Both zeros of floats give 0."""
    return -(bits & _MAX_INT) if bits & flip < 0 else bits


@jit
def _sort_by_digit(keys: Array, shift: int, counts: Array, out: Array) -> None:
    """Stably, by the `_DIGIT` bits from `shift` up."""
    mask = len(counts) - 1
    for digit in range(len(counts)):
        counts[digit] = 0
    for i in range(len(keys)):
        counts[np.uintp(keys[i] >> shift & mask)] += 1
    start = 0
    for digit in range(len(counts)):
        counts[digit], start = start, start + counts[digit]
    for i in range(len(keys)):
        bucket = np.uintp(keys[i] >> shift & mask)
        out[np.uintp(counts[bucket])] = keys[i]
        counts[bucket] += 1


@kernel
def _sort_roughly(column: int, bits: Array, flip: int, row_bits: int, keys: Array) -> None:
    """Reads `bits` (columns, n). Writes that column of `keys` (columns, n), in order."""
    x = bits[column]
    width = min(_DIGIT * (3 if row_bits <= 20 else 4), 63 - row_bits)
    low = _MAX_INT
    high = -_MAX_INT
    for i in range(len(x)):
        low = min(low, _ordinal(x[i], flip))
        high = max(high, _ordinal(x[i], flip))
    shift = 0
    while np.uint64(high - low) >> np.uint64(shift) >= np.uint64(1 << width):
        shift += 1
    out = keys[column]
    spare = empty((len(x),), np.int64)
    if count_blocks(width, _DIGIT) & 1:
        out, spare = spare, out
    for i in range(len(x)):
        leading = np.int64(np.uint64(_ordinal(x[i], flip) - low) >> np.uint64(shift))
        out[i] = leading << row_bits | i
    counts = empty((1 << _DIGIT,), np.int64)
    for done in range(0, width, _DIGIT):
        _sort_by_digit(out, row_bits + done, counts, spare)
        out, spare = spare, out


@kernel
def _refine(column: int, bits: Array, flip: int, row_bits: int, keys: Array, done: Array) -> None:
    """Finish the order of sorted `keys` (columns, n), and write whether it is `done` (columns,).

    A key becomes twice its row, plus 1 if its value is the same as the one before.
    """
    x = bits[column]
    order = keys[column]
    moves = _MAX_MOVES * len(x)
    previous = -1
    for at in range(len(x)):
        leading = order[at] >> row_bits
        row = order[at] & ((1 << row_bits) - 1)
        to = at
        same = 0
        if leading == previous:
            value = _ordinal(element(x, row), flip)
            while to > 0 and _ordinal(element(x, element(order, to - 1) >> 1), flip) > value:
                order[to] = order[to - 1]
                to -= 1
                moves -= 1
            if moves < 0:
                return
            if to > 0 and _ordinal(element(x, element(order, to - 1) >> 1), flip) == value:
                same = 1
        order[np.uintp(to)] = 2 * row + same
        previous = leading
    done[column] = True


@jit
def _mark_place(size: int, mark: int) -> int:
    """The place of each of the four marks among a group's sorted rows."""
    if mark == 0:
        return size // TAIL
    return size - 1 - size // TAIL if mark == 3 else (size - 2 + mark) >> 1


@kernel
def _rank(column: int, keys: Array, codes: Array, sizes: Array, out: Ranked) -> None:
    """Rank the rows by one column.

    Reads refined `keys` (columns, n), `codes` (n,) and `sizes` (groups,). Writes that column's
    part of `out`, which starts as zeros.
    """
    n = len(codes)
    k = len(sizes)
    order = keys[column]
    sums = out.rank_sums[column]
    held = out.held[column]
    ranks = out.gaps[column]
    bulks = empty((k, 2), np.float64)
    centers = empty((k,), np.float64)
    seen = empty((k,), np.int64)
    passed = empty((k,), np.int64)  # marks
    due = empty((k,), np.int64)  # the place of the next mark
    for group in range(k):
        centers[group] = 0.0
        seen[group] = 0
        passed[group] = 0
        due[group] = _mark_place(sizes[group], 0)
    start = 0
    stop = 0
    rank = 0.0
    squares = 0.0
    cubes = 0.0
    step = 0.5 / n
    for at in range(n):
        if at == stop:
            start = at
            stop += 1
            while stop < n and element(order, stop) & 1:
                stop += 1
            rank = (start + stop) * step
            squares += (stop - start) * (rank - 0.5) ** 2
            cubes += (stop - start) * (rank - 0.5) ** 3
        row = np.uintp(order[at] >> 1)
        own = np.uintp(codes[row])
        ranks[row] = rank
        sums[own] += rank
        while seen[own] == due[own]:
            mark = passed[own]
            out.marks[column, own, mark] = row
            if mark == 0:
                out.beyond[column, own, 0] = start
            elif mark == 3:
                out.beyond[column, own, 1] = n - stop
            else:
                centers[own] += rank / 2
            passed[own] += 1
            due[own] = _mark_place(sizes[own], mark + 1) if mark < 3 else -1
        seen[own] += 1
    out.moments[column, 0] = squares
    out.moments[column, 1] = cubes
    for side in range(2):
        out.middles[column, side] = order[(n - 1 + side) >> 1] >> 1
    for group in range(k):
        bulks[group, 0] = ranks[out.marks[column, group, 0]]
        bulks[group, 1] = ranks[out.marks[column, group, 3]]
    for i in range(n):
        own = np.uintp(codes[i])
        held[own] += (bulks[own, 0] <= ranks[i]) & (ranks[i] <= bulks[own, 1])
        ranks[i] = abs(ranks[i] - centers[own])


def _sorted_keys(values: Array) -> Array:
    bits = values.view(np.int64)
    flip = -1 if values.dtype.kind == "f" else 0
    row_bits = values.shape[1].bit_length()
    keys = np.empty_like(bits)
    done = np.zeros(len(values), bool)
    _sort_roughly(len(values), 10 * values.size, bits, flip, row_bits, keys)
    _refine(len(values), 2 * values.size, bits, flip, row_bits, keys, done)
    for column in np.flatnonzero(~done):
        order = values[column].argsort()
        keys[column] = 2 * order
        keys[column, 1:] += values[column, order[1:]] == values[column, order[:-1]]
    return keys


def rank_groups(values: Array, codes: Array, sizes: Array) -> Ranked:
    """`values` has a row for each column: float64 with no NaN, int64, dates or durations."""
    d = len(values)
    k = len(sizes)
    out = Ranked(
        np.zeros((d, k)),
        np.zeros((d, 2)),
        np.zeros((d, k, 4), np.intp),
        np.zeros((d, k, 2), np.intp),
        np.zeros((d, k), np.intp),
        np.zeros((d, 2), np.intp),
        np.empty(values.shape),
    )
    _rank(d, 6 * values.size, _sorted_keys(values), codes, sizes, out)
    return out
