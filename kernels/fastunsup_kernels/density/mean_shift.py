"""One step of mean shift with a flat kernel, and the distances that suggest its bandwidth.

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
from ..select import select
from ..vector import (
    append_lanes,
    bits,
    cast,
    element,
    empty,
    extract,
    fma,
    lane_numbers,
    lanes,
    load_as,
    load_first,
    popcount,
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


# A sample of this many values brackets the wanted rank, so that few are left to select among.
_SAMPLE = 256
_SAMPLE_MARGIN = 20


@kernel
def _kth_in_row(block: int, values: Array, rank: int, out: Array) -> None:
    row, n = values[block], values.shape[1]
    kept, listed = empty((n,), np.float64), empty((n + 2 * lanes(row),), np.int32)
    low, high = -np.inf, np.inf
    if n > 4 * _SAMPLE:
        for i in range(_SAMPLE):
            kept[i] = row[i * n // _SAMPLE]
        middle = rank * _SAMPLE // n
        low = select(kept, 0, _SAMPLE, max(middle - _SAMPLE_MARGIN, 0))
        high = select(kept, 0, _SAMPLE, min(middle + _SAMPLE_MARGIN, _SAMPLE - 1))
    while True:
        below = count = 0
        for at in range(0, n, lanes(listed)):
            value = (
                load_as(listed, row, at)
                if at + lanes(listed) <= n
                else where(
                    lane_numbers(listed) < n - at, load_first(listed, row, at, n - at), np.nan
                )
            )
            below += popcount(bits(value < low))
            count = append_lanes(listed, count, at, (value >= low) & (value <= high))
        if below <= rank < below + count:
            break
        low, high = (-np.inf, low) if rank < below else (high, np.inf)
    for i in range(count):
        kept[i] = element(row, listed[i])
    out[block] = select(kept, 0, count, rank - below)


def kth_in_rows(values: Array, rank: int) -> Array:
    """The value at `rank`, counted from 0, in each sorted row of a float64 matrix."""
    out = np.empty(len(values))
    _kth_in_row(len(values), values.size, values, rank, out)
    return out
