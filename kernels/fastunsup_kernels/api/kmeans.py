"""The steps of k-means."""

import numpy as np

from ..blocks.distance.nearest import nearest_center_block
from ..blocks.distance.tiles import squared_distance
from ..kmeans.sums import Moves, move_block, update_block, zero_sums
from ..runtime import Array, jit
from ..vector import empty
from .argument_types import WRITTEN, expect_floats, expect_integers, expect_same_dtype
from .pairs import check_arrays


@jit(entry=True)
def nearest_center(X: Array, centers: Array, labels: Array) -> float:
    """Write the index of each row's nearest centre, and return the sum of squared distances.

    Parameters
    ----------
    X : array of shape (n, d), read
    centers : array of shape (k, d) and the dtype of `X`, read
    labels : int32 or int64 array of shape (n,), written
        Of equally near centres, the first.

    Returns
    -------
    inertia : float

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
    check_arrays(X, centers)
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
    k, d = centers.shape
    n = len(X)
    sums = zero_sums(k, d)
    rows = empty((n,), np.intp)
    shifts = empty((k,), np.float64)
    for i in range(n):
        rows[i] = i
    move_block(0, k, X, shifts[:0], Moves(rows, labels[:0], labels), sums)
    for cluster in range(k):
        update_block(cluster, sums, False, centers, shifts)


@jit(entry=True)
def lloyd_step(X: Array, centers: Array, labels: Array) -> float:
    """Assign each row to its nearest centre, then move each centre to the mean of its rows.

    A centre without rows stays where it is.

    Parameters
    ----------
    X : array of shape (n, d), read
    centers : array of shape (k, d) and the dtype of `X`, read and written
    labels : int32 or int64 array of shape (n,), written

    Returns
    -------
    inertia : float
        The sum of squared distances before the move.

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
