"""Each column's range, mean and spread, such that a sentinel like 9999 cannot distort them."""

from typing import NamedTuple

import numpy as np

from fastunsup_kernels.blocks.column_ranges import column_extremes, count_outside
from fastunsup_kernels.runtime import Array, read_only

from .._data.constant import is_constant
from .._data.validation import UNWEIGHTED
from .moments import column_moments

# A value is a stray if a gap of this many times the range of the ordinary ones parts it from them.
# A long tail has no such gap, and so keeps its place.
STRAY_GAP = 3
# At each end, at most this share of the rows are strays: more make a group of their own.
MAX_STRAY_SHARE = 0.05
# So do more than this share of the distinct values, unless those are only a handful.
_MAX_DISTINCT_SHARE = 0.02
_HANDFUL = 5


class RobustScaler(NamedTuple):
    """Statistics of the columns once their strays are clipped to the ordinary range."""

    low: Array
    high: Array
    mean: Array
    deviation: Array  # 0 for a constant column, whatever its rounding
    has_strays: bool

    @classmethod
    def fit(cls, X: Array) -> "RobustScaler":
        low, high = column_extremes(X)
        weight, mean, squares = column_moments(X, UNWEIGHTED)
        has_strays = False
        for j in _narrow_columns(X, mean, high - low):
            values = np.sort(X[:, j]).astype(float, copy=False)
            ordinary = _ordinary_range(values, X.dtype)
            if ordinary != (low[j], high[j]):
                has_strays = True
                low[j], high[j] = ordinary
                values.clip(*ordinary, out=values)
                mean[j] = values.mean()
                squares[j] = np.square(values - mean[j]).sum()
        deviation = np.sqrt(squares / weight)
        # By the range too: among many rows, one that differs hardly moves the deviation.
        constant = is_constant(np.maximum(deviation, (high - low) / 8), mean, X.dtype)
        return cls(low, high, mean, np.where(constant, 0, deviation), has_strays)

    def clipped(self, X: Array) -> Array:
        if not self.has_strays:
            return X
        return read_only(X.clip(self.low.astype(X.dtype), self.high.astype(X.dtype)))


def _narrow_columns(X: Array, mean: Array, span: Array) -> Array:
    """Those whose bulk may be narrow enough to leave room for a gap. Only they are sorted."""
    half_width = span / (STRAY_GAP + 1) / 2
    outside = count_outside(X, mean - half_width, mean + half_width).min(axis=0)
    return np.flatnonzero((outside <= MAX_STRAY_SHARE * len(X)) & (span > 0))


def _last_before_gap(values: Array, start: float, other_end: float) -> float:
    """Walk up sorted `values` from `start`, as far as the first gap that strays lie beyond."""
    tail = values[values.searchsorted(start) :]
    wide = np.diff(tail) > STRAY_GAP * (tail[:-1] - other_end)
    return tail[wide.argmax() if wide.any() else -1]


def _ordinary_range(values: Array, dtype: np.dtype) -> tuple[float, float]:
    """The range of a column's sorted `values`, without the strays."""
    distinct = values[np.append(True, values[1:] > values[:-1])]
    rows = int(MAX_STRAY_SHARE * (len(values) - 1))
    kinds = max(int(_MAX_DISTINCT_SHARE * len(distinct)), min((len(distinct) + 1) // 4, _HANDFUL))
    low = min(values[rows], distinct[kinds])
    high = max(values[-1 - rows], distinct[-1 - kinds])
    if is_constant((high - low) / 2, low, dtype):  # then the rare values are all that it says
        return values[0], values[-1]
    return -_last_before_gap(-distinct[::-1], -low, -high), _last_before_gap(distinct, high, low)
