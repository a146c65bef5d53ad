"""Counting itemsets in baskets that are in memory."""

from typing import Any

import numpy as np

from fastunsup_kernels.methods.association.database import Database, build_database, count_items
from fastunsup_kernels.methods.association.levels import Miner
from fastunsup_kernels.methods.association.support import count_given
from fastunsup_kernels.runtime import Array

from ._baskets import Baskets, check_collection, from_collections, looks_like_basket


class LocalCounts:
    """`counts` has the number of baskets that hold each of the `items`."""

    def __init__(self, baskets: Any) -> None:
        self._data = data = baskets if isinstance(baskets, Baskets) else Baskets(baskets)
        self.n_baskets = len(data)
        self.items = data._items
        self.counts = count_items(data._codes, data._offsets, len(data._items))

    def __sizeof__(self) -> int:
        return self._data._codes.nbytes + self._data._offsets.nbytes

    def database(self, numbers: Array, size: int) -> Database:
        """`numbers` gives each item's place among the `size` frequent ones, or -1."""
        counts = np.zeros(size + 1, np.intp)
        counts[numbers] = self.counts
        return build_database(self._data._codes, self._data._offsets, numbers, counts[:-1])

    def keep(self, codes: Array) -> None:
        """Number the frequent items, which are these, in this order."""
        numbers = np.full(len(self.counts), -1, np.int32)
        numbers[codes] = np.arange(len(codes))
        self._database = self.database(numbers, len(codes))

    def add_level(self, miner: Miner, min_count: int, allowed: int) -> int:
        return miner.add_level(self._database, min_count, allowed)


class GivenSets:
    """Itemsets that a user asks about."""

    def __init__(self, sets: list[Any]) -> None:
        for kind in set(map(type, sets)):
            check_collection(kind, "Each itemset")
        self._items, self._codes, self._offsets = from_collections(sets)

    def count(self, baskets: Any) -> Array:
        """The baskets that hold each set, and then the number of baskets."""
        data = baskets if isinstance(baskets, Baskets) else Baskets(baskets)
        places = {item: code for code, item in enumerate(data._items)}
        if any(looks_like_basket(item, places) for item in self._items):
            raise TypeError("An itemset holds collections, where it should hold items.")
        texts = [{isinstance(item, str) for item in items} for items in (self._items, places)]
        if all(texts) and texts[0].isdisjoint(texts[1]):
            raise ValueError(
                f"The itemsets have items such as {self._items[0]!r}, but the baskets such as "
                f"{data._items[0]!r}. The items of an array or sparse matrix are column numbers."
            )
        codes = np.array([places.get(item, -1) for item in self._items], np.int32)[self._codes]
        return np.append(count_given(data._codes, data._offsets, codes, self._offsets), len(data))
