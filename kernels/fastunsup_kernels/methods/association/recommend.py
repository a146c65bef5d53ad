"""The strongest rules that lead from part of a basket to one item outside it.

A best seller is a rule from the empty set, so both compete in one ranking, and any other rule gives
an item its place only if it raises that item's chance.
"""

from typing import NamedTuple

import numpy as np

from ...runtime import Array, block_range, count_blocks, inline, jit, kernel
from ...vector import empty
from .lattice import MAX_LENGTH, Lattice, child, item_table, subset_links
from .rules import lift

# Few, as a long basket of dense data has very many frequent subsets.
_BASKETS_PER_BLOCK = 8


class Extensions(NamedTuple):
    """For each itemset, the items that make a frequent set with it: the likeliest first."""

    starts: Array  # (nodes + 1,)
    items: Array
    counts: Array


class Ranking(NamedTuple):
    min_confidence: float
    min_lift: float
    best_sellers: bool
    luck: float  # baskets taken off a rule's count before it is ranked


def list_extensions(lattice: Lattice, levels: Array, rare_counts: Array) -> Extensions:
    """The empty set's end with rare items, numbered after the frequent ones. Their counts fall."""
    sizes = np.zeros(len(lattice.counts) + 1, np.intp)
    items = []
    counts = []
    for nodes, links in subset_links(lattice, levels):
        added = item_table(lattice, np.arange(nodes.start, nodes.stop), links.shape[1]).ravel()
        baskets = lattice.counts[nodes].repeat(links.shape[1])
        ranking = np.argsort((links.ravel().astype(np.int64) << 32) - baskets)
        sizes[1:] += np.bincount(links.ravel(), minlength=len(lattice.counts))
        items.append(added[ranking])
        counts.append(baskets[ranking])
    items.insert(1, np.arange(sizes[1], sizes[1] + len(rare_counts), dtype=np.int32))
    counts.insert(1, rare_counts)
    sizes[1] += len(rare_counts)
    return Extensions(np.cumsum(sizes), np.concatenate(items), np.concatenate(counts))


@inline
def _strength(lattice: Lattice, luck: float, count: int, antecedent: int) -> float:
    return (count - luck * (antecedent > 0)) / lattice.counts[antecedent]


@inline
def _outranks(
    lattice: Lattice, luck: float, item: int, count: int, antecedent: int, other: Array
) -> bool:
    """By strength, then by support, then the commoner item, then the shorter antecedent."""
    lead = _strength(lattice, luck, count, antecedent) - _strength(
        lattice, luck, other[1], other[2]
    )
    if lead or count != other[1]:
        return lead > 0 if lead else count > other[1]
    return item > other[0] if item != other[0] else antecedent < other[2]


@inline
def _offer(
    lattice: Lattice, luck: float, item: int, count: int, antecedent: int, best: Array, used: int
) -> int:
    """Keep `best` in order, with one rule for each item."""
    place = 0
    while place < used and best[place, 0] != item:
        place += 1
    place = min(place, len(best) - 1)
    if place < used and not _outranks(lattice, luck, item, count, antecedent, best[place]):
        return used
    used = max(used, place + 1)
    while place and _outranks(lattice, luck, item, count, antecedent, best[place - 1]):
        for column in range(3):
            best[place, column] = best[place - 1, column]
        place -= 1
    best[place, 0] = item
    best[place, 1] = count
    best[place, 2] = antecedent
    return used


@jit
def _offer_extensions(
    lattice: Lattice,
    extensions: Extensions,
    node: int,
    basket: Array,
    ranking: Ranking,
    best: Array,
    used: int,
) -> int:
    luck = ranking.luck
    for at in range(extensions.starts[node], extensions.starts[node + 1]):
        item = extensions.items[at]
        count = extensions.counts[at]
        if count / lattice.counts[node] < ranking.min_confidence or (
            used == len(best)
            and _strength(lattice, luck, count, node)
            < _strength(lattice, luck, best[-1, 1], best[-1, 2])
        ):
            break
        owned = False
        for place in range(len(basket)):
            owned |= basket[place] == item
        if not owned and (node == 0 or lift(lattice, count, node, item + 1) >= ranking.min_lift):
            used = _offer(lattice, luck, item, count, node, best, used)
    return used


@jit
def _walk(
    lattice: Lattice,
    extensions: Extensions,
    basket: Array,
    ranking: Ranking,
    stack: Array,
    best: Array,
) -> int:
    """Offer the extensions of each frequent subset of the basket."""
    frequent = len(basket)
    while frequent and basket[frequent - 1] + 1 >= lattice.children[1]:
        frequent -= 1
    depth = 0
    place = 0
    used = 0
    node = 0 if ranking.best_sellers and ranking.min_lift <= 1 else -1
    stack[0, 0] = 0
    while True:
        if node >= 0:
            used = _offer_extensions(lattice, extensions, node, basket, ranking, best, used)
        if node > 0:
            depth = depth + 1
            stack[depth, 0] = node
            stack[depth, 1] = place
        while place == frequent:
            if not depth:
                return used
            place = stack[depth, 1]
            depth = depth - 1
        node = child(lattice, stack[depth, 0], basket[place])
        place = place + 1


@jit(entry=True, allocates=True)
def recommend(
    lattice: Lattice, extensions: Extensions, basket: Array, ranking: Ranking, best: Array
) -> int:
    """Find the best rules for a basket, and return how many there are.

    Reads `basket` (m,), distinct items in order. Writes rows of `best` (wanted, 3), of which there
    must be one or more: item, count and antecedent's node.
    """
    return _walk(lattice, extensions, basket, ranking, empty((MAX_LENGTH, 2), np.intp), best)


@kernel
def _recommend_block(
    block: int,
    lattice: Lattice,
    extensions: Extensions,
    items: Array,
    starts: Array,
    ranking: Ranking,
    best: Array,
    used: Array,
) -> None:
    """Reads `items` and `starts` (n + 1,). Writes a block of `best` (n, wanted, 3), `used` (n,)."""
    stack = empty((MAX_LENGTH, 2), np.intp)
    first, stop = block_range(block, _BASKETS_PER_BLOCK, len(used))
    for row in range(first, stop):
        basket = items[starts[row] : starts[row + 1]]
        used[row] = _walk(lattice, extensions, basket, ranking, stack, best[row])


def recommend_each(
    lattice: Lattice,
    extensions: Extensions,
    items: Array,
    starts: Array,
    ranking: Ranking,
    wanted: int,
) -> tuple[Array, Array]:
    """`recommend` for the baskets between `starts`: all their rows, and how many each has."""
    n = len(starts) - 1
    best = np.empty((n, wanted, 3), np.int32)
    used = np.empty(n, np.intp)
    subsets = np.minimum(2.0 ** np.diff(starts).clip(max=MAX_LENGTH), len(lattice.counts))
    blocks = count_blocks(n, _BASKETS_PER_BLOCK)
    cost = 200 * n + 20 * float(subsets.sum())
    _recommend_block(blocks, cost, lattice, extensions, items, starts, ranking, best, used)
    return best[np.arange(wanted) < used[:, None]], used
