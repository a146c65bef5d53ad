"""The most confident rules that lead from part of a basket to one item outside it."""

from typing import NamedTuple

import numpy as np

from ...runtime import Array, inline, jit
from ...vector import empty
from .lattice import MAX_LENGTH, Lattice, child, item_table, subset_links
from .rules import lift


class Extensions(NamedTuple):
    """For each itemset, the items that make a frequent set with it: the likeliest first."""

    starts: Array  # (nodes + 1,)
    items: Array
    counts: Array


def list_extensions(lattice: Lattice, levels: Array) -> Extensions:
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
    return Extensions(np.cumsum(sizes), np.concatenate(items), np.concatenate(counts))


@inline
def _outranks(lattice: Lattice, item: int, count: int, antecedent: int, other: Array) -> bool:
    """By confidence, then by support, then the commoner item, then the shorter antecedent."""
    lead = (
        np.int64(count) * lattice.counts[other[2]] - np.int64(other[1]) * lattice.counts[antecedent]
    )
    if lead or count != other[1]:
        return lead > 0 if lead else count > other[1]
    return item > other[0] if item != other[0] else antecedent < other[2]


@inline
def _offer(lattice: Lattice, item: int, count: int, antecedent: int, best: Array, used: int) -> int:
    """Keep `best` in order, with one rule for each item."""
    place = 0
    while place < used and best[place, 0] != item:
        place += 1
    place = min(place, len(best) - 1)
    if place < used and not _outranks(lattice, item, count, antecedent, best[place]):
        return used
    used = max(used, place + 1)
    while place and _outranks(lattice, item, count, antecedent, best[place - 1]):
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
    least: tuple[float, float],
    best: Array,
    used: int,
) -> int:
    for at in range(extensions.starts[node], extensions.starts[node + 1]):
        item = extensions.items[at]
        count = extensions.counts[at]
        confidence = count / lattice.counts[node]
        if confidence < least[0] or (
            used == len(best) and confidence < best[-1, 1] / lattice.counts[best[-1, 2]]
        ):
            break
        owned = False
        for place in range(len(basket)):
            owned |= basket[place] == item
        if not owned and lift(lattice, count, node, item + 1) >= least[1]:
            used = _offer(lattice, item, count, node, best, used)
    return used


@jit(entry=True, allocates=True)
def recommend(
    lattice: Lattice, extensions: Extensions, basket: Array, least: tuple[float, float], best: Array
) -> int:
    """Find the best rules for a basket, and return how many there are.

    Reads `basket` (m,), distinct items in order. `least` is the least confidence and lift. Writes
    rows of `best` (wanted, 3): item, count and antecedent's node.
    """
    stack = empty((MAX_LENGTH, 2), np.intp)
    depth = 0
    place = 0
    used = 0
    stack[0, 0] = 0
    while depth or place < len(basket):
        if place == len(basket):
            place = stack[depth, 1]
            depth = depth - 1
            continue
        node = child(lattice, stack[depth, 0], basket[place])
        place = place + 1
        if node > 0:
            used = _offer_extensions(lattice, extensions, node, basket, least, best, used)
            depth = depth + 1
            stack[depth, 0] = node
            stack[depth, 1] = place
    return used
