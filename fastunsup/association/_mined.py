"""What a fit found: the lattice of itemsets, and the items that its numbers stand for."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastunsup_kernels.methods.association.lattice import Lattice, item_table, subset_links
from fastunsup_kernels.runtime import Array, cached_attribute

from .._base.fields import require


class MiningResult:
    """`items` are in their natural order, and `places` says where each item number is in that."""

    def __init__(self, lattice: Lattice, levels: Array, items: list[Any], places: Array) -> None:
        self.lattice = lattice
        self.levels = levels
        self.places = places
        self.items, self.n_baskets = np.fromiter(items, object, len(items)), int(lattice.counts[0])

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: vars(self)[name] for name in ("lattice", "levels", "places", "items", "n_baskets")
        }

    @cached_attribute
    def numbers(self) -> dict[Any, int]:
        return {item: number for number, item in enumerate(self.items[self.places])}

    @cached_attribute
    def superset_counts(self) -> Array:
        """For each node, the count of its most frequent proper superset, or 0 if it has none."""
        most = np.zeros_like(self.lattice.counts)
        for nodes, links in subset_links(self.lattice, self.levels):
            np.maximum.at(most, links.ravel(), self.lattice.counts[nodes].repeat(links.shape[1]))
        return most

    def node_of(self, items: set[Any]) -> int:
        """The node of exactly these items, or -1 if they are not frequent."""
        if not items <= self.numbers.keys():
            return -1
        node = 0
        for number in sorted(map(self.numbers.__getitem__, items)):
            first, stop = self.lattice.children[node : node + 2].tolist()
            node = first + int(self.lattice.items[first:stop].searchsorted(number))
            if node == stop or self.lattice.items[node] != number:
                return -1
        return node

    def tuple_of(self, node: int) -> tuple[Any, ...]:
        places = []
        while node:
            places.append(self.places.item(self.lattice.items.item(node)))
            node = self.lattice.parents.item(node)
        return tuple(map(self.items.item, sorted(places)))

    def tuples(self, nodes: Array) -> Array:
        """`tuple_of` for many nodes, as an array of objects. Each distinct tuple is made once."""
        wanted = np.zeros(len(self.lattice.counts), bool)
        wanted[nodes] = True
        distinct = np.flatnonzero(wanted)
        made = np.empty(len(distinct), object)
        cuts = np.searchsorted(distinct, self.levels)
        made[: cuts[1]].fill(())
        for length in range(1, len(cuts) - 1):
            span = slice(*cuts[length : length + 2])
            table = np.sort(self.places[item_table(self.lattice, distinct[span], length)], axis=1)
            columns = (self.items[column].tolist() for column in table.T)
            made[span] = np.fromiter(zip(*columns, strict=True), object, len(table))
        return made[(np.cumsum(wanted) - 1)[nodes]]


def validate_itemsets(lattice: Lattice, levels: Array, items: Array, places: Array) -> MiningResult:
    """Kernels walk it without checks, so one from a file must be proved well formed."""
    parents, last, counts, children = lattice
    m = len(items)
    require(np.array_equal(np.sort(places), np.arange(m)), "numbers its items wrongly.")
    require(len(set(items.tolist())) == m, "repeats an item.")
    bounded = levels[:3].tolist() == [0, 1, m + 1] and levels[-1] == len(parents)
    require(bounded and (np.diff(levels[2:]) > 0).all(), "has levels that do not fit it.")
    for (above, start), (_, stop) in pairwise(pairwise(levels)):
        inside = (above <= parents[start:stop]) & (parents[start:stop] < start)
        require(inside.all(), "has an itemset whose parent is in another level.")
    rising = (np.diff(parents[1:].astype(np.int64) * m + last[1:]) > 0).all()
    growing = last[0] == -1 and ((last[parents] < last) & (last < m))[1:].all()
    linked = np.array_equal(children, 1 + parents[1:].searchsorted(np.arange(len(parents) + 1)))
    require(rising and growing and linked, "has itemsets out of order.")
    for nodes, links in subset_links(lattice, levels):  # each level's links make the next one's
        closed = (links >= 0).all() and (counts[links] >= counts[nodes, None]).all()
        require(closed, "has an itemset that is more frequent than one of its subsets.")
    return MiningResult(lattice, levels, list(items), places)
