"""Weighted counts, means and centred cross-products, in one pass and without a centred copy.

Rows are summed about an *origin* near their mean, so that little cancels, and sums about one origin
merge by adding. If the mean turns out to lie far from it, the pass is repeated about that mean.
Chan, Golub and LeVeque, "Algorithms for computing the sample variance", 1983.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Array, count_blocks, inline, jit, kernel, read_only, sum_over_rows
from ...vector import (
    VECTOR_BYTES,
    Vector,
    cast,
    element,
    empty,
    fma,
    lane_sum,
    lanes,
    load,
    load_as,
    load_doubles,
    load_first,
    prefetch,
    splat,
    sqrt,
    store,
)
from ..distance.tiles import TILE_ROWS, four_rows
from ..product import add_tile, add_vector, product_tile

# Rows are centred this many at a time. More spare trips to the sums; fewer stay in the cache.
CHUNK = 128
# The panels of this many features stay in the second-level cache while the others pass by.
_CACHED_FEATURES = 192
# The rows of a group's sums: its weight (and room for a caller's own totals), the sums of the
# features, then their products, or only their squares.
TOTALS, FIRST, SECOND = range(3)
# A pass stands if the mean lies within this many standard deviations of the origin.
FARTHEST = 8
_MAX_PASSES = 4
_LEAST_WEIGHT = math.ulp(0)
_SAMPLED_ROWS = 15
_WIDEST = VECTOR_BYTES // 4
_ALL = read_only(np.empty(0, np.intp))


class Moments(NamedTuple):
    """Of one group of rows, or with a leading axis for several."""

    weight: Any  # a number, or an array
    mean: Array
    scatter: Array  # (d, d) sums of centred products, or (d,) of centred squares


class Chunk(NamedTuple):
    """Working space for `add_rows`. The caller fills the first two."""

    starts: Array  # where each row starts in the flat data
    weights: Array
    panels: Array  # for each vector of features, the centred rows times the roots of their weights


@jit(allocates=True)
def new_chunk(d: int, full: bool, like: Array) -> Chunk:
    panels = empty((CHUNK * (d + _WIDEST) if full else 0,), like)
    return Chunk(empty((CHUNK + _WIDEST,), np.int64), empty((CHUNK + _WIDEST,), np.float64), panels)


@inline
def _centered(X: Array, start: int, j: int, origin: Vector) -> Vector:
    count = X.shape[1] - j
    if count >= lanes(origin):
        return cast(load_as(origin, X, start + j), origin) - origin
    return cast(load_first(origin, X, start + j, count), origin) - origin


@inline
def _add_squares(X: Array, chunk: Chunk, count: int, j: int, origin: Vector, sums: Array) -> None:
    """Two rows a step, whose additions overlap."""
    first = second = other_first = other_second = splat(origin, 0)
    chunk.starts[count] = chunk.starts[0]
    chunk.weights[count] = 0.0
    for r in range(0, count, 2):
        x = _centered(X, element(chunk.starts, r), j, origin)
        y = _centered(X, element(chunk.starts, r + 1), j, origin)
        weighted_x = x * element(chunk.weights, r)
        weighted_y = y * element(chunk.weights, r + 1)
        first = first + weighted_x
        other_first = other_first + weighted_y
        second = fma(weighted_x, x, second)
        other_second = fma(weighted_y, y, other_second)
    add_vector(sums, FIRST * sums.shape[1] + j, first + other_first)
    add_vector(sums, SECOND * sums.shape[1] + j, second + other_second)


@inline
def _fill_panel(X: Array, chunk: Chunk, count: int, j: int, origin: Vector, sums: Array) -> None:
    total = splat(origin, 0)
    for r in range(count):
        root = element(chunk.weights, r)
        x = _centered(X, element(chunk.starts, r), j, origin) * root
        store(chunk.panels, j * CHUNK + r * lanes(x), x)
        total = fma(x, root, total)
    add_vector(sums, FIRST * sums.shape[1] + j, total)


@inline
def _add_products(X: Array, panels: Array, count: int, ahead: int, sums: Array) -> None:
    """Tiles on and above the diagonal. Meanwhile the chunk of `X` at `ahead` is fetched."""
    d, width, line, step = X.shape[1], lanes(panels), 64 // X.itemsize, sums.shape[1]
    tiles = (d + width) * d // (2 * TILE_ROWS * width) + 1
    fetched = CHUNK * d // (tiles * line) + 1 if ahead else 0
    for top in range(0, d, _CACHED_FEATURES):
        for j in range(top, d, width):
            for i in range(top, min(j + width, top + _CACHED_FEATURES, d), TILE_ROWS):
                for _ in range(fetched):
                    prefetch(X, ahead)
                    ahead += line
                at = (i & -width) * CHUNK + (i & (width - 1))
                to = (SECOND + i) * step + j
                for row in range(TILE_ROWS if d > _CACHED_FEATURES else 0):
                    prefetch(sums, to + row * step)
                starts = at, at + 1, at + 2, at + 3
                tile = product_tile(panels, starts, width, panels, j * CHUNK, width, count)
                add_tile(sums, to, step, d - i, tile)


@jit
def add_rows(X: Array, chunk: Chunk, count: int, origin: Array, ahead: int, sums: Array) -> None:
    """Add the chunk's first `count` rows to one group's sums, in the precision of `origin`."""
    d, total = X.shape[1], splat(np.float64, 0.0)
    for r in range(0, count, lanes(total)):
        weights = load_doubles(chunk.weights, r, count - r)
        total += weights
        if len(chunk.panels):
            store(chunk.weights, r, sqrt(weights))
    sums[TOTALS, 0] += lane_sum(total)
    for j in range(0, d, lanes(origin)):
        part = load_first(origin, origin, j, d - j)
        if len(chunk.panels):
            _fill_panel(X, chunk, count, j, part, sums)
        else:
            _add_squares(X, chunk, count, j, part, sums)
    if len(chunk.panels):
        _add_products(X, chunk.panels, count, ahead, sums)


@jit
def add_shared_rows(
    X: Array, first: int, count: int, shares: Array, origin: Array, panels: Array, sums: Array
) -> None:
    """Add consecutive rows and their squares to every group, about one float64 origin for all.

    `shares`, ``(groups, CHUNK)``, is zero past `count`. With one origin, this is a matrix product.
    """
    (k, rows, step), d, width = sums.shape, X.shape[1], lanes(origin)
    for c in range(k):
        total = splat(origin, 0)
        for r in range(0, count, width):
            total += load(shares, c * CHUNK + r)
        sums[c, TOTALS, 0] += lane_sum(total)
    for j in range(0, d, width):
        part = load_first(origin, origin, j, d - j)
        for r in range(count):
            x = _centered(X, (first + r) * d, j, part)
            store(panels, r * width, x)
            store(panels, (CHUNK + r) * width, x * x)
        for c in range(0, k, TILE_ROWS):
            for power in range(2):
                at = power * CHUNK * width
                to = (c * rows + FIRST + power) * step + j
                tile = product_tile(shares, four_rows(c, k, CHUNK), 1, panels, at, width, count)
                add_tile(sums, to, rows * step, k - c, tile)


@kernel
def _sum_rows(
    block: int,
    first: int,
    size: int,
    X: Array,
    rows: Array,
    weights: Array,
    origin: Array,
    full: bool,
    parts: Array,
) -> None:
    """Sum `size` rows, and their squares or `full` products, about an origin.

    Reads `X` (n, d), `origin` (d,), `rows` (m,) or empty for all, and `weights` (n,) or empty for
    ones. Adds to ``parts[block]``, whose shape is `sums_shape`.
    """
    d = X.shape[1]
    first = first + block * size
    stop = min(first + size, len(rows) or len(X))
    chunk = new_chunk(d, full, origin)
    for top in range(first, stop, CHUNK):
        count = min(CHUNK, stop - top)
        for r in range(count):
            row = element(rows, top + r) if len(rows) else top + r
            chunk.starts[r] = row * d
            chunk.weights[r] = element(weights, row) if len(weights) else 1.0
        add_rows(X, chunk, count, origin, 0 if len(rows) else (top + CHUNK) * d, parts[block])


def sums_shape(d: int, full: bool) -> tuple[int, int]:
    return SECOND + (d if full else 1), count_blocks(d, _WIDEST) * _WIDEST


def row_nanoseconds(d: int, full: bool) -> float:
    return 3 + d * (0.3 + 0.025 * d * full)


@jit(entry=True, keeps_gil=True)
def _from_sums(sums: Array, origins: Array, single: bool, floor: float, out: Moments) -> bool:
    """Reads `sums` (k, rows, over d) about `origins` (k or 1, d), which are float32 if `single`.

    Writes `out`, whose scatter is (k, d or 1, d). Returns whether some origin was too far.
    """
    k, rows, d = out.scatter.shape
    far = False
    for c in range(k):
        weight = out.weight[c] = sums[c, TOTALS, 0]
        for i in range(d):
            origin = origins[min(c, len(origins) - 1), i]
            offset = sums[c, FIRST, i] / max(weight, _LEAST_WEIGHT)
            mean = out.mean[c, i] = origin + offset
            row = min(i, rows - 1)
            for j in range(i + 1, rows):
                product = sums[c, SECOND + i, j] - offset * sums[c, FIRST, j]
                out.scatter[c, i, j] = out.scatter[c, j, i] = product
            squares = sums[c, SECOND + row, i] - offset * sums[c, FIRST, i]
            squares = out.scatter[c, row, i] = 0.0 if squares < 0 else squares
            gain = (np.float64(np.float32(mean)) if single else mean) - origin
            far |= weight * gain * gain > FARTHEST**2 * (squares + floor * weight)
    return far


def centered_moments(
    sum_about: Callable[[Array], Array], origin: Array, full: bool, floor: float = 0.0
) -> tuple[Moments, Array]:
    """The moments and their sums, from origins near enough. Variances under `floor` are moot."""
    d = origin.shape[-1]
    for _ in range(_MAX_PASSES):
        sums = sum_about(origin)
        grouped = np.ascontiguousarray(sums).reshape(-1, *sums.shape[-2:])
        k = len(grouped)
        found = Moments(np.empty(k), np.empty((k, d)), np.empty((k, d if full else 1, d)))
        origins = origin.astype(float).reshape(-1, d)
        if not _from_sums(grouped, origins, origin.itemsize == 4, float(floor), found):
            break
        origin = found.mean.astype(origin.dtype).reshape(*sums.shape[:-2], d)
    weight, mean, scatter = found
    group = slice(None) if sums.ndim == 3 else 0
    return Moments(weight[group], mean[group], scatter[group, slice(None) if full else 0]), sums


def moments(
    X: Array, weights: Array, full: bool, rows: Array = _ALL, dtype: type = np.float64
) -> Moments:
    """Of some `rows`, by default all. Products are taken in `dtype`, and summed in float64.

    `weights` has one for each row of `X`, or is empty for ones.
    """
    n = len(rows) or len(X)
    d = X.shape[1]
    step = count_blocks(n, _SAMPLED_ROWS)
    rows = read_only(rows)
    sample = np.sort(X[rows[::step]] if len(rows) else X[::step], axis=0)

    def sum_about(origin: Array) -> Array:
        arguments = X, rows, weights, read_only(origin), full
        return sum_over_rows(
            _sum_rows, n, row_nanoseconds(d, full), sums_shape(d, full), *arguments
        )

    return centered_moments(sum_about, sample[len(sample) // 2].astype(dtype), full)[0]


def merge(a: Moments, b: Moments) -> Moments:
    """Of the rows of both."""
    weight = a.weight + b.weight
    gap = b.mean - a.mean
    own = np.expand_dims(a.weight, -1)
    share = b.weight / np.maximum(weight, _LEAST_WEIGHT)
    step = gap * np.expand_dims(share, -1)
    full = a.scatter.ndim > a.mean.ndim
    between = gap[..., None] * (own * step)[..., None, :] if full else gap * (own * step)
    return Moments(
        weight, np.where(own > 0, a.mean + step, b.mean), a.scatter + b.scatter + between
    )
