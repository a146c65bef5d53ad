"""Lloyd's algorithm: assign each row to its nearest centre, move each centre to its rows' mean."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastunsup_kernels.kmeans.bounds import BoundedAssignment
from fastunsup_kernels.kmeans.snapshots import SnapshotAssignment, suits_snapshots
from fastunsup_kernels.kmeans.sums import (
    COUNT,
    Moves,
    Sums,
    add_portable,
    changes,
    from_portable,
    move_rows,
    portable,
    sum_by_label,
    update_centers,
    zero_sums,
)
from fastunsup_kernels.runtime import Array, read_only

from .._base.progress import Task
from .._base.warn import warn
from .._data.blocks import Blocks, Rows
from .._data.points import Points

# The defaults of `KMeans`. The tolerance is a share of `mean_variance`.
MAX_ITER = 300
TOLERANCE = 1e-4


class Solution(NamedTuple):
    centers: Array
    labels: Array | None  # None for rows on other machines
    inertia: float
    n_iter: int
    n_filled: Any  # the clusters that have rows


def _copies_of(points: Points, row: Array, suspects: Array) -> Array:
    if points.dense:
        return suspects[(points.X[suspects] == row).all(axis=1)]
    differences = points.X[suspects] != sparse.csr_array(row[None])[np.zeros_like(suspects)]
    return suspects[np.diff(differences.indptr) == 0]


def _farthest(
    points: Points, centers: Array, labels: Array
) -> Iterator[tuple[float, Array, Array]]:
    """The rows that are off their centres, farthest first: the square, the row, and its copies.

    An empty cluster takes one with its copies, so that repeating a row is the same as weighting it.
    """
    squares = points.squares(centers, labels)
    if points.weighted:
        squares[points.weights == 0] = 0
    for _ in range(len(squares)):
        at = squares.argmax()
        if not (square := squares[at]):
            return
        row = points.take([at])[0]
        copies = _copies_of(points, row, np.flatnonzero(squares == square))
        yield square, row, copies
        squares[copies] = 0


def fill_empty_clusters(points: Points, centers: Array, labels: Array) -> Array:
    """Move the centres without rows onto the farthest rows, in place. Returns those that moved.

    A centre on a row of its own keeps that row, so each round fills a cluster for good.
    """
    moved = np.zeros(len(centers), bool)
    for _ in range(len(centers)):
        weights = np.bincount(labels, points.weights if points.weighted else None, len(centers))
        empty = np.flatnonzero((weights == 0) & ~moved)
        far = _farthest(points, read_only(centers), labels)
        moves = list(zip(empty, far, strict=False))
        if not moves:
            break
        for cluster, (_, row, _) in moves:
            centers[cluster] = row
            moved[cluster] = True
        labels = points.nearest(read_only(centers))
    return moved


class _PlainAssignment:
    """The interface of `BoundedAssignment`, for sparse rows."""

    def __init__(self, points: Points, centers: Array) -> None:
        self._points = points
        self._centers = centers
        self.labels = np.zeros(len(points), np.int32)

    def update(self, shifts: Array) -> Moves:
        old = self.labels
        self.labels = self._points.nearest(self._centers)
        return changes(old, self.labels)

    def reassign(self, rows: Array, label: int) -> None:
        self.labels[rows] = label


def _assignment(points: Points, centers: Array) -> Any:
    if not points.dense:
        return _PlainAssignment(points, centers)
    kind = SnapshotAssignment if suits_snapshots(points.X, centers) else BoundedAssignment
    return kind(points.X, centers, max(points.largest, float(np.abs(centers).max())))


class _InMemory:
    """Labels and sums are kept, so that an iteration costs only what changes."""

    def __init__(self, points: Points, centers: Array) -> None:
        self._points = points
        self._centers = centers
        self._moves = None
        self._assignment = _assignment(points, centers)
        self._assignment.update(np.zeros(len(centers)))
        self._sums = sum_by_label(points.X, points.weights, self._assignment.labels, len(centers))
        self._counts = self._sums.totals[:, COUNT]

    def sums(self) -> Sums:
        points = self._points
        labels = self._assignment.labels
        if self._moves is not None:
            move_rows(points.X, points.weights, self._moves, self._sums)
        if np.count_nonzero(self._counts) < len(self._counts):
            empty = np.flatnonzero(self._counts == 0)
            far = _farthest(points, self._centers, labels)
            for cluster, (_, _, copies) in zip(empty, far, strict=False):
                moves = Moves(copies, labels[copies], np.full(len(copies), cluster, np.int32))
                move_rows(points.X, points.weights, moves, self._sums)
                self._assignment.reassign(copies, cluster)
        return self._sums

    def follow(self, shifts: Array) -> None:
        self._moves = self._assignment.update(shifts)

    def outcome(self) -> tuple[Array | None, float, Any]:
        labels = self._points.label_zero_norm(self._assignment.labels.copy())
        return (
            labels,
            self._points.inertia(self._centers, labels),
            np.count_nonzero(np.bincount(labels)),
        )


def _block_labels(points: Points, centers: Array, adopted: dict[int, Array]) -> Array:
    labels = points.nearest(centers)
    for cluster, row in adopted.items():
        labels[_copies_of(points, row, np.arange(len(points)))] = cluster
    return labels


def _block_sums(points: Points, centers: Array, adopted: dict[int, Array]) -> Array:
    labels = _block_labels(points, centers, adopted)
    return portable(sum_by_label(points.X, points.weights, labels, len(centers)), centers.shape[1])


def _block_farthest(points: Points, centers: Array, count: int) -> list[tuple[float, Array]]:
    far = _farthest(points, centers, points.nearest(centers))
    return [(square, row) for _, (square, row, _) in zip(range(count), far, strict=False)]


def _farthest_of_both(count: int, a: list[Any], b: list[Any]) -> list[Any]:
    distinct = {(row + 0.0).tobytes(): (square, row) for square, row in a + b}
    return sorted(distinct.values(), key=lambda pair: -pair[0])[:count]


def _block_outcome(points: Points, centers: Array) -> Array:
    labels, inertia = points.assign(centers)
    return np.append(np.bincount(labels, minlength=len(centers)), inertia)


class _InBlocks:
    """Nothing is kept for any row: each iteration is one pass that assigns and sums."""

    def __init__(self, blocks: Blocks, centers: Array) -> None:
        self._blocks: Any = blocks
        self._centers = centers

    def _total(self, adopted: dict[int, Array]) -> Sums:
        return from_portable(
            self._blocks.total(_block_sums, self._centers, adopted, merge=add_portable)
        )

    def sums(self) -> Sums:
        sums = self._total({})
        if count := len(empty := np.flatnonzero(sums.totals[:, COUNT] == 0)):
            merge = partial(_farthest_of_both, count)
            if far := self._blocks.total(_block_farthest, self._centers, count, merge=merge):
                return self._total({int(c): row for c, (_, row) in zip(empty, far, strict=False)})
        return sums

    def follow(self, shifts: Array) -> None:
        """The next pass reads the centres afresh."""

    def outcome(self) -> tuple[Array | None, float, Any]:
        totals = self._blocks.total(_block_outcome, self._centers)
        return None, float(totals[-1]), np.count_nonzero(totals[:-1])


class _InFile(_InBlocks):
    """The labels, which the fit returns anyway, are kept: only rows that move are summed."""

    def __init__(self, blocks: Blocks, centers: Array) -> None:
        super().__init__(blocks, centers)
        self._labels, self._sums = np.full(len(blocks), -1, np.int32), zero_sums(*centers.shape)

    def _relabel(self, points: Points, labels: Array) -> None:
        held = self._labels[points.first : points.first + len(points)]
        move_rows(points.X, points.weights, changes(held, labels), self._sums)
        held[:] = labels

    def _total(self, adopted: dict[int, Array]) -> Sums:
        for points in self._blocks:
            self._relabel(points, _block_labels(points, self._centers, adopted))
        return self._sums

    def outcome(self) -> tuple[Array | None, float, Any]:
        inertia = 0.0
        filled = np.zeros(len(self._centers), bool)
        for points in self._blocks:
            labels, cost = points.assign(self._centers)
            self._relabel(points, labels)
            inertia = inertia + cost
            filled[labels] = True
        return self._labels, inertia, np.count_nonzero(filled)


def lloyd(points: Rows, start: Array, max_iter: int, tolerance: float, task: Task) -> Solution:
    """Iterate until the centres' squared moves sum to `tolerance` or less."""
    centers = start.copy()
    view = read_only(centers)
    kind: Any = _InMemory if isinstance(points, Points) else _InBlocks if points.remote else _InFile
    rows = kind(points, view)

    def report() -> str:
        return f"Iteration {n_iter}, inertia {rows.outcome()[1]}."

    for n_iter in range(1, max_iter + 1):  # noqa: B007
        step = task.begin("iteration")
        shifts = update_centers(rows.sums(), centers, points.spherical)
        rows.follow(shifts)
        stop = step.end(report, lambda: {"cluster_centers_": centers.copy()})
        if stop or np.add.reduce(shifts) <= tolerance:
            break
    labels, inertia, n_filled = rows.outcome()
    return Solution(centers, labels, inertia, n_iter, n_filled)


def _sum_of_all(points: Points) -> Array:
    sums = sum_by_label(points.X, points.weights, np.zeros(len(points), np.int32), 1)
    return portable(sums, points.shape[1])


def _squares_about(points: Points, mean: Array) -> float:
    return points.weighted_sum(points.squares(mean, np.zeros(len(points), np.int32)))


def mean_variance(points: Rows) -> float:
    """The weighted variance of the features, averaged over them: the scale of a tolerance."""
    mean = np.zeros((1, points.shape[1]), points.dtype)
    update_centers(from_portable(points.total(_sum_of_all, merge=add_portable)), mean)
    return points.total(_squares_about, mean) / (points.total_weight * mean.size)


def warn_of_empty_clusters(found: int, n_clusters: int) -> None:
    if found < n_clusters:
        warn(
            f"Number of distinct clusters ({found}) found smaller than n_clusters "
            f"({n_clusters}). Possibly due to duplicate points in X.",
            ConvergenceWarning,
        )
