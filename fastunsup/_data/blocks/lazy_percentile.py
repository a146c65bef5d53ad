"""An exact percentile of a lazy result, by counting its values' leading bits where they lie."""

from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array

from ..points import Points
from ..shuffles import with_plan
from .base import Reader
from .partitions import DaskBlocks, kept

_DIGIT_BITS = 11
_SIGN = np.uint64(2**63)


def _sortable(bits: Array) -> Array:
    """From floats' bits to integers in the same order, and back again."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def _count_digits(points: Points, prefixes: list[int], shift: int) -> Array:
    keys = (_sortable(points.X[:, 0].view(np.int64)).view(np.uint64) ^ _SIGN) >> shift
    digits = (keys[keys >> _DIGIT_BITS == prefix] % 2**_DIGIT_BITS for prefix in prefixes)
    return np.array(
        [np.bincount(some.astype(np.intp), minlength=2**_DIGIT_BITS) for some in digits]
    )


def lazy_percentile(values: Any, percent: float) -> float:
    """What `numpy.percentile` would return."""
    column = kept([with_plan(values[:, None])], even_here=True)[0]
    blocks = DaskBlocks(column, None, Reader(float))
    below, part = divmod((len(blocks) - 1) * (percent / 100), 1)
    ranks = [int(below), min(int(below) + 1, len(blocks) - 1)]
    prefixes = [0, 0]
    for shift in range(5 * _DIGIT_BITS, -1, -_DIGIT_BITS):
        for which, counts in enumerate(blocks.total(_count_digits, prefixes.copy(), shift)):
            digit = int(np.cumsum(counts).searchsorted(ranks[which], "right"))
            ranks[which] -= counts[:digit].sum()
            prefixes[which] = prefixes[which] << _DIGIT_BITS | digit
    bits = _sortable((np.array(prefixes, np.uint64) ^ _SIGN).view(np.int64))
    return float(np.quantile(bits.view(float), part))
