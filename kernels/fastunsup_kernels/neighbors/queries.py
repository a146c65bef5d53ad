"""k-nearest, count and radius queries. Results are by query number, and name original rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..blocks.select import precedes, replace_greatest, sort_heap
from ..runtime import Array, block_range, count_blocks, inline, kernel
from ..vector import bits, element, empty, extract, splat, trailing_zeros, where
from .groups import UNGROUPED, Groups
from .search import (
    ANY_ROW,
    IN_ORDER,
    Batch,
    Packet,
    hits,
    in_mask,
    load_packet,
    new_packet,
    next_hits,
    packet_starts,
    per_lane,
    read_hit,
)
from .source import Source
from .tree import PACKET


class Neighbors(NamedTuple):
    """Nearest first; of equally near rows, the lower-numbered. A missing one is `ANY_ROW`."""

    indices: Array  # (queries, kept) int32
    distances: Array  # (queries, kept)
    kth: Array  # (queries,): the distance to the k-th nearest


@inline
def _offer_hits(batch: Batch, packet: Packet, heaps: Array, members: Array) -> None:
    for hit in hits(packet):
        position, mask, at = read_hit(packet, hit)
        row = element(batch.tree.order, position)
        mask &= bits(per_lane(packet.distances, at) <= per_lane(packet.radius, 0))
        while mask:
            lane = np.uintp(trailing_zeros(mask))
            distance = element(packet.distances, at + trailing_zeros(mask))
            if precedes(distance, row, packet.radius[lane], packet.last[lane]):
                replace_greatest(heaps[lane], members[lane], heaps.shape[1], distance, row)
                packet.radius[lane], packet.last[lane] = heaps[lane, 0], members[lane, 0]
            mask &= mask - 1


@inline
def _write_sorted(query: int, lane: int, heaps: Array, members: Array, out: Neighbors) -> None:
    out.kth[query] = heaps[lane, 0]
    if out.indices.shape[1]:
        sort_heap(heaps[lane], members[lane])
    for rank in range(out.indices.shape[1]):
        out.indices[query, rank] = members[lane, rank]
        out.distances[query, rank] = heaps[lane, rank]


@inline
def find_nearest(
    batch: Batch,
    packet: Packet,
    groups: Groups,
    first: int,
    radius: float,
    heaps: Array,
    members: Array,
) -> int:
    """Search for one packet, and return its number of queries. Each has a row in the heaps."""
    count = load_packet(batch, packet, first, radius)
    for lane in range(count):
        for rank in range(heaps.shape[1]):
            heaps[lane, rank] = radius
            members[lane, rank] = ANY_ROW
    while next_hits(batch, packet, groups):
        _offer_hits(batch, packet, heaps, members)
    return count


@kernel
def nearest_block(
    block: int, batch: Batch, groups: Groups, k: int, radius: float, out: Neighbors
) -> None:
    """Reads `batch` and `groups`. Writes its queries' `k` nearest rows within `radius` to `out`."""
    packet = new_packet(batch)
    used = min(PACKET, len(batch.queries))
    heaps = empty((used, k), np.float64)
    members = empty((used, k), np.int32)
    for first in packet_starts(block, batch):
        for lane in range(find_nearest(batch, packet, groups, first, radius, heaps, members)):
            _write_sorted(packet.queries[lane], lane, heaps, members, out)


def nearest(source: Source, k: int, kept: int, radius: float = np.inf) -> Neighbors:
    """Each query's `k` nearest rows within `radius`, of which the first `kept` are returned."""
    n = source.n_queries
    out = Neighbors(np.empty((n, kept), np.int32), np.empty((n, kept)), np.empty(n))
    source.run(nearest_block, None, UNGROUPED, int(k), float(radius), out)
    return out


@kernel
def within_block(
    block: int,
    batch: Batch,
    groups: Groups,
    radii: Array,
    starts: Array,
    totals: Array,
    indices: Array,
    distances: Array,
) -> None:
    """Count each query's hits, and list as many as fit before the next one's start.

    Reads `radii` (queries,) and `starts` (queries + 1,). Writes `totals` (queries,), and `indices`
    and `distances` (starts[-1],).
    """
    packet = new_packet(batch)
    for first in packet_starts(block, batch):
        for lane in range(load_packet(batch, packet, first, 0.0)):
            packet.radius[lane] = radii[packet.queries[lane]]
        packet.state[IN_ORDER], counts = 1, splat(np.int32, 0)
        while next_hits(batch, packet, groups):
            for hit in hits(packet):
                position, mask, at = read_hit(packet, hit)
                pending = mask if len(indices) else 0
                while pending:
                    lane = trailing_zeros(pending)
                    query = packet.queries[lane]
                    slot = starts[query] + extract(counts, lane)
                    if slot < starts[query + 1]:
                        indices[slot] = batch.tree.order[position]
                        distances[slot] = element(packet.distances, at + lane)
                    pending &= pending - 1
                counts = where(in_mask(mask), counts + 1, counts)
        for lane in range(min(PACKET, len(batch.queries) - first)):
            totals[packet.queries[lane]] = extract(counts, lane)


# Where a search costs far more than copying its hits, a query's first hits are kept as they are
# counted, up to this many, and only the queries with more are searched again.
_MAX_KEPT = 64
_MIN_KEPT_FEATURES = 10


def list_within(
    source: Source, radii: Array, make_room: Callable[[int], None] = lambda total: None
) -> tuple[Array, Array, Array]:
    """The row starts, indices and distances of a CSR matrix. `make_room` hears its size first."""
    n = source.n_queries
    d = source.tree.rows.shape[1] or _MAX_KEPT
    room = min(2 * d, _MAX_KEPT) * (d >= _MIN_KEPT_FEATURES)
    counts = np.empty(n, np.intp)
    kept = np.empty(n * room, np.intp), np.empty(n * room)
    source.run(within_block, None, UNGROUPED, radii, np.arange(n + 1) * room, counts, *kept)
    starts = np.append(0, np.cumsum(counts))
    done = counts <= room
    make_room(int(starts[-1]))
    lists = np.empty(starts[-1], np.intp), np.empty(starts[-1])
    if room:
        to = done.repeat(counts)
        used = (np.arange(room) < (counts * done)[:, None]).ravel()
        lists[0][to], lists[1][to] = kept[0][used], kept[1][used]
    queries = source.query_order
    source.run(within_block, queries[~done[queries]], UNGROUPED, radii, starts, counts, *lists)
    return starts, *lists


_ROWS_PER_BLOCK = 64


@kernel
def _sort_rows(block: int, starts: Array, indices: Array, distances: Array) -> None:
    """Reads `starts` (n + 1,). Sorts some rows of `indices` and `distances` (nnz,) in place."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(starts) - 1)
    for row in range(first, stop):
        start = starts[row]
        count = starts[row + 1] - starts[row]
        heap = empty((count,), distances)
        members = empty((count,), indices)
        for at in range(count):
            heap[at] = np.inf
            members[at] = ANY_ROW
        for at in range(count):
            replace_greatest(heap, members, count, distances[start + at], indices[start + at])
        sort_heap(heap, members)
        for at in range(count):
            distances[start + at], indices[start + at] = heap[at], members[at]


def sort_rows(starts: Array, indices: Array, distances: Array) -> None:
    """Order what `list_within` returned as `Neighbors` are ordered."""
    _sort_rows(
        count_blocks(len(starts) - 1, _ROWS_PER_BLOCK),
        50 * len(indices),
        starts,
        indices,
        distances,
    )
