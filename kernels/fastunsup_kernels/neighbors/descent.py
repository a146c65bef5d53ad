"""Approximate nearest neighbours: a neighbour's neighbour is likely to be a neighbour.

Dong, Charikar and Li, "Efficient k-nearest neighbor graph construction", 2011 (NN-descent). Lists
start from rows that share a cell of a few random trees. In a round, a row reads the last round's
lists and writes only its own, so threads cannot change the result.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..blocks.distance.metrics import SQEUCLIDEAN, TileMetric
from ..blocks.distance.pairwise import FULL, store_rectangle
from ..blocks.distance.tiles import squared_distance
from ..blocks.linear.project import project_rows
from ..runtime import Array, block_range, count_blocks, inline, jit, kernel, read_only
from ..vector import (
    bits,
    element,
    empty,
    lane_numbers,
    lanes,
    load_doubles,
    load_first,
    prefetch,
    trailing_zeros,
    where,
)
from .tree import build_tree

# More trees, larger cells and longer lists all trade time for recall.
_TREES = 8
_CELL = 256
_DIRECTIONS = 16
_MIN_LISTED = 24
_FOLLOWED = 24
# The rounds end when under this share of the followed entries is new.
_SETTLED = 0.01
_MAX_ROUNDS = 12
_ROWS_PER_BLOCK = 512
_SEEN_SLOTS = 8192
_LOOKAHEAD = 6


class _Lists(NamedTuple):
    """Nearest first. An entry is twice a row number, plus 1 until it has been followed; or -2."""

    entries: Array  # (n, k) int32
    squares: Array  # (n, k) float64


@jit
def _offer(lists: _Lists, i: int, other: int, square: float) -> None:
    entries = lists.entries[i]
    squares = lists.squares[i]
    at = len(entries) - 1
    for first in range(0, at + 1, lanes(entries)):
        known = load_first(entries, entries, first, at + 1 - first)
        if bits(((known >> 1) == other) & (lane_numbers(known) <= at - first)):
            return
    while at and element(squares, at - 1) > square:
        entries[np.uintp(at)] = element(entries, at - 1)
        squares[np.uintp(at)] = element(squares, at - 1)
        at -= 1
    entries[at] = 2 * other + 1
    squares[at] = square


@kernel
def _join_cell(block: int, size: int, X: Array, order: Array, lists: _Lists) -> None:
    """Offer each row of one cell the others in it.

    The last cell takes the remainder, so that every cell can fill a list.

    Reads `X` (n, d) and `order` (n,), in which cells are runs of `size`. Updates `lists`.
    """
    first = block * size
    d = X.shape[1]
    k = lists.squares.shape[1]
    count = size if first + 2 * size <= len(X) else len(X) - first
    rows = empty((count, d), X)
    squares = empty((count * count,), np.float64)
    for r in range(count):
        for j in range(d):
            rows[r, j] = element(X, order[first + r] * d + j)
    store_rectangle(
        TileMetric(SQEUCLIDEAN, 2.0), rows, rows, np.intp(FULL), (0, count), (0, count), squares
    )
    for r in range(count):
        i = np.intp(order[first + r])
        squares[r * count + r] = np.inf
        for at in range(0, count, lanes(squares)):
            some = load_doubles(squares, r * count + at, count - at)
            nearer = bits(
                (some < element(lists.squares, i * k + k - 1)) & (lane_numbers(some) < count - at)
            )
            while nearer:
                c = at + trailing_zeros(nearer)
                if squares[r * count + c] < element(lists.squares, i * k + k - 1):
                    _offer(lists, i, np.intp(order[first + c]), squares[r * count + c])
                nearer &= nearer - 1


@jit(entry=True)
def _link(entries: Array, links: Array, counts: Array) -> int:
    """List each row's first entries, then rows that list it, and return how many were new.

    Marks `entries` (n, k) as followed. Writes `links` (n, 2 * followed) and `counts` (n,).
    """
    n = len(entries)
    followed = links.shape[1] // 2
    fresh = 0
    for i in range(n):
        counts[i] = followed
        for rank in range(followed):
            links[i, rank] = entries[i, rank]
            fresh += entries[i, rank] & 1
            entries[i, rank] &= -2
    for first in range(0, followed, 8):
        for i in range(n):
            for rank in range(first, min(first + 8, followed)):
                other = links[i, rank] >> 1
                if counts[other] < 2 * followed:
                    links[other, counts[other]] = 2 * i + (links[i, rank] & 1)
                    counts[other] += 1
    return fresh


@inline
def _candidates(i: int, links: Array, counts: Array, lists: _Lists, seen: Array, out: Array) -> int:
    """Rows two links away, of which one is new. `seen` is a lossy set, so a few may repeat."""
    found = 0
    width = links.shape[1]
    seen[i & (_SEEN_SLOTS - 1)] = i << 32 | i
    for entry in lists.entries[i]:
        seen[(entry >> 1) & (_SEEN_SLOTS - 1)] = i << 32 | entry >> 1
    for link in links[i, : counts[i]]:
        for at in range(counts[link >> 1]):
            entry = element(links, (link >> 1) * width + at)
            slot = np.uintp((entry >> 1) & (_SEEN_SLOTS - 1))
            mark = i << 32 | entry >> 1
            wanted = (link | entry) & (seen[slot] != mark) & (entry >> 1 != i)
            seen[slot] = where(wanted != 0, mark, seen[slot])
            out[np.uintp(found)] = entry >> 1
            found += wanted
    return found


@kernel
def _explore(block: int, X: Array, links: Array, counts: Array, lists: _Lists) -> None:
    """Offer a block of rows their neighbours' neighbours.

    Reads `X` (n, d), `links` (n, 2 * followed) and `counts` (n,). Updates `lists`.
    """
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(X))
    d = X.shape[1]
    k = lists.squares.shape[1]
    seen = empty((_SEEN_SLOTS,), np.int64)
    others = empty((links.shape[1] ** 2 + 1,), np.int64)
    for slot in range(_SEEN_SLOTS):
        seen[slot] = -1
    for i in range(first, stop):
        found = _candidates(i, links, counts, lists, seen, others)
        for at in range(found):
            ahead = element(others, min(at + _LOOKAHEAD, found - 1))
            for j in range(0, min(d, 128), 64 // X.itemsize):
                prefetch(X, ahead * d + j)
            square = squared_distance(X, i, X, element(others, at))
            if square < element(lists.squares, i * k + k - 1):
                _offer(lists, i, element(others, at), square)


def _random_order(X: Array, random: np.random.Generator) -> Array:
    """The rows along a kd-tree of their projections onto lines through random pairs of them."""
    ends = X[random.integers(len(X), size=(2, _DIRECTIONS))]
    lines = (ends[0] - ends[1]).astype(np.float64)
    lines = read_only(
        (lines / np.linalg.norm(lines, axis=1, keepdims=True).clip(1e-300)).astype(X.dtype)
    )
    along = np.empty((len(X), _DIRECTIONS), X.dtype)
    none = np.empty(0)
    project_rows(X, read_only(ends[0, 0]), lines, lines, read_only(none), along, none)
    return build_tree(read_only(along.astype(np.float64, copy=False))).order


def descend(X: Array, k: int, seed: int) -> Iterator[tuple[Array, Array] | None]:
    """Yield after each tree and round; last, each row's `k` others and their squared distances."""
    n, d = X.shape
    random = np.random.default_rng(seed)
    width = min(max(k, _MIN_LISTED), n - 1)
    places = _random_order(X, random)
    X = read_only(X[places])  # neighbours then share the cache
    size = max(_CELL, 2 * width)
    lists = _Lists(np.full((n, width), -2, np.int32), np.full((n, width), np.inf))
    for tree in range(_TREES):
        order = _random_order(X, random) if tree else read_only(np.arange(n, dtype=np.int32))
        _join_cell(max(n // size, 1), n * size * (2 + 0.06 * d), size, X, order, lists)
        yield None
    links = np.empty((n, 2 * min(_FOLLOWED, width)), np.int32)
    counts = np.empty(n, np.int32)
    for _ in range(_MAX_ROUNDS):
        if _link(lists.entries, links, counts) <= _SETTLED * links.size / 2:
            break
        _explore(
            count_blocks(n, _ROWS_PER_BLOCK), n * 500 * (10 + 0.2 * d), X, links, counts, lists
        )
        yield None
    indices = np.empty((n, k), np.int32)
    squares = np.empty((n, k))
    indices[places], squares[places] = places[lists.entries[:, :k] >> 1], lists.squares[:, :k]
    yield indices, squares
