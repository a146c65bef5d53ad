"""The order in which OPTICS visits rows. Ankerst, Breunig, Kriegel and Sander, 1999.

Each visit can lower the reachability of any row that is still waiting. Rows lie in groups, which
know their box and their greatest reachability, so that most groups need no look.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...blocks.distance.tiles import SQUARE, accumulate, pack_rows, sweep
from ...runtime import Array, aligned_array, count_blocks, inline, jit, read_only
from ...vector import (
    Vector,
    bits,
    element,
    lane_max,
    lane_min,
    lanes,
    load,
    maximum,
    minimum,
    splat,
    store,
    trailing_zeros,
    where,
)

# Sizes are multiples of this, which is whole vectors on any CPU.
_WHOLE = 16
# A core distance was measured by another loop, and so a row at that distance can seem this far.
_ROUNDING = 1 + 2.0**-48
_VALUES_PER_CALL = 2**28


class Walk(NamedTuple):
    """By position, in whole groups. NaN marks a visited row, or a group of them, or padding."""

    rows: Array  # (m,) float64: the row number at each position, which settles ties
    waiting: Array  # (m,) the reachability so far
    sources: Array  # (m,) float64: the row that gave it, or -1
    group_size: int
    least: Array  # (groups,) the least reachability in each
    first_row: Array  # (groups,) the row that has it
    greatest: Array  # (groups,)
    radius: float
    # By row:
    positions: Array
    core_distances: Array
    reachability: Array
    ordering: Array


@inline
def _first_least(values: Array, rows: Array, first: int, stop: int) -> tuple[float, float]:
    """The least value, and the lowest row that has it. Infinity for both if there is none."""
    least = row = splat(values, np.inf)
    for at in range(first, stop, lanes(values)):
        least = minimum(load(values, at), least)
    value = lane_min(least)
    for at in range(first, stop, lanes(values)):
        row = minimum(where(load(values, at) == value, load(rows, at), np.inf), row)
    return value, lane_min(row)


@jit
def _summarize(walk: Walk, group: int) -> None:
    first = group * walk.group_size
    stop = first + walk.group_size
    walk.least[group], walk.first_row[group] = _first_least(walk.waiting, walk.rows, first, stop)
    greatest = splat(walk.waiting, -1)
    for at in range(first, stop, lanes(greatest)):
        greatest = maximum(load(walk.waiting, at), greatest)
    walk.greatest[group] = lane_max(greatest)


@jit(entry=True, keeps_gil=True)
def visit_next(walk: Walk, step: int) -> int:
    """Take the most reachable row off the waiting list, and return it."""
    value, found = _first_least(walk.least, walk.first_row, 0, len(walk.least))
    row = int(found)
    walk.ordering[step] = row
    walk.reachability[row] = value
    walk.waiting[walk.positions[row]] = np.nan
    _summarize(walk, walk.positions[row] // walk.group_size)
    return row


@inline
def _lower(walk: Walk, row: int, at: int, distances: Vector) -> int:
    """Offer a vector of waiting rows their `distances` from `row`. Returns those that gain."""
    core = walk.core_distances[row]
    before = load(walk.waiting, at)
    offered = where(distances <= core * _ROUNDING, core, distances)
    gains = (offered < before) & (offered <= walk.radius)
    store(walk.waiting, at, where(gains, offered, before))
    store(walk.sources, at, where(gains, float(row), load(walk.sources, at)))
    return bits(gains)


@jit(entry=True, keeps_gil=True)
def offer(walk: Walk, row: int, distances: Array) -> None:
    """Reads `distances` (m,) from a row that was just visited, by position."""
    for group in range(len(walk.rows) // walk.group_size):
        if walk.greatest[group] > walk.core_distances[row]:
            gains = 0
            first = group * walk.group_size
            for at in range(first, first + walk.group_size, lanes(distances)):
                gains |= _lower(walk, row, at, load(distances, at))
            if gains:
                _summarize(walk, group)


@inline
def _offer_to_group(walk: Walk, row: int, X: Array, panels: Array, group: int) -> None:
    d = X.shape[1]
    start = walk.positions[row] * d
    gains = 0
    for at in range(group * walk.group_size, (group + 1) * walk.group_size, lanes(panels)):
        if bits(load(walk.waiting, at) > walk.core_distances[row]):
            squares = sweep(SQUARE, panels, at * d, X, (start, start, start, start), 0, d)[0]
            gains |= _lower(walk, row, at, squares)
    if gains:
        _summarize(walk, group)


@jit(entry=True)
def _visit_many(walk: Walk, X: Array, panels: Array, boxes: Array, first: int, stop: int) -> None:
    """Reads `X` (n, d) by position, and the groups' `boxes` (2, d, groups). Packs `panels`."""
    d, groups = boxes.shape[1:]
    if not first:
        pack_rows(X, first, len(X), panels)
    for step in range(first, stop):
        row = visit_next(walk, step)
        core = walk.core_distances[row]
        for at in range(0, groups if core < np.inf else 0, lanes(boxes)):
            gap = splat(boxes, 0)
            for j in range(d):
                x = splat(boxes, element(X, walk.positions[row] * d + j))
                low = load(boxes, j * groups + at)
                high = load(boxes, (d + j) * groups + at)
                gap = accumulate(SQUARE, gap, minimum(maximum(x, low), high), x)
            gap = maximum(gap * (1 / _ROUNDING**2), core)
            near = bits((gap < load(walk.greatest, at)) & (gap <= walk.radius))
            while near:
                _offer_to_group(walk, row, X, panels, at + trailing_zeros(near))
                near &= near - 1


def start_walk(order: Array, core_distances: Array, radius: float) -> Walk:
    """For rows that lie in this `order`, and have infinity for a core distance past `radius`."""
    n = len(order)
    size = _WHOLE * count_blocks(math.isqrt(n), 2 * _WHOLE)
    groups = count_blocks(n, size)
    rows, waiting, sources = aligned_array((3, groups * size), np.float64)
    rows[:n], waiting[:n], sources[:] = order, np.inf, -1
    rows[n:] = waiting[n:] = np.nan
    least, first_row, greatest = np.full((3, count_blocks(groups, _WHOLE) * _WHOLE), np.nan)
    least[:groups] = greatest[:groups] = np.inf
    first_row[:groups] = np.minimum.reduceat(order, np.arange(0, n, size))
    positions = np.empty(n, np.intp)
    positions[order] = np.arange(n)
    by_row = positions, core_distances, np.empty(n), np.empty(n, np.intp)
    return Walk(rows, waiting, sources, size, least, first_row, greatest, radius, *by_row)


def walk_points(walk: Walk, X: Array) -> Iterator[None]:
    """Visit all rows under the squared Euclidean distance, and yield now and then.

    `X` holds them by position. Rows of one group should lie close together.
    """
    n, d = X.shape
    panels = aligned_array((len(walk.rows) * d,), np.float64, np.zeros)
    boxes = np.zeros((2, d, len(walk.least)))
    starts = np.arange(0, n, walk.group_size)
    boxes[0, :, : len(starts)] = np.minimum.reduceat(X, starts).T
    boxes[1, :, : len(starts)] = np.maximum.reduceat(X, starts).T
    steps = count_blocks(_VALUES_PER_CALL, n * (d + 4))
    for first in range(0, n, steps):
        _visit_many(walk, X, panels, read_only(boxes), first, min(first + steps, n))
        yield


def predecessors(walk: Walk) -> Array:
    return walk.sources[walk.positions].astype(np.intp)
