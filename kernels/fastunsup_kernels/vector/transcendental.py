"""Vector exp, log and arcsin: range reduction, then a Taylor series. Good to a few ulp."""

import math
from functools import reduce
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..runtime import inline
from .arithmetic import cast, fma, maximum, minimum, reinterpret, sqrt, where
from .type import Vector, call_lanewise, coerce

# ln 2 in two parts. The first has 9 bits, so its product with any exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = -2.1219444005469058e-4

_EXP_SERIES = tuple(1 / math.factorial(i) for i in range(14))
_ARCTANH_SERIES = tuple(2 / (2 * i + 1) for i in range(10))
_ARCSIN_SERIES = tuple(math.comb(2 * i, i) / 4**i / (2 * i + 1) for i in range(24))


@intrinsic
def _series(typing: Any, x: Any, coefficients: Any) -> Any:
    """Horner's rule, on the odd and the even terms apart so that their steps overlap.

    float32 has under half of float64's digits, and needs 4/7 of the terms.
    """
    count = coefficients.count if x.dtype.bitwidth == 64 else math.ceil(coefficients.count * 4 / 7)

    def horner(builder: Any, at: Any, terms: list[Any]) -> Any:
        return reduce(lambda total, c: call_lanewise(builder, "fmuladd", total, at, c), terms)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        scalars = [builder.extract_value(values[1], i) for i in reversed(range(count))]
        terms = [coerce(context, builder, c, types.float64, x) for c in scalars]
        square = builder.fmul(values[0], values[0])
        even, odd = (horner(builder, square, terms[-1 - i :: -2][::-1]) for i in (2, 1))
        return horner(builder, values[0], [even, odd, terms[-1]])

    return x(x, coefficients), emit


@intrinsic
def _float_format(typing: Any, x: Any) -> Any:
    """The number of mantissa bits and the exponent bias of a vector's lanes."""
    info = np.finfo(str(x.dtype))
    kind = types.UniTuple(types.intp, 2)
    return kind(x), lambda context, builder, *_: context.get_constant_generic(
        builder, kind, (info.nmant, info.maxexp - 1)
    )


@inline
def exp(x: Vector) -> Vector:
    mantissa, bias = _float_format(x)
    limit = (bias + mantissa + 2) * math.log(2)
    x = minimum(limit, maximum(-limit, x))
    # Adding this leaves the nearest integer in the low bits of the mantissa.
    rounder = 1.5 * (1 << mantissa)
    shifted = fma(x, 1 / math.log(2), rounder)
    n = shifted - rounder
    power = reinterpret(shifted) - reinterpret(shifted - n)
    reduced = _series(fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x)), _EXP_SERIES)
    # Two factors, so that each is a normal number even when the result is not.
    half = power >> 1
    first = (half + bias) << mantissa
    second = (power - half + bias) << mantissa
    return reduced * reinterpret(first) * reinterpret(second)


@inline
def log(x: Vector) -> Vector:
    mantissa, bias = _float_format(x)
    subnormal = (reinterpret(x) >> mantissa) == 0
    pattern = reinterpret(where(subnormal, x * (1 << mantissa), x))
    biased = pattern >> mantissa
    fraction = reinterpret(pattern - ((biased - bias) << mantissa))
    exponent = cast(cast(biased - bias, np.int32), x)
    exponent = where(subnormal, exponent - mantissa, exponent)
    large = fraction > math.sqrt(2)
    fraction = where(large, fraction * 0.5, fraction)
    exponent = where(large, exponent + 1, exponent)
    s = (fraction - 1) / (fraction + 1)
    result = fma(exponent, _LN2_HIGH, fma(exponent, _LN2_LOW, s * _series(s * s, _ARCTANH_SERIES)))
    result = where(x == 0, -np.inf, where(x == np.inf, x, result))
    return where(x >= 0, result, np.nan)


@inline
def arcsin(x: Vector) -> Vector:
    """For `x` from 0 to 1."""
    large = x > 0.5
    reduced = where(large, sqrt((1 - x) * 0.5), x)
    angle = reduced * _series(reduced * reduced, _ARCSIN_SERIES)
    return where(large, fma(angle, -2, math.pi / 2), angle)
