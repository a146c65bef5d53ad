"""Baskets arranged for mining: only the frequent items, numbered from the rarest."""

from typing import NamedTuple

import numpy as np

from ...runtime import Array, jit
from ...vector import element

END = -1


class Database(NamedTuple):
    """An item's *occurrences* are its id list: one entry for each basket that holds it."""

    contents: Array  # int32: each basket's items in order, then END
    occurrences: Array  # where, in `contents`, the items after this one start
    starts: Array  # (items + 1,): each item's first occurrence


@jit(entry=True)
def _count(codes: Array, offsets: Array, last_basket: Array, counts: Array) -> None:
    """Reads `codes` (entries,) and `offsets` (baskets + 1,). Adds to `counts` (items,).

    `last_basket` (items,) is working space that starts at -1.
    """
    for basket in range(len(offsets) - 1):
        for at in range(np.uintp(offsets[basket]), np.uintp(offsets[basket + 1])):
            item = np.uintp(codes[at])
            counts[item] += last_basket[item] != basket
            last_basket[item] = basket


def count_items(codes: Array, offsets: Array, n_items: int) -> Array:
    """The number of baskets that hold each item. A repeat within a basket does not count."""
    counts = np.zeros(n_items, np.intp)
    _count(codes, offsets, np.full(n_items, -1), counts)
    return counts


@jit(entry=True)
def _transpose_twice(
    codes: Array, offsets: Array, ranks: Array, cursors: Array, places: Array, out: Database
) -> None:
    """Listing baskets by item, and then items by basket, sorts every basket.

    Reads `codes` (entries,), `offsets` (baskets + 1,) and `ranks` (items,). `cursors`, a copy of
    `out.starts`, and `places` (baskets,) are working space. Writes `out`.
    """
    contents, occurrences, starts = out
    used = 0
    for basket in range(len(offsets) - 1):
        places[basket] = used
        for at in range(np.uintp(offsets[basket]), np.uintp(offsets[basket + 1])):
            rank = element(ranks, codes[at])
            if rank < 0:
                continue
            cursor = element(cursors, rank)
            if cursor == element(starts, rank) or element(occurrences, cursor - 1) != basket:
                occurrences[np.uintp(cursor)] = basket
                cursors[np.uintp(rank)] = cursor + 1
                used += 1
        contents[used] = END
        used = used + 1
    for rank in range(len(starts) - 1):
        for at in range(np.uintp(starts[rank]), np.uintp(starts[rank + 1])):
            owner = np.uintp(occurrences[at])
            contents[np.uintp(places[owner])] = rank
            places[owner] = occurrences[at] = places[owner] + 1


def build_database(codes: Array, offsets: Array, ranks: Array, counts: Array) -> Database:
    """`ranks` gives each code's number, or -1 if it is not frequent; `counts` is by number."""
    n = len(offsets) - 1
    starts = np.append(0, np.cumsum(counts))
    out = Database(np.empty(starts[-1] + n, np.int32), np.empty(starts[-1], np.intp), starts)
    _transpose_twice(codes, offsets, ranks, starts.copy(), np.empty(n, np.intp), out)
    return out
