"""The one neighbour search: a packet of queries, one a lane, walks the tree together.

A kernel loads a packet, sets each lane's `radius`, and calls `next_hits` until it returns False.
Between calls it may shrink a radius, or close a lane with a negative one. Distances come from the
tiles, the quantized filter and direct differences, or a precomputed matrix; a kernel cannot tell.
"""

from typing import NamedTuple

import numpy as np

from ..blocks.distance.metrics import (
    ANY_GOWER,
    CHEBYSHEV,
    MANHATTAN,
    MINKOWSKI,
    RIGHT_ANGLE,
    TileMetric,
    is_in,
)
from ..blocks.distance.quantized import UP, encode, row_terms, tile_bounds
from ..blocks.distance.sparse import Csr
from ..blocks.distance.tiles import (
    ABSOLUTE,
    CAPPED,
    LARGEST,
    SQUARE,
    TILE_ROWS,
    accumulate,
    distance_tile,
    four_rows,
    gower_features,
    gower_weight,
    pack,
    row_numbers,
    squared_distance,
    sweep,
)
from ..blocks.product import Rows, Tile
from ..runtime import Array, block_range, driver, inline, jit
from ..vector import (
    Vector,
    bits,
    carve,
    cast,
    element,
    fma,
    gather,
    lane_numbers,
    load,
    load_as,
    load_doubles,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
    trailing_zeros,
    where,
)
from .groups import ABSENT, NO_GROUP, Groups, group_of_node, group_of_row
from .tree import AXIS, FIRST, PACKET, RIGHT, START, STOP, InverseSizes, Tree

_HALF = PACKET // 2
_MAX_PACKET = 32
# The most rows that one call of `next_hits` looks at, before radii can shrink again.
CHUNK = 32
ANY_ROW = 2**31 - 1

# The fields of `Packet.state`. No position from LIMIT on is needed, though some may be found.
# With IN_ORDER set, rows are found by position, not roughly nearest first.
_DEPTH, _ROW, _ROWS_END, _LIVE, _LANE, _FIRST, _COUNT, _HITS, LIMIT, IN_ORDER = range(10)

# In `ZeroNorms.of_query`, in place of a position.
HAS_NORM = -2
NOT_INDEXED = -1


class ZeroNorms(NamedTuple):
    """Under an angular metric, the rows without a direction. Both are empty if there are none.

    They lie at the origin, where they seem nearer than they are, so pruning misses none.
    """

    of_row: Array  # (n,) uint8: a flag, by position
    of_query: Array  # int32: the position of a query of zero norm, NOT_INDEXED or HAS_NORM


class Batch(NamedTuple):
    """Queries, and where their distances come from."""

    tree: Tree
    points: Array  # (any, d) float64
    queries: Array  # int32: which of the points, or of the caller's rows, to search from
    precomputed: Csr  # if the tree has no nodes, each query's distances; dense without indices
    block_size: int  # in queries
    zero_norms: ZeroNorms


class Packet(NamedTuple):
    queries: Array  # (PACKET,) int32
    radius: Array  # (PACKET,) rows up to this distance are hits
    last: Array  # (PACKET,) int32: of rows exactly at the radius, only lower-numbered ones matter
    group: Array  # (PACKET,) int32: rows of this group are passed over
    inverse_sizes: Array  # (PACKET,) the queries' own, if the tree has any
    zero_norms: Array  # (PACKET,) int32, from `ZeroNorms.of_query`; empty if that is
    # Hit `h` is slot `hits[h]`: the row at `positions[slot]`, for the lanes in `masks[slot]`.
    hits: Array
    positions: Array
    masks: Array
    distances: Array  # (CHUNK, PACKET)
    panels: Array  # the queries, as two panels
    floats: Array
    codes: Array
    stack: Array
    state: Array


@jit(allocates=True)
def new_packet(batch: Batch, arena: Array | None = None) -> Packet:
    d = batch.points.shape[1]
    code_width = batch.tree.prefilter.codes.shape[1]
    return Packet(
        carve(arena, (PACKET,), np.int32),
        carve(arena, (PACKET,), np.float64),
        carve(arena, (PACKET,), np.int32),
        carve(arena, (PACKET,), np.int32),
        carve(arena, (PACKET,), np.float64),
        carve(arena, (PACKET if len(batch.zero_norms.of_query) else 0,), np.int32),
        carve(arena, (CHUNK,), np.int32),
        carve(arena, (CHUNK,), np.int32),
        carve(arena, (CHUNK,), np.int64),
        carve(arena, (CHUNK, PACKET), np.float64),
        carve(arena, (d * PACKET,), np.float64),
        carve(arena, ((d + 1) * PACKET,), np.float32),
        carve(arena, (code_width * PACKET,), np.int32),
        carve(arena, (64,), np.int32),
        carve(arena, (10,), np.int64),
    )


@driver
def packet_words(d: int) -> int:
    """The most of an arena that a packet takes, on any CPU."""
    return (CHUNK + 16 + 2 * d) * _MAX_PACKET + 256


@inline
def packet_starts(block: int, batch: Batch) -> range:
    first, stop = block_range(block, batch.block_size, len(batch.queries))
    return range(first, stop, PACKET)


@inline
def _load_inverse_sizes(inverse_sizes: InverseSizes | None, packet: Packet) -> None:
    if inverse_sizes is not None:
        store(packet.inverse_sizes, 0, gather(inverse_sizes.of_row, load(packet.queries, 0), 0))


@inline
def _divisor(inverse_sizes: InverseSizes | None, own: Vector, at: int, of_node: bool) -> Vector:
    """What divides the distances to a row or a node. A constant 1 compiles to nothing."""
    if inverse_sizes is None:
        return where(False, own, 1.0)  # in the type of `own`, as Numba wants of both branches
    return own + element(inverse_sizes.of_node if of_node else inverse_sizes.of_row, at)


@jit
def load_packet(batch: Batch, packet: Packet, first: int, radius: float) -> int:
    """Begin the search for the queries from `first` on, and return how many lanes they fill."""
    count = min(PACKET, len(batch.queries) - first)
    state = packet.state
    store(
        packet.queries,
        0,
        gather(batch.queries, row_numbers(packet.queries, first, first + count), 0),
    )
    store(
        packet.radius,
        0,
        where(
            lane_numbers(packet.queries) < count,
            cast(splat(np.float32, 0), np.float64) + radius,
            -1,
        ),
    )
    _load_inverse_sizes(batch.tree.inverse_sizes, packet)
    for lane in range(len(packet.zero_norms)):
        packet.zero_norms[lane] = batch.zero_norms.of_query[packet.queries[lane]]
    store(packet.last, 0, splat(packet.last, ANY_ROW))
    store(packet.group, 0, splat(packet.group, NO_GROUP))
    state[_ROW] = state[_ROWS_END] = state[IN_ORDER] = packet.stack[0] = 0
    state[_DEPTH] = 1
    state[_LANE] = -1
    state[_FIRST] = first
    state[_COUNT] = count
    state[LIMIT] = ANY_ROW
    for lane in range(0, count if len(batch.tree.nodes) else 0, _HALF):
        rows = load_as(packet.panels, packet.queries, lane)
        pack(batch.points, rows, packet.panels, lane * batch.points.shape[1], None, 1.0)
    if len(packet.codes):
        encode(
            batch.points,
            load(packet.queries, 0),
            batch.tree.prefilter.frame,
            packet.floats,
            packet.codes,
        )
    return count


@inline
def per_lane(array: Array, at: int) -> Vector:
    """One element for each lane of a packet."""
    return load_as(np.int32, array, at)


@inline
def in_mask(mask: int) -> Vector:
    """The reverse of `bits`, for a packet."""
    return ((splat(np.int32, 1) << lane_numbers(np.int32)) & mask) != 0


@inline
def _box_distance(step: int, tree: Tree, node: int, panels: Array, at: int) -> Vector:
    """Summed as the tiles sum, so that rounding never lifts it above a row's own distance."""
    d = tree.rows.shape[1]
    total = splat(panels, 0)
    for j in range(d):
        x = load(panels, at + j * _HALF)
        inside = minimum(
            maximum(x, element(tree.boxes, 2 * node * d + j)),
            element(tree.boxes, (2 * node + 1) * d + j),
        )
        total = accumulate(step, total, x, inside)
    return total * tree.slack


@inline
def _gower_box_distance(kind: int, tree: Tree, node: int, panels: Array, at: int) -> Vector:
    """As `_box_distance`. If a box holds a missing value, that is its least, and may cost less."""
    d = tree.rows.shape[1]
    total = splat(panels, 0)
    nothing = splat(panels, -0.0)
    weights = 0.0
    for j in range(gower_features(kind, tree.rows)):
        x = load(panels, at + j * _HALF)
        low = element(tree.boxes, 2 * node * d + j)
        inside = minimum(maximum(x, low), element(tree.boxes, (2 * node + 1) * d + j))
        least = minimum(accumulate(CAPPED, nothing, x, inside), accumulate(CAPPED, nothing, x, low))
        weight = gower_weight(kind, tree.rows, j)
        total = fma(least, weight, total)
        weights += weight
    return total / weights


@inline
def _gap(metric: TileMetric | None, tree: Tree, node: int, panels: Array, at: int) -> Vector:
    """A lower bound on the distance from each lane to the rows of a node."""
    if metric is None:
        return _box_distance(SQUARE, tree, node, panels, at)
    if metric.kind == MANHATTAN:
        return _box_distance(ABSOLUTE, tree, node, panels, at)
    if (metric.kind == CHEBYSHEV) | (metric.kind == MINKOWSKI):
        return _box_distance(LARGEST, tree, node, panels, at)
    if is_in(metric.kind, ANY_GOWER):
        return _gower_box_distance(metric.kind, tree, node, panels, at)
    return splat(panels, 0)


@inline
def _tile(metric: TileMetric | None, panels: Array, at: int, Y: Array, rows: Rows) -> Tile:
    if metric is None:
        return sweep(SQUARE, panels, at, Y, rows, 0, Y.shape[1])
    return distance_tile(metric, panels, at, Y, rows)


@inline
def _lanes_in_range(tree: Tree, node: int, packet: Packet) -> int:
    lanes_found = 0
    for lane in range(0, packet.state[_COUNT], _HALF):
        at = lane * tree.rows.shape[1]
        radius = load(packet.radius, lane)
        gap = _gap(tree.metric, tree, node, packet.panels, at)
        gap /= _divisor(tree.inverse_sizes, load(packet.inverse_sizes, lane), node, True)
        if len(packet.zero_norms):
            own = load_as(radius, packet.zero_norms, lane)
            inside = (own >= tree.nodes[node, START]) & (own < tree.nodes[node, STOP])
            gap = where(inside | (own == HAS_NORM), gap, RIGHT_ANGLE)
        early = load_as(radius, packet.last, lane) > element(tree.nodes, 5 * node + FIRST)
        lanes_found |= (bits(gap < radius) | (bits(gap == radius) & bits(early))) << lane
    return lanes_found


@inline
def _push_children(tree: Tree, packet: Packet, node: int, lane: int, depth: int) -> None:
    """The child on this lane's side of the cut goes on top."""
    right = element(tree.nodes, 5 * node + RIGHT)
    axis = element(tree.nodes, 5 * node + AXIS)
    panel = (lane & -_HALF) * tree.rows.shape[1]
    x = element(packet.panels, panel + axis * _HALF + (lane & (_HALF - 1)))
    near = where((x <= element(tree.cuts, node)) | (packet.state[IN_ORDER] != 0), node + 1, right)
    packet.stack[np.uintp(depth)] = node + 1 + right - near
    packet.stack[np.uintp(depth + 1)] = near


@inline
def _lanes_needing(tree: Tree, node: int, packet: Packet, groups: Groups) -> int:
    if element(tree.nodes, 5 * node + START) >= packet.state[LIMIT]:
        return 0
    wanted = -1
    if len(groups.parents):
        group = group_of_node(groups, tree.nodes, node)
        wanted = bits(load(packet.group, 0) != group) * (group != ABSENT)
    return wanted & _lanes_in_range(tree, node, packet) if wanted else 0


@inline
def _next_leaf(tree: Tree, packet: Packet, groups: Groups) -> bool:
    state = packet.state
    stack = packet.stack
    depth = packet.state[_DEPTH]
    if depth and stack[0] == 0:  # the way down to the first lane's own leaf needs no tests
        while element(tree.nodes, 5 * element(stack, depth - 1) + RIGHT):
            _push_children(tree, packet, element(stack, depth - 1), 0, depth - 1)
            depth += 1
    while depth:
        depth -= 1
        node = element(stack, depth)
        live = _lanes_needing(tree, node, packet, groups)
        if live and element(tree.nodes, 5 * node + RIGHT):
            _push_children(tree, packet, node, trailing_zeros(live), depth)
            depth += 2
        elif live:
            state[_DEPTH] = depth
            state[_LIVE] = live
            state[_ROW], state[_ROWS_END] = tree.nodes[node, START], tree.nodes[node, STOP]
            return True
    state[_DEPTH] = 0
    return False


@inline
def _measure_rows(tree: Tree, packet: Packet, first: int, stop: int) -> None:
    d = tree.rows.shape[1]
    for lane in range(0, PACKET, _HALF):
        if not (packet.state[_LIVE] >> lane) & (2**_HALF - 1):
            continue
        radius = load(packet.radius, lane)
        own = load(packet.inverse_sizes, lane)
        for row in range(first, stop, TILE_ROWS):
            slot = np.uintp(row - first)
            for distance in _tile(
                tree.metric, packet.panels, lane * d, tree.rows, four_rows(row, stop, d)
            ):
                distance /= _divisor(
                    tree.inverse_sizes, own, min(first + np.intp(slot), stop - 1), False
                )
                store(packet.distances, np.intp(slot) * PACKET + lane, distance)
                packet.masks[slot] |= bits(distance <= radius) << lane
                slot += np.uintp(1)


@inline
def _filter_rows(tree: Tree, packet: Packet, first: int, stop: int) -> None:
    """Mark the pairs that the quantized filter cannot rule out."""
    prefilter = tree.prefilter
    d = tree.rows.shape[1]
    radius = per_lane(packet.radius, 0)
    terms = row_terms(reinterpret(load(packet.codes, len(packet.codes) - PACKET)), d)
    radius, open_lanes, own = (
        radius * prefilter.frame.scale**2,
        bits(radius >= 0),
        per_lane(packet.inverse_sizes, 0),
    )
    for row in range(first, stop, TILE_ROWS):
        slot = np.uintp(row - first)
        for bound in tile_bounds(prefilter, packet.codes, terms, row):
            divisor = _divisor(tree.inverse_sizes, own, min(first + np.intp(slot), stop - 1), False)
            limit = cast(radius * divisor, np.float32) * UP
            packet.masks[slot] = open_lanes & ~bits(bound > limit)
            slot += np.uintp(1)


@inline
def _confirm(batch: Batch, packet: Packet, slot: int) -> int:
    mask = pending = packet.masks[slot]
    while pending:
        lane = trailing_zeros(pending)
        distance = squared_distance(
            batch.points, packet.queries[lane], batch.tree.rows, packet.positions[slot]
        )
        distance /= _divisor(
            batch.tree.inverse_sizes, packet.inverse_sizes[lane], packet.positions[slot], False
        )
        packet.distances[slot, lane] = distance
        mask ^= np.int64(distance > packet.radius[lane]) << lane
        pending &= pending - 1
    return mask


@jit
def _set_right_angles(of_row: Array, packet: Packet, slot: int) -> int:
    """Correct a hit's distances where either row has zero norm. Returns the lanes in range."""
    own = load(packet.zero_norms, 0)
    position = packet.positions[slot]
    apart = (own != position) & ((own != HAS_NORM) | (splat(own, of_row[position]) != 0))
    distances = where(apart, RIGHT_ANGLE, per_lane(packet.distances, slot * PACKET))
    store(packet.distances, slot * PACKET, distances)
    return packet.masks[slot] & bits(distances <= per_lane(packet.radius, 0))


@inline
def _read_precomputed(batch: Batch, packet: Packet) -> int:
    """Fill slots from the given rows, one lane after another; -1 when there are no more."""
    precomputed = batch.precomputed
    state = packet.state
    count = 0
    while state[_ROW] == state[_ROWS_END] or packet.radius[state[_LANE]] < 0:
        if state[_LANE] + 1 == state[_COUNT]:
            return -1
        state[_LANE] += 1
        row = state[_FIRST] + state[_LANE]
        state[_ROW], state[_ROWS_END] = precomputed.indptr[row], precomputed.indptr[row + 1]
    lane = state[_LANE]
    at = state[_ROW]
    end = state[_ROWS_END]
    radius = packet.radius[lane]
    start = precomputed.indptr[state[_FIRST] + lane]
    while at < end and count < CHUNK:
        near = bits(load_doubles(precomputed.data, at, end - at) <= radius)
        if not near:
            at += _HALF
            continue
        at += trailing_zeros(near)
        if at < end:
            packet.positions[count] = (
                np.intp(precomputed.indices[at]) if len(precomputed.indices) else at - start
            )
            packet.masks[count], packet.distances[count, lane] = 1 << lane, precomputed.data[at]
            count += 1
            at += 1
    state[_ROW] = min(at, end)
    return count


@inline
def next_hits(batch: Batch, packet: Packet, groups: Groups) -> bool:
    """Search a little further, unless the search is over. It may find no `hits`."""
    tree = batch.tree
    state = packet.state
    masks = packet.masks
    found = 0
    if not len(tree.nodes):
        count = _read_precomputed(batch, packet)
        if count < 0:
            return False
    else:
        if state[_ROW] == state[_ROWS_END] and not _next_leaf(tree, packet, groups):
            return False
        first = state[_ROW]
        count = min(CHUNK, state[_ROWS_END] - state[_ROW])
        state[_ROW] += count
        for slot in range(CHUNK):
            masks[slot] = 0
            packet.positions[slot] = first + slot
        if len(packet.codes):
            _filter_rows(tree, packet, first, first + count)
        else:
            _measure_rows(tree, packet, first, first + count)
    for slot in range(count):
        packet.hits[np.uintp(found)] = slot
        found += masks[slot] != 0
    state[_HITS] = found
    if not (len(groups.parents) or len(packet.codes) or len(packet.zero_norms)):
        return True
    count = found
    found = 0
    for hit in range(count):
        slot = packet.hits[hit]
        if len(groups.parents):
            group = group_of_row(groups, element(packet.positions, slot))
            masks[np.uintp(slot)] &= bits(load(packet.group, 0) != group) * (group != ABSENT)
        if len(packet.codes):
            masks[slot] = _confirm(batch, packet, slot)
        if len(packet.zero_norms):
            masks[slot] = _set_right_angles(batch.zero_norms.of_row, packet, slot)
        packet.hits[np.uintp(found)] = slot
        found += element(masks, slot) != 0
    state[_HITS] = found
    return True


@inline
def hits(packet: Packet) -> range:
    return range(packet.state[_HITS])


@inline
def read_hit(packet: Packet, hit: int) -> tuple[int, int, int]:
    """A hit's position, its mask of lanes, and where its distances start."""
    slot = element(packet.hits, hit)
    return element(packet.positions, slot), element(packet.masks, slot), slot * PACKET
