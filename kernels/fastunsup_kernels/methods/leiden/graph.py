"""The graph of one level, and a table that adds up a node's edges by where they lead."""

from typing import Any, NamedTuple

import numpy as np

from ...runtime import Array, inline, jit, read_only
from ...vector import element, empty, prefetch

_FREE = -1
_LOOKAHEAD = 4


class Graph(NamedTuple):
    """Each edge is listed at both its ends. Loops count in the degrees, and may be left out."""

    starts: Array  # (n,) int64: a node's edges lie from here to its stop, perhaps after a gap
    stops: Array
    neighbors: Array  # int32
    weights: Array
    degrees: Array  # (n,), which add up to 1


def graph_of(matrix: Any) -> Graph:
    """From a symmetric CSR matrix with some positive entry."""
    weights = np.divide(matrix.data, matrix.data.max(), dtype=np.float64)
    weights /= weights.sum()
    ends = matrix.indptr.astype(np.int64)
    degrees = type(matrix)((weights, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1)
    neighbors = matrix.indices.astype(np.int32, copy=False)
    return Graph._make(map(read_only, (ends[:-1], ends[1:], neighbors, weights, degrees)))


class Tally(NamedTuple):
    """A hash table, which stays in the cache where an array over all communities would not."""

    keys: Array
    sums: Array
    used: Array  # the slots in use, in the order in which they were taken


@jit(allocates=True)
def new_tally(most: int) -> Tally:
    size = 64
    while size < 3 * most:
        size *= 2
    tally = Tally(
        empty((size,), np.int32), empty((size,), np.float64), empty((most + 1,), np.int32)
    )
    for slot in range(np.uintp(size)):
        tally.keys[slot] = _FREE
        tally.sums[slot] = 0.0
    return tally


@inline
def prefetch_edges(graph: Graph, nodes: Array, at: int) -> None:
    """Start on those of the nodes that come a little after `at`."""
    last = len(nodes) - 1
    later = element(nodes, min(at + 2 * _LOOKAHEAD, last))
    prefetch(graph.starts, later)
    prefetch(graph.stops, later)
    first = element(graph.starts, element(nodes, min(at + _LOOKAHEAD, last)))
    for ahead in range(0, 32, 8):
        prefetch(graph.neighbors, first + ahead)
        prefetch(graph.weights, first + ahead)


@inline
def most_edges(graph: Graph, nodes: Array) -> int:
    most = 0
    for node in nodes:
        most = max(most, element(graph.stops, node) - element(graph.starts, node))
    return most


@inline
def add(tally: Tally, count: int, key: int, weight: float) -> int:
    """Returns the number of slots in use, which was `count`."""
    mask = len(tally.keys) - 1
    slot = (key * 0x9E3779B1 >> 12) & mask
    held = element(tally.keys, slot)
    while (held - key) * (held - _FREE):  # as one test: two would be hard to predict
        slot = (slot + 1) & mask
        held = element(tally.keys, slot)
    tally.keys[np.uintp(slot)] = key
    tally.sums[np.uintp(slot)] += weight
    tally.used[np.uintp(count)] = slot
    return count + (held == _FREE)


@inline
def take(tally: Tally, place: int) -> tuple[int, float]:
    """Remove an entry. All must be removed before any other is added."""
    slot = np.uintp(element(tally.used, place))
    entry = np.intp(tally.keys[slot]), tally.sums[slot]
    tally.keys[slot] = _FREE
    tally.sums[slot] = 0.0
    return int(entry[0]), entry[1]
