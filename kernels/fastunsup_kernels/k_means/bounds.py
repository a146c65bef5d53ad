"""Lloyd's assignment step, skipping the centres that the triangle inequality rules out.

Each row keeps an upper bound on the distance to its centre and, for each group of centres, a lower
bound on the distance to the others in it. Ding et al., "Yinyang k-means", 2015; with one group it
is Hamerly, "Making k-means even faster", 2010. Bounds are float32 in the filter's scaled units and
always rounded outwards, so the labels are exactly those of `nearest_centers`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..blocks.distance.nearest import rows_per_block
from ..blocks.distance.quantized import (
    DOWN,
    UP,
    Frame,
    QuantizedFilter,
    Workspace,
    above,
    bound_pairs,
    code_width,
    encode_rows,
    fill_filter,
    make_filter,
    make_workspace,
    screen,
)
from ..blocks.distance.tiles import TILE_ROWS, pack, squared_distance
from ..runtime import (
    Array,
    block_range,
    count_blocks,
    driver,
    inline,
    jit,
    kernel,
    require_memory,
    stands_in_for,
)
from ..vector import (
    append_lanes,
    bits,
    element,
    empty,
    extract,
    fma,
    gather,
    lane_numbers,
    lanes,
    load,
    maximum,
    minimum,
    prefetch,
    scatter,
    splat,
    store,
    trailing_zeros,
    where,
)
from .sums import Moves

# Smaller groups rule out more centres, but a row is transposed again for each group that it meets.
GROUP_SIZE = 32
# With fewer values than this in all the centres, meeting them all is cheaper than keeping groups.
MIN_GROUPED_WORK = 1024
_MAX_BLOCK_ROWS = 2048


class Groups(NamedTuple):
    order: Array  # (k,) int32: the centre in each slot of the filter
    slots: Array  # (k,) int32: the slot of each centre
    size: int  # slots in each group, in whole tiles


class Bounds(NamedTuple):
    """Rows are padded to whole blocks."""

    labels: Array  # (rows,) int32
    upper: Array  # (rows,) float32
    lower: Array  # (blocks, groups, rows in a block) float32
    moves: Moves  # the last update's, at the start of each block's part
    move_counts: Array  # (blocks,)


class _Search(NamedTuple):
    X: Array
    codes: Array
    prefilter: QuantizedFilter
    groups: Groups
    drift: Array  # (k,) float32: how far each centre has just moved
    group_drift: Array  # the most in each group


class _Block(NamedTuple):
    """One block's part of the `Bounds`, and its working space. Rows count from its first."""

    size: int
    labels: Array  # a copy
    upper: Array
    lower: Array  # (groups, rows)
    floor: Array  # a lower bound on the distance to the row's own centre
    listed: Array  # int32: the rows in hand


@kernel
def _encode(block: int, size: int, X: Array, frame: Frame, codes: Array) -> None:
    """Reads `X` (n, d). Writes a block of `codes` (n, code_width(d))."""
    first, stop = block_range(block, size, len(X))
    rows = empty((stop - first,), np.int32)
    for row in range(len(rows)):
        rows[row] = row
    encode_rows(X[first:stop], rows, frame, codes[first:stop])


@inline
def _close_list(block: _Block, found: int) -> int:
    """Drop the padding rows, and fill the last vector with repeats of the last row."""
    while found and block.listed[found - 1] >= block.size:
        found -= 1
    if found:
        store(block.listed, found, splat(block.listed, block.listed[found - 1]))
    return found


@inline
def _loosen(block: _Block, labels: Array, drift: Array, group_drift: Array) -> int:
    """Widen the bounds by how far the centres moved, and list the rows where they overlap."""
    upper = block.upper
    lower = block.lower
    found = 0
    for row in range(0, block.size, lanes(upper)):
        store(block.labels, row, load(labels, row))
        high = (load(upper, row) + gather(drift, load(labels, row), 0)) * UP
        store(upper, row, high)
        least = splat(upper, np.inf)
        for group in range(len(lower)):
            at = group * len(upper) + row
            low = fma(load(lower, at), DOWN, -group_drift[group])
            store(lower, at, low)
            least = minimum(least, low)
        found = append_lanes(block.listed, found, row, least <= high)
    return _close_list(block, found)


@inline
def _list_overlapping(block: _Block, group: int) -> int:
    upper = block.upper
    found = 0
    for row in range(0, block.size, lanes(upper)):
        overlap = load(block.lower, group * len(upper) + row) <= load(upper, row)
        found = append_lanes(block.listed, found, row, overlap)
    return _close_list(block, found)


@inline
def _prefetch_listed(block: _Block, start: int, found: int, codes: Array) -> None:
    """Start on the codes of the rows that come two vectors after `start`."""
    for position in range(start + 2 * lanes(codes), min(start + 3 * lanes(codes), found)):
        prefetch(codes, element(block.listed, position) * codes.shape[1])


@inline
def _tighten(
    block: _Block,
    found: int,
    codes: Array,
    prefilter: QuantizedFilter,
    groups: Groups,
    space: Workspace,
) -> None:
    """Bound the listed rows' distances to their own centres afresh."""
    for start in range(0, found, lanes(codes)):
        _prefetch_listed(block, start, found, codes)
        rows = load(block.listed, start)
        slots = gather(groups.slots, gather(block.labels, rows, 0), 0)
        low, high = bound_pairs(prefilter, space, codes, rows, slots)
        scatter(block.floor, rows, 0, low)
        scatter(block.upper, rows, 0, high)


@inline
def _challenge(
    block: _Block,
    row: int,
    rival: int,
    low: float,
    high: float,
    X: Array,
    prefilter: QuantizedFilter,
    groups: Groups,
) -> bool:
    """Make `rival`, whose distance lies from `low` to `high`, the row's centre if it is nearer."""
    label = block.labels[row]
    floor = block.floor[row]
    if high >= floor:
        held = squared_distance(X, row, prefilter.centers, label)
        offered = squared_distance(X, row, prefilter.centers, rival)
        if held < offered or (held == offered and label < rival):
            return False
    home = groups.slots[label] // groups.size
    block.lower[home, row] = minimum(block.lower[home, row], floor)
    block.labels[row] = rival
    block.floor[row] = low
    block.upper[row] = high
    return True


@inline
def _meet_group(
    block: _Block,
    found: int,
    group: int,
    X: Array,
    codes: Array,
    prefilter: QuantizedFilter,
    groups: Groups,
    space: Workspace,
) -> None:
    """Find each listed row's nearest centre in one group, and adopt it if it is the nearer."""
    slots = block_range(group, groups.size, len(groups.order))
    alone = len(block.lower) == 1
    for start in range(0, found, lanes(codes)):
        rows = load(block.listed, start)
        if alone:  # with groups, tightening has fetched the codes
            _prefetch_listed(block, start, found, codes)
        pack(codes, rows, space.panel, 0, None, 1.0)
        ceiling = splat(block.upper, np.inf) if alone else gather(block.upper, rows, 0)
        winner, low, high, other_low = screen(prefilter, space, X, rows, slots, ceiling)
        if alone:
            scatter(block.labels, rows, 0, winner)
            scatter(block.upper, rows, 0, high)
            scatter(block.lower[0], rows, 0, other_low)
            continue
        own = winner == gather(block.labels, rows, 0)
        near = low <= ceiling
        scatter(block.lower[group], rows, 0, where(own, other_low, low))
        rivals = bits(near & (lane_numbers(rows) < found - start)) & ~bits(own)
        while rivals:
            lane = trailing_zeros(rivals)
            row = extract(rows, lane)
            rival = extract(winner, lane)
            if _challenge(
                block, row, rival, extract(low, lane), extract(high, lane), X, prefilter, groups
            ):
                block.lower[group, row] = extract(other_low, lane)
            rivals &= rivals - 1


@inline
def _record_moves(block: _Block, first: int, labels: Array, moves: Moves) -> int:
    """Write back the labels that changed, list them from `first` on, and return their number."""
    found = 0
    for row in range(0, block.size, lanes(labels)):
        found = append_lanes(block.listed, found, row, load(labels, row) != load(block.labels, row))
    for position in range(found):
        moved = np.uintp(block.listed[position])
        at = np.uintp(first + position)
        moves.rows[at], moves.old[at] = first + np.intp(moved), labels[moved]
        moves.new[at] = labels[moved] = block.labels[moved]
    return found


@kernel
def _assign(index: int, search: _Search, bounds: Bounds) -> None:
    """Give a block of rows their nearest centres.

    Reads `search`. Updates the block's part of `bounds`, and lists its moves there.
    """
    X, codes, prefilter, groups, drift, group_drift = search
    n_groups = len(group_drift)
    size = bounds.lower.shape[2]
    first, stop = block_range(index, size, len(X))
    block = _Block(
        stop - first,
        empty((size,), np.int32),
        bounds.upper[first : first + size],
        bounds.lower[index],
        empty((size,), np.float32),
        empty((size + lanes(codes),), np.int32),
    )
    X = X[first:stop]
    codes = codes[first:stop]
    labels = bounds.labels[first : first + size]
    found = _loosen(block, labels, drift, group_drift)
    space = make_workspace(prefilter, groups.size)
    if n_groups > 1:
        _tighten(block, found, codes, prefilter, groups, space)
    for group in range(n_groups):
        if n_groups > 1:
            found = _list_overlapping(block, group)
        _meet_group(block, found, group, X, codes, prefilter, groups, space)
    bounds.move_counts[index] = _record_moves(block, first, labels, bounds.moves)


@jit(entry=True)
def _compact(bounds: Bounds) -> int:
    """Make one list of the blocks' moves in `bounds`, and return its length."""
    rows, old, new = bounds.moves
    count = 0
    for block in range(len(bounds.move_counts)):
        first = block * bounds.lower.shape[2]
        for at in range(np.uintp(first), np.uintp(first + bounds.move_counts[block])):
            to = np.uintp(count)
            rows[to], old[to], new[to] = rows[at], old[at], new[at]
            count += 1
    return count


@jit(entry=True, allocates=True)
def _follow_centers(shifts: Array, search: _Search) -> None:
    """Reads `shifts` (k,), the centres' squared moves. Writes the filter and drifts of `search`."""
    fill_filter(search.prefilter)
    groups = search.groups
    drift = search.drift
    group_drift = search.group_drift
    scale = search.prefilter.frame.scale
    for group in range(len(group_drift)):
        group_drift[group] = 0
    for c in range(len(shifts)):
        drift[c], group = above(math.sqrt(shifts[c]) * scale) * UP, groups.slots[c] // groups.size
        group_drift[group] = maximum(group_drift[group], drift[c])


def _order_by_place(centers: Array, members: Array, size: int) -> Array:
    """Halve the centres along a long axis until each run of `size` lies close together."""
    if len(members) <= size:
        return members
    points = centers[members] - centers[members].mean(axis=0, dtype=np.float64)
    axis = points[np.einsum("ij,ij->i", points, points).argmax()]
    members = members[np.argsort(np.einsum("ij,j->i", points, axis), kind="stable")]
    halves = np.split(members, [count_blocks(len(members), size) // 2 * size])
    return np.concatenate([_order_by_place(centers, half, size) for half in halves])


@driver
def _group_size(k: int, d: int) -> int:
    # The codes take half the room of float32 data, and the bounds at most the other half.
    count = min(count_blocks(k, GROUP_SIZE), d // 2 + 1) if k * d >= MIN_GROUPED_WORK else 1
    return count_blocks(k, count * TILE_ROWS) * TILE_ROWS


def _group(centers: Array) -> Groups:
    size = _group_size(*centers.shape)
    order = _order_by_place(centers, np.arange(len(centers), dtype=np.int32), size)
    return Groups(order, order.argsort().astype(np.int32), size)


@stands_in_for(_group)
@jit(allocates=True)
def _group_as_numbered(centers: Array) -> Groups:
    """Any groups give the same labels."""
    k, d = centers.shape
    order = np.arange(k, dtype=np.int32)
    return Groups(order, order, _group_size(k, d))


class BoundedAssignment(NamedTuple):
    """The labels of dense rows, kept up to date as the centres move."""

    search: _Search
    bounds: Bounds
    labels: Array
    nanoseconds: float

    @driver
    def update(self, shifts: Array) -> Moves:
        """Relabel, now that the centres have moved by the squared distances `shifts`.

        The result is valid until the next update. At first, all rows are in cluster 0.
        """
        bounds = self.bounds
        _follow_centers(shifts, self.search)
        _assign(len(bounds.lower), self.nanoseconds, self.search, bounds)
        rows, old, new = bounds.moves
        counts = bounds.move_counts
        count = _compact(bounds) if len(counts) > 1 else counts[0]
        return Moves(rows[:count], old[:count], new[:count])

    @driver
    def reassign(self, rows: Array, label: int) -> None:
        """Impose a label until the next update, which searches these rows afresh."""
        _forget(rows, label, self.bounds)


@jit(entry=True)
def _forget(rows: Array, label: int, bounds: Bounds) -> None:
    """Reads `rows` (m,). In `bounds`, gives them the `label` and drops their lower bounds."""
    _, n_groups, size = bounds.lower.shape
    for row in rows:
        bounds.labels[row] = label
        for group in range(n_groups):
            bounds.lower[row // size, group, row % size] = 0


@driver
def bounded_assignment(X: Array, centers: Array, largest: float) -> BoundedAssignment:
    """`centers` is read again at each update. `largest` bounds the magnitudes in it and in `X`."""
    n, d = X.shape
    k = len(centers)
    groups = _group(centers)
    n_groups = count_blocks(k, groups.size)
    row_cost = 3 + 0.03 * centers.size
    size = rows_per_block(n, row_cost, _MAX_BLOCK_ROWS)
    blocks = count_blocks(n, size)
    prefilter = make_filter(centers, groups.order, largest)
    require_memory(n * (4 * (code_width(d) + n_groups) + 24), "k-means on {:,} rows", n)
    codes = np.empty((n, code_width(d)), np.int32)
    _encode(blocks, X.size, size, X, prefilter.frame, codes)
    drift = np.empty(k, np.float32)
    search = _Search(X, codes, prefilter, groups, drift, np.empty(n_groups, np.float32))
    bounds = Bounds(
        np.zeros(blocks * size, np.int32),
        np.zeros(blocks * size, np.float32),
        np.zeros((blocks, n_groups, size), np.float32),
        Moves(np.empty(n, np.intp), np.empty(n, np.int32), np.empty(n, np.int32)),
        np.empty(blocks, np.intp),
    )
    return BoundedAssignment(search, bounds, bounds.labels[:n], n * row_cost)
