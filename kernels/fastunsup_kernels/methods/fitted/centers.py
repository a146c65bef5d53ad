"""Models that measure a row against centres: k-means, medoids and self-organizing maps."""

import math
from typing import NamedTuple

import numpy as np

from ...blocks.distance.metrics import (
    ANGULAR,
    CHEAP_FROM_SQUARE,
    EMBEDDED,
    EUCLIDEAN,
    RIGHT_ANGLE,
    SQEUCLIDEAN,
    TileMetric,
    is_in,
    zero_norm_rows,
)
from ...blocks.distance.nearest import nearest_directly, rounding_limit
from ...blocks.distance.tiles import (
    SQUARE,
    TILE_ROWS,
    accumulate,
    distance_tile,
    four_rows,
    from_chord_or_square,
)
from ...blocks.status import OUT_OF_RANGE
from ...runtime import Array, inline, jit, read_only
from ...runtime.sealed import Sealed
from ...vector import (
    Vector,
    bits,
    element,
    extract,
    first_row,
    lane_min,
    lane_numbers,
    lanes,
    load,
    maximum,
    minimum,
    on_stack,
    splat,
    store,
    trailing_zeros,
    where,
)
from .columns import padded, put
from .stages import MAX_PANEL_WIDTH, Stages, check_width, embed_point
from .state import seal_state


class Centers(NamedTuple):
    """For the metrics in `CHEAP_FROM_SQUARE`. Each lane is a centre."""

    centers: Array  # (k, d) in the metric's coordinates
    columns: Array  # (d, padded k): the same, and then centres at infinity
    kind: int
    cost_kind: int  # the metric whose distance is a row's cost


class Medoids(NamedTuple):
    """For any metric of the distance tile."""

    centers: Array
    n_inputs: int
    kind: int
    p: float


def centers_state(
    stages: Stages, centers: Array, metric: TileMetric, squared_cost: bool = False
) -> Sealed:
    """`centers` are in the metric's coordinates."""
    centers = read_only(np.array(centers, np.float64, order="C"))
    kind = metric.kind
    if kind in CHEAP_FROM_SQUARE and not zero_norm_rows(centers).any():
        cost_kind = SQEUCLIDEAN if squared_cost and kind == EUCLIDEAN else kind
        return seal_state(stages, Centers(centers, padded(centers.T, np.inf), kind, cost_kind))
    check_width(stages.width, MAX_PANEL_WIDTH)
    return seal_state(stages, Medoids(centers, stages.width, kind, float(metric.p)))


@inline
def _squares(model: Centers, x: Array, first: int) -> Vector:
    d, width = model.columns.shape
    total = other = splat(x, 0)
    for j in range(d):
        column = load(model.columns, first + j * width)
        total, other = other, accumulate(SQUARE, total, column, element(x, j))
    return total + other


@inline
def _has_norm(model: Centers, x: Array) -> bool:
    if not is_in(model.kind, ANGULAR):
        return True
    embed_point(model.kind, x, len(model.columns))
    return x[0] == x[0]


@inline
def _least_squares(model: Centers, x: Array) -> tuple[Vector, Vector, Vector]:
    """In each lane, the least square, the next least, and where the least's vector starts."""
    best = second = splat(x, np.inf)
    winners = lane_numbers(x) * 0
    for first in range(0, len(model.centers), lanes(x)):
        squares = _squares(model, x, first)
        winners = where(squares < best, first, winners)
        second = minimum(second, maximum(squares, best))
        best = minimum(squares, best)
    return best, second, winners


@inline
def predict_center(model: Centers, x: Array) -> int:
    if not _has_norm(model, x):
        return 0
    d = len(model.columns)
    best, second, winners = _least_squares(model, x)
    limit = rounding_limit(lane_min(best), d)
    if not limit < np.inf:
        return OUT_OF_RANGE
    close = bits(best <= limit)
    if close & (close - 1) or bits(second <= limit):
        return nearest_directly(first_row(x, d), 0, model.centers)
    return extract(winners, trailing_zeros(close)) + trailing_zeros(close)


@inline
def score_center(model: Centers, x: Array) -> float:
    square = lane_min(_least_squares(model, x)[0]) if _has_norm(model, x) else RIGHT_ANGLE
    return -from_chord_or_square(model.cost_kind, square)


@inline
def center_distances(model: Centers, x: Array, out: Array) -> bool:
    _has_norm(model, x)
    finite = True
    for first in range(0, len(out), lanes(x)):
        distances = from_chord_or_square(model.kind, _squares(model, x, first))
        finite &= put(distances, first, out)
    return finite


@jit
def _measure_medoids(model: Medoids, x: Array, out: Array) -> tuple[int, float]:
    """The nearest and its distance, or a status. Distances are written as far as `out` goes."""
    if is_in(model.kind, EMBEDDED) and not embed_point(model.kind, x, model.n_inputs):
        return OUT_OF_RANGE, math.nan
    k, d = model.centers.shape
    panel = on_stack(d * lanes(x), np.float64)
    for j in range(d):
        store(panel, j * lanes(x), splat(x, element(x, j)))
    metric = TileMetric(model.kind, model.p)
    label = OUT_OF_RANGE
    least = np.inf
    for first in range(0, k, TILE_ROWS):
        c = first
        for distances in distance_tile(metric, panel, 0, model.centers, four_rows(first, k, d)):
            distance = extract(distances, 0)
            label = where(distance < least, c, label)
            least = minimum(distance, least)
            if c < len(out):
                out[c] = distance
            c += 1
    return label, least


@inline
def predict_medoid(model: Medoids, x: Array) -> int:
    return _measure_medoids(model, x, x[:0])[0]


@inline
def score_medoid(model: Medoids, x: Array) -> float:
    return -_measure_medoids(model, x, x[:0])[1]


@inline
def medoid_distances(model: Medoids, x: Array, out: Array) -> bool:
    finite = _measure_medoids(model, x, out)[0] >= 0
    for c in range(len(out)):
        finite &= out[c] < np.inf
    return finite


@inline
def count_centers(model: Centers | Medoids) -> int:
    return len(model.centers)
