"""Counting given itemsets: each wanted item has a bit for each basket, and a set is their AND."""

import numpy as np

from ...blocks.streams import mix
from ...runtime import Array, block_range, count_blocks, driver, inline, jit, kernel
from ...vector import element, lane_sum, lanes, load, popcount, splat

# A word holds 64 baskets, and this many words are whole vectors on any CPU.
_WHOLE_WORDS = 16
# Baskets are taken in strips whose bits fill about this many words, to stay in the cache.
_STRIP_WORDS = 2**18
_MAX_WORDS = 1024
_SETS_PER_BLOCK = 1024
_FREE = -1


@inline
def _slot(table: Array, item: int) -> int:
    """Where an item is, or would go, in a hash table of rows (item, number)."""
    at = int(np.int64(mix(np.uint64(item)))) & (len(table) - 1)
    while (element(table, 2 * at) != item) & (element(table, 2 * at + 1) != _FREE):
        at = (at + 1) & (len(table) - 1)
    return at


@jit(entry=True)
def _number_items(items: Array, table: Array, numbers: Array) -> int:
    """Reads `items` (m,). Fills `table`, writes `numbers` (m,), and returns how many differ.

    It gives up, with -1, once the table is half full.
    """
    count = 0
    for at in range(len(items)):
        slot = _slot(table, items[at])
        if table[slot, 1] == _FREE:
            if 2 * count >= len(table):
                return -1
            table[slot, 0] = items[at]
            table[slot, 1] = count
            count += 1
        numbers[at] = table[slot, 1]
    return count


@kernel
def _mark(block: int, items: Array, offsets: Array, table: Array, marks: Array) -> None:
    """Reads `items` and `offsets` (baskets + 1,). Sets some baskets' bits in `marks`."""
    first, stop = block_range(block, 64 * _WHOLE_WORDS, len(offsets) - 1)
    for basket in range(first, stop):
        for at in range(np.uintp(offsets[basket]), np.uintp(offsets[basket + 1])):
            number = element(table, 2 * _slot(table, items[at]) + 1)
            if number != _FREE:
                marks[np.uintp(number), np.uintp(basket >> 6)] |= 1 << (basket & 63)


@kernel
def _count(block: int, numbers: Array, offsets: Array, marks: Array, n: int, counts: Array) -> None:
    """Reads `offsets` (sets + 1,) into `numbers`, and `marks` of `n` baskets. Adds to `counts`."""
    first, stop = block_range(block, _SETS_PER_BLOCK, len(counts))
    words = marks.shape[1]
    for itemset in range(first, stop):
        start = offsets[itemset]
        end = offsets[itemset + 1]
        total = splat(marks, 0)
        for word in range(0, (n + 63) >> 6 if end > start else 0, lanes(marks)):
            held = splat(marks, -1)
            for at in range(start, end):
                held &= load(marks, element(numbers, at) * words + word)
            total += popcount(held)
        counts[itemset] += lane_sum(total) if end > start else n


@driver
def count_given(items: Array, offsets: Array, set_items: Array, set_offsets: Array) -> Array:
    """How many baskets hold each set. Each list of items is cut up by its offsets."""
    numbers = np.empty(len(set_items), np.int64)
    table = np.full((64, 2), _FREE, np.int64)
    wanted = _number_items(set_items, table, numbers)
    while wanted < 0:
        table = np.full((8 * len(table), 2), _FREE, np.int64)
        wanted = _number_items(set_items, table, numbers)
    n = len(offsets) - 1
    words = min(_STRIP_WORDS // (wanted + 1) + 1, _MAX_WORDS, count_blocks(n + 1, 64))
    words = count_blocks(words, _WHOLE_WORDS) * _WHOLE_WORDS
    counts = np.zeros(len(set_offsets) - 1, np.int64)
    for first in range(0, n, 64 * words):
        strip = offsets[first : first + 64 * words + 1]
        size = len(strip) - 1
        marks = np.zeros((wanted, words), np.int64)
        cost = 4.0 * (strip[size] - strip[0])
        _mark(count_blocks(size, 64 * _WHOLE_WORDS), cost, items, strip, table, marks)
        cost = 0.2 * words * (len(numbers) + len(counts))
        _count(
            count_blocks(len(counts), _SETS_PER_BLOCK),
            cost,
            numbers,
            set_offsets,
            marks,
            size,
            counts,
        )
    return counts
