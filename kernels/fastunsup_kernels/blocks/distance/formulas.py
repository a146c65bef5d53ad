"""The rarer metrics, each a formula over weighted sums of the features, in float64.

They have a tile of their own so that the common metrics need not compile them. The definitions
are SciPy's; that for missing values is from Dixon, "Pattern recognition with partly missing data",
1979.
"""

from typing import NamedTuple

from ...runtime import Array, inline, jit
from ...vector import Vector, element, fma, lanes, load, maximum, splat, sqrt, where
from ..product import Rows, Tile
from .metrics import (
    BINARY,
    BRAYCURTIS,
    CANBERRA,
    CHEBYSHEV,
    DICE,
    EUCLIDEAN,
    HAMMING,
    MAHALANOBIS,
    MANHATTAN,
    MINKOWSKI,
    NAN_EUCLIDEAN,
    ROGERSTANIMOTO,
    RUSSELLRAO,
    SOKALSNEATH,
    SQEUCLIDEAN,
    YULE,
    Family,
    is_in,
)
from .tiles import ABSOLUTE, KNOWN, LARGEST, SQUARE, UNEQUAL, accumulate, minkowski, sweep

# These take the features' differences one pair of rows at a time.
_BY_ROW = Family.of(MAHALANOBIS, MINKOWSKI, CHEBYSHEV)
# These are the weighted sum itself.
_PLAIN_SUMS = Family.of(SQEUCLIDEAN, MANHATTAN, CANBERRA)

# Steps beyond those of `accumulate`.
_SQUARE_IF_KNOWN, _RELATIVE, _SUM, _BOTH, _FIRST_ONLY = range(-5, 0)


class Formula(NamedTuple):
    kind: int  # if it is `BINARY`, values must be 0 or 1
    p: float
    weights: Array  # (1, d), none of them zero; for Mahalanobis the inverse covariance, (d, d)
    total: float  # their sum


@inline
def _term(step: int, x: Vector, y: Vector) -> Vector:
    """`maximum` turns NaN, from a missing value or from 0 / 0, into 0."""
    if step == _SQUARE_IF_KNOWN:
        return maximum((x - y) * (x - y), 0)
    if step == _RELATIVE:
        return maximum(abs(x - y) / (abs(x) + abs(y)), 0)
    if step == _SUM:
        return abs(x + y)
    if step == _BOTH:
        return x * y
    if step == _FIRST_ONLY:
        return maximum(x - y, 0)
    return accumulate(step, splat(x, -0.0), x, y)  # adding to -0.0 compiles to nothing


@inline
def _sums(step: int, formula: Formula, panel: Array, at: int, Y: Array, rows: Rows) -> Tile:
    a = b = c = d = splat(panel, 0)
    for j in range(Y.shape[1]):
        x = load(panel, at + j * lanes(panel))
        weight = element(formula.weights, j)
        a = fma(_term(step, x, element(Y, rows[0] + j)), weight, a)
        b = fma(_term(step, x, element(Y, rows[1] + j)), weight, b)
        c = fma(_term(step, x, element(Y, rows[2] + j)), weight, c)
        d = fma(_term(step, x, element(Y, rows[3] + j)), weight, d)
    return a, b, c, d


@inline
def _ratio(part: Vector, whole: Vector) -> Vector:
    return where(part > 0, part / whole, 0)


@inline
def _combine(formula: Formula, differ: Vector, other: Vector, one_sided: Vector) -> Vector:
    kind = formula.kind
    total = formula.total
    if kind == EUCLIDEAN:
        return sqrt(differ)
    if kind == NAN_EUCLIDEAN:
        return sqrt(differ * total / other)
    if kind == HAMMING:
        return differ / total
    if kind == RUSSELLRAO:
        return maximum(total - other, 0) / total
    if is_in(kind, _PLAIN_SUMS):
        return differ
    if kind == DICE:
        other = fma(other, 2, differ)
    elif kind == ROGERSTANIMOTO:
        other = (differ + total) * 0.5
    elif kind == SOKALSNEATH:
        other = fma(other, 0.5, differ)
    elif kind == YULE:
        agree = other * maximum(total - other - differ, 0)
        differ = one_sided * (differ - one_sided)
        other = (agree + differ) * 0.5
    return _ratio(differ, other)


@jit
def _one_row(
    formula: Formula, largest: Vector, panel: Array, at: int, Y: Array, row: int
) -> Vector:
    if formula.kind == CHEBYSHEV:
        return largest
    if formula.kind == MINKOWSKI:
        return minkowski(formula.p, formula.weights, largest, panel, at, Y, row)
    d = Y.shape[1]
    total = splat(panel, 0)
    for j in range(d):
        difference = load(panel, at + j * lanes(panel)) - element(Y, row + j)
        along = other = splat(panel, 0)
        for i in range(d):
            step = load(panel, at + i * lanes(panel)) - element(Y, row + i)
            along, other = other, fma(step, element(formula.weights, j * d + i), along)
        total = fma(along + other, difference, total)
    return sqrt(total)


@inline
def formula_tile(formula: Formula, panel: Array, at: int, Y: Array, rows: Rows) -> Tile:
    """As `distance_tile`. A pair without a distance gets NaN or infinity."""
    kind = formula.kind
    if is_in(kind, _BY_ROW):
        a, b, c, d = sweep(LARGEST, panel, at, Y, rows, 0, Y.shape[1])
        return (
            _one_row(formula, a, panel, at, Y, rows[0]),
            _one_row(formula, b, panel, at, Y, rows[1]),
            _one_row(formula, c, panel, at, Y, rows[2]),
            _one_row(formula, d, panel, at, Y, rows[3]),
        )
    if (kind == EUCLIDEAN) | (kind == SQEUCLIDEAN):
        differ = _sums(SQUARE, formula, panel, at, Y, rows)
    elif kind == NAN_EUCLIDEAN:
        differ = _sums(_SQUARE_IF_KNOWN, formula, panel, at, Y, rows)
    elif kind == CANBERRA:
        differ = _sums(_RELATIVE, formula, panel, at, Y, rows)
    elif kind == HAMMING:
        differ = _sums(UNEQUAL, formula, panel, at, Y, rows)
    else:
        differ = _sums(ABSOLUTE, formula, panel, at, Y, rows)
    other = one_sided = differ
    if kind == NAN_EUCLIDEAN:
        other = _sums(KNOWN, formula, panel, at, Y, rows)
    elif kind == BRAYCURTIS:
        other = _sums(_SUM, formula, panel, at, Y, rows)
    elif is_in(kind, BINARY):
        other = _sums(_BOTH, formula, panel, at, Y, rows)
    if kind == YULE:
        one_sided = _sums(_FIRST_ONLY, formula, panel, at, Y, rows)
    return (
        _combine(formula, differ[0], other[0], one_sided[0]),
        _combine(formula, differ[1], other[1], one_sided[1]),
        _combine(formula, differ[2], other[2], one_sided[2]),
        _combine(formula, differ[3], other[3], one_sided[3]),
    )


def formula_nanoseconds(formula: Formula, n_pairs: int) -> float:
    """A rough cost for the runtime."""
    return n_pairs * (0.6 + formula.weights.size * (1.0 if formula.kind == MINKOWSKI else 0.15))
