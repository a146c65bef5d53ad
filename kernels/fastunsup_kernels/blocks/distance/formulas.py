"""The rarer metrics, each a formula over weighted sums of the features, in float64.

They have a tile of their own so that the common metrics need not compile them. The definitions
are SciPy's; that for rows with gaps is from Dixon, "Pattern recognition with partly missing data",
1979.
"""

from typing import NamedTuple

from ...runtime import Array, inline, jit
from ...vector import Vector, element, fma, lanes, load, maximum, splat, sqrt, where
from ..product import Rows, Tile
from .tiles import ABSOLUTE, KNOWN, LARGEST, SQUARE, UNEQUAL, accumulate, power, sweep

# From "dice" on, values must be 0 or 1.
NAMES = (
    *("euclidean", "sqeuclidean", "nan_euclidean", "mahalanobis", "minkowski", "chebyshev"),
    *("canberra", "hamming", "cityblock", "braycurtis"),
    *("dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"),
)
_EUCLIDEAN, _SQEUCLIDEAN, _WITH_GAPS, _MAHALANOBIS, _MINKOWSKI, _CHEBYSHEV = range(6)
_CANBERRA, _HAMMING, _CITYBLOCK, _BRAY_CURTIS = range(6, 10)
DICE, _ROGERS_TANIMOTO, _RUSSELL_RAO, _SOKAL_SNEATH, _YULE = range(10, 15)

# Steps beyond those of `accumulate`.
_SQUARE_IF_KNOWN, _RELATIVE, _SUM, _BOTH, _FIRST_ONLY = range(-5, 0)


class Formula(NamedTuple):
    kind: int  # a position in `NAMES`
    p: float
    weights: Array  # (1, d), none of them zero; for Mahalanobis the inverse covariance, (d, d)
    total: float  # their sum


@inline
def _term(step: int, x: Vector, y: Vector) -> Vector:
    """`maximum` turns NaN, from a gap or from 0 / 0, into 0."""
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
        x, weight = load(panel, at + j * lanes(panel)), element(formula.weights, j)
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
    kind, total = formula.kind, formula.total
    if kind == _EUCLIDEAN:
        return sqrt(differ)
    if kind == _WITH_GAPS:
        return sqrt(differ * total / other)
    if kind == _HAMMING:
        return differ / total
    if kind == _RUSSELL_RAO:
        return maximum(total - other, 0) / total
    if kind < _BRAY_CURTIS:
        return differ
    if kind == DICE:
        other = fma(other, 2, differ)
    elif kind == _ROGERS_TANIMOTO:
        other = (differ + total) * 0.5
    elif kind == _SOKAL_SNEATH:
        other = fma(other, 0.5, differ)
    elif kind == _YULE:
        agree = other * maximum(total - other - differ, 0)
        differ = one_sided * (differ - one_sided)
        other = (agree + differ) * 0.5
    return _ratio(differ, other)


@jit
def _one_row(
    formula: Formula, largest: Vector, panel: Array, at: int, Y: Array, row: int
) -> Vector:
    """Differences are divided by the largest of them, so that no power overflows."""
    d, total, unit = Y.shape[1], splat(panel, 0), where(largest > 0, largest, 1)
    if formula.kind == _CHEBYSHEV:
        return largest
    for j in range(d):
        difference = load(panel, at + j * lanes(panel)) - element(Y, row + j)
        if formula.kind == _MINKOWSKI:
            total = fma(
                power(abs(difference) / unit, formula.p), element(formula.weights, j), total
            )
            continue
        along = other = splat(panel, 0)
        for i in range(d):
            step = load(panel, at + i * lanes(panel)) - element(Y, row + i)
            along, other = other, fma(step, element(formula.weights, j * d + i), along)
        total = fma(along + other, difference, total)
    return largest * power(total, 1 / formula.p) if formula.kind == _MINKOWSKI else sqrt(total)


@inline
def formula_tile(formula: Formula, panel: Array, at: int, Y: Array, rows: Rows) -> Tile:
    """As `distance_tile`. A pair without a distance gets NaN or infinity."""
    kind = formula.kind
    if _MAHALANOBIS <= kind <= _CHEBYSHEV:
        a, b, c, d = sweep(LARGEST, panel, at, Y, rows, 0, Y.shape[1])
        return (
            _one_row(formula, a, panel, at, Y, rows[0]),
            _one_row(formula, b, panel, at, Y, rows[1]),
            _one_row(formula, c, panel, at, Y, rows[2]),
            _one_row(formula, d, panel, at, Y, rows[3]),
        )
    if kind <= _SQEUCLIDEAN:
        differ = _sums(SQUARE, formula, panel, at, Y, rows)
    elif kind == _WITH_GAPS:
        differ = _sums(_SQUARE_IF_KNOWN, formula, panel, at, Y, rows)
    elif kind == _CANBERRA:
        differ = _sums(_RELATIVE, formula, panel, at, Y, rows)
    elif kind == _HAMMING:
        differ = _sums(UNEQUAL, formula, panel, at, Y, rows)
    else:
        differ = _sums(ABSOLUTE, formula, panel, at, Y, rows)
    other = one_sided = differ
    if kind == _WITH_GAPS:
        other = _sums(KNOWN, formula, panel, at, Y, rows)
    elif kind == _BRAY_CURTIS:
        other = _sums(_SUM, formula, panel, at, Y, rows)
    elif kind >= DICE:
        other = _sums(_BOTH, formula, panel, at, Y, rows)
    if kind == _YULE:
        one_sided = _sums(_FIRST_ONLY, formula, panel, at, Y, rows)
    return (
        _combine(formula, differ[0], other[0], one_sided[0]),
        _combine(formula, differ[1], other[1], one_sided[1]),
        _combine(formula, differ[2], other[2], one_sided[2]),
        _combine(formula, differ[3], other[3], one_sided[3]),
    )


def formula_nanoseconds(formula: Formula, n_pairs: int) -> float:
    """A rough cost for the runtime."""
    return n_pairs * (0.6 + formula.weights.size * (1.0 if formula.kind == _MINKOWSKI else 0.15))
