"""Search to a stated recall: rows join more cells until a sample finds enough true neighbours."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastunsup_kernels.blocks.distance.scan import Members
from fastunsup_kernels.blocks.distance.shortlists import NO_ROW, Refined, whole_width
from fastunsup_kernels.neighbors.cells import Cells, members_of
from fastunsup_kernels.runtime import Array

from .scanner import Coded, Report, Scanner

Search = Callable[[Coded, int], Refined]

# A larger sample needs a smaller margin above the recall, but is itself searched exactly.
_SAMPLE = 1000
_STANDARD_ERRORS = 3
# Allows for a kind of row so rare that the sample has none.
_UNSEEN = 2 / _SAMPLE
# The first guess of the depth looks at up to this many neighbours of each sampled row.
_GUESSED_RANKS = 16
_MAX_DEPTH = 48
# If a guess falls short, the lists are made longer and the rows join more cells, this many times.
_MAX_ATTEMPTS = 4
# Exact search is quicker unless the cells hold under this share of its pairs.
_MAX_SHARE_OF_PAIRS = 0.4


class Plan(NamedTuple):
    depth: int  # the cells that each row is in
    width: int  # of the shortlists
    members: Members
    recall: float  # on the sample
    farthest: float  # the greatest squared distance from a sampled row to its last neighbour


def _assured(shares: Array) -> float:
    """A lower bound on the recall of all rows, from that of each sampled one."""
    return shares.mean() - _STANDARD_ERRORS * shares.std() / math.sqrt(len(shares)) - _UNSEEN


class Approximation:
    def __init__(self, scanner: Scanner, recall: float, seed: int) -> None:
        self._scanner = scanner
        self._recall = recall
        self._seed = seed
        rows = scanner.own.with_norm()
        self._sample = np.sort(np.random.default_rng(seed).choice(rows, _SAMPLE, replace=False))
        self._cells: Cells | None = None
        self._plans: dict[int, Plan | None] = {}

    def plan(self, k: int, exact: Search, report: Report) -> Plan | None:
        """How to find `k` neighbours; None if exact search is quicker."""
        if k not in self._plans:
            self._plans[k] = (
                self._make_plan(k, exact, report) if self._recall < 1 - _UNSEEN else None
            )
        return self._plans[k]

    def search(self, queries: Coded, k: int, radius: float, plan: Plan, report: Report) -> Refined:
        assert self._cells
        asking = plan.members
        if queries is not self._scanner.own:
            rows = queries.with_norm()
            homes = self._cells.homes(queries.codes, rows, plan.depth, report)
            asking = members_of(homes, rows, self._cells.count)
        groups = asking, plan.members
        return self._scanner.compare(queries, groups, k, radius, plan.width, False, report)

    def _first_depth(self, cells: Cells, neighbors: Array, report: Report) -> int:
        """The least depth at which enough of the sample's neighbours share a cell with it."""
        scanner = self._scanner
        neighbors = neighbors[:, :: -(-neighbors.shape[1] // _GUESSED_RANKS)]
        listed = scanner.firsts[np.column_stack([self._sample, neighbors])]
        rows, places = np.unique(listed, return_inverse=True)
        homes = cells.homes(scanner.own.codes, rows, _MAX_DEPTH, report)
        homes = np.minimum(homes, cells.count)[places.reshape(listed.shape)]
        ranks = np.arange(_MAX_DEPTH, dtype=np.int8)
        each = np.arange(_SAMPLE)[:, None]
        own_ranks = np.full((_SAMPLE, cells.count + 1), _MAX_DEPTH, np.int8)
        own_ranks[each, homes[:, 0]] = ranks
        own_ranks[:, -1] = _MAX_DEPTH
        meetings = np.maximum(own_ranks[each[..., None], homes[:, 1:]], ranks).min(axis=2)
        meetings[scanner.own.rows.zero_norm()[neighbors]] = 0
        depths = range(1, _MAX_DEPTH + 1)
        enough = (d for d in depths if _assured((meetings < d).mean(axis=1)) >= self._recall)
        return next(enough, _MAX_DEPTH + 1)

    def _make_plan(self, k: int, exact: Search, report: Report) -> Plan | None:
        scanner = self._scanner
        codes = scanner.own.codes
        rows = scanner.distinct
        if self._cells is None:  # without the sample, which must stand for new rows too
            others = np.setdiff1d(rows, scanner.firsts[self._sample])
            self._cells = Cells(codes, others, self._seed, report)
        cells = self._cells
        sample = scanner.own.take(self._sample)
        truth = exact(sample, k + 1)
        last = truth.squares[:, -1:]
        depth = self._first_depth(cells, truth.indices[:, 1:], report)
        width = whole_width(1.25 * k + 8)
        allowed = _MAX_SHARE_OF_PAIRS * len(rows) ** 2
        homes = np.empty((0, 0), np.int32)
        for _ in range(_MAX_ATTEMPTS):
            if depth > _MAX_DEPTH or (depth * len(rows)) ** 2 / cells.count > allowed:
                break
            if depth > homes.shape[1]:
                homes = cells.homes(codes, rows, depth + 2, report)
            members = members_of(homes[:, :depth], rows, cells.count)
            if np.square(np.diff(members.starts), dtype=float).sum() > allowed:
                break
            plan = Plan(depth, width, members, 0.0, float(last.max()))
            found = self.search(sample, k + 1, np.inf, plan, report)
            shares = ((found.squares <= last) & (found.indices != NO_ROW))[:, 1:].mean(axis=1)
            if _assured(shares) >= self._recall:
                return plan._replace(recall=float(shares.mean()))
            depth += 1 + depth // 8
            width *= 1 + bool(np.mean(found.used == width) > 0.1)
        return None
