"""Tables in which each lane is one output, so that a single row fills the vectors."""

import numpy as np

from ...runtime import Array, aligned_array, count_blocks, inline, read_only
from ...vector import (
    Vector,
    bits,
    cast,
    element,
    extract,
    fma,
    lanes,
    load,
    splat,
    trailing_zeros,
)

# Whole vectors of float64 on any CPU.
PADDING = 16


def padded(values: Array, filler: float = 0.0) -> Array:
    """A float64 copy whose last axis is filled up to a multiple of `PADDING`."""
    *outer, length = np.shape(values)
    table = aligned_array((*outer, count_blocks(length, PADDING) * PADDING), np.float64)
    table[..., :length] = values
    table[..., length:] = filler
    return read_only(table)


@inline
def centered_product(
    x: Array, count: int, origin: Array, start: int, table: Array, at: int, width: int
) -> Vector:
    """The sum of `count` terms ``(x[j] - origin[start + j]) * table[at + j * width :]``."""
    total = other = splat(table, 0)
    for j in range(count):
        offset = element(x, j) - element(origin, start + j)
        total, other = other, fma(load(table, at + j * width), offset, total)
    return total + other


@inline
def put(values: Vector, first: int, out: Array) -> bool:
    """Write the lanes that fit to `out`, of any layout and dtype. Says whether they are finite."""
    count = len(out) - first
    for lane in range(lanes(values)):  # a constant, so that it is unrolled
        if lane >= count:
            break
        out[np.uintp(first + lane)] = extract(values, lane)
    finite = abs(cast(values, out)) < np.inf
    return trailing_zeros(~bits(finite)) >= min(count, lanes(values))
