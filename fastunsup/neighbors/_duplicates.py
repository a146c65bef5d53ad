"""Near duplicates, by halves: settle the first half, match the second to it, settle the rest."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.methods.duplicates import keep_greedily
from fastunsup_kernels.runtime import Array, limit_threads

from .._base.sklearn_internals import Interval, validate_params
from .._base.warm_up import sample_rows, warmed_up
from .._data.validation import ValidatedArray, keeping_halves
from .._distance.metric import ResolvedMetric, resolve_metric
from .._mixins.indexed import RECALL_CONSTRAINT
from .._search.index import NOT_FOUND, Index

# All pairs within the radius are listed for this many rows: few enough, even if all are equal.
_MAX_LISTED_ROWS = 512
# Few kept rows lie near any one row. Where more do than were asked for, it asks for more.
_FIRST_ASKED = 4
_GROWTH = 8
_NEIGHBORS_PER_STEP = 2**18


class _Keepers:
    def __init__(
        self, rows: ValidatedArray, metric: ResolvedMetric, radius: float, recall: float
    ) -> None:
        self._rows = rows
        self._metric = metric
        self._radius = radius
        self._recall = recall
        self.of_row = np.arange(rows.X.shape[0])

    def settle(self, numbers: Array) -> Array:
        """For rows near no earlier kept row outside `numbers`. Returns those that are kept."""
        if len(numbers) <= _MAX_LISTED_ROWS:
            return self._settle_few(numbers) if len(numbers) > 1 else numbers
        first, second = np.array_split(numbers, 2)
        kept = self.settle(first)
        return np.append(kept, self.settle(self._match(second, kept)))

    def _settle_few(self, numbers: Array) -> Array:
        index = Index(self._rows.take(numbers), self._metric)
        starts, neighbors, _ = index.within(None, self._radius)
        keepers = np.empty(len(numbers), np.intp)
        keep_greedily(starts, neighbors, keepers)
        self.of_row[numbers] = numbers[keepers]
        return numbers[numbers[keepers] == numbers]

    def _match(self, numbers: Array, kept: Array) -> Array:
        """Give each row the first `kept` one within the radius. Returns those that have none."""
        index = Index(self._rows.take(kept), self._metric, self._recall)
        keepers = np.append(kept, -1)
        pending = numbers
        k = _FIRST_ASKED
        while len(pending):
            k = min(k, len(kept))
            crowded = []
            for some in np.array_split(pending, len(pending) * k // _NEIGHBORS_PER_STEP + 1):
                found = index.nearest(self._rows.take(some), k, self._radius)[0]
                firsts = keepers.take(found.min(axis=1), mode="clip")
                self.of_row[some] = np.where(firsts < 0, self.of_row[some], firsts)
                crowded.append(some[(found[:, -1] != NOT_FOUND) & (k < len(kept))])
            pending = np.concatenate(crowded)
            k *= _GROWTH
        return numbers[self.of_row[numbers] == numbers]


def _warm_up() -> None:
    find_duplicates(sample_rows(), 0.1)


@warmed_up(_warm_up, uses=("NearestNeighbors",))
@validate_params(
    {
        "radius": [Interval(Real, 0, None, closed="both")],
        "metric": [str, callable],
        "metric_params": [dict, None],
        "recall": RECALL_CONSTRAINT,
        "n_jobs": [Integral, None],
    },
    prefer_skip_nested_validation=True,
)
def find_duplicates(
    X: ArrayLike,
    radius: float,
    metric: Any = "euclidean",
    *,
    metric_params: dict[str, Any] | None = None,
    recall: float = 1.0,
    n_jobs: int | None = None,
) -> Array:
    """Match each row to the first earlier kept row within `radius`, or else keep it.

    Every row is within `radius` of its keeper, so groups do not chain. Memory is linear.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    radius : float
        A distance: for a cosine similarity of at least 0.9, give 0.1 with ``metric="cosine"``.
    metric, metric_params, n_jobs
        As for `NearestNeighbors`, but not "precomputed".
    recall : float, default=1
        Below 1, up to about that shortfall of the duplicates may be kept, or given a later keeper.

    Returns
    -------
    keepers : ndarray of shape (n_samples,)
        A kept row has its own number.

    Examples
    --------
    >>> find_duplicates([[0], [1], [2], [0]], 1)
    array([0, 0, 2, 0])
    """
    resolved = resolve_metric(metric, metric_params)
    if resolved.precomputed:
        raise ValueError("find_duplicates takes rows, not precomputed distances.")
    rows = keeping_halves(resolved.check_rows, X)
    keepers = _Keepers(rows, resolved, radius, recall)
    with limit_threads(n_jobs):
        Index(rows, resolved)  # refuses a metric that does not suit the rows, however few
        keepers.settle(np.arange(rows.X.shape[0]))
    return keepers.of_row
