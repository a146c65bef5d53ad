"""One step of mean shift with a flat kernel.

Comaniciu and Meer, "Mean shift: a robust approach toward feature space analysis", 2002.
"""

import numpy as np

from ..neighbors.groups import UNGROUPED, Groups
from ..neighbors.search import (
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
from ..neighbors.source import Source
from ..neighbors.tree import PACKET
from ..runtime import Array, kernel
from ..vector import (
    cast,
    element,
    empty,
    extract,
    fma,
    splat,
    store,
    where,
)


@kernel
def _average(
    block: int,
    batch: Batch,
    groups: Groups,
    reach: float,
    origin: Array,
    means: Array,
    counts: Array,
) -> None:
    """Rows are added one by one in order, so equal neighbourhoods have the very same mean."""
    packet, rows, d = new_packet(batch), batch.tree.rows, len(origin)
    sums, flags = empty((d, PACKET), np.float64), empty((CHUNK, PACKET), np.float64)
    starts, zeros = empty((CHUNK,), np.intp), cast(splat(np.float32, 0), np.float64)
    for first in packet_starts(block, batch):
        count, total = load_packet(batch, packet, first, reach), zeros
        packet.state[IN_ORDER] = 1
        for j in range(d):
            store(sums, j * PACKET, zeros)
        while next_hits(batch, packet, groups):
            for hit in hits(packet):
                position, mask, _ = read_hit(packet, hit)
                flag = where(in_mask(mask), zeros + 1, zeros)
                store(flags, hit * PACKET, flag)
                total, starts[hit] = total + flag, position * d
            for j in range(d):
                column = per_lane(sums, j * PACKET)
                for hit in hits(packet):
                    column = fma(
                        per_lane(flags, hit * PACKET),
                        element(rows, starts[hit] + j) - origin[j],
                        column,
                    )
                store(sums, j * PACKET, column)
        for lane in range(count):
            query = packet.queries[lane]
            counts[query] = extract(total, lane)
            for j in range(d):
                means[query, j] = origin[j] + sums[j, lane] / max(counts[query], 1)


def means_within(source: Source, reach: float) -> tuple[Array, Array]:
    """The mean of the rows within `reach` of each query, and their number."""
    tree = source.tree
    # Sums are taken from the point of the data's box that is nearest to zero, to keep them small.
    origin = np.clip(0.0, *tree.boxes[0])
    means, counts = np.empty((source.n_queries, len(origin))), np.empty(source.n_queries, np.intp)
    source.run(_average, None, UNGROUPED, reach, origin, means, counts)
    return means, counts
