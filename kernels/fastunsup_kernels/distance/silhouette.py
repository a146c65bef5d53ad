"""Mean distances to each cluster, reduced at once to the two that a silhouette needs.

Rousseeuw, "Silhouettes", 1987.
"""

import numpy as np

from ..runtime import Array, block_range, count_blocks, kernel
from ..vector import cast, empty, lane_numbers, lanes, minimum, splat, store_lanes, where
from .metrics import Measure
from .tiles import TILE_ROWS, distance_tile, four_rows, pack_rows, tile_nanoseconds


@kernel
def _means(
    block: int, size: int, measure: Measure, X: Array, starts: Array, own: Array, other: Array
) -> None:
    first, stop = block_range(block, size, len(X))
    d = X.shape[1]
    panel = empty((d * lanes(X),), X)
    zeros = cast(splat(X, 0), np.float64)
    for row in range(first, stop, lanes(X)):
        pack_rows(X, row, min(row + lanes(X), stop), panel)
        numbers, inside, outside = lane_numbers(zeros) + row, zeros, zeros + np.inf
        for cluster in range(len(starts) - 1):
            low, high, total = starts[cluster], starts[cluster + 1], zeros
            for j in range(low, high, TILE_ROWS):
                tile = distance_tile(measure, panel, 0, X, four_rows(j, high, d))
                if j + TILE_ROWS <= high and (j + TILE_ROWS <= row or j >= row + lanes(X)):
                    total += cast((tile[0] + tile[1]) + (tile[2] + tile[3]), total)
                else:
                    for r in range(min(TILE_ROWS, high - j)):
                        total += where(numbers == j + r, zeros, cast(tile[r], total))
            member = (numbers >= low) & (numbers < high)
            inside = where(member, total / max(high - low - 1, 1), inside)
            outside = where(member, outside, minimum(outside, total / (high - low)))
        store_lanes(own, row, inside, 0, stop - row)
        store_lanes(other, row, outside, 0, stop - row)


def cluster_means(measure: Measure, X: Array, starts: Array) -> tuple[Array, Array]:
    """Each row's mean distance to the rest of its cluster, and to the nearest other cluster.

    Rows are sorted by cluster: cluster ``c`` is ``X[starts[c]:starts[c + 1]]``.
    """
    n, size = len(X), 32
    own, other = np.empty(n), np.empty(n)
    cost = tile_nanoseconds(measure, n * n, X.shape[1])
    _means(count_blocks(n, size), cost, size, measure, X, starts, own, other)
    return own, other


_STORED_ROWS_PER_BLOCK = 8


@kernel
def _stored_means(
    block: int, distances: Array, top: int, labels: Array, sizes: Array, own: Array, other: Array
) -> None:
    totals = empty((len(sizes),), np.float64)
    first, stop = block_range(block, _STORED_ROWS_PER_BLOCK, len(distances))
    for row in range(first, stop):
        i, nearest = top + row, np.inf
        for cluster in range(len(sizes)):
            totals[cluster] = 0.0
        for j in range(len(labels)):
            totals[np.uintp(labels[j])] += distances[row, j] if j != i else 0.0
        for cluster in range(len(sizes)):
            if cluster != labels[i]:
                nearest = min(nearest, totals[cluster] / sizes[cluster])
        own[i], other[i] = totals[labels[i]] / max(sizes[labels[i]] - 1, 1), nearest


def stored_cluster_means(
    distances: Array, top: int, labels: Array, sizes: Array, own: Array, other: Array
) -> None:
    """As `cluster_means`, from the rows of the distance matrix that start at row `top`."""
    blocks = count_blocks(len(distances), _STORED_ROWS_PER_BLOCK)
    _stored_means(blocks, distances.size, distances, top, labels, sizes, own, other)
