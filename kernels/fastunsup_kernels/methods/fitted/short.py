"""Straight-line code for a row of a few values, which copying and looping would slow threefold.

It reads the row where it lies, and answers only the plain case. Anything else, such as a tie or a
value that is not finite, is left to the model's own function.
"""

from collections import defaultdict

import numpy as np

from ...blocks.distance.metrics import EUCLIDEAN, SQEUCLIDEAN
from ...blocks.distance.nearest import rounding_limit
from ...blocks.distance.tiles import SQUARE, accumulate
from ...runtime import Array, by_class, inline
from ...vector import bits, cast, element, fma, lane_min, lanes, load, splat, trailing_zeros
from .centers import Centers
from .coder import Coder, Projection
from .columns import PADDING, put
from .state import State

_MAX_FEATURES = 4
UNANSWERED = -1


@inline
def _is_short(state: State, row: Array, n_results: int) -> bool:
    fits = (len(row) == state.n_features) & (len(row) <= _MAX_FEATURES)
    return fits & (len(state.before.stages) == 0) & (n_results <= lanes(np.float64))


@inline
def _predict_center(model: Centers, state: State, row: Array) -> int:
    centers, columns, kind, _ = model
    if not _is_short(state, row, len(centers)) & ((kind == EUCLIDEAN) | (kind == SQEUCLIDEAN)):
        return UNANSWERED
    squares = splat(columns, 0)
    for j in range(_MAX_FEATURES):  # a constant, so that it is unrolled
        if j < len(row):
            squares = accumulate(SQUARE, squares, load(columns, j * PADDING), np.float64(row[j]))
    limit = rounding_limit(lane_min(squares), _MAX_FEATURES)
    close = bits(squares <= limit)
    return trailing_zeros(close) if limit < np.inf and not close & (close - 1) else UNANSWERED


@inline
def _project(model: Projection, state: State, row: Array, out: Array) -> bool:
    """It sums in the order of `centered_product`."""
    earlier, origin, columns, biases, k = model
    if not _is_short(state, row, k) & (len(out) == k) & (len(earlier.stages) == 0):
        return False
    total = other = splat(columns, 0)
    for j in range(_MAX_FEATURES):
        if j < len(row):
            offset = row[j] - element(origin, j)
            total, other = other, fma(load(columns, j * PADDING), offset, total)
    codes = total + other + load(biases, 0)
    if bits(abs(cast(codes, out)) < np.inf) != 2 ** lanes(codes) - 1:
        return False
    put(codes, 0, out)
    return True


@inline
def _encode(model: Coder, state: State, row: Array, out: Array) -> bool:
    return _project(model.encoder, state, row, out)


predict_short = by_class(
    defaultdict(lambda: inline(lambda model, state, row: UNANSWERED), {Centers: _predict_center})
)
transform_short = by_class(
    defaultdict(
        lambda: inline(lambda model, state, row, out: False), {Projection: _project, Coder: _encode}
    )
)
