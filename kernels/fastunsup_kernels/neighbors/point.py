"""Searches from one point, in an arena, so that they allocate nothing. See `vector/scratch.py`."""

import numpy as np

from ..blocks.select import sort_heap
from ..runtime import Array, driver, inline, jit
from ..vector import ARENA_START, carve, element
from .groups import Groups
from .queries import find_nearest
from .search import (
    HAS_NORM,
    IN_ORDER,
    NOT_INDEXED,
    Batch,
    ZeroNorms,
    hits,
    load_packet,
    new_packet,
    next_hits,
    packet_words,
    read_hit,
)
from .source import NOT_PRECOMPUTED
from .tree import PACKET, Tree


@driver
def arena_words(d: int, k: int) -> int:
    """Enough for a search for `k` rows of `d` features, on any CPU."""
    return packet_words(d) + d + 2 * k + 16 * ARENA_START


@inline
def one_query(tree: Tree, point: Array, zero_norms: Array, has_norm: bool, arena: Array) -> Batch:
    """Start a new use of the arena. `zero_norms` flags such rows by position, or is empty."""
    arena[0] = ARENA_START
    points = carve(arena, (1, tree.rows.shape[1]), np.float64)
    for j in range(points.shape[1]):
        points[0, j] = point[j] if has_norm else 0.0
    queries = carve(arena, (1,), np.int32)
    queries[0] = 0
    own = carve(arena, (1 if len(zero_norms) else 0,), np.int32)
    if len(own):
        own[0] = HAS_NORM if has_norm else NOT_INDEXED
    return Batch(tree, points, queries, NOT_PRECOMPUTED, PACKET, ZeroNorms(zero_norms, own))


@inline
def _ungrouped(arena: Array) -> Groups:
    none = carve(arena, (0,), np.int32)
    return Groups(none, none)


@jit
def nearest_to(batch: Batch, k: int, radius: float, arena: Array) -> tuple[Array, Array]:
    """The rows, as in `Neighbors`, and their distances in search units."""
    heaps = carve(arena, (1, k), np.float64)
    members = carve(arena, (1, k), np.int32)
    find_nearest(batch, new_packet(batch, arena), _ungrouped(arena), 0, radius, heaps, members)
    sort_heap(heaps[0], members[0])
    return members[0], heaps[0]


@jit
def list_near(batch: Batch, radius: float, arena: Array, out: Array) -> int:
    """Count the rows within `radius`, and list as many as fit in `out`."""
    packet = new_packet(batch, arena)
    groups = _ungrouped(arena)
    load_packet(batch, packet, 0, radius)
    packet.state[IN_ORDER] = 1
    count = 0
    while next_hits(batch, packet, groups):
        for hit in hits(packet):
            if count < len(out):
                out[count] = element(batch.tree.order, read_hit(packet, hit)[0])
            count += 1
    return count
