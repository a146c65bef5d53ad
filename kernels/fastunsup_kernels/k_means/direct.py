"""Lloyd's assignment step for fits so small that keeping bounds would cost more than it saves."""

from typing import NamedTuple

import numpy as np

from ..blocks.distance.nearest import FEW_VALUES, nearest_of_few
from ..runtime import Array, inline, jit
from ..vector import append_lanes, empty, lanes, load
from .sums import Moves

# The most differences, of all rows from all centres, that are taken afresh in each iteration.
_MAX_DIFFERENCES = 2**16


class DirectAssignment(NamedTuple):
    """As `BoundedAssignment`, but only for compiled code."""

    X: Array
    centers: Array
    labels: Array
    table: Array  # (2, n + lanes) int32: those labels and the next ones, each followed by zeros
    moves: Moves


@inline
def suits_direct(X: Array, centers: Array) -> bool:
    return centers.size <= FEW_VALUES and len(X) * centers.size <= _MAX_DIFFERENCES


@jit(allocates=True)
def direct_assignment(X: Array, centers: Array) -> DirectAssignment:
    n = len(X)
    table = np.zeros((2, n + lanes(np.int32)), np.int32)
    old = empty((n,), np.int32)
    moves = Moves(empty((n + lanes(np.int32),), np.intp), old, empty((n,), np.int32))
    return DirectAssignment(X, centers, table[0, :n], table, moves)


@jit(allocates=True)
def update_directly(assignment: DirectAssignment, shifts: Array) -> Moves:
    X, centers, labels, table, (rows, old, new) = assignment
    n, width = len(X), table.shape[1]
    nearest_of_few(X, centers, table[1])
    count = 0
    for row in range(0, n, lanes(table)):
        count = append_lanes(rows, count, row, load(table, row) != load(table, width + row))
    for at in range(np.uintp(count)):
        moved = np.uintp(rows[at])
        old[at] = labels[moved]
        new[at] = labels[moved] = table[1, moved]
    return Moves(rows[:count], old[:count], new[:count])


@jit
def reassign_directly(assignment: DirectAssignment, rows: Array, label: int) -> None:
    for row in rows:
        assignment.labels[row] = label
