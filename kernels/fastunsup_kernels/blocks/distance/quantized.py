"""The exact nearest centre, found through a dot-product filter with a rigorous error bound.

Rows and centres are moved to an origin among the centres, scaled by a power of two, and narrowed
to float32. Each is then stored as a *code*: its length, and its direction rounded to 16-bit
integers, which multiply half as fast again as floats. Integer dot products are exact, so the cosine
of two codes is off by at most ``2r + r²``, where ``r`` is the relative length of the rounding:
``sqrt(d) / 2`` in about 2**15. That gives a lower and an upper bound on each distance. Whatever
these leave open is computed by direct differences in float64.

Directions stay float32 where integers would be no quicker: for few features, and off x86.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime import Array, inline, jit
from ...vector import (
    HAS_DOT_HALVES,
    Vector,
    bits,
    cast,
    dot_add,
    element,
    empty,
    extract,
    fma,
    gather,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_first,
    maximum,
    minimum,
    reinterpret,
    splat,
    sqrt,
    store,
    store_lanes,
    trailing_zeros,
    view_as,
    where,
)
from ..product import Tile, product_tile
from .tiles import TILE_ROWS, pack, squared_distance

# Data is scaled to about 2**20: far from both ends of float32's range.
SCALED_EXPONENT = 20
# Covers narrowing and all float32 arithmetic, as a share of |x|² + |c|²: 64 roundings.
_ROUNDING = 2.0**-18
# Covers underflow, in scaled squared units.
_UNDERFLOW = 2.0**-60
# Up to this many features, directions stay float32.
_MAX_FLOAT_FEATURES = 6 if HAS_DOT_HALVES else 2**16
# These factors round a float32 bound outwards.
UP = np.float32(1 + 2.0**-21)
DOWN = np.float32(1 - 2.0**-21)


class Frame(NamedTuple):
    """Coordinates are ``X * scale - origin``."""

    origin: Array
    scale: float


class QuantizedFilter(NamedTuple):
    """Centres, each in a *slot*. Spare slots fill the last tile and are infinitely far away."""

    centers: Array  # (k, d)
    order: Array  # (k,) int32: the centre in each slot; in order, if all are screened at once
    frame: Frame
    codes: Array  # (slots, code_width(d))
    lengths: Array  # (slots,) float32
    norms: Array  # (slots,) float32: lower bounds on the squared lengths


class Workspace(NamedTuple):
    panel: Array  # int32: the codes of the rows in hand
    scores: Array  # (slots, lanes) float32: lower bounds on the squared distances
    winners: Array  # (lanes,) int32
    bounds: Array  # (3, lanes) float32


@jit(entry=True, inline=True)
def code_width(d: int) -> int:
    """A code is int32: the bits of float32 or of pairs of int16, and then those of the length."""
    return d + 1 if d <= _MAX_FLOAT_FEATURES else (d + 1) // 2 + 1


@inline
def _radius(d: int) -> float:
    """The length of a direction before rounding: no product of two can overflow."""
    return 32760 - math.sqrt(d) / 2


@inline
def _cosine_error(d: int) -> float:
    if d <= _MAX_FLOAT_FEATURES:
        return (d + 8) * 2.0**-23
    r = math.sqrt(d) / 2 / _radius(d)
    return 2 * r + r * r + 2.0**-20


@inline
def above(distance: float) -> np.float32:
    return np.float32(distance + _UNDERFLOW) * UP


@inline
def below(distance: float) -> np.float32:
    return np.float32(minimum(distance, 2.0**100) - _UNDERFLOW) * DOWN


@jit(allocates=True)
def _make_frame(centers: Array, largest: float) -> Frame:
    k, d = centers.shape
    exponent = SCALED_EXPONENT - math.frexp(largest)[1]
    scale = math.ldexp(1.0, min(exponent, 120 if centers.itemsize == 4 else 1000))
    origin = empty((d,), centers)
    third = (k + 2) // 3
    # A mean of medians of three, so that a remote centre does not drag the origin away.
    for j in range(0, d, lanes(centers)):
        total = splat(centers, 0)
        for i in range(third):
            a = load_first(total, centers, i * d + j, d - j)
            b = load_first(total, centers, (i + third) % k * d + j, d - j)
            c = load_first(total, centers, (k - 1 - i) * d + j, d - j)
            total = fma(maximum(minimum(a, b), minimum(maximum(a, b), c)), scale, total)
        store_lanes(origin, j, total / third, 0, d - j)
    return Frame(origin, scale)


@inline
def encode(X: Array, rows: Vector, frame: Frame, floats: Array, panel: Array) -> None:
    """Fill `panel` with the codes of `rows`. `floats` is a panel of d + 1."""
    d = X.shape[1]
    width = lanes(floats)
    pack(X, rows, floats, 0, frame.origin, frame.scale)
    store(floats, d * width, splat(floats, 0))
    squares = cast(splat(floats, _UNDERFLOW), np.float64)
    for j in range(d):
        x = cast(load(floats, j * width), squares)
        squares = fma(x, x, squares)
    length = sqrt(cast(squares, floats))
    factor = _radius(d) / length
    last = code_width(d) - 1
    store(panel, last * width, reinterpret(length))
    for j in range(last):
        if d <= _MAX_FLOAT_FEATURES:
            store(panel, j * width, reinterpret(load(floats, j * width) * factor))
        else:
            # Adding 1.5 * 2**23 leaves the nearest integer in the low bits.
            even = reinterpret(fma(load(floats, 2 * j * width), factor, 1.5 * 2**23))
            odd = reinterpret(fma(load(floats, (2 * j + 1) * width), factor, 1.5 * 2**23))
            store(panel, j * width, (even & 0xFFFF) | (odd << 16))


@jit(allocates=True)
def encode_rows(X: Array, rows: Array, frame: Frame, codes: Array) -> None:
    """Write the code of ``X[rows[i]]`` to ``codes[i]``."""
    d = X.shape[1]
    width = lanes(codes)
    floats = empty(((d + 1) * width,), np.float32)
    panel = empty((codes.shape[1] * width,), codes)
    for first in range(0, len(rows), width):
        encode(X, load_first(codes, rows, first, len(rows) - first), frame, floats, panel)
        for lane in range(min(width, len(rows) - first)):
            code = codes[first + lane]
            for j in range(len(code)):
                code[j] = element(panel, j * width + lane)


@jit(entry=True, allocates=True)
def make_filter(centers: Array, order: Array, largest: float) -> QuantizedFilter:
    """An unfilled filter, for these centres and wherever they move, up to magnitude `largest`.

    It refers to `centers` (k, d) and `order` (k,), and writes neither.
    """
    slots = (len(centers) + TILE_ROWS - 1) // TILE_ROWS * TILE_ROWS
    codes = empty((slots, code_width(centers.shape[1])), np.int32)
    lengths = empty((slots,), np.float32)
    norms = empty((slots,), np.float32)
    return QuantizedFilter(centers, order, _make_frame(centers, largest), codes, lengths, norms)


@jit(entry=True, allocates=True)
def fill_filter(prefilter: QuantizedFilter) -> None:
    """Write the filter's codes, lengths and norms from where its centres now are."""
    centers, order, frame, codes, lengths, norms = prefilter
    k = len(centers)
    slots, width = codes.shape
    encode_rows(centers, order, frame, codes)
    for slot in range(k, slots):  # stray bits that read as NaN would leave every row in doubt
        for j in range(width):
            codes[slot, j] = 0
    for first in range(0, slots, lanes(codes)):
        slot = cast(lane_numbers(codes), np.int64) + first
        length = reinterpret(gather(codes, minimum(slot, k - 1), width - 1))
        norm = where(slot < k, length * length * (1 - _ROUNDING), np.inf)
        store_lanes(lengths, first, length, 0, slots - first)
        store_lanes(norms, first, norm, 0, slots - first)


@jit(allocates=True)
def make_workspace(prefilter: QuantizedFilter, slots: int) -> Workspace:
    width = lanes(prefilter.codes)
    return Workspace(
        empty((prefilter.codes.shape[1] * width,), np.int32),
        empty((slots + TILE_ROWS, width), np.float32),
        empty((width,), np.int32),
        empty((3, width), np.float32),
    )


@inline
def row_terms(length: Vector, d: int) -> tuple[Vector, ...]:
    """What `_bound` needs of the rows; NaN for a row that overflowed."""
    square = length * length
    base = fma(square, 1 - _ROUNDING, -4 * _UNDERFLOW) + square * 0
    return length * (-2 / _radius(d) ** 2), length * (-2 * _cosine_error(d)), base


@inline
def _bound(dots: Vector, terms: tuple[Vector, ...], length: Vector, norm: Vector) -> Vector:
    """A lower bound on the squared distance to a centre of this `length` and `norm`."""
    slope, allowance, base = terms
    return fma(fma(dots, slope, allowance), length, base + norm)


@inline
def _root_below(bound: Vector) -> Vector:
    return sqrt(maximum(bound, 0)) * DOWN


@inline
def _root_above(bound: Vector, length: Vector, other_length: Vector, d: int) -> Vector:
    """The most that a distance can be, given what `_bound` returned for it."""
    rounding = fma(fma(length, length, other_length * other_length), 2 * _ROUNDING, 8 * _UNDERFLOW)
    error = fma(length * other_length, 4 * _cosine_error(d), rounding)
    return minimum(sqrt(maximum(0, bound) + error) * UP, np.inf)


@inline
def _add_products(total: Vector, x: Vector, c: Vector, d: int) -> Vector:
    if d <= _MAX_FLOAT_FEATURES:
        return reinterpret(fma(reinterpret(x), reinterpret(c), reinterpret(total)))
    return dot_add(x, c, total)


@inline
def bound_pairs(
    prefilter: QuantizedFilter, space: Workspace, codes: Array, rows: Vector, slots: Vector
) -> tuple[Vector, Vector]:
    """Lower and upper bounds on the distance from each lane's row to its own slot."""
    d = prefilter.centers.shape[1]
    step = codes.shape[1]
    width = lanes(codes)
    whole = (step - 1) // width * width
    for lane in range(width):
        x = extract(rows, lane) * step
        c = extract(slots, lane) * step
        total = splat(codes, 0)
        for j in range(0, whole, width):
            total = _add_products(total, load(codes, x + j), load(prefilter.codes, c + j), d)
        if whole < step - 1:
            rest = load_first(total, codes, x + whole, step - 1 - whole)
            total = _add_products(
                total, rest, load_first(total, prefilter.codes, c + whole, step - 1 - whole), d
            )
        if d <= _MAX_FLOAT_FEATURES:
            space.bounds[0, lane] = lane_sum(reinterpret(total))
        else:
            space.bounds[0, lane] = lane_sum(total)
    length = reinterpret(gather(codes, rows, step - 1))
    other = gather(prefilter.lengths, slots, 0)
    bound = _bound(
        load(space.bounds, 0), row_terms(length, d), other, gather(prefilter.norms, slots, 0)
    )
    return _root_below(bound), _root_above(bound, length, other, d)


@inline
def _refine(
    prefilter: QuantizedFilter,
    space: Workspace,
    lane: int,
    X: Array,
    i: int,
    slots: tuple[int, int],
) -> None:
    """Correct one lane by direct differences, for the slots whose bounds allow them to win."""
    label = space.winners[lane]
    best = np.inf
    scale = prefilter.frame.scale
    radius = space.bounds[1, lane] * space.bounds[1, lane] * UP
    rest = np.float32(np.inf)
    beaten = np.inf
    for slot in range(slots[0], slots[1]):
        bound = element(space.scores, (slot - slots[0]) * lanes(space.scores) + lane)
        if bound > radius:
            rest = minimum(rest, bound)
            continue
        rival = element(prefilter.order, slot)
        square = squared_distance(X, i, prefilter.centers, rival)
        if (square < best) | ((square == best) & (rival < label)):
            best, square, label = square, best, rival
        beaten = minimum(beaten, square)
    space.winners[lane], distance = label, math.sqrt(best) * scale
    space.bounds[0, lane], space.bounds[1, lane] = below(distance), above(distance)
    space.bounds[2, lane] = below(minimum(math.sqrt(beaten) * scale, math.sqrt(rest)))


@inline
def tile_bounds(
    prefilter: QuantizedFilter, panel: Array, terms: tuple[Vector, ...], slot: int
) -> Tile:
    """Lower bounds on the squared distances from a panel of codes to four slots."""
    d = prefilter.centers.shape[1]
    step = prefilter.codes.shape[1]
    lengths = prefilter.lengths
    norms = prefilter.norms
    rows = slot * step, (slot + 1) * step, (slot + 2) * step, (slot + 3) * step
    if d <= _MAX_FLOAT_FEATURES:
        floats = view_as(panel, np.float32)
        codes = view_as(prefilter.codes, np.float32)
        a, b, c, e = product_tile(codes, rows, 1, floats, 0, lanes(floats), d)
    else:
        s, t, u, v = product_tile(prefilter.codes, rows, 1, panel, 0, lanes(panel), step - 1)
        a, b, c, e = cast(s, norms), cast(t, norms), cast(u, norms), cast(v, norms)
    return (
        _bound(a, terms, element(lengths, slot), element(norms, slot)),
        _bound(b, terms, element(lengths, slot + 1), element(norms, slot + 1)),
        _bound(c, terms, element(lengths, slot + 2), element(norms, slot + 2)),
        _bound(e, terms, element(lengths, slot + 3), element(norms, slot + 3)),
    )


@inline
def screen(
    prefilter: QuantizedFilter,
    space: Workspace,
    X: Array,
    rows: Vector,
    slots: tuple[int, int],
    ceiling: Vector,
) -> tuple[Vector, Vector, Vector, Vector]:
    """Compare `rows`, whose codes are in the workspace's panel, with a range of slots.

    Returns each row's nearest centre among them, a lower and an upper bound on the distance to
    it, and a lower bound on the distance to any other, all in scaled units. Where even the first
    bound exceeds `ceiling`, the centre is only a guess.
    """
    first, stop = slots
    d = X.shape[1]
    width = lanes(space.panel)
    length = reinterpret(load(space.panel, (prefilter.codes.shape[1] - 1) * width))
    terms = row_terms(length, d)
    # A key is a bound with its place in the low bits. Keys sort as integers as the bounds do,
    # except among negative bounds, and two of those leave a row in doubt anyway.
    places = TILE_ROWS - 1
    while places < stop - first - 1:
        places = 2 * places + 1
    best = second = reinterpret(splat(length, np.inf))
    for tile in range(first, stop, TILE_ROWS):
        slot = tile
        for bound in tile_bounds(prefilter, space.panel, terms, tile):
            store(space.scores, (slot - first) * width, bound)
            key = (reinterpret(bound) & ~places) | (slot - first)
            best, second = minimum(best, key), minimum(second, maximum(best, key))
            slot += 1
    winning_slot = minimum((best & places) + first, stop - 1)
    whole = stop - first == len(prefilter.order)
    winner = winning_slot if whole else gather(prefilter.order, winning_slot, 0)
    winning_length = gather(prefilter.lengths, winning_slot, 0)
    low = _root_below(reinterpret(best & ~places))
    other_low = _root_below(reinterpret(second & ~places))
    high = _root_above(reinterpret(best | places), length, winning_length, d)
    doubtful = bits((other_low <= high) & (low <= ceiling))
    if not doubtful:
        return winner, low, high, other_low
    store(space.winners, 0, winner)
    for kind, limit in enumerate((low, high, other_low)):
        store(space.bounds, kind * width, limit)
    while doubtful:
        lane = trailing_zeros(doubtful)
        _refine(prefilter, space, lane, X, extract(rows, lane), slots)
        doubtful &= doubtful - 1
    bounds = space.bounds
    return load(space.winners, 0), load(bounds, 0), load(bounds, width), load(bounds, 2 * width)
