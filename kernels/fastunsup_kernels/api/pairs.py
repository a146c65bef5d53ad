"""The distances between two sets of rows."""

import math

import numpy as np

from ..blocks.distance.metrics import (
    EMBEDDED,
    HAMMING,
    HAVERSINE,
    MINKOWSKI,
    Metric,
    TileMetric,
    embed_rows,
    is_in,
)
from ..blocks.distance.pairwise import FULL, store_rectangle
from ..blocks.magnitude import LARGEST, LARGEST_SINGLE, SMALLEST, SMALLEST_SINGLE, largest_in_range
from ..runtime import Array, jit
from ..vector import empty
from .argument_types import READ, WRITTEN, expect_floats


@jit
def check_arrays(X: Array, Y: Array) -> float:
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
    embed_rows(kind, X, 0, len(X), out)
    return out


@jit(allocates=True)
def _store_embedded(tile_metric: TileMetric, X: Array, Y: Array, out: Array) -> None:
    X64 = _embedded(tile_metric.kind, X)
    Y64 = _embedded(tile_metric.kind, Y)
    store_rectangle(tile_metric, X64, Y64, FULL, (0, len(X)), (0, len(Y)), out)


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
    kind = metric.value
    largest = check_arrays(X, Y)
    if out.shape[0] != len(X) or out.shape[1] != len(Y):
        raise ValueError("out must have shape (len(X), len(Y)).")
    if kind == MINKOWSKI and not 0 < p < np.inf:
        raise ValueError("p must be finite and positive.")
    if kind == HAVERSINE:
        _check_places(X)
        _check_places(Y)
    tile_metric = TileMetric(kind, np.float64(p))
    in_range = Y.itemsize == 8 or SMALLEST_SINGLE <= largest <= LARGEST_SINGLE or kind == HAMMING
    if not is_in(kind, EMBEDDED) and in_range and X.itemsize <= Y.itemsize:
        store_rectangle(tile_metric, X, Y, FULL, (0, len(X)), (0, len(Y)), out)
    else:
        _store_embedded(tile_metric, X, Y, out)
    if (largest > LARGEST_SINGLE or p < 1) and math.isnan(largest_in_range(out, 0, out.size)):
        raise ValueError("Some distances are too large for the dtype of out.")
