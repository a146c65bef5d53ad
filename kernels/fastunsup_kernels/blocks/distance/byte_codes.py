"""Rows rounded to one byte a feature, whose products bound the true distances.

A row, moved to a central origin, is its own *step* times whole numbers that fit a byte, plus a
residual whose length is its *error*. Integer products give the distance between two rounded rows
exactly, and by the triangle inequality the true one is within the sum of their errors.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime import Array, aligned_array, block_range, count_blocks, inline, jit, kernel
from ...vector import (
    BYTE_OFFSET,
    HAS_DOT_BYTES,
    MAX_BYTE,
    MAX_BYTE_PAIR,
    Vector,
    cast,
    dot_add,
    element,
    empty,
    fma,
    lane_max,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_first,
    maximum,
    shift_lanes,
    splat,
    sqrt,
    store,
    where,
)
from ..product import Tile, product_tile
from .placed import Placed, place_row
from .quantized import DOWN, SCALED_EXPONENT, Frame
from .tiles import pack

# The columns of `ByteCodes.terms`. NORM is a lower bound on the rounded row's squared length, and
# EXCESS is what `BYTE_OFFSET` adds to a product with it.
STEP, NORM, ERROR, EXCESS = range(4)
# With more, a product could overflow int32.
MAX_FEATURES = 2**16
# Codes are padded to a multiple of this many bytes, which is whole vectors of float64 on any CPU.
_PADDING = 16
# Data is scaled to about 2**20. A new row beyond this gets no code, but an error that admits all.
_FARTHEST = 2.0**45
# These cover float32's rounding, as a share of a length or its square, and its underflow.
_ROUNDING = 2.0**-20
_UNDERFLOW = 2.0**-40
# Adding this to a float64, and taking it away again, rounds it to a whole number.
_ROUNDER = 1.5 * 2**52
_EACH_BYTE = 0x01010101
# Rounding can add 1 to the sum of a pair.
_PAIR_SHARE = MAX_BYTE / (MAX_BYTE_PAIR - 1)
_ROWS_PER_BLOCK = 256
_ROWS_FOR_ORIGIN = 255


class ByteCodes(NamedTuple):
    words: Array  # (n, padded d / 4) uint32: four bytes each
    terms: Array  # (n, 4) float32

    def take(self, rows: Array) -> "ByteCodes":
        return ByteCodes(self.words[rows], self.terms[rows])


def padded_width(d: int) -> int:
    return count_blocks(d, _PADDING) * _PADDING


def central_frame(coordinates: Array, largest: float) -> Frame:
    """About the median of some rows, which a remote one cannot drag away."""
    scale = math.ldexp(1.0, min(SCALED_EXPONENT - math.frexp(largest)[1], 1000))
    origin = np.zeros(padded_width(coordinates.shape[1]))
    middle = len(coordinates) // 2
    origin[: coordinates.shape[1]] = np.sort(coordinates, axis=0)[middle]
    return Frame(origin * scale, scale)


def rows_for_origin(rows: Array) -> Array:
    return rows[:: count_blocks(len(rows), _ROWS_FOR_ORIGIN)]


@inline
def _encode_row(x: Array, frame: Frame, i: int, out: Array, terms: Array) -> None:
    top = squares = residuals = total = splat(x, 0)
    for j in range(0, len(x), lanes(x)):
        moved = load(x, j) * frame.scale - load(frame.origin, j)
        store(x, j, moved)
        pairs = where(lane_numbers(x) & 1 == 1, moved + shift_lanes(moved, moved), 0)
        top = maximum(top, maximum(abs(pairs) * _PAIR_SHARE, abs(moved)))
    largest = lane_max(top)
    if not largest <= _FARTHEST:  # or NaN, for a row of zero norm
        for j in range(len(x)):
            out[i, j] = 0
        terms[i, STEP] = terms[i, NORM] = terms[i, EXCESS] = 0.0
        terms[i, ERROR] = 2.0**60
        return
    step = np.float64(np.float32(max(largest, _UNDERFLOW) / MAX_BYTE))
    for j in range(0, len(x), lanes(x)):
        code = (load(x, j) * (1 / step) + _ROUNDER) - _ROUNDER
        store(out, i * len(x) + j, cast(cast(code, np.int32), out))
        residual = load(x, j) - code * step
        residuals = fma(residual, residual, residuals)
        squares = fma(code, code, squares)
        total += code
    norm = lane_sum(squares) * step * step
    terms[i, STEP] = step
    terms[i, NORM] = norm * (1 - _ROUNDING)
    terms[i, ERROR] = math.sqrt(lane_sum(residuals)) + _ROUNDING * math.sqrt(norm) + _UNDERFLOW
    terms[i, EXCESS] = BYTE_OFFSET * lane_sum(total)


@kernel
def _encode(block: int, rows: Placed, frame: Frame, out: Array, terms: Array) -> None:
    """Reads `rows` (n, d). Writes a block of `out` (n, padded d), as int8, and `terms` (n, 4)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    x = empty((out.shape[1],), np.float64)
    for j in range(len(x)):
        x[j] = 0.0
    for i in range(first, stop):
        place_row(rows, i, x)
        _encode_row(x, frame, i, out, terms)


def encode_bytes(rows: Placed, frame: Frame) -> ByteCodes:
    n = len(rows.X)
    out = aligned_array((n, len(frame.origin)), np.int8)
    terms = np.empty((n, 4), np.float32)
    _encode(count_blocks(n, _ROWS_PER_BLOCK), out.size, rows, frame, out, terms)
    return ByteCodes(out.view(np.uint32), terms)


@inline
def _with_offset(words: Vector) -> Vector:
    return (words ^ 128 * _EACH_BYTE) - (128 - BYTE_OFFSET) * _EACH_BYTE if BYTE_OFFSET else words


@jit
def pack_codes(codes: ByteCodes, rows: Vector, panel: Array, terms: Array) -> None:
    """Transpose one code a lane into `panel` (words, lanes), and its terms into (4, lanes)."""
    pack(codes.words, rows, panel, 0, None, 1.0)
    for at in range(0, panel.size if BYTE_OFFSET else 0, lanes(panel)):
        store(panel, at, _with_offset(load(panel, at)))
    pack(codes.terms, rows, terms, 0, None, 1.0)


@inline
def byte_tile(codes: ByteCodes, rows: Array, at: int, stop: int, panel: Array) -> Tile:
    """The products of a panel with four codes: those from ``rows[at]``, but not past `stop`."""
    width = codes.words.shape[1]
    starts = (
        element(rows, at) * width,
        element(rows, min(at + 1, stop - 1)) * width,
        element(rows, min(at + 2, stop - 1)) * width,
        element(rows, min(at + 3, stop - 1)) * width,
    )
    return product_tile(codes.words, starts, 1, panel, 0, lanes(panel), width)


@inline
def byte_product(queries: ByteCodes, query: int, codes: ByteCodes, row: int) -> int:
    """One lane of `byte_tile`, without a panel."""
    width = codes.words.shape[1]
    total = splat(codes.words, 0)
    whole = width - width % lanes(total)
    for j in range(0, whole, lanes(total)):
        x = _with_offset(load(queries.words, query * width + j))
        total = dot_add(x, load(codes.words, row * width + j), total)
    if whole < width:
        x = _with_offset(load_first(total, queries.words, query * width + whole, width - whole))
        total = dot_add(
            x, load_first(total, codes.words, row * width + whole, width - whole), total
        )
    return lane_sum(total)


@inline
def rounded_squares(products: Vector, terms: Array, codes: ByteCodes, row: int) -> Vector:
    """Lower bounds on the squared distances from a panel's rounded rows to one other.

    They have the same bits whichever of two rows is in the panel.
    """
    width = lanes(terms)
    dots = cast(products - np.int32(element(codes.terms, 4 * row + EXCESS)), terms)
    steps = load(terms, STEP * width) * (element(codes.terms, 4 * row + STEP) * np.float32(-2))
    return fma(dots, steps, load(terms, NORM * width) + element(codes.terms, 4 * row + NORM))


@inline
def summed_errors(terms: Array, codes: ByteCodes, row: int) -> Vector:
    return load(terms, ERROR * lanes(terms)) + element(codes.terms, 4 * row + ERROR)


@inline
def least_distances(squares: Vector, errors: Vector) -> Vector:
    return maximum(sqrt(maximum(squares, 0)) * DOWN - errors, 0)


def pair_nanoseconds(codes: ByteCodes) -> float:
    """A rough cost for the runtime."""
    return 0.1 + codes.words.shape[1] * (0.01 if HAS_DOT_BYTES else 0.04)
