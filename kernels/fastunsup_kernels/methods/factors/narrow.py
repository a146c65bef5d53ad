"""Both sweeps of NMF's coordinate descent in one pass over dense rows, for few components.

The rows and their amounts lie side by side in panels, one row a lane, so that vectors are full
however few the components. While a chunk is in the cache, its amounts are updated and then added to
the sums that the components' own sweep needs.
"""

from typing import NamedTuple

import numpy as np

from ...blocks.distance.tiles import TILE_ROWS, four_rows
from ...blocks.product import product_tile
from ...runtime import Array, aligned_array, block_range, count_blocks, inline, jit, kernel
from ...vector import VECTOR_BYTES, empty, fma, lane_sum, lanes, load, splat, store
from .descent import descend_rows, sweep_lanes

_LANES = VECTOR_BYTES // 8
_PANELS_PER_CHUNK = 32
# More blocks share out among more threads, but each has sums of its own.
_MAX_BLOCKS = 64
_MIN_BLOCK_NANOSECONDS = 2e4


class Penalty(NamedTuple):
    l1: float
    l2: float


@inline
def _fill_gram(F: Array, l2: float, gram: Array) -> None:
    for c in range(len(gram)):
        for at in range(0, F.shape[1], lanes(F)):
            total = splat(F, 0)
            for j in range(len(F)):
                total = fma(load(F, j * F.shape[1] + at), F[j, c], total)
            store(gram, c * F.shape[1] + at, total)
        gram[c, c] += l2


@inline
def _add_sums(panels: Array, first: int, stop: int, d: int, k: int, sums: Array) -> None:
    """Every line of these panels times each line of amounts."""
    step = panels.shape[1]
    for j in range(d + k):
        for c in range(0, k, TILE_ROWS):
            a = b = e = f = splat(panels, 0)
            for at in range(first * step, stop * step, step):
                x = load(panels, at + j * _LANES)
                amounts = at + (d + c) * _LANES
                a = fma(x, load(panels, amounts), a)
                b = fma(x, load(panels, amounts + _LANES), b)
                e = fma(x, load(panels, amounts + 2 * _LANES), e)
                f = fma(x, load(panels, amounts + 3 * _LANES), f)
            column = c
            for total in a, b, e, f:
                sums[j, column] += lane_sum(total)
                column += 1


@kernel
def _sweep_amounts(
    block: int, size: int, F: Array, l1: float, l2: float, order: Array, panels: Array, sums: Array
) -> None:
    """Reads `F` (d, k padded) and `order` (k,). Updates the amounts in `size` of the `panels`.

    Writes ``sums[block]`` (d + k + 1, k padded): ``X.T @ W``, ``W.T @ W`` and the violation.
    """
    d, width = F.shape
    k = len(order)
    gram = empty((k, width), F)
    _fill_gram(F, l2, gram)
    targets = empty((width * _LANES,), F)
    own = sums[block]
    violation = splat(F, 0)
    for at in range(0, own.size, _LANES):
        store(own, at, splat(own, 0))
    first, stop = block_range(block, size, len(panels))
    for top in range(first, stop, _PANELS_PER_CHUNK):
        bottom = min(top + _PANELS_PER_CHUNK, stop)
        for panel in range(top, bottom):
            for c in range(0, k, TILE_ROWS):
                at = c * _LANES
                start = panel * panels.shape[1]
                for total in product_tile(F, four_rows(c, k, 1), width, panels, start, _LANES, d):
                    store(targets, at, total)
                    at += _LANES
            amounts = panels[panel, d * _LANES :]
            violation += sweep_lanes(gram, order, targets, l1, splat(F, 0) == 0, amounts)
        _add_sums(panels, top, bottom, d, k, own)
    own[d + k, 0] = lane_sum(violation)


@jit(entry=True, keeps_gil=True, allocates=True)
def _sweep_components(sums: Array, l1: float, l2: float, order: Array, F: Array) -> float:
    """Reads `order` (k,), and uses up `sums`. Updates `F`. Returns both sweeps' violation."""
    d, k = len(F), len(order)
    total = sums[0]
    for block in range(1, len(sums)):
        for at in range(0, total.size, _LANES):
            store(total, at, load(total, at) + load(sums, block * total.size + at))
    for c in range(k):
        total[d + c, c] += l2
    violations = empty((d,), F)
    descend_rows(1, 0.0, d, total[d : d + k], total[:d], l1, order, 1, 0.0, F, violations)
    violation = total[d + k, 0]
    for j in range(d):
        violation += violations[j]
    return violation


class NarrowDescent:
    """It updates `F` (d, k padded) in place, and keeps a copy of `X` (n, d) and `W` (n, k)."""

    def __init__(self, X: Array, W: Array, F: Array, of_rows: Penalty, of_columns: Penalty) -> None:
        (n, d), k = X.shape, W.shape[1]
        count = count_blocks(n, _LANES)
        height = d + count_blocks(k, TILE_ROWS) * TILE_ROWS
        self._panels = aligned_array((count, height * _LANES), np.float64, np.zeros)
        lines = self._panels.reshape(count, height, _LANES)
        for lane in range(min(_LANES, n)):
            some = lines[: count_blocks(n - lane, _LANES), :, lane]
            some[:, :d], some[:, d : d + k] = X[lane::_LANES], W[lane::_LANES]
        self._cost = n * (1 + k + 0.08 * (height - d) * (d + k))
        blocks = min(int(self._cost / _MIN_BLOCK_NANOSECONDS) + 1, _MAX_BLOCKS)
        self._size = count_blocks(count, blocks)
        shape = count_blocks(count, self._size), d + k + 1, F.shape[1]
        self._sums = aligned_array(shape, np.float64)
        self._F = F
        self._of_rows = of_rows
        self._of_columns = of_columns

    def sweep(self, order: Array, then: Array) -> float:
        """Along the components in these orders. Returns the sum of the projected gradients."""
        sums, F = self._sums, self._F
        arguments = self._size, F, *self._of_rows, order, self._panels, sums
        _sweep_amounts(len(sums), self._cost, *arguments)
        return _sweep_components(sums, *self._of_columns, then, F)
