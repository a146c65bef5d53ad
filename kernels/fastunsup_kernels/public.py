"""The functions that users call from their own ``@njit`` code, or from Python.

They run on the calling thread, so they are safe inside `prange`. Arrays must be C-contiguous, and
floats must be float32 or float64.

Numba leaks the arguments of a function that counts references and raises. So errors come only from
functions that count none, and what allocates is kept apart.
"""

import math

import numpy as np

from .argument_types import READ, WRITTEN, expect_floats, expect_integers, expect_same_dtype
from .distance.metrics import (
    CORRELATION,
    COSINE,
    HAMMING,
    HAVERSINE,
    JACCARD,
    MINKOWSKI,
    Measure,
    Metric,
    embed_rows,
)
from .distance.nearest import nearest_center_block
from .distance.pairwise import FULL, store_rectangle
from .distance.tiles import squared_distance
from .kmeans.sums import Moves, move_block, update_block, zero_sums
from .magnitude import LARGEST, LARGEST_SINGLE, SMALLEST, SMALLEST_SINGLE, largest_in_range
from .runtime import Array, jit
from .vector import empty


@jit
def _check_pair(X: Array, Y: Array) -> float:
    expect_floats(X, 2, READ)
    expect_floats(Y, 2, READ)
    if X.shape[1] != Y.shape[1]:
        raise ValueError("Both arrays must have the same number of columns.")
    if Y.size == 0:
        raise ValueError("The second array needs at least one row and one column.")
    x, y = largest_in_range(X, 0, X.size), largest_in_range(Y, 0, Y.size)
    if math.isnan(x + y):
        raise ValueError("The input contains NaN or infinity.")
    if max(x, y) > LARGEST or 0 < max(x, y) < SMALLEST:
        raise ValueError("The largest magnitude must lie between 1e-130 and 1e130: rescale.")
    return max(x, y)


@jit(allocates=True)
def _embedded(kind: int, X: Array) -> Array:
    """A float64 copy in the metric's coordinates."""
    out = empty((len(X), 3 if kind == HAVERSINE else X.shape[1]), np.float64)
    embed_rows(kind, np.nan, X, 0, len(X), out)
    return out


@jit(allocates=True)
def _store_embedded(measure: Measure, X: Array, Y: Array, out: Array) -> None:
    X64, Y64 = _embedded(measure.kind, X), _embedded(measure.kind, Y)
    store_rectangle(measure, X64, Y64, FULL, (0, len(X)), (0, len(Y)), out)


@jit
def _check_places(X: Array) -> None:
    if X.shape[1] != 2:
        raise ValueError("Haversine distance needs two columns: latitude and longitude.")
    for i in range(len(X)):
        if abs(X[i, 0]) > np.float32(math.pi / 2):
            raise ValueError("Latitudes lie outside ±π/2: degrees must be made radians.")


@jit(entry=True)
def distances(
    X: Array, Y: Array, out: Array, metric: Metric = Metric.EUCLIDEAN, p: float = 2.0
) -> None:
    """Write the distance from each row of `X` to each row of `Y`.

    Parameters
    ----------
    X : array of shape (n, d), read
    Y : array of shape (m, d), read
    out : array of shape (n, m), written
    metric : Metric
    p : float
        The exponent of ``Metric.MINKOWSKI``; finite and positive.

    Examples
    --------
    >>> import numpy as np
    >>> X, out = np.array([[0.0, 0.0], [3.0, 4.0]]), np.empty((2, 2))
    >>> distances(X, X, out)
    >>> out
    array([[0., 5.],
           [5., 0.]])
    """
    expect_floats(out, 2, WRITTEN)
    kind, largest = metric.value, _check_pair(X, Y)
    if out.shape[0] != len(X) or out.shape[1] != len(Y):
        raise ValueError("out must have shape (len(X), len(Y)).")
    if kind == MINKOWSKI and not 0 < p < np.inf:
        raise ValueError("p must be finite and positive.")
    if kind == HAVERSINE:
        _check_places(X)
        _check_places(Y)
    measure = Measure(kind, np.float64(p))
    in_range = Y.itemsize == 8 or SMALLEST_SINGLE <= largest <= LARGEST_SINGLE or kind == HAMMING
    plain = kind != COSINE and kind != CORRELATION and kind != HAVERSINE and kind != JACCARD
    if plain and in_range and X.itemsize <= Y.itemsize:
        store_rectangle(measure, X, Y, FULL, (0, len(X)), (0, len(Y)), out)
    else:
        _store_embedded(measure, X, Y, out)
    if (largest > LARGEST_SINGLE or p < 1) and math.isnan(largest_in_range(out, 0, out.size)):
        raise ValueError("Some distances are too large for the dtype of out.")


@jit(entry=True)
def nearest_center(X: Array, centers: Array, labels: Array) -> float:
    """Write the index of each row's nearest centre, and return the sum of squared distances.

    Parameters
    ----------
    X : array of shape (n, d), read
    centers : array of shape (k, d) and the dtype of `X`, read
    labels : int32 or int64 array of shape (n,), written
        Of equally near centres, the first.

    Examples
    --------
    >>> import numpy as np
    >>> labels = np.empty(3, np.int32)
    >>> nearest_center(np.array([[0.0], [1.0], [9.0]]), np.array([[10.0], [0.0]]), labels)
    2.0
    >>> labels
    array([1, 1, 0], dtype=int32)
    """
    expect_integers(labels, 1, WRITTEN)
    _check_pair(X, centers)
    expect_same_dtype(X, centers)
    if len(labels) != len(X):
        raise ValueError("labels must have one entry for each row of X.")
    nearest_center_block(0, len(X), X, centers, labels)
    inertia = 0.0
    for i in range(len(X)):
        inertia += squared_distance(X, i, centers, labels[i])
    return inertia


@jit(allocates=True)
def _move_to_means(X: Array, centers: Array, labels: Array) -> None:
    (k, d), n = centers.shape, len(X)
    sums, rows, shifts = zero_sums(k, d), empty((n,), np.intp), empty((k,), np.float64)
    for i in range(n):
        rows[i] = i
    move_block(0, k, X, shifts[:0], Moves(rows, labels[:0], labels), sums)
    for cluster in range(k):
        update_block(cluster, sums, False, centers, shifts)


@jit(entry=True)
def lloyd_step(X: Array, centers: Array, labels: Array) -> float:
    """Assign each row to its nearest centre, then move each centre to the mean of its rows.

    A centre without rows stays where it is. Returns the sum of squared distances before the move.

    Parameters
    ----------
    X : array of shape (n, d), read
    centers : array of shape (k, d) and the dtype of `X`, read and written
    labels : int32 or int64 array of shape (n,), written

    Examples
    --------
    >>> import numpy as np
    >>> X, centers = np.array([[0.0], [1.0], [9.0]]), np.array([[10.0], [0.0]])
    >>> lloyd_step(X, centers, np.empty(3, np.int32))
    2.0
    >>> centers
    array([[9. ],
           [0.5]])
    """
    expect_floats(centers, 2, WRITTEN)
    inertia = nearest_center(X, centers, labels)
    _move_to_means(X, centers, labels)
    return inertia
