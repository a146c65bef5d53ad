"""Lloyd's iteration on rows in memory. Lloyd, "Least squares quantization in PCM", 1982.

Labels and sums are kept, so that an iteration costs only what changes. In Python the rows may be a
SciPy matrix, and the assignment anything with the interface of `BoundedAssignment`.
"""

from typing import Any, NamedTuple

import numpy as np

from ..blocks.distance.sparse import Csr, by_layout, kernel_rows
from ..blocks.distance.sparse_to_dense import squares_to
from ..runtime import Array, by_class, driver, inline, jit, read_only, stands_in_for
from .bounds import BoundedAssignment
from .direct import DirectAssignment, reassign_directly, update_directly
from .sums import COUNT, Moves, Sums, first_moves, move_rows, update_centers, zero_sums

# The defaults of k-means. The tolerance is a share of the features' mean variance.
MAX_ITER = 300
TOLERANCE = 1e-4
# A later start must gain this share of the inertia, so that rounding does not choose among equals.
_MIN_GAIN = 1e-12


class Lloyd(NamedTuple):
    X: Any
    weights: Array  # empty for ones
    spherical: bool
    centers: Array
    assignment: Any  # which reads those centres
    sums: Sums
    moves: Moves  # not yet in the sums


def _relabel(assignment: Any, shifts: Array) -> Moves:
    return assignment.update(shifts)


def _reassign(assignment: Any, rows: Array, label: int) -> None:
    assignment.reassign(rows, label)


stands_in_for(_relabel)(
    by_class({BoundedAssignment: BoundedAssignment.update, DirectAssignment: update_directly})
)
stands_in_for(_reassign)(
    by_class({BoundedAssignment: BoundedAssignment.reassign, DirectAssignment: reassign_directly})
)


@inline
def _same_dense(X: Array, a: int, b: int) -> bool:
    same = True
    for j in range(X.shape[1]):
        same &= X[a, j] == X[b, j]
    return same


@inline
def _same_sparse(X: Csr, a: int, b: int) -> bool:
    first = X.indptr[a]
    other = X.indptr[b]
    length = X.indptr[a + 1] - first
    same = length == X.indptr[b + 1] - other
    for j in range(length if same else 0):
        same &= X.indices[first + j] == X.indices[other + j]
        same &= X.data[first + j] == X.data[other + j]
    return same


_same_rows = by_layout(_same_dense, _same_sparse)


@jit(entry=True)
def take_farthest(
    X: Array | Csr, weights: Array, squares: Array, copies: Array
) -> tuple[int, float]:
    """Find the row of any weight that is farthest from its centre, if one is off its centre at all.

    An empty cluster takes it with its copies, so that repeating a row is the same as weighting it.
    Reads `X` (n, d) and `weights` (n,) or empty. Lists the copies in `copies` (n,), and zeroes
    their `squares` (n,). Returns their number and their square.
    """
    farthest = count = 0
    square = 0.0
    for i in range(len(squares)):
        if len(weights) and not weights[i]:
            squares[i] = 0
        if squares[i] > square:
            farthest = i
            square = squares[i]
    for i in range(farthest, len(squares) if square else 0):
        if squares[i] == square and _same_rows(X, i, farthest):
            squares[i] = 0
            copies[count] = i
            count += 1
    return count, square


@driver
def _fill_empty_clusters(state: Lloyd) -> None:
    labels = state.assignment.labels
    squares = squares_to(state.X, read_only(state.centers), labels)
    copies = np.empty(len(labels), np.intp)
    for cluster in np.flatnonzero(state.sums.totals[:, COUNT] == 0):
        count = take_farthest(kernel_rows(state.X), state.weights, squares, copies)[0]
        if not count:
            return
        rows = copies[:count]
        moves = Moves(rows, labels[rows], np.full(count, cluster, np.int32))
        move_rows(state.X, state.weights, moves, state.sums)
        _reassign(state.assignment, rows, int(cluster))


@driver
def start_lloyd(X: Any, weights: Array, spherical: bool, centers: Array, assignment: Any) -> Lloyd:
    k, d = centers.shape
    _relabel(assignment, np.zeros(k))
    moves = first_moves(assignment.labels)
    return Lloyd(X, weights, spherical, centers, assignment, zero_sums(k, d), moves)


@driver
def step_lloyd(state: Lloyd) -> tuple[Lloyd, float]:
    """Move the centres to their means, and relabel. Also gives the sum of their squared moves."""
    X, weights, spherical, centers, assignment, sums, moves = state
    move_rows(X, weights, moves, sums)
    if not sums.totals[:, COUNT].all():
        _fill_empty_clusters(state)
    shifts = update_centers(sums, centers, spherical)
    moves = _relabel(assignment, shifts)
    return Lloyd(X, weights, spherical, centers, assignment, sums, moves), shifts.sum()


@driver
def improves(inertia: float, best: float) -> bool:
    return inertia < best * (1 - _MIN_GAIN)
