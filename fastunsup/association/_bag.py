"""Counting itemsets in the partitions of a Dask bag."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from fastunsup_kernels.methods.association.database import Database
from fastunsup_kernels.methods.association.levels import Miner, count_candidates
from fastunsup_kernels.runtime import Array

from .._data.blocks.partitions import kept, merged, shared, split_rows, task
from ._counting import GivenSets, LocalCounts, least_kept_count


def _tally(part: LocalCounts) -> tuple[int, Counter[Any]]:
    return part.n_baskets, Counter(dict(zip(part.items, part.counts.tolist(), strict=True)))


def _add_tallies(a: tuple[int, Counter[Any]], b: tuple[int, Counter[Any]]) -> tuple[int, Any]:
    return a[0] + b[0], a[1] + b[1]


def _common_items(least: Any, tally: tuple[int, Counter[Any]]) -> tuple[int, dict[Any, int]]:
    n, counts = tally
    min_count = least_kept_count(np.fromiter(counts.values(), np.intp), least(n)) if n else 0
    return n, {item: count for item, count in counts.items() if count >= min_count}


def _database(part: LocalCounts, numbers: dict[Any, int]) -> Database:
    places = np.array([numbers.get(item, -1) for item in part.items], np.int32)
    return part.database(places, len(numbers))


def _count(database: Database, found: tuple[Any, list[int]]) -> Any:
    return count_candidates(database, *found)


def _frequent_entries(min_count: int, table: Any) -> Any:
    table = table.multiply(table >= min_count)
    table.eliminate_zeros()
    table.sort_indices()
    return table


def count_in_bag(bag: Any, sets: GivenSets) -> Array:
    wanted = shared(sets)
    return merged([task(GivenSets.count, wanted, part) for part in split_rows(bag)[0]]).compute()


class BagCounts:
    """Each level is one pass. Counts are added on the workers, and only frequent ones come back.

    `least` gives the least count for a number of baskets.
    """

    def __init__(self, bag: Any, least: Any) -> None:
        self._parts = kept([task(LocalCounts, part) for part in split_rows(bag)[0]])
        tally = merged([task(_tally, part) for part in self._parts], _add_tallies)
        self.n_baskets, counts = task(partial(_common_items, least), tally).compute()
        self.items, self.counts = list(counts), np.array(list(counts.values()), np.intp)

    def keep(self, codes: Array) -> None:
        numbers = shared({self.items[code]: number for number, code in enumerate(codes)})
        self._parts = kept([task(_database, part, numbers) for part in self._parts])

    def add_level(self, miner: Miner, min_count: int, allowed: int) -> int:
        found = shared((miner.lattice, miner.levels))
        table = merged([task(_count, part, found) for part in self._parts])
        return miner.add_counted(
            task(partial(_frequent_entries, min_count), table).compute(), allowed
        )
