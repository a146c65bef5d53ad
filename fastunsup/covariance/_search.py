"""The search for the rows whose covariance has the least determinant.

Rousseeuw and Van Driessen, 1999: many starts take two steps on small samples, the best of them
two more on those samples together, and the best of those converge on all the rows.
"""

from typing import Any

import numpy as np

from fastunsup_kernels.methods.concentration import Candidates, concentrate, from_starts
from fastunsup_kernels.runtime import Array

from .._base.progress import Task

# More starts are likelier to include one without an outlier. These figures are the paper's.
_STARTS = 500
_KEPT = 10
_SAMPLES = 5
_SAMPLE_ROWS = 300
# A half of a sample must still have far more rows than columns.
_SAMPLE_ROWS_PER_COLUMN = 5
# Few rows have few local optima, and get this many starts for each.
_STARTS_PER_ROW = 0.5
_MIN_STARTS = 60
_MAX_STEPS = 100
# A smaller fall in the log-determinant is rounding.
_NO_GAIN = 1e-10


def _best(found: Candidates) -> Candidates:
    """Those that have come to the same rows count once."""
    firsts = np.unique(found.log_determinants.round(9), return_index=True)[1]
    return found.take(firsts[:_KEPT])


def _scout(X: Array, floors: Array, share: float, count: int, random: Any) -> Candidates:
    """The best of `count` starts, each from the fewest random rows that have a volume."""
    n, d = X.shape
    h = max(round(share * n), 1)
    size = min(d + 1, h)
    shuffles = [random.permutation(n)[n % size :] for _ in range(count // (n // size) + 1)]
    starts = np.concatenate(shuffles).reshape(-1, size)[:count]
    return _best(from_starts(X, floors, starts, h, 2))


def _typical_variances(X: Array) -> Array:
    """Of centred columns: the median square of the values that are not zero."""
    squares = np.sort(np.square(X[:: len(X) // 1000 + 1]), axis=0)
    middles = len(squares) - 1 - np.count_nonzero(squares, axis=0) // 2
    typical = squares[middles, np.arange(X.shape[1])]
    return np.where(typical > 1e-280, typical, np.maximum(np.square(X).max(axis=0), 1e-280))


def tightest_rows(X: Array, h: int, random: Any, task: Task) -> Array:
    """A mask of `h` of the rows, which are float64 and centred on their medians."""
    n, d = X.shape
    floors = _typical_variances(X)
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COLUMN * d)
    with task.step("starts"):
        if n < 2 * size:
            count = int(np.clip(_STARTS_PER_ROW * n, _MIN_STARTS, _STARTS))
            found = _scout(X, floors, h / n, count, random)
        else:
            merged = X[random.permutation(n)[: _SAMPLES * size]]
            samples = np.array_split(merged, len(merged) // size)
            parts = [
                _scout(rows, floors, h / n, _STARTS // len(samples), random) for rows in samples
            ]
            found = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
            concentrate(merged, floors, found, max(round(h / n * len(merged)), 1), 2)
            found = _best(found)
    steps = task.begin("steps", None)
    least = np.inf
    before = np.full(len(found.means), np.inf)
    for _ in range(_MAX_STEPS):
        supports = concentrate(X, floors, found, h, 1)
        now = found.log_determinants
        if not now.min() >= least:
            least, support = now.min(), supports[now.argmin()]
        gaining = np.flatnonzero(now < before - _NO_GAIN)
        if not len(gaining):
            break
        found = _best(found.take(gaining))
        before = found.log_determinants.copy()
        steps.advance()
    steps.end()
    return support
