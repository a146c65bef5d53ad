"""Lloyd's algorithm: assign each row to its nearest centre, move each centre to its rows' mean."""

from typing import Any, NamedTuple

import numpy as np

from fastunsup_kernels.kmeans.bounds import BoundedAssignment
from fastunsup_kernels.kmeans.sums import (
    COUNT,
    Moves,
    Sums,
    move_rows,
    sum_by_label,
    update_centers,
)
from fastunsup_kernels.runtime import Array, read_only

from .._progress import Task
from ._points import Points


class Solution(NamedTuple):
    centers: Array
    labels: Array
    inertia: float
    n_iter: int


class _PlainAssignment:
    """The interface of `BoundedAssignment`, for sparse rows."""

    def __init__(self, points: Points, centers: Array) -> None:
        self._points, self._centers = points, centers
        self.labels = np.zeros(len(points), np.int32)

    def update(self, shifts: Array) -> Moves:
        old, self.labels = self.labels, self._points.nearest(self._centers)
        rows = np.flatnonzero(old != self.labels)
        return Moves(rows, old[rows], self.labels[rows])

    def reassign(self, rows: Array, label: int) -> None:
        self.labels[rows] = label


def _copies_of(points: Points, row: int, suspects: Array) -> Array:
    if points.dense:
        return suspects[(points.X[suspects] == points.X[row]).all(axis=1)]
    differences = points.X[suspects] != points.X[np.full(len(suspects), row)]
    return suspects[np.diff(differences.indptr) == 0]


def _fill_empty(points: Points, centers: Array, assignment: Any, sums: Sums) -> None:
    """Give each empty cluster the row that lies farthest from its centre.

    The row's copies go with it, so that repeating a row is the same as weighting it.
    """
    squares = points.squares(centers, assignment.labels)
    if len(points.weights):
        squares[points.weights == 0] = 0
    for cluster in np.flatnonzero(sums.totals[:, COUNT] == 0):
        row = int(squares.argmax())
        if squares[row] == 0:
            return
        copies = _copies_of(points, row, np.flatnonzero(squares == squares[row]))
        moves = Moves(copies, assignment.labels[copies], np.full(len(copies), cluster, np.int32))
        move_rows(points.X, points.weights, moves, sums)
        assignment.reassign(copies, cluster)
        squares[copies] = 0


def lloyd(points: Points, start: Array, max_iter: int, tolerance: float, task: Task) -> Solution:
    """Iterate until the centres' squared moves sum to `tolerance` or less."""
    centers, shifts = start.copy(), np.zeros(len(start))
    view, largest = read_only(centers), max(points.largest, float(np.abs(start).max()))
    assignment: Any = (
        BoundedAssignment(points.X, view, largest)
        if points.dense
        else _PlainAssignment(points, view)
    )
    assignment.update(shifts)
    sums = sum_by_label(points.X, points.weights, assignment.labels, len(centers))
    counts = sums.totals[:, COUNT]

    def report() -> str:
        return f"Iteration {n_iter}, inertia {points.inertia(centers, assignment.labels)}."

    for n_iter in range(1, max_iter + 1):
        step = task.begin("iteration")
        if np.count_nonzero(counts) < len(counts):
            _fill_empty(points, centers, assignment, sums)
        shifts = update_centers(sums, centers, points.spherical)
        moves = assignment.update(shifts)
        stop = step.end(report, lambda: {"cluster_centers_": centers.copy()})
        if stop or n_iter == max_iter or np.add.reduce(shifts) <= tolerance:
            break
        move_rows(points.X, points.weights, moves, sums)
    labels = points.label_blanks(assignment.labels)
    return Solution(centers, labels, points.inertia(centers, labels), n_iter)
