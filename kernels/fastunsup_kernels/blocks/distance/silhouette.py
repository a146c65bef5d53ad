"""Mean distances to each cluster, reduced at once to the two that a silhouette needs.

Rousseeuw, "Silhouettes", 1987.
"""

import numpy as np

from ...runtime import Array, block_range, count_blocks, kernel
from ...vector import (
    cast,
    empty,
    lane_numbers,
    lane_sum,
    lanes,
    load_as,
    splat,
    store,
    where,
)
from .metrics import TileMetric, self_distances
from .tiles import TILE_ROWS, distance_tile, four_rows, pack_rows, tile_nanoseconds

# Clusters are cut into segments of at most this many rows, whose panels stay in the cache.
_MAX_SEGMENT_ROWS = 512


@kernel
def _sum_both_ways(
    block: int, metric: TileMetric, X: Array, cuts: Array, column_sums: Array, row_sums: Array
) -> None:
    """Add up the distances between segment 0, as rows, and segment `block`, as columns.

    Reads `X` (n, d) and `cuts` (segments + 1,). Adds to `column_sums` (n,), and writes a row of
    `row_sums` (segments, rows in a segment).
    """
    top = cuts[0]
    bottom = cuts[1]
    first = cuts[block]
    stop = cuts[block + 1]
    d = X.shape[1]
    panels = empty(((stop - first + lanes(X)) * d,), X)
    sums = empty((stop - first + lanes(X),), np.float64)
    pack_rows(X, first, stop, panels)
    for j in range(len(sums)):
        sums[j] = 0.0
    for i in range(top, bottom, TILE_ROWS):
        rows = four_rows(i, bottom, d)
        a = b = c = e = splat(X, 0)
        for j in range(0, stop - first, lanes(X)):
            s, t, u, v = distance_tile(metric, panels, j * d, X, rows)
            if i + TILE_ROWS > bottom or j + lanes(X) > stop - first:
                real = where(lane_numbers(X) < stop - first - j, splat(X, 1), 0)
                s = s * real
                t = t * real * int(i + 1 < bottom)
                u = u * real * int(i + 2 < bottom)
                v = v * real * int(i + 3 < bottom)
            a, b, c, e = a + s, b + t, c + u, e + v
            store(sums, j, load_as(s, sums, j) + cast((s + t) + (u + v), sums))
        for r, total in enumerate((a, b, c, e)):
            row_sums[block, i - top + r] = lane_sum(cast(total, sums))
    for j in range(stop - first):
        column_sums[first + j] += sums[j]


def cluster_means(metric: TileMetric, X: Array, sizes: Array) -> tuple[Array, Array]:
    """Each row's mean distance to the rest of its cluster, and to the nearest other cluster.

    Rows are sorted by cluster. Each pair is measured once, and counts for both of its rows.
    """
    n, d = X.shape
    k = len(sizes)
    ends = np.cumsum(sizes)
    # Short enough that `row_sums` holds a few words a row, however many clusters there are.
    length = min(max(8 * n // k // 32 * 32, 32), _MAX_SEGMENT_ROWS)
    counts = -(-sizes // length)
    heads = np.cumsum(counts) - counts  # each cluster's first segment
    cuts = np.append(
        np.repeat(ends - sizes - heads * length, counts) + np.arange(counts.sum()) * length, n
    )
    own = np.zeros(n)
    other = np.full(n, np.inf)
    column_sums = np.zeros(n)
    row_sums = np.empty((len(cuts) - 1, length))
    for cluster, (size, end) in enumerate(zip(sizes, ends, strict=True)):
        for segment in range(heads[cluster], heads[cluster] + counts[cluster]):
            top, bottom = cuts[segment : segment + 2]
            ahead = len(cuts) - 1 - segment
            cost = tile_nanoseconds(metric, (bottom - top) * (n - top), d) + 200 * ahead
            _sum_both_ways(ahead, cost, metric, X, cuts[segment:], column_sums, row_sums)
            row_sums[0] = 0  # a segment's own pairs are all in its column sums
            starts = np.maximum(heads[cluster:] - segment, 0)
            totals = np.add.reduceat(row_sums[:ahead, : bottom - top], starts)
            own[top:bottom] = totals[0] + column_sums[top:bottom]
            nearest = (totals[1:] / sizes[cluster + 1 :, None]).min(axis=0, initial=np.inf)
            np.minimum(other[top:bottom], nearest, out=other[top:bottom])
        np.minimum(other[end:], column_sums[end:] / size, out=other[end:])
        column_sums[end:] = 0
    own -= self_distances(metric.kind, X)
    return own / np.repeat(np.maximum(sizes - 1, 1), sizes), other


_STORED_ROWS_PER_BLOCK = 8


@kernel
def _stored_means(
    block: int, distances: Array, top: int, labels: Array, sizes: Array, own: Array, other: Array
) -> None:
    """`stored_cluster_means`, for a block of rows.

    Reads `distances` (rows, n), `labels` (n,) and `sizes` (k,). Writes `own` and `other` (n,).
    """
    totals = empty((len(sizes),), np.float64)
    first, stop = block_range(block, _STORED_ROWS_PER_BLOCK, len(distances))
    for row in range(first, stop):
        i = top + row
        nearest = np.inf
        for cluster in range(len(sizes)):
            totals[cluster] = 0.0
        for j in range(len(labels)):
            totals[np.uintp(labels[j])] += distances[row, j] if j != i else 0.0
        for cluster in range(len(sizes)):
            if cluster != labels[i]:
                nearest = min(nearest, totals[cluster] / sizes[cluster])
        own[i] = totals[labels[i]] / max(sizes[labels[i]] - 1, 1)
        other[i] = nearest


def stored_cluster_means(
    distances: Array, top: int, labels: Array, sizes: Array, own: Array, other: Array
) -> None:
    """As `cluster_means`, from the rows of the distance matrix that start at row `top`."""
    blocks = count_blocks(len(distances), _STORED_ROWS_PER_BLOCK)
    _stored_means(blocks, distances.size, distances, top, labels, sizes, own, other)
