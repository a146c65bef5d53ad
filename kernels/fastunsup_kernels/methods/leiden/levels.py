"""From one level to the next: cut each community into connected parts, and make each part a node.

A part grows only along edges, so every node of every level is connected in the first graph. The
last level's nodes are the communities. A node joins the part that gains most, where the paper draws
one at random from among those that are well connected.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...runtime import Array, block_range, count_blocks, jit, kernel, read_only
from ...vector import element
from .graph import Graph, add, most_edges, new_tally, prefetch_edges, take
from .moving import color_classes, move_nodes

_NODES_PER_BLOCK = 1024
_NANOSECONDS_PER_EDGE = 6


class _Sets(NamedTuple):
    """Set `s` has the nodes ``members[starts[s] : starts[s + 1]]``."""

    labels: Array  # (n,) int32: the set of each node
    members: Array  # (n,) int32
    starts: Array


@jit(entry=True)
def _fill_sets(keys: Array, order: Array, numbers: Array, sets: _Sets) -> int:
    """Reads `keys` and `order` (n,). `numbers` starts as -1, and `starts` (n + 2,) as zeros."""
    labels, members, starts = sets
    count = 0
    for node in order:
        key = np.uintp(element(keys, node))
        if numbers[key] < 0:
            numbers[key] = count
            count += 1
        labels[np.uintp(node)] = numbers[key]
        starts[np.uintp(numbers[key] + 2)] += 1
    for s in range(count):
        starts[s + 2] += starts[s + 1]
    for node in order:
        cursor = np.uintp(element(labels, node) + 1)
        members[np.uintp(starts[cursor])] = node
        starts[cursor] += 1
    return count


def _sets_of(keys: Array, order: Array) -> _Sets:
    """The sets of equal keys. They, and their members, come as they first do in `order`."""
    n = len(keys)
    sets = _Sets(np.empty(n, np.int32), np.empty(n, np.int32), np.zeros(n + 2, np.int64))
    count = _fill_sets(keys, order, np.full(n, -1, np.int32), sets)
    return sets._replace(starts=sets.starts[: count + 1])


def _shares(sets: _Sets) -> Array:
    """Where to cut the sets into blocks of about equally many nodes."""
    cuts = np.arange(0, len(sets.members) + _NODES_PER_BLOCK, _NODES_PER_BLOCK)
    return np.unique(sets.starts[:-1].searchsorted(cuts))


@kernel
def _refine(
    block: int,
    graph: Graph,
    resolution: float,
    communities: _Sets,
    shares: Array,
    parts: Array,
    totals: Array,
    alone: Array,
) -> None:
    """Let each node that is still alone join a part of its community.

    Reads `graph`. Updates some communities' entries in `parts`, `totals` and `alone` (n,).
    """
    labels, members, starts = communities
    nodes = members[starts[shares[block]] : starts[shares[block + 1]]]
    tally = new_tally(most_edges(graph, nodes))
    for turn in range(len(nodes)):
        node = element(nodes, turn)
        prefetch_edges(graph, nodes, turn)
        if not alone[np.uintp(node)]:
            continue
        count = 0
        for at in range(element(graph.starts, node), element(graph.stops, node)):
            other = element(graph.neighbors, at)
            if (element(labels, other) == element(labels, node)) & (other != node):
                count = add(tally, count, element(parts, other), element(graph.weights, at))
        degree = element(graph.degrees, node)
        target = -1
        best = 0.0
        for place in range(count):
            part, weight = take(tally, place)
            gain = weight - resolution * degree * element(totals, part)
            if gain > best:
                target, best = part, gain
        if target >= 0:
            parts[node] = target
            totals[target] += degree
            alone[node] = alone[target] = False


@kernel
def _contract(block: int, graph: Graph, parts: _Sets, shares: Array, out: Graph) -> None:
    """Reads `graph` and `parts`. Writes some nodes of `out`, from the start of the first one's."""
    labels, members, starts = parts
    first, stop = shares[block], shares[block + 1]
    end = out.starts[first]
    most = 0
    for part in range(first, stop):
        most = max(most, out.stops[part] - out.starts[part])
    tally = new_tally(min(most, len(out.starts)))
    for part in range(first, stop):
        count = 0
        for turn in range(starts[part], starts[part + 1]):
            node = element(members, turn)
            prefetch_edges(graph, members, turn)
            for at in range(element(graph.starts, node), element(graph.stops, node)):
                other = element(labels, element(graph.neighbors, at))
                count = add(tally, count, other, element(graph.weights, at))
        out.starts[part] = end
        for place in range(count):
            other, weight = take(tally, place)
            out.neighbors[np.uintp(end)], out.weights[np.uintp(end)] = other, weight
            end += other != part
        out.stops[part] = end


def _contracted(graph: Graph, parts: _Sets, cost: float) -> Graph:
    # One entry to spare, for a loop that is written and then overwritten.
    room = np.bincount(parts.labels, graph.stops - graph.starts).astype(np.int64) + 1
    stops = np.cumsum(room)
    degrees = np.bincount(parts.labels, graph.degrees)
    out = Graph(stops - room, stops, np.empty(stops[-1], np.int32), np.empty(stops[-1]), degrees)
    shares = _shares(parts)
    _contract(len(shares) - 1, cost, graph, parts, shares, out)
    return Graph._make(map(read_only, out))


def _iterate(
    graph: Graph,
    classes: list[Array] | None,
    resolution: float,
    labels: Array,
    random: np.random.Generator,
) -> Array:
    """One iteration of the Leiden algorithm, from these communities to better ones."""
    homes = np.arange(len(labels), dtype=np.int32)
    while True:
        n = len(labels)
        move_nodes(graph, classes, resolution, labels, random)
        communities = _sets_of(labels, random.permutation(n).astype(np.int32))
        cost = _NANOSECONDS_PER_EDGE * float((graph.stops - graph.starts).sum())
        keys = np.arange(n, dtype=np.int32)
        shares = _shares(communities)
        state = keys, graph.degrees.copy(), np.ones(n, bool)
        _refine(len(shares) - 1, cost, graph, resolution, communities, shares, *state)
        parts = _sets_of(keys, communities.members)
        # If no two nodes gain by joining, they are as good apart as in their communities.
        if len(parts.starts) > n:
            return homes
        graph = _contracted(graph, parts, cost)
        classes = color_classes(graph)
        labels = communities.labels[parts.members[parts.starts[:-1]]]
        homes = parts.labels[homes]


def improving_communities(graph: Graph, resolution: float, seed: int) -> Iterator[Array]:
    """Yield each node's community after each iteration, without end."""
    random = np.random.default_rng(seed)
    classes = color_classes(graph)
    labels = np.arange(len(graph.degrees), dtype=np.int32)
    while True:
        labels = _iterate(graph, classes, resolution, labels.copy(), random)
        yield labels


@kernel
def _sum_inside(block: int, graph: Graph, labels: Array, out: Array) -> None:
    """Reads `labels` (n,). Writes a block's weight within communities to `out` (blocks,)."""
    first, stop = block_range(block, _NODES_PER_BLOCK, len(labels))
    total = 0.0
    for node in range(first, stop):
        for at in range(element(graph.starts, node), element(graph.stops, node)):
            inside = element(labels, element(graph.neighbors, at)) == element(labels, node)
            total += inside * element(graph.weights, at)
    out[block] = total


def modularity(graph: Graph, labels: Array, resolution: float) -> float:
    """For a graph that lists its loops."""
    inside = np.empty(count_blocks(len(labels), _NODES_PER_BLOCK))
    _sum_inside(len(inside), 2 * len(graph.weights), graph, labels, inside)
    return float(inside.sum() - resolution * np.square(np.bincount(labels, graph.degrees)).sum())
