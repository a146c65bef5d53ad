"""The linkage of a few rows in one call, where driving the steps from Python would take longer.

Single linkage is the spanning tree of Prim, "Shortest connection networks", 1957.
"""

import math

import numpy as np

from ...blocks.distance.pairwise import CONDENSED, store_rectangle
from ...blocks.select import replace_greatest, sort_heap
from ...runtime import Array, jit, round_up
from ...vector import (
    empty,
    lane_min,
    lane_numbers,
    lanes,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from .centers import copy_center, panels_of, squares_from
from .closest_pair import merge_at_once
from .dendrogram import Edges, linkage_matrix
from .methods import SINGLE, WARD

# Pairs times features, counting a merge as eight more features. Beyond this, threads and tiles pay.
_MAX_WORK = 2**20


def are_few(n: int, d: int) -> bool:
    return n * n * (d + 8) <= 2 * _MAX_WORK


@jit(allocates=True)
def _new_edges(n: int) -> Edges:
    return Edges(empty((n - 1, 2), np.int32), empty((n - 1,), np.float64))


@jit(allocates=True)
def _spanning_tree(panels: Array, n: int, d: int) -> Edges:
    """With squared lengths. The rows outside the tree are kept in the first slots."""
    edges = _new_edges(n)
    slots = round_up(n, lanes(panels))
    width = lanes(panels)
    rows = empty((slots,), np.int64)
    nearest = empty((slots,), np.int64)
    best = empty((slots,), panels)
    squares = empty((slots,), panels)
    center = empty((d,), panels)
    for x in range(slots):
        rows[x] = x
        nearest[x] = 0
        best[x] = np.inf
    x = 0
    for outside in range(n - 1, 0, -1):
        squares_from(panels, x, 0, outside + 1, center, squares)
        newest = rows[x]
        rows[x], nearest[x], best[x] = rows[outside], nearest[outside], best[outside]
        squares[x] = squares[outside]
        copy_center(panels, outside, x, d)
        least = splat(best, np.inf)
        winner = numbers = lane_numbers(least)
        for y in range(0, outside, width):
            square = load(squares, y)
            known = load(best, y)
            store(nearest, y, where(square < known, newest, load(nearest, y)))
            known = where(numbers < outside - y, minimum(square, known), np.inf)
            store(best, y, known)
            winner = where(known < least, numbers + y, winner)
            least = minimum(known, least)
        x = lane_min(where(least == lane_min(least), winner, slots))
        step = n - 1 - outside
        edges.ends[step, 0], edges.ends[step, 1], edges.weights[step] = nearest[x], rows[x], best[x]
    return edges


@jit(entry=True, allocates=True)
def _link_singly(X: Array) -> Array:
    """Reads `X` (n, d). Returns the matrix (n - 1, 4) of single linkage."""
    n, d = X.shape
    found = _spanning_tree(panels_of(X), n, d)
    edges = _new_edges(n)
    ranking = empty((n - 1,), np.int32)
    for step in range(n - 1):
        edges.weights[step] = np.inf
        ranking[step] = n
    for step in range(n - 1):
        replace_greatest(edges.weights, ranking, n - 1, math.sqrt(found.weights[step]), step)
    sort_heap(edges.weights, ranking)
    for step in range(n - 1):
        edges.ends[step, 0] = found.ends[ranking[step], 0]
        edges.ends[step, 1] = found.ends[ranking[step], 1]
    return linkage_matrix(edges)


@jit(allocates=True)
def _condensed(X: Array) -> Array:
    n = len(X)
    matrix = empty((n * (n - 1) // 2,), X)
    store_rectangle(None, X, X, np.intp(CONDENSED), (0, n), (0, n), matrix)
    for at in range(len(matrix)):
        matrix[at] = math.sqrt(matrix[at])
    return matrix


@jit(entry=True, allocates=True)
def _link_by_pairs(method: int, X: Array) -> Array:
    """Reads `X` (n, d). Returns the matrix (n - 1, 4) of any method but single linkage."""
    n, d = X.shape
    nothing = empty((0,), X)
    edges = _new_edges(n)
    level = 0.0
    if method < WARD:
        merge_at_once(method, np.intp(0), _condensed(X), nothing, edges)
        return linkage_matrix(edges)
    merge_at_once(method, d, nothing, panels_of(X), edges)
    for step in range(n - 1):  # only rounding can put one of Ward's merges below the last
        level = maximum(edges.weights[step], level if method == WARD else 0.0)
        edges.weights[step] = math.sqrt(level)
    return linkage_matrix(edges)


def link_few(method: int, X: Array) -> Array:
    """The linkage matrix of float64 rows, by Euclidean distance."""
    return _link_singly(X) if method == SINGLE else _link_by_pairs(method, X)
