"""One step of mean shift with a flat kernel.

Comaniciu and Meer, "Mean shift: a robust approach toward feature space analysis", 2002.
"""

import numpy as np

from ...neighbors.groups import UNGROUPED, Groups
from ...neighbors.search import (
    CHUNK,
    IN_ORDER,
    Batch,
    hits,
    in_mask,
    load_packet,
    new_packet,
    next_hits,
    packet_starts,
    per_lane,
    read_hit,
)
from ...neighbors.source import Source
from ...neighbors.tree import PACKET
from ...runtime import Array, inline, kernel
from ...vector import (
    cast,
    element,
    empty,
    extract,
    fma,
    splat,
    store,
    where,
)


@inline
def _set_origins(origins: Array, rows: Array, position: int, mask: int) -> None:
    for j in range(len(origins)):
        old = per_lane(origins, j * PACKET)
        store(origins, j * PACKET, where(in_mask(mask), splat(old, rows[position, j]), old))


@kernel
def _average(
    block: int, batch: Batch, groups: Groups, radius: float, means: Array, counts: Array
) -> None:
    """The mean of the rows within `radius` of each query.

    Rows are added one by one in order, so equal neighbourhoods have the very same mean. Each lane
    sums about the first row that it finds. So the mean of copies is exactly their value, and
    rounding cannot carry a mean out of range of its own rows, however small the bandwidth.

    Reads `batch`. Writes `means` (queries, d) and `counts` (queries,).
    """
    packet = new_packet(batch)
    rows = batch.tree.rows
    d = means.shape[1]
    sums = empty((d, PACKET), np.float64)
    flags = empty((CHUNK, PACKET), np.float64)
    origins = empty((d, PACKET), np.float64)
    starts = empty((CHUNK,), np.intp)
    zeros = cast(splat(np.float32, 0), np.float64)
    for first in packet_starts(block, batch):
        count = load_packet(batch, packet, first, radius)
        total = zeros
        packet.state[IN_ORDER] = 1
        begun = 0
        for j in range(d):
            store(sums, j * PACKET, zeros)
            store(origins, j * PACKET, zeros)
        while next_hits(batch, packet, groups):
            for hit in hits(packet):
                position, mask, _ = read_hit(packet, hit)
                flag = where(in_mask(mask), zeros + 1, zeros)
                store(flags, hit * PACKET, flag)
                total = total + flag
                starts[hit] = position * d
                if mask & ~begun:
                    _set_origins(origins, rows, position, mask & ~begun)
                    begun |= mask
            for j in range(d):
                column = per_lane(sums, j * PACKET)
                origin = per_lane(origins, j * PACKET)
                for hit in hits(packet):
                    column = fma(
                        per_lane(flags, hit * PACKET),
                        element(rows, starts[hit] + j) - origin,
                        column,
                    )
                store(sums, j * PACKET, column)
        for lane in range(count):
            query = packet.queries[lane]
            counts[query] = extract(total, lane)
            for j in range(d):
                means[query, j] = origins[j, lane] + sums[j, lane] / max(counts[query], 1)


def means_within(source: Source, radius: float) -> tuple[Array, Array]:
    """The mean of the rows within `radius` of each query, and their number."""
    means = np.empty((source.n_queries, source.tree.rows.shape[1]))
    counts = np.empty(source.n_queries, np.intp)
    source.run(_average, None, UNGROUPED, source.search_radius(radius), means, counts)
    return means, counts
