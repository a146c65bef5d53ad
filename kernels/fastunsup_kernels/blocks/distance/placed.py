"""Rows that are brought into a metric's coordinates one at a time, so that no copy is held.

The coordinates have the bits that `embed` gives in float64, and so do the distances.
"""

from typing import NamedTuple

import numpy as np

from ...runtime import Array, block_range, count_blocks, inline, jit, kernel, read_only
from ...vector import lanes, load_doubles, prefetch, store_first
from .metrics import ANGULAR, CORRELATION, unit_terms, write_unit_row
from .tiles import squared_distance

_ROWS_PER_BLOCK = 512
_LENGTH = 3
_EUCLIDEAN = read_only(np.empty((0, 4)))


class Placed(NamedTuple):
    X: Array  # (n, d) float32 or float64
    terms: Array  # (n, 4): each row's `unit_terms`; empty if the rows are their own coordinates

    def take(self, rows: Array) -> "Placed":
        terms = read_only(self.terms[rows]) if len(self.terms) else self.terms
        return Placed(read_only(self.X[rows]), terms)

    def zero_norm(self) -> Array:
        """A mask of the rows that an angular metric cannot place."""
        return self.terms[:, _LENGTH] == 0 if len(self.terms) else np.zeros(len(self.X), bool)


@kernel
def _find_terms(block: int, X: Array, center: bool, out: Array) -> None:
    """Reads `X` (n, d). Writes a block of `out` (n, 4)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(X))
    for i in range(first, stop):
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = unit_terms(X, i, center)


def placed(X: Array, kind: int = -1) -> Placed:
    """For a Euclidean or angular metric."""
    if kind < 0 or kind not in ANGULAR:
        return Placed(read_only(X), _EUCLIDEAN)
    terms = np.empty((len(X), 4))
    _find_terms(count_blocks(len(X), _ROWS_PER_BLOCK), X.size, X, kind == CORRELATION, terms)
    return Placed(read_only(X), read_only(terms))


@jit
def place_row(rows: Placed, i: int, out: Array) -> None:
    """Write the coordinates of row `i` to the start of the float64 array `out`."""
    X, terms = rows
    if len(terms):
        write_unit_row(X, i, (terms[i, 0], terms[i, 1], terms[i, 2], terms[i, 3]), out, 0)
        return
    d = X.shape[1]
    for j in range(0, d, lanes(out)):
        store_first(out, j, load_doubles(X, i * d + j, d - j), d - j)


@inline
def square_to(point: Array, rows: Placed, i: int, spare: Array) -> float:
    """From a point (1, d) that `place_row` wrote to row `i`. `spare` is another such array."""
    if not len(rows.terms):
        return squared_distance(point, 0, rows.X, i)
    place_row(rows, i, spare)
    return squared_distance(point, 0, spare, 0)


@inline
def prefetch_row(X: Array, i: int) -> None:
    for j in range(0, X.shape[1], 64 // X.itemsize):
        prefetch(X, i * X.shape[1] + j)
