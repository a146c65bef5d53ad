"""Listing the neighbours of some indexed rows, each within its own radius, in bounded memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..runtime import Array
from .groups import ABSENT, UNGROUPED, make_groups
from .queries import within_block
from .source import Source

# Neighbours are listed this many at a time, or as many as there are rows.
_PAIRS_PER_STEP = 2**21


class NeighborLists(NamedTuple):
    """Neighbours of some rows: those of ``rows[at]`` lie from ``starts[at]`` to ``stops[at]``."""

    rows: Array
    starts: Array
    stops: Array
    neighbors: Array
    distances: Array  # in search units, which sort as distances do


class NeighborLister:
    """`source` searches its own rows. Only those in the mask `findable` are listed, if given."""

    def __init__(self, source: Source, findable: Array | None) -> None:
        self._source = source
        positions = np.arange(source.n_queries, dtype=np.int32)
        self._positions = source.by_row(positions)
        self._groups = UNGROUPED
        if findable is not None:
            positions[~findable[source.tree.order]] = ABSENT
            self._groups = make_groups(positions, source.tree.nodes)

    def _find(self, rows: Array, radii: Array, room: Array) -> tuple[NeighborLists, Array]:
        """As many of each row's neighbours as it has room for, and their number."""
        n = len(self._positions)
        positions = self._positions[rows]
        limits = np.empty(n)
        limits[positions] = self._source.to_search_units(radii)
        starts = np.zeros(n + 1, np.intp)
        if room.any():
            starts[positions + 1] = room
            starts.cumsum(out=starts)
        counts = np.empty(n, np.intp)
        found = np.empty(starts[-1], np.intp), np.empty(starts[-1])
        self._source.run(
            within_block, np.sort(positions), self._groups, limits, starts, counts, *found
        )
        lists = NeighborLists(rows, starts[positions], starts[positions + 1], *found)
        return lists, counts[positions]

    def count(self, rows: Array, radii: Array) -> Array:
        return self._find(rows, radii, np.zeros_like(rows))[1]

    def lists(self, rows: Array, radii: Array, counts: Array) -> Iterator[NeighborLists]:
        """For a few of the rows at a time, in order. `counts` are those that `count` gave."""
        steps = np.cumsum(counts) // max(_PAIRS_PER_STEP, len(self._positions))
        bounds = np.flatnonzero(np.diff(steps)) + 1
        for parts in zip(*(np.split(a, bounds) for a in (rows, radii, counts)), strict=True):
            yield self._find(*parts)[0]
