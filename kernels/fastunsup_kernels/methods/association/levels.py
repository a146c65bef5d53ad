"""Growing the lattice a level at a time, from all the baskets or from counts of shares of them."""

from typing import Any

import numpy as np
from scipy import sparse

from ...runtime import SERIAL_NANOSECONDS, Array, block_range, count_blocks, kernel, thread_count
from .database import Database
from .lattice import Lattice
from .mining import Found, Level, search

_NODES_PER_BLOCK = 4096
# Past this many nodes, the lattice takes room for that many more: a page costs nothing until it is
# written, where a copy costs as much as finding the itemsets in it.
_SMALL_LATTICE = 2**15
_SPARE_NODES = 2**22


@kernel
def _append(
    block: int, nodes: Array, found: Found, ends: Array, span: Any, lattice: Lattice
) -> None:
    """Add what was found as the level after the nodes in `span`.

    Reads `nodes` (m,), `found`, and `ends` (m,), the running sum of `found.sizes`. Writes
    `lattice`.
    """
    start, stop = span
    first, last = block_range(block, _NODES_PER_BLOCK, len(nodes))
    node = nodes[first - 1] + 1 if first else start
    for index in range(first, last):
        end = np.uintp(stop + ends[index] - found.sizes[index])
        while node <= nodes[index]:
            lattice.children[np.uintp(node)] = end
            node = node + 1
        for entry in range(
            np.uintp(found.starts[index]), np.uintp(found.starts[index] + found.sizes[index])
        ):
            lattice.items[end] = found.entries[entry, 0]
            lattice.counts[end] = found.entries[entry, 1]
            lattice.parents[end] = nodes[index]
            end += np.uintp(1)


def _with_room(lattice: Lattice, used: int, needed: int) -> Lattice:
    if needed < len(lattice.parents):
        return lattice
    room = 4 * needed + _SPARE_NODES * (needed > _SMALL_LATTICE)
    larger = Lattice(*(np.empty(room, np.int32) for _ in lattice))
    for old, new in zip(lattice, larger, strict=True):
        new[: used + 1] = old[: used + 1]
    return larger


def _joinable(lattice: Lattice, levels: list[int]) -> Array:
    start, stop = levels[-2:]
    parents = lattice.parents
    return start + (parents[start + 1 : stop] == parents[start : stop - 1]).nonzero()[0]


def _find(level: Level) -> Found:
    n = len(level.nodes)
    cost = 100 * n + 2 * len(level.database.contents) * bool(n)
    # Blocks pay for their working space and bitmaps again, so there are not many.
    blocks = 1 if cost < SERIAL_NANOSECONDS else (4 + 4 * (level.length == 1)) * thread_count()
    size = min(n // blocks + 1, 16_384)
    room = 0
    total = min(8 * n + 2**20, n * len(level.database.starts))
    while room == 0 or room < total <= level.allowed:
        room = max(min(total, level.allowed), 1)
        entries = np.empty((room, 2), np.int32)
        found = Found(entries, np.zeros(1, np.intp), *np.empty((2, n), np.intp))
        search(count_blocks(n, size), cost, size, level, found)
        total = int(found.total[0])
    return found


def count_candidates(database: Database, lattice: Lattice, levels: list[int]) -> Any:
    """In one share of the baskets, the count of each joinable itemset with each further item.

    The shares' sparse tables add up. Agrawal and Shafer, "Parallel mining of association rules",
    1996.
    """
    nodes = _joinable(lattice, levels)
    own = np.diff(database.starts)
    # The search needs only upper bounds on the counts in this share.
    counts = np.minimum(lattice.counts, own.max(initial=0), dtype=np.int32)
    counts[1 : len(own) + 1] = own
    found = _find(
        Level(database, lattice._replace(counts=counts), nodes, len(levels) - 2, 1, 2**62, True)
    )
    starts = np.append(0, np.cumsum(found.sizes))
    places = np.repeat(found.starts - starts[:-1], found.sizes) + np.arange(starts[-1])
    items = found.entries[places, 0]
    counts = found.entries[places, 1]
    return sparse.csr_array((counts, items, starts), (len(nodes), len(own)))


class Miner:
    """Starts with the frequent items; each level that is added has the sets one item longer."""

    def __init__(self, counts: Array, n_baskets: int) -> None:
        m = len(counts)
        self._lattice = lattice = Lattice(*np.zeros((4, m + 2), np.int32))
        lattice.items[:] = np.arange(-1, m + 1)
        lattice.counts[0], lattice.counts[1:-1] = n_baskets, counts
        lattice.children[:2] = 1, m + 1
        self.levels = [0, 1, m + 1]  # the first node of each length, and then the end

    @property
    def lattice(self) -> Lattice:
        return Lattice._make(part[: self.levels[-1] + 1] for part in self._lattice)

    def add_level(self, database: Database, min_count: int, allowed: int) -> int:
        """Return how many itemsets were found. If that exceeds `allowed`, none is kept."""
        nodes = _joinable(self._lattice, self.levels)
        if not len(nodes):
            return 0
        length = len(self.levels) - 2
        found = _find(Level(database, self._lattice, nodes, length, min_count, allowed, False))
        return self._keep(nodes, found, allowed)

    def add_counted(self, table: Any, allowed: int) -> int:
        """As `add_level`, from the frequent entries in the sum of `count_candidates`."""
        starts = table.indptr.astype(np.intp)
        entries = np.column_stack([table.indices, table.data]).astype(np.int32)
        found = Found(entries, starts[-1:], starts[:-1], np.diff(starts))
        return self._keep(_joinable(self._lattice, self.levels), found, allowed)

    def _keep(self, nodes: Array, found: Found, allowed: int) -> int:
        start, stop = self.levels[-2:]
        total = int(found.total[0])
        if 0 < total <= allowed:
            self._lattice = _with_room(self._lattice, stop, stop + total)
            blocks = count_blocks(len(nodes), _NODES_PER_BLOCK)
            ends = found.sizes.cumsum()
            _append(blocks, 5 * total, nodes, found, ends, (start, stop), self._lattice)
            self._lattice.children[nodes[-1] + 1 : stop + 1] = stop + total
            self.levels.append(stop + total)
        return total

    def finish(self) -> tuple[Lattice, Array]:
        start, stop = self.levels[-2:]
        parents, items, counts, children = self._lattice
        children[start : stop + 1] = stop
        return Lattice(parents[:stop], items[:stop], counts[:stop], children[: stop + 1]), np.array(
            self.levels
        )
