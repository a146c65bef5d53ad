"""Random streams: one for each task, derived from a seed, so that threads cannot change a result.

SplitMix64: Steele, Lea and Flood, "Fast splittable pseudorandom number generators", 2014.
"""

import math
from typing import Any

import numpy as np

from ..runtime import Array, inline, jit
from ..vector import empty
from .select import select

_STEP = np.uint64(0x9E3779B97F4A7C15)
# Weighted draws that repeat a row are retried, up to this many times for each row wanted.
_TRIES_PER_ROW = 8


@inline
def mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def restart(stream: Array, seed: int, task: int) -> None:
    stream[0] = mix(mix(np.uint64(seed)) + np.uint64(task))


@jit(allocates=True)
def new_stream(seed: int, task: int) -> Array:
    stream = empty((1,), np.uint64)
    restart(stream, seed, task)
    return stream


@inline
def uniform(stream: Array) -> float:
    """From 0 up to, but not including, 1."""
    stream[0] += _STEP
    return int(np.int64(mix(stream[0]) >> np.uint64(11))) * 2.0**-53


@inline
def integer_below(stream: Array, stop: int) -> int:
    return int(uniform(stream) * stop)


@inline
def _claim(table: Array, row: int) -> bool:
    """Add a row to a hash set whose size is a power of two, and say whether it was new."""
    at = int(np.int64(mix(np.uint64(row)))) & (len(table) - 1)
    while table[at] >= 0 and table[at] != row:
        at = (at + 1) & (len(table) - 1)
    new = table[at] < 0
    table[at] = row
    return new


@inline
def _weighted_row(stream: Array, ends: Array) -> int:
    target = uniform(stream) * ends[-1]
    low = 0
    high = len(ends) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if ends[middle] > target else (middle + 1, high)
    return low


@inline
def ring_time(chance: Any, log_weight: Any) -> Any:
    """The log of when a row's exponential clock rings, from a uniform draw.

    The first rows to ring are a weighted sample: Efraimidis and Spirakis, 2006.
    """
    return np.log(-np.log(chance + 2.0**-54) + 2.0**-60) - log_weight


@jit(allocates=True)
def _finish_by_race(stream: Array, weights: Array, rows: Array, count: int) -> None:
    """Draw the rest in one pass, as the rows whose clocks ring first."""
    n = len(weights)
    wanted = len(rows) - count
    times = empty((2 * n,), np.float64)
    for row in range(n):
        times[row] = ring_time(uniform(stream), math.log(weights[row]))
    for i in range(count):
        times[rows[i]] = np.inf
    for row in range(n):
        times[n + row] = times[row]
    latest = select(times, n, 2 * n, n + wanted - 1)
    for row in range(n):
        if times[row] <= latest and count < len(rows):
            rows[count] = row
            count = count + 1


@jit(allocates=True)
def draw_rows(
    stream: Array, n: int, weights: Array, ends: Array, replace: bool, rows: Array
) -> None:
    """Fill `rows` from ``range(n)``, in time that does not grow with `n`.

    `weights` and their running sums `ends` are empty for equal chances. Without replacement, enough
    rows must have weight; only if a few of them hold nearly all of it are all `n` looked at.
    """
    if replace:
        for i in range(len(rows)):
            rows[i] = _weighted_row(stream, ends) if len(ends) else integer_below(stream, n)
        return
    size = 2
    while size < 2 * len(rows):
        size *= 2
    table = empty((size,), np.int64)
    count = 0
    for at in range(size):
        table[at] = -1
    if not len(ends):  # Floyd's algorithm
        for i in range(len(rows)):
            last = n - len(rows) + i
            rows[i] = integer_below(stream, last + 1)
            if not _claim(table, rows[i]):
                rows[i] = last
                _claim(table, last)
        return
    for _ in range(_TRIES_PER_ROW * len(rows)):
        rows[count] = _weighted_row(stream, ends)
        count += _claim(table, rows[count])
        if count == len(rows):
            return
    _finish_by_race(stream, weights, rows, count)
