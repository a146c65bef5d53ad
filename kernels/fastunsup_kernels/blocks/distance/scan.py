"""Comparing every query in a group with every target in it, on byte codes, to fill shortlists.

Exact search is one group of everything. Where the queries are the targets, each pair is multiplied
once, and offered to the lists of both.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Array, count_blocks, inline, jit, kernel
from ...vector import (
    Vector,
    bits,
    element,
    empty,
    gather,
    lanes,
    load,
    maximum,
    popcount,
    prefetch,
    store,
    trailing_zeros,
)
from .byte_codes import (
    ByteCodes,
    byte_product,
    byte_tile,
    least_distances,
    pack_codes,
    pair_nanoseconds,
    rounded_squares,
    summed_errors,
)
from .placed import prefetch_row
from .shortlists import SLACK, Shortlists, entry_of, limit_of, offer_all
from .tiles import TILE_ROWS, row_numbers

# A task packs this many queries, whose panels stay in the second-level cache.
_QUERIES_PER_TASK = 384
# A group's targets are cut into at most this many spans, of at least so many.
_MAX_SPANS = 32
_MIN_SPAN = 4096
# A panel stays in the first-level cache while it meets this many targets.
_CHUNK = 64
# Up to this many queries are quicker one by one than in a panel.
_MAX_FEW = 4
# Offers wait until there are this many, so that their lists can be fetched ahead.
_OFFERS_AT_ONCE = 256
_SECONDS_PER_REPORT = 0.5
# The fields of `_Space.ahead`: a range of targets, how many to fetch during each tile, and whether
# to fetch their lists too.
_NEXT, _STOP, _PER_TILE, _LISTED = range(4)
NO_PARTS = np.empty(0, np.int32), np.empty(0, np.int32)


class Members(NamedTuple):
    """Rows by group, and then by *level*. Two meet if their levels add up to at most `reach`."""

    starts: Array  # (groups, levels + 1)
    rows: Array  # int32
    levels: Array  # int8
    reach: int

    def stops(self, groups: Any, level: Any) -> Array:
        """Where the rows that meet one of this `level` end."""
        return self.starts[groups, np.clip(self.reach - level + 1, 0, self.starts.shape[1] - 1)]

    def count_pairs(self) -> float:
        """Each counts both ways."""
        sizes = np.diff(self.starts).astype(float)
        met = self.stops(slice(None), np.arange(sizes.shape[1])) - self.starts[:, :1]
        return float((sizes * met).sum())


def one_group(rows: Array) -> Members:
    return Members(np.array([[0, len(rows)]]), rows, np.zeros(len(rows), np.int8), 0)


class _Side(NamedTuple):
    codes: ByteCodes
    rows: Array
    levels: Array
    parts: Array  # by row, if rows of one part are not to meet; else empty


class _Space(NamedTuple):
    products: Array  # (_CHUNK and a tile, lanes) uint32
    keys: Array  # (lanes,) float32
    offers: Array  # for `offer_all`
    parts: Array  # (panels, lanes) int32: those of the queries
    ahead: Array  # the state of prefetching


@inline
def _prefetch_rows(side: _Side, first: int, stop: int, lists: Shortlists, listed: bool) -> None:
    for at in range(first, stop):
        row = element(side.rows, at)
        prefetch_row(side.codes.words, row)
        prefetch(side.codes.terms, 4 * row)
        if listed:
            prefetch(lists.entries, row * lists.entries.shape[1])


@inline
def _fetch_next(targets: _Side, count: int, lists: Shortlists, ahead: Array) -> None:
    """A few targets arrive during the products. A whole chunk at once would stall them."""
    first = ahead[_NEXT]
    ahead[_NEXT] = min(first + count, ahead[_STOP])
    _prefetch_rows(targets, first, ahead[_NEXT], lists, ahead[_LISTED] != 0)


@jit
def _multiply(
    targets: _Side, span: tuple[int, int], panel: Array, lists: Shortlists, space: _Space
) -> None:
    """The hot loop."""
    first, stop = span
    out = space.products
    for at in range(first, stop, TILE_ROWS):
        _fetch_next(targets, space.ahead[_PER_TILE], lists, space.ahead)
        to = (at - first) * lanes(out)
        for products in byte_tile(targets.codes, targets.rows, at, stop, panel):
            store(out, to, products)
            to += lanes(out)


@jit
def _multiply_few(
    codes: ByteCodes,
    queries: Array,
    targets: _Side,
    span: tuple[int, int],
    lists: Shortlists,
    space: _Space,
) -> None:
    """As `_multiply`, for only the first few of a panel's queries."""
    first, stop = span
    out = space.products
    for at in range(first, stop):
        _fetch_next(targets, 1, lists, space.ahead)
        row = element(targets.rows, at)
        for lane in range(len(queries)):
            out[np.uintp(at - first), lane] = byte_product(codes, queries[lane], targets.codes, row)


@inline
def _append_offers(
    pending: int, queries: Array, keys: Array, row: int, reverse: bool, offers: Array, count: int
) -> int:
    while pending:
        lane = trailing_zeros(pending)
        query = np.intp(element(queries, lane))
        offers[np.uintp(count), 0] = row if reverse else query
        offers[np.uintp(count), 1] = entry_of(element(keys, lane), query if reverse else row)
        count += 1
        pending &= pending - 1
    return count


@jit
def _offer_near(
    terms: Array,
    queries: Array,
    reaches: Vector,
    parts: Vector,
    targets: _Side,
    span: tuple[int, int],
    mutual: bool,
    lists: Shortlists,
    space: _Space,
    count: int,
) -> int:
    """Add to the `count` offers those of one panel, of `queries`, and a span of targets."""
    products, keys, offers, _, _ = space
    for lane in range(len(queries)):
        keys[lane] = limit_of(lists, queries[lane])
    limits = load(keys, 0)
    for at in range(span[0], span[1]):
        row = np.intp(element(targets.rows, at))
        squares = rounded_squares(
            load(products, (at - span[0]) * lanes(keys)), terms, targets.codes, row
        )
        errors = summed_errors(terms, targets.codes, row) * np.float32(lists.bounded)
        limit = limit_of(lists, row) if mutual else np.float32(-1)
        radii = maximum(limits, limit) + errors
        live = bits(reaches >= element(targets.levels, at))
        if len(targets.parts):
            live &= bits(parts != element(targets.parts, row))
        if bits(squares <= radii * radii * SLACK) & live:
            distances = least_distances(squares, errors)
            store(keys, 0, distances)
            near = bits(distances <= limits) & live
            count = _append_offers(near, queries, keys, row, False, offers, count)
            near = bits(distances <= limit) & live
            count = _append_offers(near, queries, keys, row, True, offers, count)
    return count


@inline
def _span(targets: _Side, first: int, stop: int, level: int) -> tuple[int, int]:
    """Those of a range of targets that are at most at this `level`."""
    if first >= stop or element(targets.levels, first) > level:
        return first, first
    while element(targets.levels, stop - 1) > level:
        stop -= 1
    return first, stop


@kernel
def _compare(
    block: int,
    tasks: Array,
    queries: _Side,
    targets: _Side,
    mutual: bool,
    reach: int,
    lists: Shortlists,
) -> None:
    """Reads a row of `tasks` (tasks, 4): ranges of queries and of targets. Updates `lists`."""
    top, bottom, left, right = tasks[block, 0], tasks[block, 1], tasks[block, 2], tasks[block, 3]
    width = lanes(np.float32)
    n_panels = (bottom - top - 1) // width + 1
    panels = empty((n_panels, queries.codes.words.shape[1], width), np.uint32)
    terms = empty((n_panels, 4, width), np.float32)
    reaches = empty((n_panels, width), np.int32)  # the highest level that each query meets
    space = _Space(
        empty((_CHUNK + TILE_ROWS, width), np.uint32),
        empty((width,), np.float32),
        empty((2 * _CHUNK * width + _OFFERS_AT_ONCE, 2), np.int64),
        empty((n_panels, width), np.int32),
        empty((4,), np.int64),
    )
    for p in range(n_panels):
        first = top + p * width
        _prefetch_rows(queries, first + width, min(first + 2 * width, bottom), lists, True)
        rows = gather(queries.rows, row_numbers(space.keys, first, bottom), 0)
        pack_codes(queries.codes, rows, panels[p], terms[p])
        if len(queries.parts):
            store(space.parts, p * width, gather(queries.parts, rows, 0))
        for lane in range(width):
            reaches[p, lane] = reach - queries.levels[first + lane] if first + lane < bottom else -1
    ahead = space.ahead
    ahead[_LISTED] = mutual
    count = 0
    for start in range(left, right, _CHUNK):
        stop = min(start + _CHUNK, right)
        ahead[_NEXT] = stop
        ahead[_STOP] = min(stop + _CHUNK, right)
        busy = 1
        while busy < n_panels and reaches[busy, 0] >= targets.levels[stop - 1]:
            busy += 1
        ahead[_PER_TILE] = count_blocks(TILE_ROWS, busy)
        for p in range(n_panels):
            first = top + p * width
            span = _span(targets, max(start, first) if mutual else start, stop, reaches[p, 0])
            if span[0] < span[1]:
                own = queries.rows[first : min(first + width, bottom)]
                met = load(reaches, p * width)
                few = popcount(bits(met >= targets.levels[span[0]]))
                if few > _MAX_FEW:
                    _multiply(targets, span, panels[p], lists, space)
                else:
                    _multiply_few(queries.codes, own[:few], targets, span, lists, space)
                parts = load(space.parts, p * width)
                count = _offer_near(
                    terms[p], own, met, parts, targets, span, mutual, lists, space, count
                )
            if count >= _OFFERS_AT_ONCE or p == n_panels - 1:
                offer_all(lists, space.offers, count)
                count = 0
        _fetch_next(targets, _CHUNK, lists, ahead)


def _cut(firsts: Array, stops: Array, size: int) -> tuple[Array, Array, Array]:
    """Ranges in pieces of up to `size`: each piece's range, its start and its stop."""
    counts = (stops - firsts + size - 1) // size
    owners = np.arange(len(counts)).repeat(counts)
    starts = firsts[owners] + size * (np.arange(len(owners)) - (counts.cumsum() - counts)[owners])
    return owners, starts, np.minimum(starts + size, stops[owners])


def scan(
    lists: Shortlists,
    queries: ByteCodes,
    asking: Members,
    targets: ByteCodes,
    asked: Members | None,
    report: Callable[[], object] = lambda: None,
    parts: tuple[Array, Array] = NO_PARTS,
) -> None:
    """Offer each group's targets to its queries. With `asked` None, the queries are the targets.

    `parts` label the queries and the targets. Rows with the same label do not meet.
    """
    mutual = asked is None
    asked = asked or asking
    # Of two rows that meet, the earlier has at most half the reach.
    lasts = asking.stops(slice(None), -(-asking.reach // 2) if mutual else 0)
    groups, tops, bottoms = _cut(asking.starts[:, 0], lasts, _QUERIES_PER_TASK)
    lefts = tops if mutual else asked.starts[groups, 0]
    rights = asked.stops(groups, asking.levels[tops].astype(int))
    blocks, *spans = _cut(lefts, rights, max(_MIN_SPAN, len(targets.words) // _MAX_SPANS))
    tasks = np.column_stack([tops[blocks], bottoms[blocks], *spans])
    costs = (tasks[:, 1] - tasks[:, 0] + 32) * (spans[1] - spans[0]) * pair_nanoseconds(queries)
    sides = (
        _Side(queries, asking.rows, asking.levels, parts[0]),
        _Side(targets, asked.rows, asked.levels, parts[1]),
    )
    first = 0
    ends = costs.cumsum()
    while first < len(tasks):
        stop = ends.searchsorted(ends[first] + 1e9 * _SECONDS_PER_REPORT) + 1
        some = tasks[first:stop]
        _compare(len(some), costs[first:stop].sum(), some, *sides, mutual, asked.reach, lists)
        first = stop
        report()
