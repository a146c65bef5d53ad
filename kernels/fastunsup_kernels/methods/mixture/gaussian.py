"""Gaussian mixtures. Dempster, Laird and Rubin, "Maximum likelihood from incomplete data", 1977.

Densities come from direct differences to each mean, in float64 whatever the data.
"""

import math
from typing import NamedTuple

import numpy as np

from ...blocks.distance.nearest import rows_per_block
from ...blocks.distance.tiles import TILE_ROWS, four_rows, pack_rows
from ...blocks.linear.moments import (
    CHUNK,
    FARTHEST,
    TOTALS,
    Chunk,
    add_rows,
    add_shared_rows,
    new_chunk,
    row_nanoseconds,
    sums_shape,
)
from ...blocks.product import product_tile, shifted
from ...runtime import (
    Array,
    block_range,
    count_blocks,
    inline,
    jit,
    kernel,
    read_only,
    sum_over_rows,
)
from ...vector import (
    Vector,
    append_lanes,
    element,
    empty,
    flat_view,
    fma,
    gather,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    log,
    minimum,
    splat,
    store,
    where,
)
from .posterior import Outputs, weigh, write_outputs

# Fewer components than this do not repay packing the rows and their squares.
_MIN_SHARING = 16


class Gaussians(NamedTuple):
    """``(x - mean) @ factor`` is standard normal. All arrays are float64."""

    weights: Array  # (k,)
    means: Array  # (k, d)
    factors: Array  # (k, d, d); (1, d, d) if tied; (k, 1, d) if diagonal
    offsets: Array = read_only(np.empty(0))  # (k,) added to the log-densities, unless empty


class _Space(NamedTuple):
    peaks: Array  # (k,) the log of each weighted density at its mean
    triangular: bool  # fitted factors are, but those that users assign need not be
    panels: Array
    centered: Array
    joint: Array  # (k + TILE_ROWS, CHUNK)


@inline
def _is_triangular(factors: Array) -> bool:
    below = 0
    _, rows, d = factors.shape
    for c in range(len(factors)):
        for i in range(1, rows):
            for j in range(i):
                below += element(factors, (c * d + i) * d + j) != 0
    return below == 0


@jit(allocates=True)
def _new_space(model: Gaussians, n: int) -> _Space:
    k, d = model.means.shape
    factors = model.factors
    rows = model.factors.shape[1]
    peaks = empty((k,), np.float64)
    height = min(n + lanes(factors), CHUNK)
    for c in range(k):
        logs = splat(factors, 0)
        start = min(c, len(factors) - 1) * rows * d
        for j in range(0, d, lanes(logs)):
            columns = lane_numbers(logs) + j
            diagonal = gather(
                flat_view(factors), minimum(columns, d - 1) * (d + 1 if rows > 1 else 1), start
            )
            logs += where(columns < d, log(diagonal), 0)
        peaks[c] = math.log(model.weights[c]) + lane_sum(logs) - 0.5 * d * math.log(2 * math.pi)
        peaks[c] += model.offsets[c] if len(model.offsets) else 0.0
    panels = empty((height * d,), factors)
    centered = empty((height * d * (rows > 1),), factors)
    return _Space(
        peaks, _is_triangular(factors), panels, centered, empty((k + TILE_ROWS, CHUNK), factors)
    )


@inline
def _full_densities(model: Gaussians, space: _Space, count: int) -> None:
    k, d = model.means.shape
    factors = model.factors
    width = lanes(space.joint)
    joint = space.joint
    for c in range(k):
        for r in range(0, count, width):
            store(joint, c * CHUNK + r, splat(joint, element(space.peaks, c)))
            for j in range(d):
                at = r * d + j * width
                store(space.centered, at, load(space.panels, at) - element(model.means, c * d + j))
        for j in range(0, d, TILE_ROWS):
            starts = shifted(four_rows(j, d, 1), min(c, len(factors) - 1) * d * d)
            depth = min(j + TILE_ROWS, d) if space.triangular else d
            for r in range(0, count, width):
                w, x, y, z = product_tile(factors, starts, d, space.centered, r * d, width, depth)
                if j + TILE_ROWS > d:
                    x, y, z = where(j + 1 < d, x, 0), where(j + 2 < d, y, 0), splat(z, 0)
                squares = fma(w, w, x * x) + fma(y, y, z * z)
                store(joint, c * CHUNK + r, fma(squares, -0.5, load(joint, c * CHUNK + r)))


@inline
def _add_square(model: Gaussians, at: int, x: Vector, total: Vector) -> Vector:
    z = (x - element(model.means, at)) * element(model.factors, at)
    return fma(z, z, total)


@inline
def _diagonal_densities(model: Gaussians, space: _Space, count: int) -> None:
    k, d = model.means.shape
    width = lanes(space.joint)
    for first in range(0, k, TILE_ROWS):
        starts = four_rows(first, k, d)
        for r in range(0, count, width):
            a = b = e = f = splat(space.joint, 0)
            for j in range(d):
                x = load(space.panels, r * d + j * width)
                a = _add_square(model, starts[0] + j, x, a)
                b = _add_square(model, starts[1] + j, x, b)
                e = _add_square(model, starts[2] + j, x, e)
                f = _add_square(model, starts[3] + j, x, f)
            c = first
            for squares in a, b, e, f:
                store(
                    space.joint,
                    c * CHUNK + r,
                    fma(squares, -0.5, element(space.peaks, min(c, k - 1))),
                )
                c += 1


@jit
def _log_densities(model: Gaussians, space: _Space, count: int) -> None:
    if model.factors.shape[1] > 1:
        _full_densities(model, space, count)
    else:
        _diagonal_densities(model, space, count)


@inline
def _list_rows(joint: Array, c: int, first: int, count: int, d: int, chunk: Chunk) -> int:
    """The rows for which component `c` has any responsibility."""
    found = 0
    for r in range(0, count, lanes(joint)):
        found = append_lanes(chunk.starts, found, r, load(joint, c * CHUNK + r) > 0)
    for at in range(np.uintp(found)):
        r = chunk.starts[at]
        chunk.starts[at], chunk.weights[at] = (first + r) * d, element(joint, c * CHUNK + r)
    return found


@kernel
def _sum_step(
    block: int,
    first: int,
    size: int,
    X: Array,
    weights: Array,
    model: Gaussians,
    origins: Array,
    full: bool,
    parts: Array,
) -> None:
    """The E step for `size` rows, and their part of the sums for the M step.

    Reads `X` (n, d), `weights` (n,) or empty, and `origins` (k, d), or (1, d) for all. Adds to
    ``parts[block]``, (k, *sums_shape).
    """
    k, d = model.means.shape
    first = first + block * size
    stop = min(first + size, len(X))
    space = _new_space(model, size)
    chunk = new_chunk(d, full, origins)
    powers = empty((2 * CHUNK * lanes(origins),), origins)
    for top in range(first, stop, CHUNK):
        count = min(CHUNK, stop - top)
        pack_rows(X, top, top + count, space.panels)
        _log_densities(model, space, count)
        parts[block, 0, TOTALS, 1] += weigh(space.joint[:k], weights, top, count)
        if len(origins) < k:
            add_shared_rows(X, top, count, space.joint, origins[0], powers, parts[block])
            continue
        for c in range(k):
            found = _list_rows(space.joint, c, top, count, d, chunk)
            if found:
                add_rows(X, chunk, found, origins[c], np.intp(0), parts[block, c])


def first_origins(model: Gaussians, full: bool) -> Array:
    """The means or, for diagonal components that lie close together, one origin for them all.

    Such components share most rows, so that little is saved by listing the rows of each.
    """
    if full or len(model.means) < _MIN_SHARING:
        return model.means
    center = np.einsum("k,kd->d", model.weights, model.means)[None]
    close = np.abs((model.means - center) * model.factors[:, 0]).max() < 0.75 * FARTHEST
    return center if close else model.means


def expected_sums(X: Array, weights: Array, model: Gaussians, origins: Array, full: bool) -> Array:
    """Each component's sums about its origin, for `centered_moments`; see also `likelihood_in`.

    Those of several blocks of rows add up, whichever CPU made them.
    """
    k, d = model.means.shape
    cost = 2 * k * row_nanoseconds(d, full)
    shape = k, *sums_shape(d, full)
    arguments = X, weights, model, read_only(origins), full
    return sum_over_rows(_sum_step, len(X), cost, shape, *arguments)[..., : d + 1]


def likelihood_in(sums: Array) -> float:
    return float(sums[0, TOTALS, 1])


@kernel
def _evaluate(block: int, size: int, X: Array, model: Gaussians, out: Outputs) -> None:
    """Reads `X` (n, d). Writes a block of `size` rows of `out`."""
    first, stop = block_range(block, size, len(X))
    space = _new_space(model, size)
    for top in range(first, stop, CHUNK):
        count = min(CHUNK, stop - top)
        pack_rows(X, top, top + count, space.panels)
        _log_densities(model, space, count)
        write_outputs(space.joint[: len(model.means)], top, count, out)


def evaluate(X: Array, model: Gaussians, out: Outputs) -> None:
    n = len(X)
    k, d = model.means.shape
    cost = k * row_nanoseconds(d, model.factors.shape[1] > 1)
    size = n if n <= 32 else rows_per_block(n, cost, 4096)
    _evaluate(count_blocks(n, size), n * cost, size, X, model, out)
