"""A whole k-means fit in compiled code: the loops that Python otherwise runs around the steps."""

from typing import NamedTuple

import numpy as np

from ..blocks.distance.nearest import paired_squares
from ..blocks.distance.pairwise import FULL, store_rectangle
from ..blocks.distance.tiles import squared_distance
from ..blocks.magnitude import largest_in_range, suits_single
from ..blocks.twister import draw_integer
from ..runtime import Array, borrowed, jit, read_only
from ..vector import empty, flat_view
from .bounds import bounded_assignment
from .candidates import suits_filter
from .direct import direct_assignment, suits_direct
from .lloyd import Lloyd, improves, start_lloyd, step_lloyd
from .seeding import Seeding, add_center, usual_trials
from .sums import sum_by_label, update_centers


class Options(NamedTuple):
    n_init: int  # starts by k-means++; zero to start from the centres as they are
    max_iter: int
    tol: float
    spherical: bool


@jit(allocates=True)
def take_rows(X: Array, rows: Array) -> Array:
    out = empty((len(rows), X.shape[1]), X)
    for i in range(len(rows)):
        for j in range(X.shape[1]):
            out[i, j] = X[rows[i], j]
    return out


@jit(allocates=True)
def _spread_rows(X: Array, k: int, twister: Array) -> Array:
    n, d = X.shape
    closest = np.full(n, np.inf, X.dtype)
    seeding = Seeding(read_only(np.empty(0)), closest, np.empty(k, np.intp), usual_trials(k))
    buffer = empty((seeding.n_trials, n), X)
    candidates = np.full(1, draw_integer(twister, n))
    for c in range(k):
        squares = buffer[: len(candidates)]
        if suits_filter(k, d):  # rounded as `CandidateFilter` would, as ties are common here
            for place in range(len(candidates)):
                for i in range(n):
                    squares[place, i] = squared_distance(X, i, X, candidates[place])
        else:
            rows = take_rows(X, candidates)
            store_rectangle(None, rows, X, FULL, (0, len(rows)), (0, n), flat_view(squares))
        candidates = add_center(seeding, c, candidates, squares, twister)
        if not len(candidates):
            break
    return seeding.chosen


@jit(allocates=True)
def _first_centers(X: Array, largest: float, k: int, twister: Array) -> Array:
    if X.itemsize == 4 and not suits_single(largest):
        return take_rows(X, _spread_rows(read_only(X.astype(np.float64)), k, twister))
    return take_rows(X, _spread_rows(X, k, twister))


@jit(allocates=True)
def _mean_variance(X: Array, weights: Array) -> float:
    labels = np.zeros(len(X), np.int32)
    mean = np.zeros((1, X.shape[1]), X.dtype)
    update_centers(sum_by_label(X, weights, labels, 1), mean, False)
    return paired_squares(X, read_only(mean), labels).sum() / X.size


@jit
def _iterate(start: Lloyd, max_iter: int, tolerance: float) -> int:
    state = borrowed(start)  # counting references to its arrays would double a small step
    for n_iter in range(1, max_iter + 1):
        state, shift = step_lloyd(state)
        if shift <= tolerance:
            return n_iter
    return max_iter


@jit(entry=True, keeps_gil=True, allocates=True)
def solve_directly(
    X: Array, weights: Array, spherical: bool, centers: Array, max_iter: int, tolerance: float
) -> tuple[Array, int]:
    """Reads `X` (n, d) and `weights` (n,) or empty. Updates `centers`, of up to `FEW_VALUES`.

    Returns the labels and the number of iterations.
    """
    assignment = direct_assignment(X, read_only(centers))
    state = start_lloyd(X, weights, spherical, centers, assignment)
    return assignment.labels, _iterate(state, max_iter, tolerance)


@jit(allocates=True)
def fit_kmeans(
    X: Array, largest: float, options: Options, twister: Array, given: Array
) -> tuple[Array, Array, float]:
    """The centres, labels and inertia. `given` (k, d) has centres for a start without seeding."""
    weights = read_only(np.empty(0))
    n_init, max_iter, tol, spherical = options
    tolerance = tol * _mean_variance(X, weights) if tol else 0.0
    best = given.copy(), np.empty(0, np.int32), np.inf
    for _ in range(max(n_init, 1)):
        centers = _first_centers(X, largest, len(given), twister) if n_init else best[0]
        seen = read_only(centers)
        if suits_direct(X, seen):
            labels = solve_directly(X, weights, spherical, centers, max_iter, tolerance)[0]
        else:
            bound = max(largest, largest_in_range(seen, 0, seen.size))
            assignment = bounded_assignment(X, seen, bound)
            _iterate(start_lloyd(X, weights, spherical, centers, assignment), max_iter, tolerance)
            labels = assignment.labels
        inertia = paired_squares(X, seen, labels).sum()
        if improves(inertia, best[2]):
            best = centers, labels, inertia
    return best
