"""The distances between two sets of rows."""

import math
from typing import Any

import numpy as np
from numba import types

from ..blocks.distance.metrics import (
    EMBEDDED,
    HAMMING,
    HAVERSINE,
    MINKOWSKI,
    POLE,
    Metric,
    TileMetric,
    embed_rows,
    is_in,
)
from ..blocks.distance.pairwise import FULL, store_rectangle
from ..blocks.magnitude import LARGEST_SINGLE, largest_in_range, magnitude_status, suits_single
from ..blocks.status import OUT_OF_RANGE, WRONG_SHAPE
from ..runtime import Array, borrowed, by_type, inline, jit
from ..vector import empty
from .argument_types import METRIC, METRIC_NAMES, NUMBER, floats, public
from .arrays import contiguous, copy_rows_into, fill, overlap


@jit
def largest_of_both(X: Array, Y: Array) -> float:
    """The largest magnitude in two contiguous arrays; NaN if any value is not finite."""
    x, y = largest_in_range(X, 0, X.size), largest_in_range(Y, 0, Y.size)
    return math.nan if math.isnan(x + y) else max(x, y)


@jit(allocates=True)
def _place_among_names(name: str) -> int:
    for kind in range(len(METRIC_NAMES)):
        if name == METRIC_NAMES[kind]:
            return kind
    return -1


@inline
def _kind_named(name: str) -> int:
    return _place_among_names(name)


@inline
def _kind_of_member(metric: Metric) -> int:
    return metric.value


_kind_of = by_type(lambda kind: isinstance(kind, types.EnumMember), _kind_of_member, _kind_named)


@jit(allocates=True)
def _embedded(kind: int, X: Array) -> Array:
    """A float64 copy in the metric's coordinates."""
    out = empty((len(X), 3 if kind == HAVERSINE else X.shape[1]), np.float64)
    embed_rows(kind, X, 0, len(X), out)
    return out


@jit
def _are_places(X: Array) -> bool:
    inside = True
    for i in range(len(X)):
        inside &= abs(X[i, 0]) <= POLE
    return inside


@jit(allocates=True)
def _measure(metric: TileMetric, X: Array, Y: Array, out: Array) -> int:
    kind = metric.kind
    largest = largest_of_both(X, Y)
    if magnitude_status(largest):
        return magnitude_status(largest)
    if kind == HAVERSINE and not (_are_places(X) and _are_places(Y)):
        return OUT_OF_RANGE
    spans = (0, len(X)), (0, len(Y))
    in_range = Y.itemsize == 8 or suits_single(largest) or kind == HAMMING
    if not is_in(kind, EMBEDDED) and in_range and X.itemsize <= Y.itemsize:
        store_rectangle(metric, X, Y, FULL, spans[0], spans[1], out)
    else:
        store_rectangle(
            metric, _embedded(kind, X), _embedded(kind, Y), FULL, spans[0], spans[1], out
        )
    at_risk = largest > LARGEST_SINGLE or metric.p < 1
    return OUT_OF_RANGE if at_risk and math.isnan(largest_in_range(out, 0, out.size)) else 0


@jit(allocates=True)
def _store(metric: TileMetric, X: Array, Y: Array, out: Array) -> int:
    direct = out.flags.c_contiguous and not (overlap(out, X) or overlap(out, Y))
    result = np.ascontiguousarray(out) if direct else empty(out.shape, out)
    status = _measure(metric, contiguous(X), contiguous(Y), result)
    if not (status or direct):
        copy_rows_into(out, result)
    return status


@public(X=floats(2), Y=floats(2), out=floats(2, True), metric=METRIC, p=NUMBER)
def distances(
    X: Array, Y: Array, out: Array, metric: Any = Metric.EUCLIDEAN, p: float = 2.0
) -> int:
    """Write the distance from each row of `X` to each row of `Y`.

    Parameters
    ----------
    X : array of shape (n, d), read
    Y : array of shape (m, d), read
    out : array of shape (n, m), written
        It may overlap the others. If it does not, a `Status` fills it with NaN.
    metric : Metric, or its name in lower case
        By default Euclidean.
    p : float
        The exponent of "minkowski"; finite and positive.

    Returns
    -------
    status : int
        Zero, or a `Status`.

    Examples
    --------
    >>> X, out = np.array([[0.0, 0.0], [3.0, 4.0]]), np.empty((2, 2))
    >>> distances(X, X, out), out
    (0, array([[0., 5.],
           [5., 0.]]))
    """
    kind = _kind_of(metric)
    d = X.shape[1]
    suited = d == Y.shape[1] and out.shape[0] == len(X) and out.shape[1] == len(Y)
    if not (suited and d) or (kind == HAVERSINE and d != 2):
        status = WRONG_SHAPE
    elif kind < 0 or (kind == MINKOWSKI and not 0 < p < math.inf):
        status = OUT_OF_RANGE
    else:
        status = _store(TileMetric(kind, np.float64(p)), borrowed(X), borrowed(Y), borrowed(out))
    for i in range(len(out) if status and not (overlap(out, X) or overlap(out, Y)) else 0):
        fill(out[i], math.nan)
    return status
