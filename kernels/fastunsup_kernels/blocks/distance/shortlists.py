"""Each query's few most promising rows, and then the exact nearest among them.

A list holds the least entries that it was ever offered, whatever their order. So threads can offer
to any list, under its lock, and still leave the same bits.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime import (
    Array,
    aligned_array,
    block_range,
    count_blocks,
    inline,
    jit,
    kernel,
    require_memory,
)
from ...vector import (
    bits,
    element,
    empty,
    flat_view,
    lanes,
    load,
    maximum,
    minimum,
    prefetch,
    shift_lanes,
    splat,
    store,
)
from ..atomic import compare_and_set, publish
from ..select import precedes, replace_greatest, sort_heap
from .metrics import RIGHT_ANGLE
from .placed import Placed, place_row, prefetch_row, square_to
from .quantized import UP

NO_ROW = 2**31 - 1
# Lifts a limit above any rounding, to float32, of the keys that it should admit.
SLACK = 1 + 2.0**-18
# Lists are a multiple of this wide, which is whole vectors on any CPU.
_WIDTH_STEP = 16
# A head is negative, so that it sorts first. Its low half is the limit, and this bit is the lock.
_HEAD = -(2**63)
_LOCKED = 2**32
_NO_LIMIT = 2.0**62
_ROWS_PER_BLOCK = 64
# Rows are fetched this many entries before they are measured, and lists this many offers ahead.
_ROW_LOOKAHEAD = 2
_LIST_LOOKAHEAD = 8


class Shortlists(NamedTuple):
    """A list is a *head*, then ascending entries: the bits of a float32 *key*, and a row's number.

    It takes no key above its *limit*: its last key, or its k-th plus its margin if that is less.
    """

    entries: Array  # (n, width) int64
    margins: Array  # (n,) float32
    k: int
    bounded: bool  # keys are lower bounds on the distances, rather than estimates of them


def whole_width(count: float) -> int:
    """Of lists that hold `count` entries."""
    return count_blocks(math.ceil(count) + 1, _WIDTH_STEP) * _WIDTH_STEP


def new_shortlists(
    margins: Array, k: int, width: int, bounded: bool, limit: float | Array = np.inf
) -> Shortlists:
    """No key above `limit`, one number or one for each list, will be taken."""
    assert 0 < k < width
    limits = np.minimum(limit * SLACK + 2.0**-60, _NO_LIMIT).astype(np.float32)
    limits = limits.view(np.int32).astype(np.int64)
    entries = aligned_array((len(margins), width), np.int64)
    entries[:] = (limits << 32 | NO_ROW)[..., None]
    entries[:, 0] = limits | _HEAD
    return Shortlists(entries, margins.astype(np.float32), int(k), bounded)


@inline
def _low_half(word: int) -> np.float32:
    return np.int32(word).view(np.float32)


@inline
def key_of(entry: int) -> np.float32:
    return _low_half(entry >> 32)


@inline
def limit_of(lists: Shortlists, query: int) -> np.float32:
    return _low_half(element(lists.entries, query * lists.entries.shape[1]))


@inline
def entry_of(key: np.float32, row: int) -> int:
    return int(np.int64(np.float32(key).view(np.int32))) << 32 | row


@inline
def _holds(entries: Array, first: int, stop: int, entry: int) -> bool:
    found = 0
    for at in range(first, stop, lanes(entries)):
        found |= bits(load(entries, at) == entry)
    return found != 0


@inline
def _offer(lists: Shortlists, query: int, entry: int) -> None:
    entries = flat_view(lists.entries)
    first = query * lists.entries.shape[1]
    stop = first + lists.entries.shape[1]
    head = element(entries, first) & ~_LOCKED
    if key_of(entry) > _low_half(head) or _holds(entries, first, stop, entry):
        return
    while not compare_and_set(entries, first, head, head | _LOCKED):
        head = element(entries, first) & ~_LOCKED
    if not _holds(entries, first, stop, entry):
        before = splat(entries, _HEAD)
        for at in range(first, stop, lanes(entries)):
            held = load(entries, at)
            store(entries, at, maximum(shift_lanes(before, held), minimum(held, entry)))
            before = held
        limit = key_of(element(entries, first + lists.k)) + element(lists.margins, query)
        limit = minimum(limit, _low_half(head))
        head = entry_of(minimum(limit, key_of(element(entries, stop - 1))), 0) >> 32 | _HEAD
    publish(entries, first, head)


@jit
def offer_all(lists: Shortlists, offers: Array, count: int) -> None:
    """Insert the first `count` of `offers` (room, 2): each a query, and an entry for its list."""
    for at in range(-_LIST_LOOKAHEAD, count):
        if at + _LIST_LOOKAHEAD < count:
            query = element(offers, 2 * (at + _LIST_LOOKAHEAD))
            prefetch_row(lists.entries, query)
            prefetch(lists.margins, query)
        if at >= 0:
            _offer(lists, element(offers, 2 * at), element(offers, 2 * at + 1))


class Targets(NamedTuple):
    """The rows that lists name."""

    rows: Placed
    scale: float  # of the codes' frame
    next_copy: Array  # (n,) int32: the next equal row, or NO_ROW; a list names only the first
    first_zero_norm: int  # or NO_ROW; `next_copy` leads to the other rows of zero norm


class Refined(NamedTuple):
    """Nearest first; of equally near rows, the lower-numbered. A missing one is `NO_ROW`."""

    indices: Array  # (n, k) int32
    squares: Array  # (n, k)
    used: Array  # (n,) int32: the entries that mattered; the width, if others might have


@inline
def _push_copies(targets: Targets, row: int, square: float, heap: Array, members: Array) -> None:
    while row != NO_ROW and precedes(square, row, heap[0], members[0]):
        replace_greatest(heap, members, len(heap), square, row)
        row = element(targets.next_copy, row)


@kernel
def _refine(
    block: int,
    order: Array,
    queries: Placed,
    lists: Shortlists,
    targets: Targets,
    radius: float,
    out: Refined,
) -> None:
    """Reads the queries named in a block of `order` (m,), and their lists. Writes `out`."""
    X = targets.rows.X
    point, spare = empty((1, X.shape[1]), np.float64), empty((1, X.shape[1]), np.float64)
    width = lists.entries.shape[1]
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(order))
    for query in order[first:stop]:
        heap = out.squares[query]
        members = out.indices[query]
        for rank in range(len(heap)):
            heap[rank] = radius
            members[rank] = NO_ROW
        _push_copies(targets, targets.first_zero_norm, RIGHT_ANGLE, heap, members)
        place_row(queries, query, point)
        entries = lists.entries[query]
        limit = limit_of(lists, query)
        margin = 0.0 if lists.bounded else lists.margins[query]
        used = 0
        for entry in entries[1:]:
            row = entry & NO_ROW
            reach = math.sqrt(heap[0]) * targets.scale * UP + margin
            if row == NO_ROW or key_of(entry) > min(reach, limit):
                break
            used += 1
            ahead = entries[min(used + _ROW_LOOKAHEAD, width - 1)] & NO_ROW
            if ahead != NO_ROW:
                prefetch_row(X, ahead)
            _push_copies(targets, row, square_to(point, targets.rows, row, spare), heap, members)
        # Every row that is not listed has a key of at least the limit.
        sure = limit > min(math.sqrt(heap[0]) * targets.scale * UP, _NO_LIMIT / 2)
        out.used[query] = used if sure else width
        sort_heap(heap, members)


def refine(
    order: Array,
    queries: Placed,
    lists: Shortlists,
    targets: Targets,
    radius: float = np.inf,
) -> Refined:
    """The `k` nearest listed rows, within the squared `radius`, for the queries in `order`."""
    n = len(queries.X)
    k = lists.k
    require_memory(12 * n * k, f"Listing {k:,} neighbours for each of {n:,} rows")
    out = Refined(np.empty((n, k), np.int32), np.empty((n, k)), np.zeros(n, np.int32))
    cost = len(order) * (k + 4) * (30 + 0.3 * queries.X.shape[1])
    blocks = count_blocks(len(order), _ROWS_PER_BLOCK)
    _refine(blocks, cost, order, queries, lists, targets, float(radius), out)
    return out
