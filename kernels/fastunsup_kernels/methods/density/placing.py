"""Attaching new rows to HDBSCAN's hierarchy, each by its least mutual reachability distance."""

import numpy as np

from ...runtime import Array, block_range, count_blocks, kernel, read_only

_ROWS_PER_BLOCK = 1024


@kernel
def _attach(
    block: int,
    neighbors: Array,
    lengths: Array,
    own_cores: Array,
    alpha: float,
    fitted: tuple[Array, Array, Array],
    out: Array,
) -> None:
    """Reads `neighbors` and `lengths` (m, k) and `own_cores` (m,). Writes some of `out` (m,)."""
    cores, labels, limits = fitted
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    for i in range(first, stop):
        lowest = np.inf
        label = -1
        for j in range(neighbors.shape[1]):
            row = neighbors[i, j]
            if row >= len(cores):  # fewer were found
                break
            level = max(lengths[i, j] / alpha, own_cores[i], cores[row])
            if level < lowest:
                lowest = level
                label = labels[row]
        out[i] = label if label >= 0 and lowest < limits[label] else -1


def attached_labels(
    neighbors: Array, lengths: Array, own_cores: Array, alpha: float, *fitted: Array
) -> Array:
    """The label of each new row, from its nearest fitted ones, or -1.

    `fitted` are the core distances (n,), the labels (n,), and for each cluster the level under
    which a row must attach to join it.
    """
    out = np.empty(len(neighbors), np.intp)
    blocks = count_blocks(len(out), _ROWS_PER_BLOCK)
    model = tuple(map(read_only, fitted))
    _attach(blocks, 3 * lengths.size, neighbors, lengths, own_cores, float(alpha), model, out)
    return out
