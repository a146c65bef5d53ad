"""k-means: whole, and by its steps."""

import math

import numpy as np

from ..blocks.distance.nearest import FEW_VALUES, nearest_centers, nearest_of_few, paired_squares
from ..blocks.magnitude import largest_in_range, magnitude_status
from ..blocks.status import OUT_OF_RANGE, OVERLAP, TOO_FEW_ROWS, WRONG_SHAPE
from ..blocks.twister import MAX_SEED, seeded_twister
from ..k_means.fit import Options, fit_kmeans
from ..k_means.lloyd import MAX_ITER, TOLERANCE
from ..k_means.sums import sum_by_label, update_centers
from ..runtime import Array, borrowed, inline, jit, read_only
from .argument_types import FLAG, NUMBER, WHOLE, floats, integers, public, whole
from .arrays import contiguous, copy_into, copy_rows_into, fill, overlap
from .pairs import largest_of_both


@inline
def _check_arrays(X: Array, centers: Array, labels: Array, moves: bool) -> int:
    if overlap(labels, X) or overlap(labels, centers) or (moves and overlap(centers, X)):
        return OVERLAP
    if len(labels) != len(X) or X.shape[1] != centers.shape[1] or not centers.size:
        return WRONG_SHAPE
    return 0


@jit
def _fail(status: int, X: Array, centers: Array, labels: Array) -> float:
    if not (overlap(labels, X) or overlap(labels, centers)):
        fill(labels, status)
    return math.nan


@jit(allocates=True)
def _assign(rows: Array, centers: Array, labels: Array) -> tuple[Array, float]:
    """The labels as int32, and the inertia, which is NaN if the values are refused."""
    status = magnitude_status(largest_of_both(rows, centers))
    if status:
        return np.empty(0, np.int32), _fail(status, rows, centers, labels)
    if centers.size <= FEW_VALUES:
        found = np.empty(len(rows), np.int32)
        inertia = nearest_of_few(rows, centers, found)
    else:
        found = nearest_centers(rows, centers)
        inertia = paired_squares(rows, centers, found).sum()
    copy_into(labels, found)
    return found, inertia


@jit(allocates=True)
def _nearest(X: Array, centers: Array, labels: Array) -> float:
    return _assign(contiguous(X), contiguous(centers), labels)[1]


@public(X=floats(2), centers=floats(2, like="X"), labels=integers(True))
def nearest_center(X: Array, centers: Array, labels: Array) -> float:
    """Write the index of each row's nearest centre, and return the sum of squared distances.

    Parameters
    ----------
    X : array of shape (n, d), read
    centers : array of shape (k, d) and the dtype of `X`, read
    labels : integer array of shape (n,), written
        Of equally near centres, the first.

    Returns
    -------
    inertia : float
        NaN if the call failed, and then `labels` holds the `Status`.

    Examples
    --------
    >>> labels = np.empty(3, int)
    >>> nearest_center(np.array([[0.0], [1.0], [9.0]]), np.array([[10.0], [0.0]]), labels)
    2.0
    >>> labels
    array([1, 1, 0])
    """
    status = _check_arrays(X, centers, labels, False)
    if status:
        return _fail(status, X, centers, labels)
    return _nearest(borrowed(X), borrowed(centers), borrowed(labels))


@jit(allocates=True)
def _step(X: Array, centers: Array, labels: Array) -> float:
    rows = contiguous(X)
    moved = centers.copy()
    found, inertia = _assign(rows, read_only(moved), labels)
    if inertia == inertia:
        update_centers(sum_by_label(rows, read_only(np.empty(0)), found, len(moved)), moved, False)
        copy_rows_into(centers, moved)
    return inertia


@public(X=floats(2), centers=floats(2, True, like="X"), labels=integers(True))
def lloyd_step(X: Array, centers: Array, labels: Array) -> float:
    """Assign each row to its nearest centre, then move each centre to the mean of its rows.

    A centre without rows stays where it is.

    Parameters
    ----------
    X : array of shape (n, d), read
    centers : array of shape (k, d) and the dtype of `X`, read and written
    labels : integer array of shape (n,), written

    Returns
    -------
    inertia : float
        The sum of squared distances before the move. NaN if the call failed, and then `labels`
        holds the `Status` and `centers` is as it was.

    Examples
    --------
    >>> X, centers = np.array([[0.0], [1.0], [9.0]]), np.array([[10.0], [0.0]])
    >>> lloyd_step(X, centers, np.empty(3, int))
    2.0
    >>> centers
    array([[9. ],
           [0.5]])
    """
    status = _check_arrays(X, centers, labels, True)
    if status:
        return _fail(status, X, centers, labels)
    return _step(borrowed(X), borrowed(centers), borrowed(labels))


@jit(allocates=True)
def _fit(X: Array, centers: Array, labels: Array, seed: int, options: Options) -> float:
    rows = contiguous(X)
    given = contiguous(centers)
    largest = largest_in_range(rows, 0, rows.size)
    status = magnitude_status(largest)
    if not (status or options.n_init):
        status = magnitude_status(largest_of_both(rows, given))
    if status:
        return _fail(status, X, centers, labels)
    twister = seeded_twister(seed) if options.n_init else np.empty(0, np.uint32)
    means, found, inertia = fit_kmeans(rows, largest, options, twister, given)
    copy_rows_into(centers, means)
    copy_into(labels, found)
    return inertia


@public(
    X=floats(2),
    centers=floats(2, True, like="X"),
    labels=integers(True),
    seed=WHOLE,
    n_init=WHOLE,
    max_iter=WHOLE,
    tol=NUMBER,
    warm_start=FLAG,
)
def kmeans(
    X: Array,
    centers: Array,
    labels: Array,
    seed: int = 0,
    n_init: int = 1,
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
    warm_start: bool = False,
) -> float:
    """Fit k-means, with the result of ``KMeans(len(centers), random_state=seed)``.

    Parameters
    ----------
    X : array of shape (n, d), read
    centers : array of shape (k, d) and the dtype of `X`, written
    labels : integer array of shape (n,), written
    seed : int, default=0
        From 0 to ``2**32 - 1``.
    n_init, max_iter, tol
        As for `KMeans`: by default 1, 300 and 1e-4.
    warm_start : bool, default=False
        Start once, from `centers` as they are, in place of k-means++.

    Returns
    -------
    inertia : float
        NaN if the call failed, and then `labels` holds the `Status` and `centers` is as it was.

    Examples
    --------
    >>> centers, labels = np.empty((2, 1)), np.empty(4, int)
    >>> kmeans(np.array([[1.0], [3.0], [10.0], [12.0]]), centers, labels)
    4.0
    >>> np.sort(centers.ravel())
    array([ 2., 11.])
    """
    status = _check_arrays(X, centers, labels, True)
    if not (0 <= seed <= MAX_SEED and n_init >= 1 and max_iter >= 1 and 0 <= tol < math.inf):
        status = OUT_OF_RANGE
    if status or len(X) < len(centers):
        return _fail(status or TOO_FEW_ROWS, X, centers, labels)
    options = Options(0 if warm_start else whole(n_init), whole(max_iter), np.float64(tol), False)
    return _fit(borrowed(X), borrowed(centers), borrowed(labels), whole(seed), options)
