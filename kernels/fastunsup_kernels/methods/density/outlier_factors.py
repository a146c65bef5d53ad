"""The two means over each row's neighbours that its local outlier factor is made of.

Breunig, Kriegel, Ng and Sander, "LOF: identifying density-based local outliers", 2000.
"""

import numpy as np

from ...runtime import Array, block_range, count_blocks, kernel, read_only

_ROWS_PER_BLOCK = 1024


@kernel
def _average(
    block: int, indices: Array, distances: Array, k_distances: Array, densities: Array, out: Array
) -> None:
    """Reads `indices` and `distances` (rows, k), and `k_distances` and `densities` (n,).

    Writes a block of `out` (2, rows).
    """
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(indices))
    k = indices.shape[1]
    for i in range(first, stop):
        reach = density = 0.0
        for rank in range(k):
            neighbor = indices[i, rank]
            reach += max(distances[i, rank], k_distances[neighbor])
            density += densities[neighbor]
        out[0, i] = reach / k
        out[1, i] = density / k


def neighbor_means(indices: Array, distances: Array, k_distances: Array, densities: Array) -> Array:
    """The means of each row's reachability distances, and of its neighbours' densities."""
    out = np.empty((2, len(indices)))
    tables = indices, distances, read_only(k_distances), read_only(densities)
    _average(count_blocks(len(indices), _ROWS_PER_BLOCK), 2 * indices.size, *tables, out)
    return out
