"""Counting itemsets in baskets that are in memory."""

from contextlib import suppress
from typing import Any

import numpy as np

from fastunsup_kernels.methods.association.database import Database, build_database, count_items
from fastunsup_kernels.methods.association.levels import Miner
from fastunsup_kernels.methods.association.support import count_given
from fastunsup_kernels.runtime import Array

from .._data.columns import is_missing
from ._baskets import Baskets, check_collection, from_collections, looks_like_basket

# A model knows at least this many of the commonest items, frequent or not, to recommend them.
_BEST_SELLERS = 100


def least_kept_count(counts: Array, min_count: int) -> int:
    """The fewest baskets in which an item is frequent, or may be among the best sellers."""
    if len(counts) <= _BEST_SELLERS:
        return 1
    return max(min(min_count, int(np.partition(counts, -_BEST_SELLERS)[-_BEST_SELLERS])), 1)


def in_natural_order(codes: list[int], items: list[Any]) -> list[int]:
    """An order that does not depend on which basket came first, or on the hashes of strings."""
    kinds = set(map(type, map(items.__getitem__, codes)))
    if not any(issubclass(kind, frozenset) for kind in kinds):  # these have no total order
        with suppress(TypeError):
            return sorted(codes, key=items.__getitem__)
    return sorted(codes, key=lambda code: repr(items[code]))


def rare_best_sellers(counts: Array, items: list[Any], min_count: int) -> Array:
    """The codes of those that are not frequent, the commonest first."""
    room = _BEST_SELLERS - np.count_nonzero(counts >= min_count)
    if room <= 0:
        return np.empty(0, np.intp)
    rare = (least_kept_count(counts, min_count) <= counts) & (counts < min_count)
    codes = np.array(in_natural_order(np.flatnonzero(rare).tolist(), items), np.intp)
    return codes[np.argsort(-counts[codes], kind="stable")[:room]]


def check_same_kind(wanted: Any, whose: str, items: list[Any]) -> None:
    """Refuse baskets of numbers where text is wanted, and the reverse: nothing would match."""
    items = [item for item in items if not is_missing(item)]  # what padded a frame
    texts = [{isinstance(item, str) for item in some} for some in (wanted, items)]
    if all(texts) and texts[0].isdisjoint(texts[1]):
        raise ValueError(
            f"{whose} items such as {wanted[0]!r}, but the baskets such as {items[0]!r}. "
            "The items of an array or sparse matrix are column numbers."
        )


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
        check_same_kind(self._items, "The itemsets have", data._items)
        codes = np.array([places.get(item, -1) for item in self._items], np.int32)[self._codes]
        return np.append(count_given(data._codes, data._offsets, codes, self._offsets), len(data))
