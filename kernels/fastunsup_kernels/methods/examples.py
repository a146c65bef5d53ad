"""The few rows of each group that have the least values."""

from itertools import pairwise

import numpy as np

from ..blocks.select import precedes, replace_greatest, sort_heap
from ..runtime import Array, jit


@jit(entry=True)
def _fill_heaps(values: Array, groups: Array, starts: Array, least: Array, rows: Array) -> None:
    """Reads `values` and `groups` (n,). Group `g` has ``starts[g]:starts[g + 1]`` of the heaps."""
    for row in range(len(values)):
        first, stop = starts[groups[row]], starts[groups[row] + 1]
        if precedes(values[row], row, least[first], rows[first]):
            replace_greatest(least[first:stop], rows[first:stop], stop - first, values[row], row)
    for group in range(len(starts) - 1):
        part = slice(starts[group], starts[group + 1])
        sort_heap(least[part], rows[part])


def least_of_groups(values: Array, groups: Array, sizes: Array, count: int) -> list[list[int]]:
    """Up to `count` rows of each group, none of which is empty. Of equal values, the first wins."""
    starts = np.append(0, np.minimum(sizes, min(count, len(values))).cumsum())
    rows = np.full(starts[-1], len(values))
    if count:
        _fill_heaps(values, groups, starts, np.full(len(rows), np.inf), rows)
    listed = rows.tolist()
    return [listed[first:stop] for first, stop in pairwise(starts.tolist())]
