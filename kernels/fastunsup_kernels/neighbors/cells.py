"""Overlapping cells for approximate search: rows are compared only where they share a cell.

A cell is a k-means centre, and each row is in its few nearest. Neighbours that one boundary parts
then still meet elsewhere, and all the work is dense tiles. This is the inverted file of Jégou,
Douze and Schmid, "Product quantization for nearest neighbor search", 2011, with multiple
assignment. Many centres are themselves searched through cells, which keeps the time near linear.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..blocks.distance.byte_codes import NORM, STEP, ByteCodes, encode_bytes
from ..blocks.distance.placed import placed
from ..blocks.distance.quantized import Frame
from ..blocks.distance.scan import Members, one_group, scan
from ..blocks.distance.shortlists import NO_ROW, new_shortlists, whole_width
from ..runtime import Array, kernel

Report = Callable[[], object]

# Smaller cells find the same neighbours with fewer pairs, but there are more centres to meet.
_ROWS_PER_CENTER = 64
# Each round of k-means draws this many rows a centre.
_ROUNDS = 16, 16, 32
# Beyond this many centres, they get cells of their own. Each is in a few, and a row probes more.
_MAX_FLAT_CENTERS = 2048
_CENTERS_PER_CENTER = 32
_CENTER_DEPTH = 4
_PROBES = 8
# Rows are given their cells this many at a time, which bounds the lists' memory.
_ROWS_PER_STEP = 2**16


@kernel
def _move_center(cell: int, members: Members, values: Array, terms: Array, out: Array) -> None:
    """Point one centre at its rows' mean, and give it their mean length.

    A plain mean of wide rows lies near the origin, and the nearest would attract every row.

    Reads `values` (n, d), as int8, and `terms` (n, 4). Writes a row of `out` (cells, d).
    """
    center = out[cell]
    rows = members.rows[members.starts[cell] : members.starts[cell + 1]]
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


def members_of(homes: Array, rows: Array, count: int) -> Members:
    """For each of `count` cells, those of the `rows` whose row of `homes` names it."""
    n, depth = homes.shape
    cells = np.minimum(homes, count).ravel()  # one more cell takes `NO_ROW`
    parts = np.ones(len(cells), bool), cells, np.arange(n + 1) * depth
    table = sparse.csr_matrix(parts, (n, count + 1)).tocsc()
    return Members(table.indptr[:-1].astype(np.int64), rows[table.indices])


class Cells:
    """Centres for some `rows` of `codes`."""

    def __init__(
        self,
        codes: ByteCodes,
        rows: Array,
        seed: int,
        report: Report,
        rows_per_center: int = _ROWS_PER_CENTER,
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
            members = members_of(self.homes(codes, some, 1, report), some, self.count)
            cost = len(some) * values.shape[1]
            _move_center(self.count, cost, members, values, codes.terms, centers)
            self._adopt(centers, report)

    def _adopt(self, centers: Array, report: Report) -> None:
        self._codes = encode_bytes(placed(centers), Frame(np.zeros(centers.shape[1]), 1.0))
        every = np.arange(self.count, dtype=np.int32)
        self._upper: Cells | None = None
        self._members = one_group(every)
        if self.count > _MAX_FLAT_CENTERS:
            self._upper = upper = Cells(self._codes, every, self._seed, report, _CENTERS_PER_CENTER)
            homes = upper.homes(self._codes, every, _CENTER_DEPTH, report)
            self._members = members_of(homes, every, upper.count)

    def homes(self, codes: ByteCodes, rows: Array, depth: int, report: Report) -> Array:
        """For each of the `rows`, about its `depth` nearest cells, padded with `NO_ROW`."""
        out = np.full((len(rows), depth), NO_ROW, np.int32)
        for first in range(0, len(rows), _ROWS_PER_STEP):
            some = codes.take(rows[first : first + _ROWS_PER_STEP])
            every = np.arange(len(some.words), dtype=np.int32)
            asking = one_group(every)
            if upper := self._upper:
                asking = members_of(upper.homes(some, every, _PROBES, report), every, upper.count)
            lists = new_shortlists(np.zeros(len(every)), depth, whole_width(depth), False)
            scan(lists, some, asking, self._codes, self._members, report)
            out[first : first + len(every)] = lists.rows()
        return out
