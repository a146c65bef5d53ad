"""Moving each node to the neighbouring community that gains the most modularity.

Nodes of one colour share no edge, so threads can choose their moves at once: Lu, Halappanavar and
Kalyanaraman, "Parallel heuristics for scalable community detection", 2015. One thread then makes
those moves that still gain, in order, so the result is the same on any number of threads.
"""

from typing import NamedTuple

import numpy as np

from ...runtime import Array, block_range, count_blocks, inline, jit, kernel
from ...vector import element
from .graph import Graph, Tally, add, most_edges, new_tally, prefetch_edges, take

# In place of a community: a new one, for the node alone.
_ALONE = -1
# A move must gain this share of the node's degree, so that rounding cannot make it go back again.
_MIN_GAIN = 1e-10
# Later passes mostly merge communities node by node, which the next level does in one move.
_MAX_PASSES = 3
# With fewer edges than this for each colour, a colour is not worth sharing out.
_MIN_EDGES_PER_COLOR = 10_000
_USUAL_COLORS = 20
_NODES_PER_BLOCK = 256


class _Partition(NamedTuple):
    resolution: float
    labels: Array  # (n,) int32
    totals: Array  # (n,) the degrees in each community
    sizes: Array  # (n,)
    unused: Array  # (n + 1,): a stack of the empty communities, and last of all its height
    active: Array  # (n,) bool: whether a neighbour has moved since the node was last looked at


@inline
def _best_move(graph: Graph, partition: _Partition, node: int, tally: Tally) -> tuple[int, float]:
    """A community, perhaps its own, and how much more of the node's weight leads there."""
    resolution, labels, totals, _, _, active = partition
    first, stop = element(graph.starts, node), element(graph.stops, node)
    own = int(np.intp(element(labels, node)))
    count = add(tally, 0, own, 0.0)
    for at in range(first, stop):
        other = element(graph.neighbors, at)
        weight = element(graph.weights, at) if other != node else 0.0
        count = add(tally, count, element(labels, other), weight)
    degree = element(graph.degrees, node)
    pull = resolution * degree
    inside = take(tally, 0)[1]
    target, linked = own, inside
    best = inside - pull * (element(totals, own) - degree) + _MIN_GAIN * degree
    if best < 0:
        target, linked, best = _ALONE, 0.0, 0.0
    for place in range(1, count):
        label, weight = take(tally, place)
        gain = weight - pull * element(totals, label)
        if gain > best:
            target, linked, best = label, weight, gain
    active[np.uintp(node)] = False
    for at in range(first, stop if target != own else first):
        other = element(graph.neighbors, at)
        if element(labels, other) != target:
            active[np.uintp(other)] = True
    return int(target), linked - inside


@inline
def _move(graph: Graph, partition: _Partition, node: int, target: int, linked: float) -> float:
    """Make the move if it still gains, and return the modularity gained."""
    resolution, labels, totals, sizes, unused, active = partition
    own = element(labels, node)
    degree = element(graph.degrees, node)
    joined = 0.0 if target == _ALONE else element(totals, target)
    gain = linked - resolution * degree * (joined - element(totals, own) + degree)
    # An edge that rounding has left at one end only can lead to a community that has just emptied.
    if gain <= 0 or (sizes[own] == 1 if target == _ALONE else sizes[target] == 0):
        active[node] = True
        return 0.0
    if target == _ALONE:
        unused[-1] -= 1
        target = unused[unused[-1]]
    labels[np.uintp(node)] = target
    totals[np.uintp(own)] -= degree
    totals[np.uintp(target)] += degree
    sizes[np.uintp(own)] -= 1
    sizes[np.uintp(target)] += 1
    if not sizes[np.uintp(own)]:
        totals[own] = 0.0
        unused[unused[-1]] = own
        unused[-1] += 1
    return 2 * gain


@jit(entry=True, allocates=True)
def _move_in_turn(graph: Graph, partition: _Partition, nodes: Array) -> float:
    """One pass. Reads `graph` and `nodes` (n,). Updates `partition`, and returns the gain."""
    tally = new_tally(most_edges(graph, nodes) + 1)
    gain = 0.0
    for at in range(len(nodes)):
        node = element(nodes, at)
        if partition.active[np.uintp(node)]:
            prefetch_edges(graph, nodes, at)
            target, linked = _best_move(graph, partition, node, tally)
            if target != element(partition.labels, node):
                gain += _move(graph, partition, node, target, linked)
    return gain


@kernel
def _propose(
    block: int, graph: Graph, partition: _Partition, nodes: Array, targets: Array, linked: Array
) -> None:
    """Reads `nodes` (m,) of one colour. Writes `targets` and `linked` (m,), and who is active."""
    first, stop = block_range(block, _NODES_PER_BLOCK, len(nodes))
    tally = new_tally(most_edges(graph, nodes[first:stop]) + 1)
    for at in range(first, stop):
        prefetch_edges(graph, nodes, at)
        targets[at], linked[at] = _best_move(graph, partition, element(nodes, at), tally)


@jit(entry=True)
def _accept(
    graph: Graph, partition: _Partition, nodes: Array, targets: Array, linked: Array
) -> float:
    """Reads what `_propose` wrote. Updates `partition`, and returns the gain."""
    gain = 0.0
    for at in range(np.uintp(len(nodes))):
        if targets[at] != element(partition.labels, nodes[at]):
            gain += _move(graph, partition, nodes[at], targets[at], linked[at])
    return gain


@jit(entry=True)
def _color(graph: Graph, colors: Array, taken: Array) -> None:
    """Reads `graph`. Gives each node the least colour that no neighbour has, in `colors` (n,).

    `colors` starts as zeros, which is no colour, and `taken` (n + 2,) as -1.
    """
    for node in range(len(colors)):
        for at in range(element(graph.starts, node), element(graph.stops, node)):
            taken[np.uintp(element(colors, element(graph.neighbors, at)))] = node
        color = 1
        while element(taken, color) == node:
            color += 1
        colors[node] = color


def color_classes(graph: Graph) -> list[Array] | None:
    """The nodes of each colour; None if they are better moved one at a time."""
    n = len(graph.degrees)
    edges = int((graph.stops - graph.starts).sum())
    if edges < _MIN_EDGES_PER_COLOR * _USUAL_COLORS:
        return None
    colors = np.zeros(n, np.int32)
    _color(graph, colors, np.full(n + 2, -1, np.int32))
    sizes = np.bincount(colors)[1:]
    if edges < _MIN_EDGES_PER_COLOR * len(sizes) / 4:
        return None
    nodes = colors.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable").astype(np.int32)
    return np.split(nodes, np.cumsum(sizes)[:-1])


def _move_by_color(graph: Graph, partition: _Partition, classes: list[Array], cost: float) -> float:
    gain = 0.0
    for members in classes:
        nodes = members[partition.active[members]]
        if count := len(nodes):
            moves = np.empty(count, np.int32), np.empty(count)
            blocks = count_blocks(count, _NODES_PER_BLOCK)
            _propose(blocks, cost * count, graph, partition, nodes, *moves)
            gain += _accept(graph, partition, nodes, *moves)
    return gain


def move_nodes(
    graph: Graph,
    classes: list[Array] | None,
    resolution: float,
    labels: Array,
    random: np.random.Generator,
) -> None:
    """Improve `labels` (n,), which are int32 below n, in place. `classes` are its colours."""
    n = len(labels)
    sizes = np.bincount(labels, minlength=n)
    empty = np.flatnonzero(sizes == 0)
    unused = np.concatenate([empty, np.empty(n - len(empty), np.intp), [len(empty)]])
    totals = np.bincount(labels, graph.degrees, n)
    partition = _Partition(resolution, labels, totals, sizes, unused, np.ones(n, bool))
    order = random.permutation(len(classes) if classes else n).astype(np.int32)
    cost = 10 * float((graph.stops - graph.starts).mean())
    for _ in range(_MAX_PASSES):
        if classes:
            gain = _move_by_color(graph, partition, [classes[c] for c in order], cost)
        else:
            gain = _move_in_turn(graph, partition, order)
        if not gain:
            break
