"""A symmetric matrix times a few vectors, reading each pair once: memory is what limits it."""

import numpy as np

from ...runtime import Array, aligned_array, count_blocks, kernel, read_only
from ...vector import VECTOR_BYTES, splat, store
from ..distance.tiles import TILE_ROWS, four_rows
from ..product import add_tile, product_tile, shifted

# A strip of this many rows is read from its own first column on, in pieces that fit in the cache.
STRIP = 32
_PIECE = 512
# Each part has its own copy of the result.
_MAX_PARTS = 8
_MIN_ROWS_PER_PART = 256
_LANES = VECTOR_BYTES // 8


@kernel
def _multiply(block: int, S: Array, V: Array, parts: Array) -> None:
    """Multiply by a share of the strips, and by their mirror images.

    Reads `S` (n, n) and `V` (n, k), with k in whole vectors. Writes ``parts[block]`` (n, k).
    """
    n, width = V.shape
    out = parts[block]
    for at in range(0, n * width, _LANES):
        store(out, at, splat(out, 0))
    for top in range(block * STRIP, n, len(parts) * STRIP):
        bottom = min(top + STRIP, n)
        for left in range(top, n, _PIECE):
            right = min(left + _PIECE, n)
            for c in range(0, width, _LANES):
                for i in range(top, bottom, TILE_ROWS):
                    starts = shifted(four_rows(i, bottom, n), left)
                    tile = product_tile(S, starts, 1, V, left * width + c, width, right - left)
                    add_tile(out, i * width + c, width, bottom - i, tile)
                for j in range(max(left, bottom), right, TILE_ROWS):
                    starts = shifted(four_rows(j, right, 1), top * n)
                    tile = product_tile(S, starts, n, V, top * width + c, width, bottom - top)
                    add_tile(out, j * width + c, width, right - j, tile)


def symmetric_product(S: Array, V: Array) -> Array:
    """``S @ V`` in float64. Below its diagonal, `S` is read only within each `STRIP`."""
    n, k = V.shape
    count = min(_MAX_PARTS, count_blocks(n, _MIN_ROWS_PER_PART))
    space = aligned_array((count + 1, n, count_blocks(k, _LANES) * _LANES), np.float64)
    padded = space[0]
    parts = space[1:]
    padded[:, :k] = V
    padded[:, k:] = 0
    _multiply(len(parts), 0.06 * n * padded.size, read_only(S), padded, parts)
    return parts.sum(axis=0)[:, :k]
