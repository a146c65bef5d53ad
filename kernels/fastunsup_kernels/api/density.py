"""DBSCAN."""

import math

import numpy as np

from ..blocks.magnitude import largest_in_range, magnitude_status
from ..blocks.status import OUT_OF_RANGE, OVERLAP, WRONG_SHAPE
from ..methods.density.dbscan import fit_dbscan
from ..neighbors.tree import MAX_ROWS
from ..neighbors.units import squared_radius
from ..runtime import Array, borrowed, jit
from .argument_types import NUMBER, WHOLE, floats, integers, public
from .arrays import as_doubles, fill, overlap


@jit(allocates=True)
def _fit(X: Array, eps: float, min_samples: float, labels: Array) -> int:
    rows = as_doubles(X)
    status = magnitude_status(largest_in_range(rows, 0, rows.size))
    if status or not len(rows):
        return status
    found = fit_dbscan(rows, squared_radius(eps), min_samples)
    n_clusters = 0
    for i in range(len(labels)):
        labels[i] = found[i]
        n_clusters = max(n_clusters, found[i] + 1)
    return n_clusters


@public(X=floats(2), eps=NUMBER, min_samples=WHOLE, labels=integers(True))
def dbscan(X: Array, eps: float, min_samples: int, labels: Array) -> int:
    """Write the labels that ``DBSCAN(eps, min_samples=min_samples)`` gives, with -1 for noise.

    Parameters
    ----------
    X : array of shape (n, d), read
        It may have no rows.
    eps : float
    min_samples : int
    labels : integer array of shape (n,), written

    Returns
    -------
    n_clusters : int
        Or a `Status`, which `labels` then holds too.

    Examples
    --------
    >>> labels = np.empty(5, np.int64)
    >>> dbscan(np.array([[0.0], [1.0], [5.0], [9.0], [10.0]]), 1.0, 2, labels), labels
    (2, array([ 0,  0, -1,  1,  1]))
    """
    if overlap(labels, X):
        return OVERLAP
    if len(labels) != len(X) or not X.shape[1]:
        result = WRONG_SHAPE
    elif not (0 < eps < math.inf and min_samples >= 1 and len(X) <= MAX_ROWS):
        result = OUT_OF_RANGE
    else:
        result = _fit(borrowed(X), np.float64(eps), np.float64(min_samples), borrowed(labels))
    if result < 0:
        fill(labels, result)
    return result
