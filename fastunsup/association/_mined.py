"""What a fit found: the lattice of itemsets, and the items that its numbers stand for."""

from functools import cached_property
from typing import Any

import numpy as np

from fastunsup_kernels.methods.association.lattice import Lattice, item_table, subset_links
from fastunsup_kernels.methods.association.recommend import Extensions, list_extensions
from fastunsup_kernels.runtime import Array


class Mined:
    """`items` are in their natural order, and `places` says where each item number is in that."""

    def __init__(self, lattice: Lattice, levels: Array, items: list[Any], places: Array) -> None:
        self.lattice, self.levels, self.places = lattice, levels, places
        self.items, self.n_baskets = np.fromiter(items, object, len(items)), int(lattice.counts[0])

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: vars(self)[name] for name in ("lattice", "levels", "places", "items", "n_baskets")
        }

    @cached_property
    def numbers(self) -> dict[Any, int]:
        return {item: number for number, item in enumerate(self.items[self.places])}

    @cached_property
    def extensions(self) -> Extensions:
        return list_extensions(self.lattice, self.levels)

    @cached_property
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
        made, cuts = np.empty(len(distinct), object), np.searchsorted(distinct, self.levels)
        for length in range(1, len(cuts) - 1):
            span = slice(*cuts[length : length + 2])
            table = np.sort(self.places[item_table(self.lattice, distinct[span], length)], axis=1)
            columns = (self.items[column].tolist() for column in table.T)
            made[span] = np.fromiter(zip(*columns, strict=True), object, len(table))
        return made[(np.cumsum(wanted) - 1)[nodes]]
