"""Distances from one row at a time to many, which are packed into panels only once."""

from ...runtime import Array, aligned_array, block_range, count_blocks, jit, kernel
from ...vector import VECTOR_BYTES, lanes, store
from .metrics import TileMetric
from .tiles import distance_tile, pack_rows, tile_nanoseconds

_ROWS_PER_BLOCK = 4096


@jit(entry=True)
def _pack(Y: Array, panels: Array) -> None:
    pack_rows(Y, 0, len(Y), panels)


@kernel
def _measure(block: int, metric: TileMetric, X: Array, row: int, panels: Array, out: Array) -> None:
    """Reads one row of `X` (n, d), and `panels`. Writes a block of `out` (m padded,)."""
    d = X.shape[1]
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    for j in range(first, stop, lanes(out)):
        store(
            out, j, distance_tile(metric, panels, j * d, X, (row * d, row * d, row * d, row * d))[0]
        )


class PackedTargets:
    """`X` and `Y` have one dtype, and are in the metric's coordinates."""

    def __init__(self, metric: TileMetric, X: Array, Y: Array) -> None:
        m, d = Y.shape
        width = VECTOR_BYTES // Y.itemsize
        self._padded = aligned_array((count_blocks(m, width) * width,), Y.dtype)
        self._out = self._padded[:m]
        self._panels = aligned_array((len(self._padded) * d,), Y.dtype)
        self._work = count_blocks(m, _ROWS_PER_BLOCK), 2 * tile_nanoseconds(metric, m, d), metric, X
        _pack(Y, self._panels)

    def distances_from(self, row: int) -> Array:
        _measure(*self._work, row, self._panels, self._padded)
        return self._out
