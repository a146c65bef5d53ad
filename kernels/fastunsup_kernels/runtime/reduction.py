"""Sums over rows that have the same bits on any number of threads."""

import math
from typing import Any

import numpy as np

from .compiler import Array
from .kernel import Kernel, count_blocks
from .memory import aligned_array

# More partial sums share out among more threads, but each has to be cleared and added up.
_MAX_PARTS = 64
_MAX_VALUES = 2**22
_NANOSECONDS_PER_VALUE = 20
_MIN_NANOSECONDS = 5e4
_MAX_NANOSECONDS = 2e7
_WHOLE_ROWS = 128


def sum_over_rows(
    kernel: Kernel, n: int, row_nanoseconds: float, shape: tuple[int, ...], *args: Any
) -> Array:
    """Run ``kernel(block, first, size, *args, parts)`` over `n` rows, and add up the parts.

    A block adds the `size` rows from ``first + block * size`` on to ``parts[block]``.
    """
    values = math.prod(shape)
    repaid = n * row_nanoseconds / (_MIN_NANOSECONDS + _NANOSECONDS_PER_VALUE * values)
    count = int(min(repaid, _MAX_PARTS, max(_MAX_VALUES / values, 2), n / _WHOLE_ROWS))
    count = max(count - count % 2, 1)
    rounds = math.ceil(n * row_nanoseconds / count / _MAX_NANOSECONDS)
    size = count_blocks(n, count * rounds * _WHOLE_ROWS) * _WHOLE_ROWS
    parts = aligned_array((count, *shape), np.float64, np.zeros)
    for first in range(0, n, count * size):
        rows = min(count * size, n - first)
        kernel(count_blocks(rows, size), rows * row_nanoseconds, first, size, *args, parts)
    return parts.sum(axis=0) if count > 1 else parts[0]
