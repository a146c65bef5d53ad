"""Search to a stated recall: rows meet more others until a sample finds enough true neighbours."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastunsup_kernels.blocks.distance.scan import NO_PARTS, Members, one_group
from fastunsup_kernels.blocks.distance.shortlists import NO_ROW, Refined, whole_width
from fastunsup_kernels.neighbors.cells import TOP_LEVEL, Cells
from fastunsup_kernels.runtime import Array

from .._base.progress import SILENT
from .scanner import Coded, Report, Scanner

Search = Callable[[Coded, int], Refined]

# A larger sample needs a smaller margin above the recall, but is itself searched exactly.
_SAMPLE = 1000
# As many rows again are left to learn the cells from.
MIN_ROWS = 2 * _SAMPLE
_STANDARD_ERRORS = 3
# Allows for a kind of row so rare that the sample has none.
_UNSEEN = 2 / _SAMPLE
# The first guess looks at up to this many neighbours of each sampled row.
_GUESSED_RANKS = 16
# Small cells find the same neighbours with fewer pairs. Larger ones are tried in turn for data with
# so little structure that even the deepest search of small ones falls short.
_ROWS_PER_CENTER = 64, 256, 1024
# Rows join the fewest cells, of these numbers, that serve within the reach beside it. More take
# longer to find, but fewer need a greater reach, and so more pairs.
_MAX_REACH = 2 * TOP_LEVEL
_DEPTHS_AND_REACHES = (15, 88), (31, 88), (63, _MAX_REACH)
# Under this many rows exact search is so quick that only the first guess is worth making, and only
# up to this reach.
_FEW_ROWS = 2**15
_DEPTH_AND_REACH_OF_FEW = ((15, 64),)
# If a guess falls short, the reach grows by this much, up to so many times.
_REACH_STEP = 4
_MAX_ATTEMPTS = 5
# Exact search is quicker unless the cells hold under this share of its pairs.
_MAX_SHARE_OF_PAIRS = 0.4


class Plan(NamedTuple):
    cells: Cells
    depth: int  # the cells that each row is in
    width: int  # of the shortlists
    members: Members
    recall: float  # on the sample
    farthest: float  # the greatest squared distance from a sampled row to the last that it found


def _assured(shares: Array) -> float:
    """A lower bound on the recall of all rows, from that of each sampled one."""
    return shares.mean() - _STANDARD_ERRORS * shares.std() / math.sqrt(len(shares)) - _UNSEEN


class Approximation:
    def __init__(self, scanner: Scanner, recall: float, seed: int) -> None:
        self._scanner = scanner
        self._recall = recall
        self._seed = seed
        # Of distinct rows: piles of copies, which find each other, would hide the others' misses.
        rows = scanner.distinct
        self._sample = np.sort(np.random.default_rng(seed).choice(rows, _SAMPLE, replace=False))
        self._cells: dict[int, Cells] = {}
        self._plans: dict[int, Plan | None] = {}

    def plan(self, k: int, exact: Search, report: Report) -> Plan | None:
        """How to find `k` neighbours; None if exact search is quicker."""
        if k not in self._plans:
            self._plans[k] = (
                self._make_plan(k, exact, report) if self._recall < 1 - _UNSEEN else None
            )
        return self._plans[k]

    def search(
        self,
        queries: Coded,
        k: int,
        radius: float,
        plan: Plan,
        report: Report,
        parts: tuple[Array, Array] = NO_PARTS,
    ) -> Refined:
        asking = plan.members
        if queries is not self._scanner.own:
            rows = queries.with_norm()
            homes = plan.cells.homes(queries.codes, rows, plan.depth, report)
            asking = plan.cells.members(homes, rows, plan.members.reach)
        groups = asking, plan.members
        return self._scanner.compare(
            queries, groups, k, radius, plan.width, False, report, None, parts
        )

    def nearest_outside(self, rows: Array, parts: Array, k: int, plan: Plan) -> Refined:
        """For some indexed rows, about the `k` nearest that have another label in `parts`."""
        scanner = self._scanner
        queries = scanner.own.take(rows)
        labels = parts[rows], parts
        if len(rows) * len(scanner.distinct) > plan.members.count_pairs():
            found = self.search(queries, k, np.inf, plan, SILENT.advance, labels)
        else:
            groups = one_group(queries.with_norm()), one_group(scanner.distinct)
            found = scanner.compare(
                queries, groups, k, np.inf, plan.width, False, SILENT.advance, None, labels
            )
        scanner.complete(queries, found, np.inf, False)
        return found

    def _least_reach(self, cells: Cells, neighbors: Array, depth: int, report: Report) -> int:
        """At which enough of the sample's neighbours meet it; over the most, if they never do."""
        scanner = self._scanner
        neighbors = neighbors[:, :: -(-neighbors.shape[1] // _GUESSED_RANKS)]
        listed = scanner.firsts[np.column_stack([self._sample, neighbors])]
        rows, places = np.unique(listed, return_inverse=True)
        homes = cells.homes(scanner.own.codes, rows, depth, report)
        places = places.reshape(listed.shape)
        found = np.minimum(homes.cells, cells.count)[places]
        levels = homes.levels.view(np.uint8)[places]
        each = np.arange(_SAMPLE)[:, None]
        own_levels = np.full((_SAMPLE, cells.count + 1), _MAX_REACH + 1, np.uint8)
        own_levels[each, found[:, 0]] = levels[:, 0]
        own_levels[:, -1] = _MAX_REACH + 1
        meetings = (own_levels[each[..., None], found[:, 1:]] + levels[:, 1:]).min(axis=2)
        meetings[scanner.own.rows.zero_norm()[neighbors]] = 0
        reaches = range(_MAX_REACH + 1)
        enough = (r for r in reaches if _assured((meetings <= r).mean(axis=1)) >= self._recall)
        return next(enough, _MAX_REACH + 1)

    def _cells_of(self, size: int, report: Report) -> Cells:
        """Learned without the sample, which must stand for new rows too."""
        if size not in self._cells:
            scanner = self._scanner
            rows = np.setdiff1d(scanner.distinct, self._sample, True)
            self._cells[size] = Cells(scanner.own.codes, rows, size, self._seed, report)
        return self._cells[size]

    def _make_plan(self, k: int, exact: Search, report: Report) -> Plan | None:
        truth = exact(self._scanner.own.take(self._sample), k + 1)
        few = len(self._scanner.distinct) < _FEW_ROWS
        for size in _ROWS_PER_CENTER[:1] if few else _ROWS_PER_CENTER:
            cells = self._cells_of(size, report)
            for depth, max_reach in _DEPTH_AND_REACH_OF_FEW if few else _DEPTHS_AND_REACHES:
                reach = self._least_reach(cells, truth.indices[:, 1:], depth, report)
                if reach <= max_reach:
                    return self._checked_plan(cells, depth, reach, truth, report)
        return None

    def _checked_plan(
        self, cells: Cells, depth: int, first: int, truth: Refined, report: Report
    ) -> Plan | None:
        """Search for the sample as for any rows, from the `first` reach on, until it is served."""
        scanner = self._scanner
        rows = scanner.distinct
        sample = scanner.own.take(self._sample)
        k = truth.squares.shape[1]
        last = truth.squares[:, -1:]
        homes = cells.homes(scanner.own.codes, rows, depth, report)
        width = whole_width(1.25 * k + 7)
        for reach in range(first, first + _MAX_ATTEMPTS * _REACH_STEP, _REACH_STEP):
            members = cells.members(homes, rows, reach)
            if members.count_pairs() > _MAX_SHARE_OF_PAIRS * len(rows) ** 2:
                break
            plan = Plan(cells, depth, width, members, 0.0, 0.0)
            found = self.search(sample, k, np.inf, plan, report)
            shares = ((found.squares <= last) & (found.indices != NO_ROW))[:, 1:].mean(axis=1)
            if _assured(shares) >= self._recall:
                farthest = np.where(
                    found.indices[:, -1] == NO_ROW, last[:, 0], found.squares[:, -1]
                )
                return plan._replace(recall=float(shares.mean()), farthest=float(farthest.max()))
            width *= 1 + bool(np.mean(found.used >= width - 1) > 0.1)
        return None
