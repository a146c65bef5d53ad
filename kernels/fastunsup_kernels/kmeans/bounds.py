"""Lloyd's assignment step, skipping the centres that the triangle inequality rules out.

Each row keeps an upper bound on the distance to its centre and, for each group of centres, a lower
bound on the distance to the others in it. Ding et al., "Yinyang k-means", 2015; with one group it
is Hamerly, "Making k-means even faster", 2010. Bounds are float32 in the sieve's scaled units and
always rounded outwards, so the labels are exactly those of `nearest_centers`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..distance.nearest import rows_per_block
from ..distance.sieve import DOWN, UP, Sieve, make_sieve, scale_for, screen
from ..distance.tiles import TILE_ROWS, squared_distance
from ..runtime import Array, block_range, count_blocks, inline, jit, kernel
from ..vector import (
    bits,
    cast,
    element,
    empty,
    fma,
    gather,
    lanes,
    load,
    minimum,
    splat,
    store,
)

# Smaller groups rule out more centres, but a row is transposed again for each group that it meets.
GROUP_SIZE = 24
# Below this many features, comparing with every centre is cheaper than keeping groups.
LEAST_GROUPED_WORK = 1024
_MOST_BLOCK_ROWS = 2048
# Keeps a bound valid when the scaled distance underflows float32.
_TINY = 2.0**-100


class Groups(NamedTuple):
    order: Array  # (k,) int32: the centre in each slot of the sieve
    of_center: Array  # (k,) int32
    size: int  # slots in each group, in whole tiles


class Bounds(NamedTuple):
    """Rows are padded to whole blocks."""

    labels: Array  # (rows,) int32
    upper: Array  # (rows,) float32
    lower: Array  # (blocks, groups, rows in a block) float32


class _Search(NamedTuple):
    """One block's rows and working space. Rows are numbered from the block's first."""

    first: int
    labels: Array
    upper: Array
    lower: Array  # (groups, rows)
    floor: Array  # a lower bound on the distance to the row's own centre
    doubtful: Array  # uint32 rows whose label may change
    listed: Array  # uint32 rows that meet the current group
    panel: Array
    found: Array  # (3, lanes) float32
    winners: Array  # (lanes,) int32


@inline
def _above(distance: float) -> float:
    return np.float32(distance + _TINY) * UP


@inline
def _below(distance: float) -> float:
    return np.float32(distance - _TINY) * DOWN


@jit
def _loosen(search: _Search, count: int, drift: Array, group_drift: Array) -> int:
    """Widen the bounds by how far the centres moved, and list the rows where they overlap."""
    upper, lower, found = search.upper, search.lower, 0
    for row in range(0, count, lanes(upper)):
        high = (load(upper, row) + gather(drift, load(search.labels, row), 0)) * UP
        store(upper, row, high)
        least = splat(upper, np.inf)
        for group in range(len(lower)):
            at = group * len(upper) + row
            low = fma(load(lower, at), DOWN, -group_drift[group])
            store(lower, at, low)
            least = minimum(least, low)
        overlap = bits(least <= high)
        for lane in range(lanes(upper)):
            search.doubtful[np.uintp(found)] = row + lane
            found += (overlap >> lane) & 1
    while found and search.doubtful[found - 1] >= count:
        found -= 1
    return found


@inline
def _list_overlapping(search: _Search, group: int, count: int) -> int:
    found = 0
    for position in range(count):
        row = search.doubtful[position]
        search.listed[np.uintp(found)] = row
        found += element(search.lower, group * len(search.upper) + row) <= search.upper[row]
    return found


@jit
def _meet_group(
    search: _Search, count: int, group: int, X: Array, sieve: Sieve, groups: Groups
) -> None:
    """Screen the listed rows against one group, and adopt any centre that looks nearer."""
    listed, found, width = search.listed, search.found, lanes(search.panel)
    labels, upper, floor, lower = search.labels, search.upper, search.floor, search.lower
    slots = block_range(group, groups.size, len(groups.order))
    for spare in range(count, count + width):
        listed[spare] = 0
    for start in range(0, count, width):
        offsets = (cast(load(listed, start), np.int64) + search.first) * X.shape[1]
        slot, low, high, other_low = screen(sieve, X, offsets, search.panel, slots[0], slots[1])
        store(search.winners, 0, gather(groups.order, slot, 0))
        store(found, 0, low)
        store(found, width, minimum(high, np.inf))
        store(found, 2 * width, other_low)
        for lane in range(min(width, count - start)):
            row, winner = element(listed, start + lane), search.winners[lane]
            label = labels[row]
            adopt = (winner == label) | (element(found, width + lane) < upper[row])
            lower[np.uintp(group), row] = element(found, 2 * width * adopt + lane)
            if adopt & (winner != label):
                home = np.uintp(element(groups.of_center, label))
                lower[home, row] = minimum(lower[home, row], floor[row])
                labels[row], upper[row] = winner, element(found, width + lane)
                floor[row] = element(found, lane)
            elif adopt:
                upper[row] = minimum(upper[row], element(found, width + lane))
                floor[row] = element(found, lane)


@jit
def _settle(
    search: _Search, row: int, X: Array, centers: Array, scale: float, groups: Groups
) -> None:
    """Decide by direct differences among the groups that the bounds leave open."""
    i, label, lower = search.first + row, search.labels[row], search.lower
    best = squared_distance(X, i, centers, label)
    for group in range(len(lower)):
        if lower[group, row] > _above(math.sqrt(best) * scale):
            continue
        lower[group, row] = np.inf
        first, stop = block_range(group, groups.size, len(groups.order))
        for slot in range(first, stop):
            rival = groups.order[slot]
            if rival == label:
                continue
            square = squared_distance(X, i, centers, rival)
            if square < best or (square == best and rival < label):
                best, square, label, rival = square, best, rival, label
            home = groups.of_center[rival]
            lower[home, row] = minimum(lower[home, row], _below(math.sqrt(square) * scale))
    search.labels[row], search.upper[row] = label, _above(math.sqrt(best) * scale)


@kernel
def _assign(
    block: int,
    X: Array,
    centers: Array,
    sieve: Sieve,
    groups: Groups,
    drift: Array,
    group_drift: Array,
    bounds: Bounds,
) -> None:
    n_groups, size, width = len(group_drift), bounds.lower.shape[2], lanes(np.float32)
    first, stop = block_range(block, size, len(X))
    search = _Search(
        first,
        bounds.labels[first : first + size],
        bounds.upper[first : first + size],
        bounds.lower[block],
        empty((size,), np.float32),
        empty((size + 1,), np.uint32),
        empty((size + width,), np.uint32),
        empty((X.shape[1] * width,), np.float32),
        empty((3, width), np.float32),
        empty((width,), np.int32),
    )
    count = _loosen(search, stop - first, drift, group_drift)
    for position in range(count):
        row = search.doubtful[position]
        if n_groups == 1:  # the row will meet its own centre anyway
            search.upper[row] = search.floor[row] = np.inf
        else:
            square = squared_distance(X, first + row, centers, search.labels[row])
            distance = math.sqrt(square) * sieve.scale
            search.upper[row], search.floor[row] = _above(distance), _below(distance)
    for group in range(n_groups):
        _meet_group(search, _list_overlapping(search, group, count), group, X, sieve, groups)
    for group in range(n_groups):
        for position in range(_list_overlapping(search, group, count)):
            _settle(search, np.intp(search.listed[position]), X, centers, sieve.scale, groups)


@jit(entry=True)
def _fill_drift(
    shifts: Array, scale: float, groups: Groups, drift: Array, group_drift: Array
) -> None:
    for group in range(len(group_drift)):
        group_drift[group] = 0
    for c in range(len(shifts)):
        drift[c] = _above(math.sqrt(shifts[c]) * scale) * UP
        group_drift[groups.of_center[c]] = max(group_drift[groups.of_center[c]], drift[c])


def _order_by_place(centers: Array, members: Array, size: int) -> Array:
    """Halve the centres along a long axis until each run of `size` lies close together."""
    if len(members) <= size:
        return members
    points = centers[members] - centers[members].mean(axis=0, dtype=np.float64)
    axis = points[np.einsum("ij,ij->i", points, points).argmax()]
    members = members[np.argsort(np.einsum("ij,j->i", points, axis), kind="stable")]
    halves = np.split(members, [count_blocks(len(members), size) // 2 * size])
    return np.concatenate([_order_by_place(centers, half, size) for half in halves])


def _group(centers: Array) -> Groups:
    k, d = centers.shape
    # At most d groups, so that the bounds are no larger than the data.
    count = min(count_blocks(k, GROUP_SIZE), d) if k * d >= LEAST_GROUPED_WORK else 1
    size = count_blocks(k, count * TILE_ROWS) * TILE_ROWS
    order = _order_by_place(centers, np.arange(k, dtype=np.int32), size)
    of_center = np.empty(k, np.int32)
    of_center[order] = np.arange(k) // size
    return Groups(order, of_center, size)


class BoundedAssignment:
    """The labels of dense rows, kept up to date as the centres move.

    `largest` is the largest magnitude in `X` and in any centres to come.
    """

    def __init__(self, X: Array, centers: Array, largest: float) -> None:
        n, k = len(X), len(centers)
        self._X, self._groups, self._scale = X, _group(centers), scale_for(largest, X)
        n_groups = count_blocks(k, self._groups.size)
        self._row_cost = 3 + 0.03 * centers.size
        size = rows_per_block(n, self._row_cost, _MOST_BLOCK_ROWS)
        blocks = count_blocks(n, size)
        self._bounds = Bounds(
            np.zeros(blocks * size, np.int32),
            np.zeros(blocks * size, np.float32),
            np.zeros((blocks, n_groups, size), np.float32),
        )
        self._drift = np.empty(k, np.float32), np.empty(n_groups, np.float32)
        self.labels = self._bounds.labels[:n]

    def update(self, centers: Array, shifts: Array) -> None:
        """Relabel for `centers`, which lie at squared distances `shifts` from the last ones."""
        X, groups, bounds = self._X, self._groups, self._bounds
        _fill_drift(shifts, self._scale, groups, *self._drift)
        sieve = make_sieve(centers, groups.order, self._scale)
        cost = len(X) * self._row_cost
        _assign(len(bounds.lower), cost, X, centers, sieve, groups, *self._drift, bounds)

    def reassign(self, rows: Array, label: int) -> None:
        """Impose a label until the next update, which searches these rows afresh."""
        self.labels[rows] = label
        blocks, places = np.divmod(rows, self._bounds.lower.shape[2])
        self._bounds.lower[blocks, :, places] = 0
