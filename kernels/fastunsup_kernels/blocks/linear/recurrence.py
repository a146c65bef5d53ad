"""A step of a three-term recurrence on a sparse matrix, in one pass over the vectors."""

import numpy as np

from ...runtime import Array, block_range, count_blocks, kernel, read_only
from ...vector import element, fma, lanes, load_doubles, splat, store_first
from ..distance.sparse import Csr

_ROWS_PER_BLOCK = 512


@kernel
def _step(block: int, S: Csr, now: Array, slope: float, shift: float, before: Array) -> None:
    """Reads `S` (n, n) and `now` (n, k). Updates a block of rows of `before` (n, k)."""
    k = now.shape[1]
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(now))
    for i in range(first, stop):
        for c in range(0, k, lanes(now)):
            total = other = splat(now, 0)
            for at in range(element(S.indptr, i), element(S.indptr, i + 1)):
                row = load_doubles(now, np.intp(element(S.indices, at)) * k + c, k - c)
                total, other = other, fma(row, element(S.data, at), total)
            own = load_doubles(now, i * k + c, k - c) * shift - load_doubles(
                before, i * k + c, k - c
            )
            store_first(before, i * k + c, fma(total + other, slope, own), k - c)


def recur(S: Csr, now: Array, slope: float, shift: float, before: Array) -> None:
    """``before[:] = slope * S @ now + shift * now - before``, all in float64."""
    blocks = count_blocks(len(now), _ROWS_PER_BLOCK)
    _step(blocks, 0.2 * len(S.data) * now.shape[1], S, read_only(now), slope, shift, before)
