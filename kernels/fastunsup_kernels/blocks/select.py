"""Order statistics: the value of a given rank, percentiles, and a heap of the least few."""

import numpy as np

from ..runtime import Array, inline, jit, kernel
from ..vector import element, empty, maximum, minimum


@inline
def _move_to_front(values: Array, first: int, stop: int, limit: float) -> int:
    """Partition without a branch: values below `limit` first. Returns where the rest start."""
    front = np.uintp(first)
    for at in range(np.uintp(first), np.uintp(stop)):
        value = values[at]
        values[at] = values[front]
        values[front] = value
        front += np.uintp(value < limit)
    return int(np.intp(front))


@inline
def _infinity_or_nan(values: Array, first: int, stop: int, rank: int) -> float:
    """`select`, where no value is below infinity."""
    for at in range(first, stop):
        if values[at] == np.inf:
            values[at], values[first] = values[first], values[at]
            first += 1
    return values[rank]


@jit
def select(values: Array, first: int, stop: int, rank: int) -> float:
    """The value that sorting ``values[first:stop]`` would put at `rank`. Reorders them.

    NaN sorts last. Every step drops at least its pivot from the range.
    """
    state = 1
    while stop - first > 1:
        # Pivots are spread by a fixed generator, so that no natural order is a bad case.
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        third = (stop - first) // 3
        at = first + ((state * (stop - first - 2 * third)) >> 31)
        a, b, c = element(values, at), element(values, at + third), element(values, at + 2 * third)
        pivot = maximum(minimum(a, b), minimum(maximum(a, b), c))
        below = _move_to_front(values, first, stop, pivot)
        if rank < below:
            stop = below
        elif below > first:
            first = below
        elif pivot < np.inf:
            first = _move_to_front(values, first, stop, np.nextafter(pivot, np.inf))
            if rank < first:
                return pivot
        else:
            below = _move_to_front(values, first, stop, np.inf)
            if rank >= below:
                return _infinity_or_nan(values, below, stop, rank)
            stop = below
    return values[rank]


@inline
def percentile_of(values: Array, first: int, percent: float) -> tuple[float, int]:
    """Reorders them. None before `first` may exceed any after it. Also gives a new such place."""
    n = len(values)
    place = percent / 100 * (n - 1)
    rank = int(place)
    low = select(values, first, n, rank)
    high = np.inf
    for i in range(rank + 1, n):
        high = minimum(element(values, i), high)
    part = place - rank
    step = high - low if place > rank else 0.0
    return low + step * part if part < 0.5 else high - step * (1 - part), rank


@kernel
def _percentiles(column: int, X: Array, percents: Array, out: Array) -> None:
    """Reads one column of `X` (n, d) and `percents` (p,). Writes that column of `out` (p, d)."""
    n = len(X)
    values = empty((len(X),), np.float64)
    first = 0
    for i in range(n):
        values[i] = element(X, i * X.shape[1] + column)
    for p in range(len(percents)):
        out[p, column], first = percentile_of(values, first, percents[p])


def percentiles(X: Array, *percents: float) -> Array:
    """NumPy's, to the bit, along the first axis of finite values. `percents` must rise."""
    out = np.empty((len(percents), *X.shape[1:]))
    columns = X.reshape(len(X), -1)
    flat = out.reshape(len(out), -1)
    _percentiles(columns.shape[1], 6 * X.size, columns, np.array(percents, float), flat)
    return out


@inline
def precedes(value: float, index: int, other_value: float, other_index: int) -> bool:
    return (value < other_value) | ((value == other_value) & (index < other_index))


@inline
def replace_greatest(values: Array, indices: Array, size: int, value: float, index: int) -> None:
    """In a max-heap of `size` pairs, ordered by value and then index, replace the top one."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        other = min(child + 1, size - 1)
        child += precedes(
            element(values, child),
            element(indices, child),
            element(values, other),
            element(indices, other),
        )
        if not precedes(value, index, element(values, child), element(indices, child)):
            break
        values[np.uintp(at)] = element(values, child)
        indices[np.uintp(at)] = element(indices, child)
        at = child
    values[np.uintp(at)] = value
    indices[np.uintp(at)] = index


@inline
def sort_heap(values: Array, indices: Array) -> None:
    for last in range(len(values) - 1, 0, -1):
        value = values[last]
        index = indices[last]
        values[last], indices[last] = values[0], indices[0]
        replace_greatest(values, indices, last, value, index)
