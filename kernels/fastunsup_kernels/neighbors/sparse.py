"""The nearest among sparse rows. Each row's distances stay in the cache while they are searched."""

import numpy as np

from ..blocks.distance.sparse import Pairing, measure_row, zero_overlaps
from ..blocks.select import precedes, replace_greatest, sort_heap
from ..runtime import Array, block_range, inline, kernel
from ..vector import bits, empty, lanes, load, splat, store, trailing_zeros
from .search import ANY_ROW


@inline
def _keep_least(values: Array, count: int, heap: Array, members: Array) -> None:
    """`values` are NaN past `count`. Rows come in order, so a tie can win only an empty place."""
    for at in range(0, count, lanes(values)):
        some = load(values, at)
        near = bits(some <= heap[0]) if members[0] == ANY_ROW else bits(some < heap[0])
        while near:
            row = at + trailing_zeros(near)
            if precedes(values[row], row, heap[0], members[0]):
                replace_greatest(heap, members, len(heap), values[row], row)
            near &= near - 1
    sort_heap(heap, members)


@kernel
def _nearest(
    block: int, size: int, pairing: Pairing, own: bool, indices: Array, distances: Array
) -> None:
    """Reads `pairing`. Updates a block of `size` heaps in `indices` and `distances` (n, k)."""
    m = len(pairing.Y.norms)
    shared = zero_overlaps(pairing)
    values = empty((len(shared),), shared)
    store(values, m, splat(values, np.nan))
    first, stop = block_range(block, size, len(indices))
    for i in range(first, stop):
        measure_row(pairing, i, 0, shared, values, 0)
        if own:  # a row of zero norm is otherwise at distance 1 from itself
            values[i] = 0.0
        _keep_least(values, m, distances[i], indices[i])


def nearest_sparse(pairing: Pairing, own: bool, k: int, radius: float) -> tuple[Array, Array]:
    """The indices and distances of `Neighbors`. The rows are the targets themselves if `own`."""
    shape = len(pairing.norms), k
    found = np.full(shape, ANY_ROW, np.int32), np.full(shape, float(radius))
    pairing.run(_nearest, own, *found)
    return found
