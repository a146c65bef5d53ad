"""Lloyd's assignment step for many centres of wide rows, where bounds on groups rule out little.

Each row keeps a shortlist of its nearest *snapshots*: where the centres recently were. Only a
centre that has strayed from its snapshot gets a new one, and meets all the rows again. The others
are within their *drift* of it, so the labels are still exactly those of `nearest_centers`.
"""

import math

import numpy as np

from ..blocks.distance.byte_codes import (
    ERROR,
    MAX_FEATURES,
    NORM,
    ByteCodes,
    central_frame,
    encode_bytes,
    rows_for_origin,
)
from ..blocks.distance.nearest import nearest_centers, paired_squares
from ..blocks.distance.pairwise import FULL, store_distances
from ..blocks.distance.placed import placed
from ..blocks.distance.quantized import UP
from ..blocks.distance.scan import one_group, scan
from ..blocks.distance.shortlists import (
    NO_ROW,
    Shortlists,
    entry_of,
    key_of,
    limit_of,
    new_shortlists,
)
from ..blocks.distance.tiles import squared_distance
from ..runtime import Array, block_range, count_blocks, kernel, read_only
from ..vector import minimum
from .sums import Moves, changes

# With fewer centres or features than these, the lists cost more than they save.
_MIN_CENTERS = 512
_MIN_FEATURES = 128
_WIDTH = 32
# A centre may drift this share of a typical row's distance to its centre. More spares scans, but
# leaves more rows in doubt, and it is halved if too many are.
_DRIFT = 0.025
# All lists start afresh if this share of the centres has strayed, or of the rows was left in doubt.
_MAX_STRAYED = 0.8
_MAX_DOUBTFUL = 0.1
# Bounds on groups do better unless this share of the centres lie within twice the nearest.
_MIN_NEAR_SHARE = 0.25
# A code's error is about this share of its row's distance from the origin.
_ERROR_SHARE = 0.01
_DOUBTFUL = -1
_ROWS_PER_BLOCK = 256


def suits_snapshots(X: Array, centers: Array) -> bool:
    """Whether the centres are many, about equally far from a row, and yet told apart by codes."""
    if len(centers) < _MIN_CENTERS or not _MIN_FEATURES <= X.shape[1] <= MAX_FEATURES:
        return False
    some = read_only(rows_for_origin(X).astype(np.float64))
    squares = np.empty((len(some), len(centers)))
    store_distances(None, some, read_only(centers.astype(np.float64)), FULL, squares)
    distances = np.sqrt(squares)
    least = distances.min(axis=1, keepdims=True)
    errors = _ERROR_SHARE * np.linalg.norm(some - np.median(some, axis=0), axis=1, keepdims=True)
    confused = (distances <= least + 2 * errors).sum(axis=1) >= _WIDTH // 2
    return (distances <= 2 * least).mean() >= _MIN_NEAR_SHARE and confused.mean() < _MAX_DOUBTFUL


def _spans(codes: ByteCodes) -> Array:
    """Each row's part of how far a distance can lie above its key."""
    return 2 * codes.terms[:, ERROR] + 2**-9 * np.sqrt(codes.terms[:, NORM])


@kernel
def _drop_entries(block: int, strayed: Array, lists: Shortlists) -> None:
    """Reads the mask `strayed` (k,). Takes those centres out of a block of `lists`."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(lists.entries))
    for i in range(first, stop):
        entries = lists.entries[i]
        kept = 1
        for entry in entries[1:]:
            if entry & NO_ROW == NO_ROW or key_of(entry) > limit_of(lists, i):
                break
            entries[np.uintp(kept)] = entry
            kept += not strayed[entry & NO_ROW]
        for at in range(kept, len(entries)):
            entries[at] = entry_of(limit_of(lists, i), NO_ROW)


@kernel
def _settle(
    block: int,
    X: Array,
    centers: Array,
    lists: Shortlists,
    spans: tuple[Array, Array],
    drifts: Array,
    bounds: tuple[float, float],
    labels: Array,
) -> None:
    """Label a block of rows from their lists, or mark them `_DOUBTFUL`.

    Reads `X` (n, d), `centers` (k, d), `spans` (n,) and (k,), and `drifts` (k,). `bounds` are the
    greatest drift and the codes' scale. Writes `labels` (n,).
    """
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(X))
    for i in range(first, stop):
        entries = lists.entries[i, 1:]
        upper = np.inf
        count = rivals = label = 0
        for entry in entries:
            c = entry & NO_ROW
            if c == NO_ROW or key_of(entry) - bounds[0] > upper:
                break
            upper = minimum(upper, (key_of(entry) + drifts[c] + spans[0][i] + spans[1][c]) * UP)
            count += 1
        for entry in entries[:count]:
            if key_of(entry) - drifts[entry & NO_ROW] <= upper:
                label = entry & NO_ROW
                rivals += 1
        unlisted = limit_of(lists, i) - bounds[0]
        if rivals > 1 or upper >= unlisted:
            best = np.inf
            for entry in entries[:count]:
                c = entry & NO_ROW
                if key_of(entry) - drifts[c] <= upper:
                    square = squared_distance(X, i, centers, c)
                    if square < best or (square == best and c < label):
                        best = square
                        label = c
                        upper = float(math.sqrt(best) * bounds[1] * UP)
        labels[i] = label if upper < unlisted else _DOUBTFUL


class SnapshotAssignment:
    """The interface of `BoundedAssignment`."""

    def __init__(self, X: Array, centers: Array, largest: float) -> None:
        self._X = X
        self._centers = centers
        self._snapshots = centers.copy()
        some = read_only(np.ascontiguousarray(rows_for_origin(X)))
        self._frame = central_frame(some, largest)
        self._codes = encode_bytes(placed(X), self._frame)
        self._spans = _spans(self._codes)
        squares = paired_squares(some, centers, nearest_centers(some, centers))
        self._allowed = _DRIFT * math.sqrt(np.median(squares)) * self._frame.scale
        self._every_row = one_group(np.arange(len(X), dtype=np.int32))
        self._lists: Shortlists | None = None
        self._started = False
        self.labels = np.zeros(len(X), np.int32)

    def _new_lists(self, margin: float) -> Shortlists:
        margins = 2 * self._spans + margin
        limits: float | Array = np.inf
        if self._started:
            squares = paired_squares(self._X, self._centers, self.labels)
            limits = np.sqrt(squares) * self._frame.scale + margins
        return new_shortlists(margins, 1, _WIDTH, True, limits)

    def update(self, shifts: Array) -> Moves:
        X = self._X
        centers = self._centers
        every = np.arange(len(centers), dtype=np.int32)
        drifts = paired_squares(centers, read_only(self._snapshots), every)
        drifts = np.sqrt(drifts) * self._frame.scale * UP
        strayed = drifts > self._allowed
        # While most centres stray in each step, lists would not be used again, and can be short.
        settling = (
            self._started
            and np.mean(shifts * self._frame.scale**2 > self._allowed**2) < _MAX_STRAYED
        )
        lists = self._lists
        if lists is None or strayed.mean() > _MAX_STRAYED:
            strayed[:] = True
            lists = self._new_lists(2 * self._allowed * settling)
        else:
            _drop_entries(count_blocks(len(X), _ROWS_PER_BLOCK), 30 * len(X), strayed, lists)
        self._snapshots[strayed] = centers[strayed]
        drifts[strayed] = 0
        codes = encode_bytes(placed(self._snapshots), self._frame)
        scan(lists, self._codes, self._every_row, codes, one_group(every[strayed]))
        labels = np.empty(len(X), np.int32)
        arguments = (self._spans, _spans(codes)), drifts, (drifts.max(), self._frame.scale)
        _settle(
            count_blocks(len(X), _ROWS_PER_BLOCK), X.size, X, centers, lists, *arguments, labels
        )
        doubtful = np.flatnonzero(labels == _DOUBTFUL)
        if len(doubtful):
            labels[doubtful] = nearest_centers(read_only(X[doubtful]), centers)
        self._lists = lists if settling else None
        if len(doubtful) > _MAX_DOUBTFUL * len(X):
            self._allowed /= 2
            self._lists = None
        self._started = True
        moves = changes(self.labels, labels)
        self.labels[:] = labels
        return moves

    def reassign(self, rows: Array, label: int) -> None:
        self.labels[rows] = label
