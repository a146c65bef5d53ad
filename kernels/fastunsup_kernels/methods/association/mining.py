"""One level of Apriori: join each itemset with its later siblings, prune, and count.

An itemset's first item is its rarest, and all counting happens within that item's id list. There,
each partner item gets a bitmap, and the bitmaps of a prefix are shared by all its extensions.
Candidates are counted by popcount or, if that is cheaper, by reading the itemset's own baskets;
pairs always are.
"""

from typing import NamedTuple

import numpy as np

from ...blocks.atomic import fetch_add
from ...runtime import Array, block_range, inline, jit, kernel
from ...vector import (
    VECTOR_BYTES,
    element,
    empty,
    lane_sum,
    load,
    maximum,
    minimum,
    popcount,
    prefetch,
    splat,
    store,
    trailing_zeros,
)
from .database import END, Database
from .lattice import MAX_LENGTH, Lattice, child, find_subset, read_items

_WORDS = VECTOR_BYTES // 8
# Costs, in words of a bitmap: of reading one item of a basket, and of one step in the lattice.
_ITEM_COST = 4
_LOOKUP_COST = 16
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
    partial: bool  # the database is a share of the baskets, so the lattice's counts are not its own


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
    contents = level.database.contents
    base = space.base[0]
    while element(contents, at) != END:
        item = np.uintp(element(contents, at))
        tally = space.tallies[item] = maximum(space.tallies[item], base) + 1
        if tally == base + level.min_count:
            space.reached[item >> np.uintp(6)] |= 1 << (np.intp(item) & 63)
        at += 1


@inline
def _collect(level: Level, space: _Space, node: int, used: int) -> int:
    lattice = level.lattice
    for word in range(lattice.items[node] >> 6, len(space.reached)):
        while space.reached[word]:
            item = 64 * word + trailing_zeros(space.reached[word])
            space.reached[word] &= space.reached[word] - 1
            space.entries[used, 0] = item
            space.entries[used, 1] = space.tallies[item] - space.base[0]
            # In a share of the baskets any count is reported, so only candidates are worth it.
            used += not level.partial or child(lattice, lattice.parents[node], item) >= 0
    space.base[0] += lattice.counts[node]
    return used


@inline
def _project(level: Level, space: _Space, first_item: int, bitmaps: Array) -> float:
    """Fill the bitmaps of an item's partners. Returns the mean number of items after it."""
    contents, occurrences, starts = level.database
    lattice = level.lattice
    seen = 0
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
    words = bitmaps.shape[1]
    place = 1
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
    lattice = level.lattice
    length = level.length
    words = bitmaps.shape[1]
    stop = lattice.children[lattice.parents[node] + 1]
    prefix = (length - 1) * words
    _intersect_prefix(level, space, bitmaps, stack)
    reading = lattice.counts[node] * (mean_rest + 4) * _ITEM_COST + len(space.reached) + words
    if reading < (stop - node - 1) * words:
        ids = level.database.starts[space.items[0]]
        contents = level.database.contents
        for word in range(words):
            pending = element(stack, prefix + word)
            while pending:
                at = level.database.occurrences[ids + 64 * word + trailing_zeros(pending)]
                while element(contents, at) != space.items[length - 1]:
                    at += 1
                _tally(level, space, at + 1)
                pending &= pending - 1
        return _collect(level, space, node, used)
    count = lattice.counts[node]
    whole = -1 if level.partial else lattice.counts[lattice.parents[node]]
    pruning = words > _LOOKUP_COST * length
    for place in range(length - 1 if pruning else 0):
        space.subsets[place] = find_subset(lattice, space.items, ((1 << length) - 1) ^ (1 << place))
    for sibling in range(node + 1, stop):
        item = element(lattice.items, sibling)
        if pruning and not _subsets_are_frequent(level, space, item):
            continue
        own = element(space.rows, item) * words
        total = splat(bitmaps, 0)
        # An item that is in all of the parent's baskets changes no count.
        implied = maximum(element(lattice.counts, sibling), count) == whole
        for at in range(0, 0 if implied else words, _WORDS):
            total += popcount(load(stack, prefix + at) & load(bitmaps, own + at))
        found = minimum(element(lattice.counts, sibling), count) if implied else lane_sum(total)
        space.entries[np.uintp(used), 0] = item
        space.entries[np.uintp(used), 1] = found
        used += found >= level.min_count
    return used


@inline
def _extend_item(level: Level, space: _Space, node: int, used: int) -> int:
    contents, occurrences, starts = level.database
    for at in range(starts[node - 1], starts[node]):
        prefetch(contents, element(occurrences, min(at + _LOOKAHEAD, len(occurrences) - 1)))
        _tally(level, space, element(occurrences, at))
    return _collect(level, space, node, used)


@jit
def _flush(space: _Space, used: int, first: int, stop: int, out: Found) -> None:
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
        empty((MAX_LENGTH,), np.int32),
        empty((MAX_LENGTH,), np.int32),
        empty((MAX_LENGTH,), np.int32),
        empty((_BATCH + n_items, 2), np.int32),
    )
    space.base[0] = 0
    for item in range(n_items):
        space.tallies[item] = space.rows[item] = 0
    for word in range(len(space.reached)):
        space.reached[word] = 0
    return space


@kernel
def search(block: int, size: int, level: Level, out: Found) -> None:
    """Reads `level`. Adds the frequent extensions of a block of `size` of its nodes to `out`."""
    if out.total[0] > level.allowed:
        return
    lattice = level.lattice
    space = _new_space(len(level.database.starts) - 1)
    bitmaps = stack = empty((0, 0), np.int64)
    first, stop = block_range(block, size, len(level.nodes))
    used = 0
    first_item = -1
    mean_rest = 0.0
    for index in range(first, stop):
        node = level.nodes[index]
        out.starts[index] = used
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
            _flush(space, used, first, index + 1, out)
            first = index + 1
            used = 0
            if out.total[0] > level.allowed:
                return
