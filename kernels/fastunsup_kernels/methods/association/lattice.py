"""The frequent itemsets as a prefix tree in flat arrays, and the links between its levels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...runtime import Array, block_range, count_blocks, inline, kernel
from ...vector import element, trailing_zeros

# Nodes are int32. No itemset can then be longer than 31, as all its subsets are nodes too.
MAX_ITEMSETS = 2**31 - 2
MAX_LENGTH = 32


class Lattice(NamedTuple):
    """Node 0 is the empty set. Nodes go by length and then by their items, in ascending order.

    So the item numbered `i` is node ``i + 1``, and a node's children are adjacent. All int32.
    """

    parents: Array  # the node without its last item
    items: Array  # that last item
    counts: Array  # of baskets
    children: Array  # (nodes + 1,): a node's run from its entry up to the next one's


@inline
def child(lattice: Lattice, node: int, item: int) -> int:
    """The node with one more, later, item; -1 if that is not frequent."""
    if node == 0:
        return item + 1
    low = np.intp(element(lattice.children, node))
    size = element(lattice.children, node + 1) - low
    while size > 1:
        half = size >> 1
        low = low + half * (element(lattice.items, low + half) <= item)
        size = size - half
    return int(low) if size and element(lattice.items, low) == item else -1


@inline
def read_items(lattice: Lattice, node: int, length: int, out: Array) -> None:
    """Write the items of a node of this `length`, in order."""
    for place in range(length - 1, -1, -1):
        out[place], node = element(lattice.items, node), element(lattice.parents, node)


@inline
def find_subset(lattice: Lattice, items: Array, mask: int) -> int:
    """The node of those `items` whose places are in `mask`. It must be frequent."""
    node = 0
    while mask:
        node = child(lattice, node, element(items, trailing_zeros(mask)))
        mask = mask & (mask - 1)
    return node


_NODES_PER_BLOCK = 2048


@kernel
def _link(block: int, lattice: Lattice, start: int, previous: Array, links: Array) -> None:
    """Link a block of the level that begins at node `start` to their subsets.

    Reads `lattice` and the links of the level before, `previous` (nodes before, length - 1). Writes
    `links` (nodes, length).
    """
    first, stop = block_range(block, _NODES_PER_BLOCK, len(links))
    for row in range(first, stop):
        parent = lattice.parents[start + row]
        item = lattice.items[start + row]
        for place in range(previous.shape[1]):
            links[row, place] = child(
                lattice, previous[parent - start + len(previous), place], item
            )
        links[row, previous.shape[1]] = parent


def subset_links(lattice: Lattice, levels: Array) -> Iterator[tuple[slice, Array]]:
    """Yield each level's nodes, and for each node its subsets that lack one item, by place."""
    links = np.empty((1, 0), np.int32)
    for length in range(1, len(levels) - 1):
        start, stop = map(int, levels[length : length + 2])
        previous = links
        links = np.empty((stop - start, length), np.int32)
        _link(
            count_blocks(len(links), _NODES_PER_BLOCK),
            5 * links.size,
            lattice,
            start,
            previous,
            links,
        )
        yield slice(start, stop), links


def item_table(lattice: Lattice, nodes: Array, length: int) -> Array:
    """The items of nodes of one length, a row each."""
    table = np.empty((len(nodes), length), np.int32)
    for place in reversed(range(length)):
        table[:, place], nodes = lattice.items[nodes], lattice.parents[nodes]
    return table
