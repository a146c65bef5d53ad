"""Lloyd's algorithm: assign each row to its nearest centre, move each centre to its rows' mean."""

from typing import Any, NamedTuple

import numpy as np

from fastunsup_kernels.kmeans.bounds import BoundedAssignment
from fastunsup_kernels.kmeans.sums import COUNT, NOWHERE, move_rows, update_centers, zero_sums
from fastunsup_kernels.runtime import Array

from .._progress import Task
from .._validation import read_only
from ._points import Points


class Solution(NamedTuple):
    centers: Array
    labels: Array
    inertia: float
    n_iter: int


class _PlainAssignment:
    """The interface of `BoundedAssignment`, for sparse rows."""

    def __init__(self, points: Points) -> None:
        self._points = points

    def update(self, centers: Array, shifts: Array) -> None:
        self.labels = self._points.nearest(centers)

    def reassign(self, rows: Array, label: int) -> None:
        self.labels[rows] = label


def _copies_of(points: Points, row: int, suspects: Array) -> Array:
    if points.dense:
        return suspects[(points.X[suspects] == points.X[row]).all(axis=1)]
    differences = points.X[suspects] != points.X[np.full(len(suspects), row)]
    return suspects[np.diff(differences.indptr) == 0]


def _fill_empty(points: Points, centers: Array, assignment: Any, empty: Array) -> None:
    """Give each empty cluster the row that lies farthest from its centre.

    The row's copies go with it, so that repeating a row is the same as weighting it.
    """
    squares = points.squares(centers, assignment.labels)
    if len(points.weights):
        squares[points.weights == 0] = 0
    for cluster in empty:
        row = squares.argmax()
        if squares[row] == 0:
            return
        copies = _copies_of(points, row, np.flatnonzero(squares == squares[row]))
        assignment.reassign(copies, cluster)
        squares[copies] = 0


def lloyd(points: Points, start: Array, max_iter: int, tolerance: float, task: Task) -> Solution:
    """Iterate until the centres' squared moves sum to `tolerance` or less."""
    centers, shifts = start.copy(), np.zeros(len(start))
    view, largest = read_only(centers), max(points.largest, float(np.abs(start).max()))
    assignment: Any = (
        BoundedAssignment(points.X, view, largest) if points.dense else _PlainAssignment(points)
    )
    sums, summed = zero_sums(*centers.shape), np.full(len(points), NOWHERE, np.int32)
    counts, n_iter, converged = sums.totals[:, COUNT], 0, False

    def update_sums() -> None:
        move_rows(points.X, points.weights, summed, assignment.labels, sums)
        summed[:] = assignment.labels

    while n_iter < max_iter and not converged:
        step = task.begin("iteration")
        assignment.update(view, shifts)
        update_sums()
        if np.count_nonzero(counts) < len(counts):
            _fill_empty(points, centers, assignment, np.flatnonzero(counts == 0))
            update_sums()
        shifts = update_centers(sums, centers, points.spherical)
        n_iter += 1
        stop = step.end(
            lambda: f"Iteration {n_iter - 1}, inertia {points.inertia(centers, summed)}.",  # noqa: B023
            lambda: {"cluster_centers_": centers.copy()},
        )
        converged = stop or np.add.reduce(shifts) <= tolerance
    assignment.update(view, shifts)
    labels = points.label_blanks(assignment.labels)
    return Solution(centers, labels, points.inertia(centers, labels), n_iter)
