"""Lloyd's algorithm: assign each row to its nearest centre, move each centre to its rows' mean."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastunsup_kernels.blocks.distance.nearest import FEW_VALUES
from fastunsup_kernels.blocks.distance.sparse import kernel_rows
from fastunsup_kernels.k_means.bounds import bounded_assignment
from fastunsup_kernels.k_means.fit import solve_directly
from fastunsup_kernels.k_means.lloyd import start_lloyd, step_lloyd, take_farthest
from fastunsup_kernels.k_means.snapshots import SnapshotAssignment, suits_snapshots
from fastunsup_kernels.k_means.sums import (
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
from .passes import Run, nearest_in_pass

# Up to this many differences of rows from centres, measuring them all takes less than driving an
# iteration from Python. A row costs as much again as this many.
_MAX_SMALL_WORK = 2**19
_PER_ROW = 32


class Solution(NamedTuple):
    centers: Array
    labels: Array | None  # None for rows on other machines
    inertia: float
    n_iter: int
    n_filled: Any  # the clusters that have rows


def _copies_of(points: Points, row: Array) -> Array:
    """A mask."""
    if points.dense:
        return np.equal(points.X, row).all(axis=1)
    differences = sparse.csr_array(row[None])[np.zeros(len(points), np.intp)] != points.X
    return np.diff(differences.indptr) == 0


def _farthest(points: Points, centers: Array, labels: Array) -> Iterator[tuple[float, Array]]:
    """The distinct rows that are off their centres, farthest first, each after its square."""
    squares = points.squares(centers, labels)
    copies = np.empty(len(points), np.intp)
    while square := take_farthest(kernel_rows(points.X), points.weights, squares, copies)[1]:
        yield square, points.take(copies[:1])[0]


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
        for cluster, (_, row) in moves:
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
    kind: Any = SnapshotAssignment if suits_snapshots(points.X, centers) else bounded_assignment
    return kind(points.X, centers, max(points.largest, float(np.abs(centers).max())))


def _outcome(points: Points, centers: Array, labels: Array) -> tuple[Array, float, Any]:
    labels = points.label_zero_norm(labels.copy())
    return labels, points.inertia(centers, labels), np.count_nonzero(np.bincount(labels))


class _InMemory:
    def __init__(self, points: Points, centers: Array) -> None:
        self._points = points
        assignment = _assignment(points, read_only(centers))
        self._state = start_lloyd(points.X, points.weights, points.spherical, centers, assignment)

    def step(self) -> float:
        self._state, shift = step_lloyd(self._state)
        return shift

    def outcome(self) -> tuple[Array | None, float, Any]:
        return _outcome(self._points, self._state.centers, self._state.assignment.labels)


def _block_labels(points: Points, centers: Array, run: Run, adopted: dict[int, Array]) -> Array:
    labels = nearest_in_pass(points, centers, run)
    for cluster, row in adopted.items():
        labels[_copies_of(points, row)] = cluster
    return labels


def _block_sums(points: Points, centers: Array, run: Run, adopted: dict[int, Array]) -> Array:
    labels = _block_labels(points, centers, run, adopted)
    return portable(sum_by_label(points.X, points.weights, labels, len(centers)), centers.shape[1])


def _block_farthest(points: Points, centers: Array, count: int) -> list[tuple[float, Array]]:
    return list(islice(_farthest(points, centers, points.nearest(centers)), count))


def _farthest_of_both(count: int, a: list[Any], b: list[Any]) -> list[Any]:
    distinct = {(row + 0.0).tobytes(): (square, row) for square, row in a + b}
    return sorted(distinct.values(), key=lambda pair: -pair[0])[:count]


def _block_outcome(points: Points, centers: Array, run: Run) -> Array:
    labels = nearest_in_pass(points, centers, run)
    return np.append(np.bincount(labels, minlength=len(centers)), points.inertia(centers, labels))


class _InBlocks:
    """Each iteration is one pass that assigns and sums all the rows."""

    def __init__(self, blocks: Blocks, centers: Array) -> None:
        self._blocks: Any = blocks
        self._moving = centers
        self._centers = read_only(centers)
        self._run = Run(uuid4(), max(blocks.largest, float(np.abs(centers).max())))

    def _total(self, adopted: dict[int, Array]) -> Sums:
        return from_portable(
            self._blocks.total(_block_sums, self._centers, self._run, adopted, merge=add_portable)
        )

    def _sums(self) -> Sums:
        sums = self._total({})
        if count := len(empty := np.flatnonzero(sums.totals[:, COUNT] == 0)):
            merge = partial(_farthest_of_both, count)
            if far := self._blocks.total(_block_farthest, self._centers, count, merge=merge):
                return self._total({int(c): row for c, (_, row) in zip(empty, far, strict=False)})
        return sums

    def step(self) -> float:
        return update_centers(self._sums(), self._moving, self._blocks.spherical).sum()

    def outcome(self) -> tuple[Array | None, float, Any]:
        totals = self._blocks.total(_block_outcome, self._centers, self._run)
        return None, float(totals[-1]), np.count_nonzero(totals[:-1])


class _InFile(_InBlocks):
    """The labels, which the fit returns anyway, are kept: only rows that move are summed."""

    def __init__(self, blocks: Blocks, centers: Array) -> None:
        super().__init__(blocks, centers)
        self._labels = np.full(len(blocks), -1, np.int32)
        self._kept = zero_sums(*centers.shape)

    def _relabel(self, points: Points, labels: Array) -> None:
        held = self._labels[points.first : points.first + len(points)]
        move_rows(points.X, points.weights, changes(held, labels), self._kept)
        held[:] = labels

    def _total(self, adopted: dict[int, Array]) -> Sums:
        for points in self._blocks:
            self._relabel(points, _block_labels(points, self._centers, self._run, adopted))
        return self._kept

    def outcome(self) -> tuple[Array | None, float, Any]:
        inertia = 0.0
        filled = np.zeros(len(self._centers), bool)
        for points in self._blocks:
            labels, cost = points.assign(self._centers)
            self._relabel(points, labels)
            inertia = inertia + cost
            filled[labels] = True
        return self._labels, inertia, np.count_nonzero(filled)


def _is_small(points: Points, centers: Array) -> bool:
    few = centers.size <= FEW_VALUES
    return few and points.dense and len(points) * (centers.size + _PER_ROW) <= _MAX_SMALL_WORK


def _solve_small(points: Points, centers: Array, max_iter: int, tolerance: float) -> Solution:
    limits = min(int(max_iter), sys.maxsize - 1), float(tolerance)
    found, n_iter = solve_directly(points.X, points.weights, points.spherical, centers, *limits)
    labels, inertia, n_filled = _outcome(points, centers, found)
    return Solution(centers, labels, inertia, n_iter, n_filled)


def lloyd(points: Rows, start: Array, max_iter: int, tolerance: float, task: Task) -> Solution:
    """Iterate until the centres' squared moves sum to `tolerance` or less."""
    centers = start.copy()
    if isinstance(points, Points) and _is_small(points, centers) and not task.watched:
        return _solve_small(points, centers, max_iter, tolerance)
    kind: Any = _InMemory if isinstance(points, Points) else _InBlocks if points.remote else _InFile
    rows = kind(points, centers)

    def report() -> str:
        return f"Iteration {n_iter}, inertia {rows.outcome()[1]}."

    for n_iter in range(1, max_iter + 1):  # noqa: B007
        step = task.begin("iteration")
        shift = rows.step()
        stop = step.end(report, lambda: {"cluster_centers_": centers.copy()})
        if stop or shift <= tolerance:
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
