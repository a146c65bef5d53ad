"""Each row's cheapest centre under prices, and the cheapest way to move a row between two clusters.

A row pays its squared distance to a centre plus that centre's price. An *exchange* from cluster a
to cluster b is the least that any row of a would add to its squared distance by going to b. Each
chunk of rows has a k by k table of them, and a tree takes the minimum of those tables. So moving a
row measures again only its cluster's few rows in one chunk, if the rows are in random order.
"""

from typing import NamedTuple

import numpy as np

from ...blocks.distance.nearest import rows_per_block
from ...blocks.distance.tiles import SQUARE, TILE_ROWS, four_rows, sweep
from ...runtime import (
    Array,
    aligned_array,
    block_range,
    count_blocks,
    inline,
    jit,
    kernel,
    read_only,
)
from ...vector import (
    VECTOR_BYTES,
    bits,
    cast,
    element,
    empty,
    lane_min,
    lane_numbers,
    lanes,
    load,
    load_first,
    minimum,
    splat,
    store,
    trailing_zeros,
    where,
)

_LANES = VECTOR_BYTES // 8
# The children of a node. More make the tree smaller, and each level slower to bring up to date.
_BRANCHES = 8
# A chunk has this many rows for each cluster. Fewer make a move cheaper, and the tree larger.
_MIN_CHUNK_SHARE = 2
_MAX_CHUNK_SHARE = 32


class Offer(NamedTuple):
    """Centres and their prices, padded to a `width` of whole vectors."""

    panels: Array  # (width / lanes, d, lanes) float64
    prices: Array  # (width + 1,): infinite in the padding. The last is that of spare places.


class Exchanges(NamedTuple):
    X: Array  # (n, d) float64
    labels: Array  # (n,) int32
    tables: Array  # (nodes, k, width): the chunks', then each level's, and last the root's
    levels: Array  # where each level starts among the nodes, and then their number
    chunk: int


def new_offer(centers: Array, prices: Array) -> Offer:
    """`prices` has one for each centre, and then that of spare places."""
    k, d = centers.shape
    count = count_blocks(k, _LANES)
    padded = np.zeros((count * _LANES, d))
    padded[:k] = centers
    offered = np.full(len(padded) + 1, np.inf)
    offered[:k] = prices[:k]
    offered[-1] = prices[k]
    return Offer(read_only(padded.reshape(count, _LANES, d).transpose(0, 2, 1).copy()), offered)


def new_exchanges(X: Array, k: int) -> Exchanges:
    """Room for them, which `fill_exchanges` fills."""
    n, d = X.shape
    chunk = k * min(max(max(k, 64) // d, _MIN_CHUNK_SHARE), _MAX_CHUNK_SHARE)
    counts = [count_blocks(n, chunk)]
    while counts[-1] > 1:
        counts.append(count_blocks(counts[-1], _BRANCHES))
    tables = aligned_array((sum(counts), k, count_blocks(k, _LANES) * _LANES), np.float64)
    return Exchanges(X, np.empty(n, np.int32), tables, np.cumsum([0, *counts]), chunk)


@inline
def _measure(X: Array, rows: tuple[int, int, int, int], panels: Array, squares: Array) -> None:
    """From the four rows that start at these offsets to every centre."""
    d = X.shape[1]
    width = squares.shape[1]
    for c in range(0, width, _LANES):
        tile = sweep(SQUARE, panels, c * d, X, rows, 0, d)
        store(squares, c, tile[0])
        store(squares, width + c, tile[1])
        store(squares, 2 * width + c, tile[2])
        store(squares, 3 * width + c, tile[3])


@inline
def first_least(values: Array, at: int, added: Array, width: int) -> int:
    """The first position of the least of ``values[at : at + width] + added[:width]``."""
    least = splat(values, np.inf)
    places = best = cast(lane_numbers(values), np.float64)
    for c in range(0, width, _LANES):
        sums = load(values, at + c) + load(added, c)
        best = where(sums < least, places + c, best)
        least = minimum(sums, least)
    return int(lane_min(where(least == lane_min(least), best, splat(best, np.inf))))


@inline
def _clear(tables: Array, at: int, count: int) -> None:
    for c in range(0, count, _LANES):
        store(tables, at + c, splat(tables, np.inf))


@inline
def _admit(tables: Array, node: int, cluster: int, squares: Array, r: int) -> None:
    """Let row `r` of `squares`, a member of `cluster`, lower that cluster's exchanges."""
    _, k, width = tables.shape
    at = (node * k + cluster) * width
    own = element(squares, r * width + cluster)
    for c in range(0, width, _LANES):
        store(tables, at + c, minimum(load(squares, r * width + c) - own, load(tables, at + c)))


@kernel
def _label(block: int, size: int, X: Array, offer: Offer, labels: Array, tables: Array) -> None:
    """Reads `X` (n, d) and `offer`. Writes a block of `labels` (n,).

    Unless `tables` is empty, it also writes the block's table there.
    """
    width = len(offer.prices) - 1
    first, stop = block_range(block, size, len(X))
    squares = empty((TILE_ROWS, width), np.float64)
    if len(tables):
        _clear(tables, block * tables.shape[1] * width, tables.shape[1] * width)
    for i in range(first, stop, TILE_ROWS):
        _measure(X, four_rows(i, stop, X.shape[1]), offer.panels, squares)
        count = min(TILE_ROWS, stop - i)
        for r in range(count):
            labels[i + r] = first_least(squares, r * width, offer.prices, width)
        for r in range(count if len(tables) else 0):
            _admit(tables, block, labels[i + r], squares, r)


@inline
def _children(levels: Array, level: int, place: int) -> tuple[int, int]:
    first = levels[level - 1] + place * _BRANCHES
    return first, min(first + _BRANCHES, levels[level])


@inline
def _merge(exchanges: Exchanges, level: int, place: int, at: int, count: int) -> None:
    """Make `count` entries of a node's table, from `at` on, the least of its children's."""
    tables = exchanges.tables
    size = tables.shape[1] * tables.shape[2]
    first, stop = _children(exchanges.levels, level, place)
    for c in range(at, at + count, _LANES):
        least = load(tables, first * size + c)
        for child in range(first + 1, stop):
            least = minimum(load(tables, child * size + c), least)
        store(tables, (exchanges.levels[level] + place) * size + c, least)


@kernel
def _merge_level(block: int, exchanges: Exchanges, level: int) -> None:
    """Reads the `tables` of the level below. Writes that of a node of this one."""
    _merge(exchanges, level, block, 0, exchanges.tables.shape[1] * exchanges.tables.shape[2])


def _row_nanoseconds(offer: Offer) -> float:
    return 15 + 0.15 * offer.panels.size


def cheapest_centers(X: Array, offer: Offer) -> Array:
    """Of equally cheap ones, the first."""
    labels = np.empty(len(X), np.int32)
    cost = _row_nanoseconds(offer)
    size = rows_per_block(len(X), cost, 4096)
    _label(count_blocks(len(X), size), len(X) * cost, size, X, offer, labels, np.empty((0, 0, 0)))
    return labels


def fill_exchanges(exchanges: Exchanges, offer: Offer) -> None:
    """Give each row its cheapest centre, and find the exchanges between those clusters."""
    X, labels, tables, levels, chunk = exchanges
    starts = levels.tolist()
    _label(starts[1], len(X) * _row_nanoseconds(offer), chunk, X, offer, labels, tables)
    for level in range(1, len(starts) - 1):
        count = starts[level + 1] - starts[level]
        _merge_level(count, 0.3 * count * _BRANCHES * tables[0].size, exchanges, level)


@inline
def _chunk_of_exchange(exchanges: Exchanges, source: int, target: int) -> int:
    tables, levels = exchanges.tables, exchanges.levels
    least = tables[-1, source, target]
    place = 0
    for level in range(len(levels) - 2, 0, -1):
        child, stop = _children(levels, level, place)
        while child < stop - 1 and tables[child, source, target] != least:
            child += 1
        place = child - levels[level - 1]
    return place


@inline
def _list_members(exchanges: Exchanges, chunk: int, cluster: int, members: Array) -> int:
    labels = exchanges.labels
    first, stop = block_range(chunk, exchanges.chunk, len(labels))
    count = 0
    for i in range(first, stop, lanes(labels)):
        found = bits(load_first(labels, labels, i, stop - i) == splat(labels, cluster))
        found &= (1 << min(stop - i, lanes(labels))) - 1
        while found:
            members[count] = i + trailing_zeros(found)
            count += 1
            found &= found - 1
    return count


@inline
def _cheapest_member(
    X: Array, panels: Array, members: Array, count: int, source: int, target: int
) -> int:
    """The place in `members` of the row that gives the exchange."""
    d = X.shape[1]
    here = source // _LANES * _LANES * d + source % _LANES
    there = target // _LANES * _LANES * d + target % _LANES
    least = np.inf
    best = 0
    for m in range(count):
        before = after = 0.0
        for j in range(d):
            x = element(X, members[m] * d + j)
            before += (x - element(panels, here + j * _LANES)) ** 2
            after += (x - element(panels, there + j * _LANES)) ** 2
        if after - before < least:
            least = after - before
            best = m
    return best


@jit
def exchange(
    exchanges: Exchanges, panels: Array, source: int, target: int, members: Array, squares: Array
) -> int:
    """Move the row that gives the exchange from `source` to `target`, and update the tree.

    `members` (chunk,) and `squares` (TILE_ROWS, width) are scratch. Returns the rows measured.
    """
    X, labels, tables, levels, _ = exchanges
    _, k, width = tables.shape
    d = X.shape[1]
    place = _chunk_of_exchange(exchanges, source, target)
    count = _list_members(exchanges, place, source, members)
    labels[members[_cheapest_member(X, panels, members, count, source, target)]] = target
    _clear(tables, (place * k + source) * width, width)
    for m in range(0, count, TILE_ROWS):
        at = four_rows(m, count, 1)
        rows = members[at[0]] * d, members[at[1]] * d, members[at[2]] * d, members[at[3]] * d
        _measure(X, rows, panels, squares)
        for r in range(min(TILE_ROWS, count - m)):
            _admit(tables, place, labels[members[m + r]], squares, r)
    for level in range(1, len(levels) - 1):
        place //= _BRANCHES
        _merge(exchanges, level, place, source * width, width)
        _merge(exchanges, level, place, target * width, width)
    return count
