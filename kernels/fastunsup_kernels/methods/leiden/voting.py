"""The community that a new node is most strongly linked to."""

import numpy as np

from ...blocks.distance.sparse import Csr
from ...runtime import Array, block_range, count_blocks, kernel, read_only
from .graph import add, new_tally, take

_ROWS_PER_BLOCK = 1024


@kernel
def _vote(block: int, links: Csr, labels: Array, out: Array) -> None:
    """Reads `links` (m, n) and `labels` (n,). Writes a block of `out` (m,)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    most = 0
    for i in range(first, stop):
        most = max(most, links.indptr[i + 1] - links.indptr[i])
    tally = new_tally(most)
    for i in range(first, stop):
        count = 0
        for at in range(links.indptr[i], links.indptr[i + 1]):
            count = add(tally, count, labels[links.indices[at]], np.float64(links.data[at]))
        out[i] = -1
        best = 0.0
        for place in range(count):
            label, weight = take(tally, place)
            if weight > best:
                out[i] = label
                best = weight


def heaviest_labels(links: Csr, labels: Array) -> Array:
    """Of equally heavy labels, the one that a row lists first; -1 for a row without any weight."""
    out = np.empty(len(links.indptr) - 1, np.intp)
    _vote(
        count_blocks(len(out), _ROWS_PER_BLOCK), 5 * len(links.data), links, read_only(labels), out
    )
    return out
