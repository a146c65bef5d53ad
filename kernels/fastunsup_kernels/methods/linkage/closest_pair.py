"""Merging the closest pair, again and again: any method, on a condensed matrix or on centres.

Müllner, "Modern hierarchical, agglomerative clustering algorithms", 2011 (the generic algorithm).
Each cluster knows only its nearest *later* one, so that searches read the matrix along its rows.
It also keeps a bound on the next nearest: a cluster that is close to all others can then grow
without each of them searching again. A nearest-neighbour chain could not serve centroid and median
linkage, as this does.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...blocks.distance.pairwise import CONDENSED, row_start
from ...runtime import Array, block_range, count_blocks, inline, jit, kernel, read_only, round_up
from ...vector import (
    VECTOR_BYTES,
    Vector,
    bits,
    element,
    empty,
    gather,
    lane_min,
    lane_numbers,
    load,
    maximum,
    minimum,
    prefetch,
    scatter,
    splat,
    store,
    trailing_zeros,
    where,
)
from .centers import center_start, copy_center, panels_of, squares_from
from .dendrogram import Edges
from .methods import WARD, inverse_size, merged_distance, move_center, second_share

_LANES = VECTOR_BYTES // 8
# In `nearest`: `best` is only a lower bound.
_STALE = -1
# A column is fetched this many rows ahead, in a matrix with more than this many cells.
_LOOKAHEAD = 24
_CACHED_CELLS = 2**17
# The first search takes this many rows through this many centres at a time, to stay in the cache.
_ROWS_PER_BLOCK = 32
_CHUNK = 512
# Emptied slots are dropped after an eighth of them, but no fewer than this, have been merged.
_MIN_STEPS = 16
_NANOSECONDS_PER_CALL = 1e8
_NOTHING = np.empty(0)


class _Clusters(NamedTuple):
    """Each array has an element for each *slot*, in whole vectors. A merge keeps the later slot."""

    rows: Array  # intp: a row of the cluster, which is its place in the matrix
    starts: Array  # intp: the `row_start` of that row
    sizes: Array
    absent: Array  # 0, or infinity for a slot without a cluster
    inverse_sizes: Array  # that of one row, unless the method is Ward's
    nearest: Array  # intp
    best: Array  # the distance to `nearest`
    second: Array  # no other later cluster is nearer


class _Space(NamedTuple):
    """The distances come from the matrix or, if that is empty, from the centres."""

    method: int
    d: int  # features of a centre; 0 with a matrix
    matrix: Array
    centers: Array  # (slots * d,) as panels


@jit
def _measure(
    space: _Space, clusters: _Clusters, x: int, first: int, stop: int, center: Array, out: Array
) -> None:
    """The distances from slot `x` to whole vectors of slots; from a matrix, to later ones only."""
    if len(space.matrix):
        start = clusters.starts[x]
        for y in range(np.uintp(max(first, x + 1)), np.uintp(stop)):
            out[y] = element(space.matrix, start + clusters.rows[y])
        return
    squares_from(space.centers, x, first, stop, center, out)
    for y in range(first, stop if space.method == WARD else first, _LANES):
        store(
            out,
            y,
            load(out, y) / (load(clusters.inverse_sizes, y) + element(clusters.inverse_sizes, x)),
        )


@jit
def _take_nearest(clusters: _Clusters, x: int, first: int, stop: int, distances: Array) -> None:
    """Improve what slot `x` knows, with its distances to whole vectors of slots."""
    best = second = splat(distances, np.inf)
    numbers = winner = lane_numbers(best)
    for y in range(first, stop, _LANES):
        distance = where(numbers > x - y, load(distances, y) + load(clusters.absent, y), np.inf)
        winner = where(distance < best, y, winner)
        second = minimum(second, maximum(best, distance))
        best = minimum(best, distance)
    least = lane_min(best)
    nearest = lane_min(where(best == least, (winner & -_LANES) + numbers, stop))
    rest = lane_min(where(numbers == nearest & (_LANES - 1), second, best))
    clusters.second[x] = minimum(
        minimum(clusters.second[x], rest), maximum(clusters.best[x], least)
    )
    if least < clusters.best[x]:
        clusters.nearest[x] = nearest
        clusters.best[x] = least


@kernel
def _search_all(block: int, space: _Space, clusters: _Clusters, count: int) -> None:
    """Reads `space`. Writes the nearest later cluster of a block of slots to `clusters`."""
    slots = len(clusters.rows)
    top, bottom = block_range(block, _ROWS_PER_BLOCK, count - 1)
    center = empty((space.d,), np.float64)
    distances = empty((slots,), np.float64)
    step = slots if len(space.matrix) else _CHUNK
    for first in range(top, slots, step):
        for x in range(top, bottom):
            _measure(space, clusters, x, first, min(first + step, slots), center, distances)
            _take_nearest(clusters, x, first, min(first + step, slots), distances)


@inline
def _closest(best: Array, slots: int) -> int:
    least = other = load(best, 0)
    for x in range(_LANES, slots, _LANES):
        least, other = other, minimum(least, load(best, x))
    lowest = lane_min(minimum(least, other))
    x = 0
    while not bits(load(best, x) == lowest):
        x += _LANES
    return x + trailing_zeros(bits(load(best, x) == lowest))


@inline
def _cells(clusters: _Clusters, first: int, a: int, b: int) -> tuple[Vector, Vector]:
    """Where a vector of slots meets `a` and `b`. Those without a cluster get the cell a-b."""
    rows = load(clusters.rows, first)
    starts = load(clusters.starts, first)
    slots = lane_numbers(rows) + first
    spare = clusters.starts[a] + clusters.rows[b]
    present = (load(clusters.absent, first) == 0) & (slots != b)
    at_a = where(slots < a, starts + clusters.rows[a], rows + clusters.starts[a])
    at_b = where(slots < b, starts + clusters.rows[b], rows + clusters.starts[b])
    return where(present, at_a, spare), where(present, at_b, spare)


@inline
def _merge_in_matrix(
    space: _Space, clusters: _Clusters, a: int, b: int, slots: int, cells: Array, out: Array
) -> None:
    """Down the columns each cell is a cache miss, so all are located first and fetched ahead."""
    matrix = space.matrix
    sizes = clusters.sizes
    between = matrix[clusters.starts[a] + clusters.rows[b]]
    for x in range(0, slots, _LANES):
        at_a, at_b = _cells(clusters, x, a, b)
        store(cells, x, at_a)
        store(cells, slots + x, at_b)
    last_fetched = b - _LOOKAHEAD - _LANES if len(matrix) > _CACHED_CELLS else 0
    for x in range(0, slots, _LANES):
        if x < last_fetched:
            for lane in range(_LANES):
                prefetch(matrix, element(cells, x + _LOOKAHEAD + lane))
                prefetch(matrix, element(cells, slots + x + _LOOKAHEAD + lane))
        at_b = load(cells, slots + x)
        counts = sizes[a], sizes[b], load(sizes, x)
        to_a = gather(matrix, load(cells, x), 0)
        to_b = gather(matrix, at_b, 0)
        distances = merged_distance(space.method, to_a, to_b, between, counts)
        store(out, x, distances)
        scatter(matrix, at_b, 0, distances)


@inline
def _tell_earlier(clusters: _Clusters, a: int, b: int, distances: Array) -> None:
    """Update the slots before `b`, which has taken in `a` and lies at these distances."""
    for x in range(0, b, _LANES):
        nearest = load(clusters.nearest, x)
        best = load(clusters.best, x)
        second = load(clusters.second, x)
        earlier = lane_numbers(best) < b - x
        distance = where(earlier, load(distances, x) + load(clusters.absent, x), np.inf)
        lost = ((nearest == a) | (nearest == b)) & earlier
        best = where(lost, second, best)
        nearest = where(lost, _STALE, nearest)
        taken = (distance < best) | ((distance == best) & (nearest == _STALE) & earlier)
        store(clusters.nearest, x, where(taken, b, nearest))
        store(clusters.second, x, minimum(second, maximum(best, distance)))
        store(clusters.best, x, minimum(best, distance))


@inline
def _forget(clusters: _Clusters, x: int) -> None:
    clusters.nearest[x] = _STALE
    clusters.best[x] = np.inf
    clusters.second[x] = np.inf


@inline
def _occupy(clusters: _Clusters, x: int, row: int, start: int, size: float) -> None:
    clusters.rows[x] = row
    clusters.starts[x] = start
    clusters.absent[x] = 0.0
    clusters.sizes[x], clusters.inverse_sizes[x] = size, inverse_size(size)


@jit
def _pad(clusters: _Clusters, count: int, stop: int) -> None:
    """Empty the slots from `count` on. They name the last row, whose cells all can read."""
    for x in range(count, stop):
        _occupy(clusters, x, clusters.rows[count - 1], 0, 1.0)
        _forget(clusters, x)
        clusters.absent[x] = np.inf


@jit(entry=True, allocates=True)
def _new_clusters(rows: Array, sizes: Array) -> _Clusters:
    """Reads `rows` and `sizes` (count,). Returns their clusters, none with a known neighbour."""
    count = len(rows)
    slots = round_up(len(rows), _LANES)
    whole = empty((3, slots), np.int64)
    real = empty((5, slots), np.float64)
    clusters = _Clusters(whole[0], whole[1], real[0], real[1], real[2], whole[2], real[3], real[4])
    for x in range(count):
        _occupy(clusters, x, rows[x], row_start(CONDENSED, x, count), sizes[x])
        _forget(clusters, x)
    _pad(clusters, count, slots)
    return clusters


@jit
def _compact(space: _Space, clusters: _Clusters, used: int, numbers: Array) -> None:
    """Close the gaps among the first `used` slots."""
    count = 0
    d = space.d
    for x in range(used):
        numbers[x] = count
        count += clusters.absent[x] == 0
    for x in range(used):
        if clusters.absent[x] == 0:
            to = numbers[x]
            nearest = clusters.nearest[x]
            _occupy(clusters, to, clusters.rows[x], clusters.starts[x], clusters.sizes[x])
            clusters.nearest[to] = _STALE if nearest == _STALE else numbers[nearest]
            clusters.best[to], clusters.second[to] = clusters.best[x], clusters.second[x]
            copy_center(space.centers, x, to, d)
    _pad(clusters, count, used)


@jit(entry=True, allocates=True)
def _merge_pairs(space: _Space, clusters: _Clusters, edges: Edges, done: int, budget: int) -> int:
    """Take `budget` steps, each a search or a merge and a search. Returns the merges so far.

    Updates `space` and `clusters`, and writes `edges` from entry `done` on.
    """
    used = len(clusters.rows)
    sizes = clusters.sizes
    d = space.d
    center = empty((d,), np.float64)
    distances = empty((used,), np.float64)
    cells = empty((2 * used,), np.int64)
    while clusters.absent[used - 1]:
        used -= 1
    for _ in range(budget):
        count = len(edges.weights) + 1 - done
        if used - count >= max(used // 8, _MIN_STEPS):
            _compact(space, clusters, used, cells)
            used = count
        slots = round_up(used, _LANES)
        x = a = _closest(clusters.best, slots)
        b = clusters.nearest[a]
        if b != _STALE:
            edges.ends[done, 0], edges.ends[done, 1] = clusters.rows[a], clusters.rows[b]
            edges.weights[done] = clusters.best[a]
            clusters.absent[a] = np.inf
            x = b
            done = done + 1
            if done == len(edges.weights):
                break
            _forget(clusters, a)
            if d:
                share = second_share(space.method, sizes[b], sizes[a])
                move_center(space.centers, center_start(b, d), center_start(a, d), share, _LANES, d)
                clusters.inverse_sizes[b] = inverse_size(sizes[a] + sizes[b])
                _measure(space, clusters, b, 0, slots, center, distances)
            else:
                _merge_in_matrix(space, clusters, a, b, slots, cells, distances)
            sizes[b] += sizes[a]
            _tell_earlier(clusters, a, b, distances)
        else:
            _measure(space, clusters, x, x & -_LANES, slots, center, distances)
        _forget(clusters, x)
        _take_nearest(clusters, x, x & -_LANES, slots, distances)
    return done


@jit(allocates=True)
def merge_at_once(method: int, d: int, matrix: Array, centers: Array, edges: Edges) -> None:
    """All the merges of single rows, on this thread."""
    n = len(edges.weights) + 1
    space = _Space(method, d, matrix, centers)
    rows = empty((n,), np.int64)
    sizes = empty((n,), np.float64)
    for x in range(n):
        rows[x] = x
        sizes[x] = 1.0
    clusters = _new_clusters(rows, sizes)
    _search_all(count_blocks(n - 1, _ROWS_PER_BLOCK), 0.0, space, clusters, n)
    _merge_pairs(space, clusters, edges, 0, n * n)


def step_nanoseconds(count: int, d: int) -> float:
    """A rough cost of one merge among `count` centres of `d` features."""
    return 100 + count * (1.0 + 0.25 * d)


def _agglomerate(space: _Space, rows: Array, sizes: Array, edges: Edges) -> Iterator[int]:
    count = len(rows)
    total = len(edges.weights)
    d = space.d or 20
    clusters = _new_clusters(rows, sizes)
    done = total + 1 - count
    blocks = count_blocks(count - 1, _ROWS_PER_BLOCK)
    _search_all(blocks, count * step_nanoseconds(count, d) / 4, space, clusters, count)
    while done < total:
        budget = _NANOSECONDS_PER_CALL / step_nanoseconds(total - done, d)
        done = _merge_pairs(space, clusters, edges, done, int(budget) + 1)
        yield done


def merge_by_matrix(method: int, matrix: Array, edges: Edges) -> Iterator[int]:
    """Fill `edges` in the order of the merges, yielding their number now and then.

    The condensed float64 `matrix` is overwritten. For a geometric method it holds squares.
    """
    n = len(edges.weights) + 1
    return _agglomerate(_Space(method, 0, matrix, _NOTHING), np.arange(n), np.ones(n), edges)


def merge_by_centers(
    method: int, centers: Array, rows: Array, sizes: Array, edges: Edges
) -> Iterator[int]:
    """As `merge_by_matrix`, for a geometric method: fill the last edges, which join `centers`."""
    space = _Space(method, centers.shape[1], _NOTHING, panels_of(read_only(centers)))
    return _agglomerate(space, rows, sizes, edges)
