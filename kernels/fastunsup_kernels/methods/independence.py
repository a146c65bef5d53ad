"""The sums of one step of FastICA, in one pass over the rows.

Hyvärinen, "Fast and robust fixed-point algorithms for independent component analysis", 1999.
"""

import numpy as np

from ..blocks.distance.tiles import TILE_ROWS, four_rows, pack_rows
from ..blocks.product import add_tile, product_tile
from ..runtime import Array, count_blocks, inline, kernel, read_only, sum_over_rows
from ..vector import (
    Vector,
    empty,
    exp,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_doubles,
    maximum,
    minimum,
    splat,
    store,
    where,
)

LOGCOSH, EXP, CUBE = range(3)
_CHUNK = 128
# Whole vectors on any CPU.
_WHOLE = 16


@inline
def _derivatives(contrast: int, alpha: float, x: Vector) -> tuple[Vector, Vector]:
    """The first and second."""
    if contrast == CUBE:
        return x * x * x, x * x * 3
    power = exp(minimum(x * (2 * alpha), 600) if contrast == LOGCOSH else x * x * -0.5)
    if contrast == EXP:
        power = maximum(power, 1e-200)  # subnormal numbers would slow the products
        return x * power, (1 - x * x) * power
    tanh = 1 - 2 / (power + 1)
    return tanh, (1 - tanh * tanh) * alpha


@kernel
def _sum_rows(
    block: int, first: int, size: int, Z: Array, W: Array, contrast: int, alpha: float, parts: Array
) -> None:
    """Reads `Z` (n, d) and `W` (k, d). Adds to ``parts[block]`` (k, d + 1 or more)."""
    k, d = W.shape
    first += block * size
    stop = min(first + size, len(Z))
    out = parts[block]
    step = out.shape[1]
    width = lanes(W)
    panels = empty((_CHUNK * d,), np.float64)
    rows = empty((_CHUNK * width,), np.float64)
    slopes = empty((k + TILE_ROWS, _CHUNK), np.float64)
    for top in range(first, stop, _CHUNK):
        count = min(_CHUNK, stop - top)
        pack_rows(Z, top, top + count, panels)
        for c in range(0, k, TILE_ROWS):
            for r in range(0, count, width):
                at = c * _CHUNK + r
                for source in product_tile(W, four_rows(c, k, d), 1, panels, r * d, width, d):
                    store(slopes, at, source)
                    at += _CHUNK
        for c in range(k):
            curvature = splat(W, 0)
            for r in range(0, count, width):
                slope, second = _derivatives(contrast, alpha, load(slopes, c * _CHUNK + r))
                store(slopes, c * _CHUNK + r, slope)
                curvature += where(lane_numbers(W) < count - r, second, 0)
            out[c, step - 1] += lane_sum(curvature)
        for j in range(0, d, width):
            for r in range(count):
                store(rows, r * width, load_doubles(Z, (top + r) * d + j, d - j))
            for c in range(0, k, TILE_ROWS):
                tile = product_tile(slopes, four_rows(c, k, _CHUNK), 1, rows, 0, width, count)
                add_tile(out, c * step + j, step, k - c, tile)


def contrast_means(Z: Array, W: Array, contrast: int, alpha: float) -> tuple[Array, Array]:
    """For each row `w` of `W`, the means of ``g(w @ z) * z`` and ``g'(w @ z)`` over `Z`."""
    k, d = W.shape
    shape = k, count_blocks(d + 1, _WHOLE) * _WHOLE
    arguments = read_only(Z), read_only(np.ascontiguousarray(W)), contrast, alpha
    means = sum_over_rows(_sum_rows, len(Z), 5 + k * (2 + 0.1 * d), shape, *arguments) / len(Z)
    return means[:, :d], means[:, -1]
