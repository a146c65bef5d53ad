"""Nearest neighbours of wide rows: shortlists from byte codes, and then true distances.

Only the first of equal rows is scanned, and rows of zero norm never are, so neither can crowd a
list. Distances are squared ones in the metric's coordinates, as in the tree.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastunsup_kernels.blocks.copies import are_first, first_copies, next_copies
from fastunsup_kernels.blocks.distance.byte_codes import (
    ERROR,
    ByteCodes,
    central_frame,
    encode_bytes,
    rows_for_origin,
)
from fastunsup_kernels.blocks.distance.metrics import RIGHT_ANGLE
from fastunsup_kernels.blocks.distance.placed import Placed, placed
from fastunsup_kernels.blocks.distance.scan import NO_PARTS, Members, one_group, scan
from fastunsup_kernels.blocks.distance.shortlists import (
    NO_ROW,
    Refined,
    Targets,
    new_shortlists,
    refine,
    whole_width,
)
from fastunsup_kernels.runtime import Array

from .._data.validation import ValidatedArray, as_floats
from .._distance.coordinates import coordinates
from .._distance.matrix import distance_matrix
from .._distance.metric import SQUARED_DISTANCE, ResolvedMetric

Report = Callable[[], object]

# A key is a distance less two rows' errors, so a list needs keys up to about two errors past its
# k-th. This many allows for others' errors being larger, and more are allowed in wider lists.
_BOUNDED_MARGIN = 3
# A residual points nowhere in particular, so it moves a distance by about its length over the root
# of the number of features. This many times that is rare.
_DEVIATIONS = 8
# A trial on this many rows picks the lists' width: enough for nearly all of them, unless that is
# over twice what most need.
_TRIAL_ROWS = 64
_MOST, _NEARLY_ALL = 0.85, 0.97
# Codes that need more entries than these, beside two for each neighbour, rule out too little.
_MAX_SPARE_ENTRIES = 128
# A row whose list proves too short is scanned again with a longer one. A list costs the square of
# its width, so beyond this much for each indexed value, building the tree is quicker.
_MAX_WORK_PER_VALUE = 20
# A tree can prune where all but this share of pairs are this many times as far apart as neighbours.
_NEAR_SHARE = 0.25
_CONTRAST = 3


class Coded(NamedTuple):
    """Rows with their codes."""

    rows: Placed
    codes: ByteCodes

    def take(self, numbers: Array) -> "Coded":
        return Coded(self.rows.take(numbers), self.codes.take(numbers))

    def with_norm(self) -> Array:
        return np.flatnonzero(~self.rows.zero_norm()).astype(np.int32)


class Scanner:
    """Of dense rows, under a Euclidean or angular metric."""

    def __init__(self, rows: ValidatedArray, metric: ResolvedMetric) -> None:
        self._metric = metric
        self._widths: dict[int, int | None] = {}
        own = placed(rows.X, metric.kind)
        zero_norm = own.zero_norm()
        self.firsts = first_copies(rows.X)
        self.firsts[zero_norm] = zero_norm.argmax()
        self.distinct = np.flatnonzero(are_first(self.firsts) & ~zero_norm).astype(np.int32)
        some = self._coordinates(
            own, rows_for_origin(self.distinct if len(self.distinct) else self.firsts)
        )
        self._frame = central_frame(some, 1.0 if metric.angular else rows.largest)
        self.own = Coded(own, encode_bytes(own, self._frame))
        self._targets = Targets(
            own,
            self._frame.scale,
            next_copies(self.firsts, NO_ROW),
            int(zero_norm.argmax()) if zero_norm.any() else NO_ROW,
        )

    def _coordinates(self, rows: Placed, numbers: Array) -> Array:
        return coordinates(self._metric, rows.X[numbers], np.float64)

    def coded(self, X: Array) -> Coded:
        """New rows. If they are the indexed ones again, each pair can still be used once."""
        own = self.own.rows.X
        if X.shape == own.shape and all(
            np.array_equal(X[top : top + 1024], own[top : top + 1024])
            for top in range(0, len(X), 1024)
        ):
            return self.own
        rows = placed(as_floats(X, np.promote_types(X.dtype, own.dtype)), self._metric.kind)
        return Coded(rows, encode_bytes(rows, self._frame))

    def askers(self, queries: Coded) -> Array:
        """The queries that have to be scanned for."""
        return self.distinct if queries is self.own else queries.with_norm()

    def compare(
        self,
        queries: Coded,
        groups: tuple[Members, Members],
        k: int,
        radius: float,
        width: int,
        bounded: bool,
        report: Report,
        known: Array | None = None,
        parts: tuple[Array, Array] = NO_PARTS,
    ) -> Refined:
        """Search among `groups`: those of the queries, and those of the indexed rows.

        `known` holds upper bounds on the queries' squared distances to their `k`-th nearest.
        `parts` are as for `scan`.
        """
        asking, asked = groups
        d = queries.rows.X.shape[1]
        margin = _DEVIATIONS / math.sqrt(d)
        if bounded:
            margin = _BOUNDED_MARGIN * max(width / whole_width(k) / 2, 1)
        limit = np.sqrt(radius if known is None else known) * self._frame.scale
        errors = queries.codes.terms[:, ERROR]
        lists = new_shortlists(margin * errors, k, width, bounded, limit)
        mutual = queries is self.own
        scan(lists, queries.codes, asking, self.own.codes, None if mutual else asked, report, parts)
        return refine(self.askers(queries), queries.rows, lists, self._targets, radius)

    def _compare_all(
        self,
        queries: Coded,
        k: int,
        radius: float,
        width: int,
        report: Report,
        known: Array | None = None,
    ) -> Refined:
        groups = one_group(self.askers(queries)), one_group(self.distinct)
        return self.compare(queries, groups, k, radius, width, True, report, known)

    def exact(
        self, queries: Coded, k: int, radius: float, width: int | None, report: Report
    ) -> tuple[Refined, Array]:
        """The nearest rows, and the queries for which even the longest list was too short."""
        width = max(width or whole_width(3 * k + 16), whole_width(k))
        found = self._compare_all(queries, k, radius, width, report)
        unsure = np.flatnonzero(found.used == width)
        while len(unsure) and len(unsure) * width**2 < _MAX_WORK_PER_VALUE * self.own.rows.X.size:
            width *= 4
            some = queries.take(unsure)
            again = self._compare_all(some, k, radius, width, report, found.squares[unsure, -1])
            found.indices[unsure] = again.indices
            found.squares[unsure] = again.squares
            unsure = unsure[again.used == width]
        return found, unsure

    def exact_width(self, k: int) -> int | None:
        """For `exact`, to find `k` others; None if the tree would be quicker."""
        if k not in self._widths:
            self._widths[k] = self._try_out(k)
        return self._widths[k]

    def _try_out(self, k: int) -> int | None:
        rows = self.distinct[np.linspace(0, len(self.distinct) - 1, _TRIAL_ROWS).astype(int)]
        widest = whole_width(2 * k + _MAX_SPARE_ENTRIES)
        found = self._compare_all(self.own.take(rows), k + 1, np.inf, widest, lambda: None)
        points = ValidatedArray(self._coordinates(self.own.rows, rows), 1.0)
        apart = distance_matrix(points, None, SQUARED_DISTANCE).computed()
        radii = np.maximum(found.squares[:, -1:], np.median(found.squares[:, -1]))
        needed, ample = np.quantile(found.used, [_MOST, _NEARLY_ALL])
        if needed >= widest or (apart <= _CONTRAST**2 * radii).mean() < _NEAR_SHARE:
            return None
        return whole_width(min(ample, 2 * needed) + 1)

    def complete(self, queries: Coded, found: Refined, radius: float, own: bool) -> None:
        """Fill in the queries that were not scanned for. With `own`, each is 0 from itself."""
        indices, squares, _ = found
        if queries is self.own:
            copies = np.flatnonzero(~are_first(self.firsts))
            indices[copies] = indices[self.firsts[copies]]
            squares[copies] = squares[self.firsts[copies]]
        rows = np.flatnonzero(queries.rows.zero_norm())
        ranks = np.arange(indices.shape[1] - own)
        others = ranks + (own & (ranks >= rows[:, None]))
        indices[rows, int(own) :] = others if radius >= RIGHT_ANGLE else NO_ROW
        squares[rows] = min(radius, RIGHT_ANGLE)
        if own:
            indices[rows, 0] = rows
            squares[rows, 0] = 0
