"""Each group's mean rank and median in columns of numbers. Mann and Whitney, 1947."""

from typing import NamedTuple

import numpy as np

from ..runtime import Array, kernel
from ..vector import element, empty


class Ranked(NamedTuple):
    """A rank runs from 0 to 1, and equal values share the mean of theirs."""

    rank_sums: Array  # (columns, groups)
    value_sums: Array  # (columns, groups)
    middles: Array  # (2, columns, groups): the rows either side of the median; 0 in an empty group
    gaps: Array  # (columns, n): how far each row's rank lies from its group's median rank


@kernel
def _rank(
    column: int, values: Array, orders: Array, codes: Array, sizes: Array, out: Ranked
) -> None:
    """Rank the rows by one column.

    Reads `values` and `orders` (columns, n), `codes` (n,) and `sizes` (groups,). Writes that
    column's part of `out`, whose sums start as zeros.
    """
    n = len(codes)
    x = values[column]
    order = orders[column]
    ranks = out.gaps[column]
    seen = empty((len(sizes),), np.int64)
    centers = empty((len(sizes),), np.float64)
    for group in range(len(sizes)):
        seen[group] = 0
        centers[group] = 0.0
    stop = 0
    rank = 0.0
    for at in range(n):
        row = np.uintp(order[at])
        if at == stop:
            stop += 1
            while stop < n and element(x, element(order, stop)) == x[row]:
                stop += 1
            rank = (at + stop) / (2 * n)
        own = np.uintp(codes[row])
        ranks[row] = rank
        out.rank_sums[column, own] += rank
        out.value_sums[column, own] += x[row]
        for side in range(2):
            if seen[own] == (sizes[own] - 1 + side) >> 1:
                out.middles[side, column, own] = row
                centers[own] += rank / 2
        seen[own] += 1
    for i in range(n):
        ranks[i] = abs(ranks[i] - element(centers, codes[i]))


def rank_groups(values: Array, orders: Array, codes: Array, sizes: Array) -> Ranked:
    """`values` has a row for each column, which that row of `orders` sorts."""
    shape = len(values), len(sizes)
    out = Ranked(
        np.zeros(shape), np.zeros(shape), np.zeros((2, *shape), np.intp), np.empty(values.shape)
    )
    _rank(len(values), 8 * values.size, values, orders, codes, sizes, out)
    return out
