"""Overlapping cells for approximate search: rows are compared only where they share a cell.

A cell is a k-means centre, and each row is in its several nearest: the inverted file of Jégou,
Douze and Schmid, "Product quantization for nearest neighbor search", 2011, with multiple
assignment. A row's *level* in a cell says how much farther that centre is than its nearest, and two
rows meet only if their levels add up to little. That takes about half the pairs that comparing
whole cells does for the same recall. Many centres are themselves searched through cells.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..blocks.distance.byte_codes import NORM, STEP, ByteCodes, encode_bytes
from ..blocks.distance.placed import placed
from ..blocks.distance.quantized import Frame
from ..blocks.distance.scan import Members, one_group, scan
from ..blocks.distance.shortlists import NO_ROW, Shortlists, key_of, new_shortlists, whole_width
from ..runtime import Array, block_range, count_blocks, jit, kernel

Report = Callable[[], object]

# Each round of k-means draws this many rows a centre.
_ROUNDS = 16, 32
# Beyond this many centres, they get cells of their own, searched at this depth and reach.
_MAX_FLAT_CENTERS = 4096
_CENTERS_PER_CENTER = 32
_CENTER_DEPTH = 15
_CENTER_REACH = 56
# k-means needs only one centre for a row, and a near one will do.
_TRAINING_REACH = 32
# A row has this level in the farthest of its cells.
TOP_LEVEL = 63
# Rows are given their cells this many at a time, which bounds the lists' memory.
_ROWS_PER_STEP = 2**16
_ROWS_PER_BLOCK = 1024


@kernel
def _move_center(cell: int, members: Members, values: Array, terms: Array, out: Array) -> None:
    """Point one centre at its rows' mean, and give it their mean length.

    A plain mean of wide rows lies near the origin, and the nearest would attract every row.

    Reads `values` (n, d), as int8, and `terms` (n, 4). Writes a row of `out` (cells, d).
    """
    center = out[cell]
    rows = members.rows[members.starts[cell, 0] : members.starts[cell, -1]]
    length = square = 0.0
    for j in range(len(center) if len(rows) else 0):
        center[j] = 0.0
    for row in rows:
        step = terms[row, STEP]
        length += math.sqrt(terms[row, NORM]) / len(rows)
        for j in range(len(center)):
            center[j] += step * np.float32(values[np.uintp(row), j])
    for j in range(len(center)):
        square += np.float64(center[j]) ** 2
    for j in range(len(center) if length and square else 0):
        center[j] *= length / math.sqrt(square)


class Homes(NamedTuple):
    """Each row's nearest cells, in order."""

    cells: Array  # (n, depth) int32, padded with NO_ROW
    levels: Array  # (n, depth) int8


@kernel
def _read_homes(block: int, lists: Shortlists, cells: Array, levels: Array) -> None:
    """Reads a block of `lists`. Writes those rows of `cells` and `levels` (n, depth)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(cells))
    for i in range(first, stop):
        entries = lists.entries[i, 1 : cells.shape[1] + 1]
        nearest = farthest = key_of(entries[0]) ** 2
        for rank, entry in enumerate(entries):
            cells[i, rank] = entry & NO_ROW
            farthest = key_of(entry) ** 2 if cells[i, rank] != NO_ROW else farthest
        factor = TOP_LEVEL / (farthest - nearest) if farthest > nearest else 0.0
        for rank, entry in enumerate(entries):
            levels[i, rank] = min((key_of(entry) ** 2 - nearest) * factor + 0.5, TOP_LEVEL)


@jit(entry=True)
def _sort_members(homes: Homes, rows: Array, cursors: Array, out: Members) -> None:
    """Reads `homes` and `rows` (n,). Counts in `cursors` (cells, levels + 1). Fills any `out`."""
    for i in range(len(rows)):
        for rank in range(homes.cells.shape[1]):
            cell = np.uintp(homes.cells[i, rank])
            level = np.uintp(homes.levels[i, rank])
            if cell == NO_ROW or homes.levels[i, rank] > out.reach:
                break
            if len(out.rows):
                out.rows[np.uintp(cursors[cell, level])] = rows[i]
                out.levels[np.uintp(cursors[cell, level])] = level
            cursors[cell, level] += 1


class Cells:
    """Centres for some `rows` of `codes`."""

    def __init__(
        self, codes: ByteCodes, rows: Array, rows_per_center: int, seed: int, report: Report
    ) -> None:
        random = np.random.default_rng(seed)
        self._seed = seed
        self.count = max(len(rows) // rows_per_center, 1)
        values = codes.words.view(np.int8)
        seeds = random.choice(rows, self.count, replace=False)
        centers = values[seeds] * codes.terms[seeds, STEP, None]
        self._adopt(centers, report)
        for drawn in _ROUNDS:
            some = np.sort(random.choice(rows, min(drawn * self.count, len(rows)), replace=False))
            members = self.members(self.homes(codes, some, 1, report), some, 0)
            cost = len(some) * values.shape[1]
            _move_center(self.count, cost, members, values, codes.terms, centers)
            self._adopt(centers, report)

    def _adopt(self, centers: Array, report: Report) -> None:
        self._codes = encode_bytes(placed(centers), Frame(np.zeros(centers.shape[1]), 1.0))
        every = np.arange(self.count, dtype=np.int32)
        self._upper: Cells | None = None
        self._members = one_group(every)
        if self.count > _MAX_FLAT_CENTERS:
            self._upper = upper = Cells(self._codes, every, _CENTERS_PER_CENTER, self._seed, report)
            homes = upper.homes(self._codes, every, _CENTER_DEPTH, report)
            self._members = upper.members(homes, every, _CENTER_REACH)

    def homes(self, codes: ByteCodes, rows: Array, depth: int, report: Report) -> Homes:
        """For each of the `rows`, about its `depth` nearest cells."""
        out = Homes(np.empty((len(rows), depth), np.int32), np.empty((len(rows), depth), np.int8))
        for first in range(0, len(rows), _ROWS_PER_STEP):
            step = slice(first, first + _ROWS_PER_STEP)
            some = codes.take(rows[step])
            n = len(some.words)
            every = np.arange(n, dtype=np.int32)
            asking = one_group(every)
            asked = self._members
            if upper := self._upper:
                homes = upper.homes(some, every, _CENTER_DEPTH, report)
                asked = asked._replace(reach=_CENTER_REACH if depth > 1 else _TRAINING_REACH)
                asking = upper.members(homes, every, asked.reach)
            lists = new_shortlists(np.zeros(n), depth, whole_width(depth), False)
            scan(lists, some, asking, self._codes, asked, report)
            blocks = count_blocks(n, _ROWS_PER_BLOCK)
            _read_homes(blocks, 3 * n * depth, lists, out.cells[step], out.levels[step])
        return out

    def members(self, homes: Homes, rows: Array, reach: int) -> Members:
        """The `rows` of each cell, from their `homes`."""
        sizes = np.zeros((self.count, min(reach, TOP_LEVEL) + 2), np.int64)
        _sort_members(homes, rows, sizes, Members(sizes, rows[:0], np.empty(0, np.int8), reach))
        starts = sizes.cumsum().reshape(sizes.shape) - sizes
        total = starts[-1, -1]
        members = Members(starts, np.empty(total, np.int32), np.empty(total, np.int8), reach)
        _sort_members(homes, rows, starts.copy(), members)
        return members
