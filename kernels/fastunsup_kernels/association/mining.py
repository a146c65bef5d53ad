"""One level of Apriori: join each itemset with its later siblings, prune, and count.

An itemset's first item is its rarest, and all counting happens within that item's id list. There,
each partner item gets a bitmap, and the bitmaps of a prefix are shared by all its extensions.
Candidates are counted by popcount or, if that is cheaper, by reading the itemset's own baskets;
pairs always are.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..atomic import fetch_add
from ..runtime import Array, block_range, count_blocks, inline, jit, kernel, thread_count
from ..vector import (
    VECTOR_BYTES,
    element,
    empty,
    lane_sum,
    load,
    maximum,
    popcount,
    prefetch,
    splat,
    store,
    trailing_zeros,
)
from .database import END, Database
from .lattice import MOST_LENGTH, Lattice, child, find_subset, read_items

_WORDS = VECTOR_BYTES // 8
# Costs, in words of a bitmap: of reading one item of a basket, and of one step in the lattice.
_ITEM_COST, _LOOKUP_COST = 4, 16
# Baskets are fetched this many ahead of their use.
_LOOKAHEAD = 8
# A block hands over what it has found once that is this much.
_BATCH = 8192


class Level(NamedTuple):
    database: Database
    lattice: Lattice
    nodes: Array  # those of this level that have a later sibling
    length: int
    min_count: int
    allowed: int  # the search gives up once it has found more than this


class Found(NamedTuple):
    """Extensions in no fixed order. Beyond the room in `entries`, they are only counted."""

    entries: Array  # (room, 2) int32: item and count
    total: Array  # (1,)
    starts: Array  # for each of the level's `nodes`: its first entry
    sizes: Array


class _Space(NamedTuple):
    tallies: Array  # by item; a tally starts again from `base[0]`, so none needs clearing
    base: Array
    reached: Array  # a bit for each item whose tally reached the least count
    rows: Array  # by item: its bitmap's row; row 0 takes the items that have none
    items: Array  # of the itemset in hand
    held: Array  # the items whose running intersections are in the stack
    subsets: Array
    entries: Array


@inline
def _tally(level: Level, space: _Space, at: int) -> None:
    """Count the rest of one basket."""
    contents, base = level.database.contents, space.base[0]
    while element(contents, at) != END:
        item = np.uintp(element(contents, at))
        tally = space.tallies[item] = maximum(space.tallies[item], base) + 1
        if tally == base + level.min_count:
            space.reached[item >> np.uintp(6)] |= 1 << (np.intp(item) & 63)
        at += 1


@inline
def _collect(level: Level, space: _Space, node: int, used: int) -> int:
    for word in range(level.lattice.items[node] >> 6, len(space.reached)):
        while space.reached[word]:
            item = 64 * word + trailing_zeros(space.reached[word])
            space.reached[word] &= space.reached[word] - 1
            space.entries[used, 0] = item
            space.entries[used, 1] = space.tallies[item] - space.base[0]
            # In a share of the baskets any count is reported, so only candidates are worth it.
            used += child(level.lattice, level.lattice.parents[node], item) >= 0
    space.base[0] += level.lattice.counts[node]
    return used


@inline
def _project(level: Level, space: _Space, first_item: int, bitmaps: Array) -> float:
    """Fill the bitmaps of an item's partners. Returns the mean number of items after it."""
    (contents, occurrences, starts), lattice, seen = level.database, level.lattice, 0
    partners = range(lattice.children[first_item + 1], lattice.children[first_item + 2])
    for row, pair in enumerate(partners):
        space.rows[lattice.items[pair]] = row + 1
    for at in range(0, bitmaps.size, _WORDS):
        store(bitmaps, at, splat(bitmaps, 0))
    ids = occurrences[starts[first_item] : starts[first_item + 1]]
    for bit in range(len(ids)):
        at = ids[bit]
        prefetch(contents, element(ids, min(bit + _LOOKAHEAD, len(ids) - 1)))
        while element(contents, at) != END:
            bitmaps[np.uintp(element(space.rows, element(contents, at))), bit >> 6] |= 1 << (
                bit & 63
            )
            at += 1
        seen += at - ids[bit]
    space.held[1] = -1
    return seen / len(ids)


@inline
def _intersect_prefix(level: Level, space: _Space, bitmaps: Array, stack: Array) -> None:
    """Bring the stack's last row to the itemset in hand, keeping what it shares with the last."""
    words, place = bitmaps.shape[1], 1
    while place < level.length and space.held[place] == space.items[place]:
        place += 1
    for depth in range(place, level.length):
        space.held[depth], own = space.items[depth], element(space.rows, space.items[depth]) * words
        for at in range(0, words, _WORDS):
            common = load(bitmaps, own + at)
            if depth > 1:
                common &= load(stack, (depth - 1) * words + at)
            store(stack, depth * words + at, common)


@inline
def _subsets_are_frequent(level: Level, space: _Space, item: int) -> bool:
    for place in range(level.length - 1):
        if child(level.lattice, space.subsets[place], item) < 0:
            return False
    return True


@inline
def _extend(
    level: Level,
    space: _Space,
    node: int,
    bitmaps: Array,
    stack: Array,
    mean_rest: float,
    used: int,
) -> int:
    """Append the frequent extensions of an itemset of two or more items."""
    lattice, length, words = level.lattice, level.length, bitmaps.shape[1]
    stop, prefix = lattice.children[lattice.parents[node] + 1], (length - 1) * words
    _intersect_prefix(level, space, bitmaps, stack)
    reading = lattice.counts[node] * (mean_rest + 4) * _ITEM_COST + len(space.reached) + words
    if reading < (stop - node - 1) * words:
        ids, contents = level.database.starts[space.items[0]], level.database.contents
        for word in range(words):
            pending = element(stack, prefix + word)
            while pending:
                at = level.database.occurrences[ids + 64 * word + trailing_zeros(pending)]
                while element(contents, at) != space.items[length - 1]:
                    at += 1
                _tally(level, space, at + 1)
                pending &= pending - 1
        return _collect(level, space, node, used)
    pruning = words > _LOOKUP_COST * length
    for place in range(length - 1 if pruning else 0):
        space.subsets[place] = find_subset(lattice, space.items, ((1 << length) - 1) ^ (1 << place))
    for sibling in range(node + 1, stop):
        item = element(lattice.items, sibling)
        if pruning and not _subsets_are_frequent(level, space, item):
            continue
        own, total = element(space.rows, item) * words, splat(bitmaps, 0)
        for at in range(0, words, _WORDS):
            total += popcount(load(stack, prefix + at) & load(bitmaps, own + at))
        space.entries[np.uintp(used), 0], space.entries[np.uintp(used), 1] = item, lane_sum(total)
        used += lane_sum(total) >= level.min_count
    return used


@inline
def _extend_item(level: Level, space: _Space, node: int, used: int) -> int:
    contents, occurrences, starts = level.database
    for at in range(starts[node - 1], starts[node]):
        prefetch(contents, element(occurrences, min(at + _LOOKAHEAD, len(occurrences) - 1)))
        _tally(level, space, element(occurrences, at))
    return _collect(level, space, node, used)


@jit
def _hand_over(space: _Space, used: int, first: int, stop: int, out: Found) -> None:
    start = fetch_add(out.total, 0, used)
    for index in range(first, stop):
        out.starts[index] += start
    for entry in range(used if start + used <= len(out.entries) else 0):
        out.entries[start + entry, 0] = space.entries[entry, 0]
        out.entries[start + entry, 1] = space.entries[entry, 1]


@jit(allocates=True)
def _new_space(n_items: int) -> _Space:
    space = _Space(
        empty((n_items,), np.int64),
        empty((1,), np.int64),
        empty((n_items // 64 + 1,), np.int64),
        empty((n_items,), np.int32),
        empty((MOST_LENGTH,), np.int32),
        empty((MOST_LENGTH,), np.int32),
        empty((MOST_LENGTH,), np.int32),
        empty((_BATCH + n_items, 2), np.int32),
    )
    space.base[0] = 0
    for item in range(n_items):
        space.tallies[item] = space.rows[item] = 0
    for word in range(len(space.reached)):
        space.reached[word] = 0
    return space


@kernel
def _search(block: int, size: int, level: Level, out: Found) -> None:
    if out.total[0] > level.allowed:
        return
    lattice, space = level.lattice, _new_space(len(level.database.starts) - 1)
    bitmaps = stack = empty((0, 0), np.int64)
    first, stop = block_range(block, size, len(level.nodes))
    used = 0
    first_item = -1
    mean_rest = 0.0
    for index in range(first, stop):
        node, out.starts[index] = level.nodes[index], used
        read_items(lattice, node, level.length, space.items)
        if level.length == 1:
            used = _extend_item(level, space, node, used)
        else:
            if space.items[0] != first_item:
                for pair in range(
                    lattice.children[first_item + 1],
                    lattice.children[first_item + 2] * (first_item >= 0),
                ):
                    space.rows[lattice.items[pair]] = 0
                first_item = space.items[0]
                # Each partner is in at least as many baskets, so these bits number no more than
                # the items in the database, bar the padding.
                partners = lattice.children[first_item + 2] - lattice.children[first_item + 1]
                words = (lattice.counts[first_item + 1] // (64 * _WORDS) + 1) * _WORDS
                bitmaps = empty((partners + 1, words), np.int64)
                stack = empty((level.length, words), np.int64)
                mean_rest = _project(level, space, first_item, bitmaps)
            used = _extend(level, space, node, bitmaps, stack, mean_rest, used)
        out.sizes[index] = used - out.starts[index]
        if used >= _BATCH or index == stop - 1:
            _hand_over(space, used, first, index + 1, out)
            first, used = index + 1, 0
            if out.total[0] > level.allowed:
                return


@jit(entry=True)
def _append(nodes: Array, found: Found, start: int, stop: int, lattice: Lattice) -> None:
    """Add what was found as the level after the nodes from `start` to `stop`."""
    index, end = 0, np.uintp(stop)
    for node in range(start, stop):
        lattice.children[node] = end
        if index < len(nodes) and nodes[index] == node:
            for entry in range(
                np.uintp(found.starts[index]), np.uintp(found.starts[index] + found.sizes[index])
            ):
                lattice.items[end] = found.entries[entry, 0]
                lattice.counts[end] = found.entries[entry, 1]
                lattice.parents[end] = node
                end += np.uintp(1)
            index += 1
    lattice.children[stop] = end


def _with_room(lattice: Lattice, used: int, needed: int) -> Lattice:
    if needed < len(lattice.parents):
        return lattice
    larger = Lattice(*(np.empty(4 * needed, np.int32) for _ in lattice))
    for old, new in zip(lattice, larger, strict=True):
        new[: used + 1] = old[: used + 1]
    return larger


def _joinable(lattice: Lattice, levels: list[int]) -> Array:
    (start, stop), parents = levels[-2:], lattice.parents
    return start + np.flatnonzero(parents[start + 1 : stop] == parents[start : stop - 1])


def _find(level: Level) -> Found:
    n = len(level.nodes)
    # Blocks pay for their working space and bitmaps again, so there are not many.
    size, room = min(n // (8 * thread_count()) + 1, 16_384), 0
    cost, total = 100 * n + 2 * len(level.database.contents) * bool(n), 8 * n + 2**20
    while room == 0 or room < total <= level.allowed:
        room = max(min(total, level.allowed), 1)
        entries = np.empty((room, 2), np.int32)
        found = Found(entries, np.zeros(1, np.intp), *np.empty((2, n), np.intp))
        _search(count_blocks(n, size), cost, size, level, found)
        total = int(found.total[0])
    return found


def count_candidates(database: Database, lattice: Lattice, levels: list[int]) -> Any:
    """In one share of the baskets, the count of each joinable itemset with each further item.

    The shares' sparse tables add up. Agrawal and Shafer, "Parallel mining of association rules",
    1996.
    """
    nodes, own = _joinable(lattice, levels), np.diff(database.starts)
    # The search needs only upper bounds on the counts in this share.
    counts = np.minimum(lattice.counts, own.max(initial=0), dtype=np.int32)
    counts[1 : len(own) + 1] = own
    found = _find(
        Level(database, lattice._replace(counts=counts), nodes, len(levels) - 2, 1, 2**62)
    )
    starts = np.append(0, np.cumsum(found.sizes))
    places = np.repeat(found.starts - starts[:-1], found.sizes) + np.arange(starts[-1])
    items, counts = found.entries[places, 0], found.entries[places, 1]
    return sparse.csr_array((counts, items, starts), (len(nodes), len(own)))


class Miner:
    """Starts with the frequent items; each level that is added has the sets one item longer."""

    def __init__(self, counts: Array, n_baskets: int) -> None:
        m = len(counts)
        columns = np.zeros(m + 2), np.arange(-1, m + 1), np.r_[n_baskets, counts, 0], np.ones(m + 2)
        self._lattice = Lattice._make(part.astype(np.int32) for part in columns)
        self._lattice.children[1] = m + 1
        self.levels = [0, 1, m + 1]  # the first node of each length, and then the end

    @property
    def lattice(self) -> Lattice:
        return Lattice._make(part[: self.levels[-1] + 1] for part in self._lattice)

    def add_level(self, database: Database, min_count: int, allowed: int) -> int:
        """Return how many itemsets were found. If that exceeds `allowed`, none is kept."""
        nodes, length = _joinable(self._lattice, self.levels), len(self.levels) - 2
        found = _find(Level(database, self._lattice, nodes, length, min_count, allowed))
        return self._keep(nodes, found, allowed)

    def add_counted(self, table: Any, allowed: int) -> int:
        """As `add_level`, from the frequent entries in the sum of `count_candidates`."""
        starts = table.indptr.astype(np.intp)
        entries = np.column_stack([table.indices, table.data]).astype(np.int32)
        found = Found(entries, starts[-1:], starts[:-1], np.diff(starts))
        return self._keep(_joinable(self._lattice, self.levels), found, allowed)

    def _keep(self, nodes: Array, found: Found, allowed: int) -> int:
        (start, stop), total = self.levels[-2:], int(found.total[0])
        if 0 < total <= allowed:
            self._lattice = _with_room(self._lattice, stop, stop + total)
            _append(nodes, found, start, stop, self._lattice)
            self.levels.append(stop + total)
        return total

    def finish(self) -> tuple[Lattice, Array]:
        (start, stop), (parents, items, counts, children) = self.levels[-2:], self._lattice
        children[start : stop + 1] = stop
        return Lattice(parents[:stop], items[:stop], counts[:stop], children[: stop + 1]), np.array(
            self.levels
        )
